"""The task whose answer is a number, which is right within a tolerance."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, Verdict
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.tolerance import number_in
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.head import Rows
from solvi_engine.heads.numbers import NumberModel, fit_numbers
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.numerals import whole_if_exact
from solvi_engine.tasks.class_scorer import ClassScorer, ProposedRows
from solvi_engine.tasks.example_use import FIT, ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.legend import Legend
from solvi_engine.tasks.profile import Profile, categories_of
from solvi_engine.tasks.shortlists import SHORTLIST, ShortlistTask
from solvi_engine.tasks.task import FitSummary, TrainingData
from solvi_engine.tasks.values import ValueTask

BANDS = 8  # of the labels, by which the report counts
WOBBLE = 1e-4  # of the labels' spread: how far an estimate may move with its batch or the processor


def bands_of(examples: Examples) -> tuple[Option, ...]:
    """The least label of each band. A number that fills a band has it to itself."""
    labels = np.sort(np.array([row.label for row in examples.rows], float))
    starts = labels[np.arange(BANDS) * len(labels) // BANDS]
    after = np.searchsorted(labels, starts[1:][np.diff(starts) == 0], "right")
    return tuple(map(whole_if_exact, np.union1d(starts, labels[after[after < len(labels)]]).tolist()))


class NumberScorer(ClassScorer):
    """`labels` are those of the fit rows, where the model has nearest examples to show."""

    def __init__(
        self,
        question: Question,
        profiles: Sequence[Profile],
        model: NumberModel,
        head: Head,
        labels: NDArray[np.float64],
        use: ExampleUse,
    ) -> None:
        super().__init__(question.name, list(map(whole_if_exact, labels.tolist())), frozenset(), profiles, head, use)
        self._fit_labels, self._model, self._tolerance = np.arange(len(labels)), model, question.answer.tolerance

    def dump(self) -> tuple[bytes, bytes]:
        return self.head.dump(), pack({"model": self._model.to_data(), "labels": np.array(self.classes, float)})

    def shortlist(self, rows: Rows) -> list[Option]:
        """Steps of the tolerance around the estimate."""
        scale, (estimate, *heaps) = self._model.scale, self._model.predict(self.head, rows).offered[0]
        step, count = max(self._tolerance.around(estimate), 10.0**-scale.decimals), SHORTLIST - len(heaps)
        around = (estimate + step * (np.arange(count) - count // 2)).clip(scale.least, scale.most)
        return list(map(whole_if_exact, np.unique(scale.rounded(np.append(around, heaps))).tolist()))

    def _propose(self, rows: Rows) -> ProposedRows:
        (offered, scores, pulls), scale, verdicts = self._model.predict(self.head, rows), self._model.scale, []
        # An estimate that could round either way has both as candidates, so that it replays on any processor.
        either = (scale.number(scale.standard(offered[:, :1]) + side) for side in (-WOBBLE, WOBBLE))
        numbers = scale.rounded(np.hstack([offered, *either]))
        chances = scores.probabilities[:, [*range(offered.shape[1]), 0, 0]].astype(float)
        for own, each in zip(numbers.tolist(), chances.tolist(), strict=True):
            candidates: dict[Option, float] = {}
            for number, chance in sorted(zip(own, each, strict=True), key=lambda pair: -pair[1]):
                candidates.setdefault(whole_if_exact(number), round(chance, 4))
            verdicts.append(Verdict("human", "", None, None, tuple(candidates.items()), round(max(each), 6)))
        self._add_weighed(verdicts, rows, pulls)
        self._add_nearest(verdicts, scores)
        return ProposedRows(verdicts, [None] * len(rows), scores)


class NumberTask(ValueTask[ClassScorer], ShortlistTask):
    """Its classes are the `bands_of` its examples."""

    def legend(self, use: ExampleUse) -> Legend:
        starts = [f"{start:,}" for start in self.classes]
        names = [f"{low} to under {high}" for low, high in pairwise(starts)]
        return Legend([*names, f"{starts[-1]} or more"])

    def labels(self, examples: Examples) -> NDArray[np.int64]:
        return np.array([self.group_of(self.questions[0], row.label) for row in examples.rows])

    def group_of(self, question: Question, truth: Option) -> int:
        return max(bisect_right(self.classes, float(truth), key=float) - 1, 0)

    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        return number_in(answers[self.questions[0].name])

    def relabelled(self, examples: Examples, renames: Mapping[str, Option]) -> tuple[Question, ...]:
        examples.rows = [row for row in examples.rows if row.label != NOT_STATED]
        return self.questions

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> NumberScorer:
        data = unpack(reader)
        model = NumberModel.from_data(data["model"], categories_of(profiles), head)
        return NumberScorer(self.questions[0], profiles, model, head, data["labels"], use)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        return frozenset()

    def _as_classes(self, data: TrainingData) -> tuple[NDArray[np.int64], Sequence[Option]]:
        return data.labels, [""] * len(self.classes)

    def _fit_rows(
        self, data: TrainingData, profiles: list[Profile], rows: Rows, progress: Progress
    ) -> tuple[NumberScorer, ExampleUse, FitSummary]:
        (question,), settings, fit = self.questions, self.settings, np.flatnonzero(data.roles == FIT)
        labels, tolerance = np.array([data.examples.rows[at].label for at in fit], float), question.answer.tolerance
        model, head, held, answers, trust = fit_numbers(
            data.columns,
            categories_of(profiles),
            rows,
            labels,
            tolerance,
            data.units[fit],
            settings.seed,
            settings.encoder,
            part_of(progress, 0.03, 0.75),
        )
        judged = np.where(tolerance.allows(answers, labels[held]), data.labels[fit[held]], self.miss)
        use = self._use(data, fit[held], trust, judged)
        half, most = (f"{float(f'{miss:.3g}'):,g}" for miss in np.quantile(abs(answers - labels[held]), [0.5, 0.9]))
        least, largest = (f"{whole_if_exact(end):,}" for end in (model.scale.least, model.scale.most))
        summary = FitSummary(
            f"The model estimates the number, and then how likely that is to be {tolerance}. "
            + model.text.describe(len(model.text.columns) < len(data.columns)),
            (
                *head.notes,
                f"In cross-validation, half of its estimates were off by at most {half}, and 9 in 10 by {most}.",
            ),
            (
                "The promise says nothing of how far off a wrong answer is.",
                f"Range: it answers only from {least} to {largest}, as do the examples that it learned from.",
            ),
        )
        shown = labels if model.text.model else labels[:0]
        return NumberScorer(question, profiles, model, head, shown, use), use, summary
