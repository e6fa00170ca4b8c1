"""The task whose answer is a set of tags. Each is learned by itself, and an answer is right if the whole set is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace, Verdict
from solvi_engine.core.forms import NOT_STATED, tags_in, write_labels
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import ERASED
from solvi_engine.heads import Head
from solvi_engine.heads.head import Rows
from solvi_engine.heads.tags import TagModel, fit_tags
from solvi_engine.progress import Progress, part_of
from solvi_engine.tasks.class_scorer import MOST_CANDIDATES, ClassScorer, ProposedRows
from solvi_engine.tasks.example_use import FIT, RARE, ExampleUse
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.legend import TagLegend
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.shortlists import SHORTLIST, ShortlistTask
from solvi_engine.tasks.task import FitSummary, TrainingData

COMMON_SETS = 15  # Where sets must count as classes, the rarer ones count as one.
DOUBTFUL = 4  # The other candidates differ from the likeliest set in so many of the least sure tags.
LEAST_CHANCE, MOST_CHANCES = 0.05, 20  # of the tags that a verdict lists
WHOLE_SET = (
    "A limit on a tag is about that tag alone: it is missed where an answer lacks it, and wrong where an answer has it "
    "and should not."
)


class TagScorer(ClassScorer):
    _too_rare = "The tag {} seems to apply, and has too few examples to be given alone."

    def __init__(self, task: "TagTask", profiles: Sequence[Profile], model: TagModel, use: ExampleUse) -> None:
        super().__init__(task.questions[0].name, task.legend(use).written, task.rare(use), profiles, model.head, use)
        self._tags, self._model = task.classes, model

    def dump(self) -> tuple[bytes, bytes]:
        return self._model.dump()

    def shortlist(self, rows: Rows) -> list[Option]:
        return [answer for answer, _ in self._likeliest(self._model.predict(rows).probabilities[0], SHORTLIST)]

    def _propose(self, rows: Rows) -> ProposedRows:
        scores, verdicts, rare = self._model.predict(rows), [], []
        for chances, trust in zip(scores.probabilities, scores.trust.round(6).tolist(), strict=True):
            sets = self._likeliest(chances, MOST_CANDIDATES)
            # The tags are not quite independent, which the trust allows for.
            others = (1 - trust) / max(1 - sets[0][1], 1e-9)
            candidates = [(sets[0][0], trust), *((answer, min(each * others, trust)) for answer, each in sets[1:])]
            verdict = Verdict("human", "", None, None, tuple((a, round(p, 4)) for a, p in candidates), trust)
            ranked = np.argsort(-chances, kind="stable")[:MOST_CHANCES].tolist()
            verdict.tags = tuple(
                (str(self._tags[at]), round(float(chances[at]), 2)) for at in ranked if chances[at] >= LEAST_CHANCE
            )
            verdicts.append(verdict)
            rare.append(next((self._tags[at] for at in sorted(self._rare) if chances[at] > 0.5), None))
        self._add_nearest(verdicts, scores)
        return ProposedRows(verdicts, rare, scores)

    def _likeliest(self, chances: NDArray[np.floating], most: int) -> list[tuple[Option, float]]:
        """Sets with their chances, as if the tags were independent."""
        sureness = np.maximum(chances, 1 - chances)
        doubtful = np.argsort(sureness, kind="stable")[:DOUBTFUL].tolist()
        odds, best = (1 / sureness[doubtful] - 1).tolist(), set(np.flatnonzero(chances > 0.5).tolist())
        changes = product((False, True), repeat=len(doubtful))
        ranked = sorted(((prod(compress(odds, each)), each) for each in changes), key=lambda pair: -pair[0])
        sets = [(sorted(best ^ set(compress(doubtful, each))), share) for share, each in ranked[:most]]
        names, whole = [[self._tags[at] for at in places] for places, _ in sets], float(sureness.prod())
        return [(write_labels(own, own), share * whole) for own, (_, share) in zip(names, sets, strict=True)]


class TagTask(ShortlistTask):
    """Its classes are the tags, and the numbers of its labels stand for sets of them."""

    few_units = 2_500  # A whole set is often wrong, so few answers are sure, and their proof needs every row.

    def legend(self, use: ExampleUse) -> TagLegend:
        return TagLegend(self.classes, self._written(use.sets))

    def labels(self, examples: Examples) -> NDArray[np.int64]:
        legend = TagLegend(self.classes, ())
        return np.array([legend.number_of(row.label) for row in examples.rows])

    def answer_counts(self, examples: Examples) -> dict[Option, int]:
        counts = Counter(tag for row in examples.rows for tag in tags_in(row.label))
        return {tag: counts[str(tag)] for tag in self.classes}

    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        given = answers[self.questions[0].name]
        return None if given == NOT_STATED else self.questions[0].answer.find(given) or given

    def relabelled(self, examples: Examples, renames: Mapping[str, Option]) -> tuple[Question, ...]:
        """Reviewers' new tags join the options."""
        labels = dict.fromkeys(row.label for row in examples.rows)
        answer = self.questions[0].answer.with_tags(labels)
        written = {label: answer.require(label) for label in labels}
        examples.rows = [row._replace(label=written[row.label]) for row in examples.rows if row.label != NOT_STATED]
        return (replace(self.questions[0], answer=answer),)

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> TagScorer:
        return TagScorer(self, profiles, TagModel.load(head, reader), use)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        counts = self.legend(use).counts(use.labels[use.roles == FIT])
        return frozenset(at for at, tag in enumerate(self.classes) if counts[at] < RARE or ERASED in str(tag))

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        return self.miss  # the legend numbers the sets

    def _as_classes(self, data: TrainingData) -> tuple[NDArray[np.int64], Sequence[Option]]:
        common = [label for label, _ in Counter(row.label for row in data.examples.rows).most_common(COMMON_SETS)]
        places = {label: place for place, label in enumerate(common)}
        return np.array([places.get(row.label, len(common)) for row in data.examples.rows]), [*common, ""]

    def _fit_rows(
        self, data: TrainingData, profiles: list[Profile], rows: Rows, progress: Progress
    ) -> tuple[TagScorer, ExampleUse, FitSummary]:
        fit, legend = np.flatnonzero(data.roles == FIT), TagLegend(self.classes, [r.label for r in data.examples.rows])
        model, held, chosen, trust = fit_tags(
            data.columns,
            rows,
            self.classes,
            legend.table()[data.labels[fit]],
            self._as_classes(data)[0][fit],
            data.units[fit],
            self.settings.seed,
            self.settings.encoder,
            part_of(progress, 0.03, 0.75),
        )
        answers = np.array(list(map(legend.number_of, self._written(chosen))))
        use = replace(self._use(data, fit[held], trust, answers), sets=legend.table())
        summary = FitSummary(model.head.description, tuple(model.head.notes), (WHOLE_SET,))
        return TagScorer(self, profiles, model, use), use, summary

    def _written(self, table: NDArray[np.bool_]) -> list[Option]:
        sets = ([self.classes[at] for at in np.flatnonzero(row)] for row in table)
        return [write_labels(own, own) for own in sets]
