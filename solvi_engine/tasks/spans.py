"""The task whose answers are quoted from a document, with one question for each field or kind of clause."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace
from solvi_engine.core.forms import FAR_LONGER, NOT_STATED
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.quotes import Quote, line_around
from solvi_engine.core.wording import counted
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads import Head
from solvi_engine.heads.archive import unpack
from solvi_engine.heads.clauses import ABSENT, ELSEWHERE, FOUND, Finder, is_right
from solvi_engine.heads.field_ranker import FieldRanker
from solvi_engine.progress import Progress
from solvi_engine.tasks import span_posing
from solvi_engine.tasks.example_use import FIT, RARE, ExampleUse
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.leakage import language_of
from solvi_engine.tasks.legend import Legend
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.span_fitting import field_outcome, fit_readers, label_outcome
from solvi_engine.tasks.span_labels import label_of, marks_of
from solvi_engine.tasks.span_scorer import SpanScorer
from solvi_engine.tasks.task import (
    LEAST_EXAMPLES,
    FieldCounts,
    FitSummary,
    QuoteCounts,
    SlowQuestion,
    Task,
    TrainingData,
)

OUTCOMES = 3  # ABSENT, FOUND and ELSEWHERE
# The rest is by the kind of answer.
THINGS = {"span": "passage", "field": "value"}
METHODS = {
    "span": "The model scores each passage for each question by its wording, then weighs the best one.",
    "field": "For each field, the model ranks the document's candidates by their form and the words around them.",
}
LIMITS = {
    "span": (
        f"A quote is right if it overlaps a labelled one and is at most {FAR_LONGER} times as long. It is a whole "
        "passage, and only one: the document may have more.",
        "“Not stated” is the easy answer where a clause is rare. Look at the clauses found, not only at the share "
        "alone.",
    ),
    "field": (
        "A field's answer is right only if it has the label's value, however that is written. It is one value that the "
        "text states: nothing is worked out or corrected, and an amount's currency is not compared.",
    ),
}
TOGETHER = "The promise is about all the fields together. For a promise about one field, build a system for it alone."


class SpanLegend(Legend):
    def __init__(self, questions: Sequence[Question], classes: Sequence[Option]) -> None:
        super().__init__(classes)
        self._questions = questions

    def doubt(self, label: int, likelier: int) -> tuple[Option, Option]:
        """It names no value, as a report outlasts the erasure of an example."""
        question = self._questions[label // OUTCOMES]
        thing = THINGS[question.answer.kind]
        given = "left blank" if label % OUTCOMES == ABSENT else f"a {thing} is given"
        found = {ABSENT: f"no such {thing}", FOUND: f"such a {thing}", ELSEWHERE: f"a different {thing}"}
        return f"{question.name}: {given}", f"the document has {found[likelier % OUTCOMES]}"


class SpanTask(Task[SpanScorer]):
    """Each question has three classes in the report: not stated, stated, and another passage or value."""

    @classmethod
    def about(cls, questions: Sequence[Question], settings: Settings) -> Self:
        outcomes = ((each.name, (NOT_STATED, "stated", f"another {THINGS[each.answer.kind]}")) for each in questions)
        return cls(tuple(questions), settings, tuple(f"{name}: {one}" for name, own in outcomes for one in own))

    @property
    def answers(self) -> tuple[Option, ...]:
        return ()

    def legend(self, use: ExampleUse) -> SpanLegend:
        return SpanLegend(self.questions, self.classes)

    def labels(self, examples: Examples) -> NDArray[np.int64]:
        return np.zeros(len(examples.rows), int)  # a document goes to one side of the split with all its questions

    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        text = case.get(self.questions[0].answer.source)
        with suppress(InputError):  # a quote that is not in the document teaches nothing
            if isinstance(text, str) and text.strip():
                return label_of(text, self.questions, answers)
        return None

    def fit(self, data: TrainingData, progress: Progress) -> tuple[SpanScorer, ExampleUse, FitSummary]:
        examples, roles, units, settings = data.examples, data.roles, data.units, self.settings
        source, width = examples.columns[0], len(self.questions)
        if (count := len(np.unique(units))) < LEAST_EXAMPLES or len(np.unique(units[roles == FIT])) < 2:
            raise BuildError(f"There are only {counted(count, 'different document')}. Building needs {LEAST_EXAMPLES}.")
        gold = [marks_of(example.label) for example in examples.rows]
        fit, first = np.flatnonzero(roles == FIT), OUTCOMES * np.arange(width)
        texts = [examples.rows[at].values[0] for at in fit]
        readers = fit_readers(self.questions, texts, [gold[at] for at in fit], units[fit], settings, progress)
        labels = (first + np.array([list(map(label_outcome, own)) for own in gold])).ravel()
        held = np.isfinite(readers.trust)
        places, trust = (width * fit[:, None] + np.arange(width))[held], readers.trust[held]
        numbers = np.array([example.number for example in examples.rows])
        each = [column.repeat(width) for column in (numbers, roles, units)]
        answers = (first + readers.outcomes)[held]
        use = ExampleUse(each[0], labels, each[1], each[2], places, trust, answers, trust, np.zeros((2, 0)))
        note = f"An example is one of {counted(width, 'question')} about one of {len(gold):,} documents."
        kinds = dict.fromkeys(question.answer.kind for question in self.questions)
        limits = [line for kind in kinds for line in LIMITS[kind]] + [TOGETHER] * ("field" in kinds and width > 1)
        summary = FitSummary(
            " ".join(METHODS[kind] for kind in kinds),
            (f"{note} A document is never split.",) * (width > 1),
            (*limits, language_of(source.name, texts)),
        )
        profile = Profile.of(source, texts)
        return self._scorer(profile, readers.head, readers.finder, readers.rankers, use), use, summary

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> SpanScorer:
        data = unpack(reader)
        rankers = {name: FieldRanker.from_data(each) for name, each in data.pop("fields", {}).items()}
        return self._scorer(profiles[0], head, Finder.from_data(data) if data else None, rankers, use)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        counts = use.training_counts(len(self.classes))
        return frozenset(
            OUTCOMES * at + outcome
            for at, question in enumerate(self.questions)
            for outcome in ((ABSENT, FOUND) if question.answer.kind == "field" else (FOUND,))
            if counts[OUTCOMES * at + outcome] < RARE
        )

    def pose(
        self, scorer: SpanScorer, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool
    ) -> SlowQuestion:
        pose = span_posing.field if question.answer.kind == "field" else span_posing.clause
        return pose(scorer, question, trace.input, lists_only)

    def dearest_calls(self, examples: Examples) -> tuple[Question, list[Case]]:
        rows = examples.rows[: round(0.4 * len(examples.rows))]
        return span_posing.dearest(self.questions, [row.values[0] for row in rows])

    def check_slow_answers(self, trace: DecisionTrace) -> None:
        for question in self.questions:
            verdict = trace.answers[question.name]
            if verdict.by == "s2" and verdict.answer is not None:
                verdict.quote = quote = next(iter(self._quotes(verdict.answer, trace, question)), None)
                if not quote and verdict.answer != NOT_STATED:
                    verdict.hand_over("quote", "System 2's quote is not in the document.")
                elif quote and question.answer.kind == "field":
                    verdict.line = line_around(trace.input[quote.source], quote.start, quote.end)

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        kind = self.questions.index(question)
        marks = marks_of(example.label)[kind]
        if isinstance(marks, str):
            return OUTCOMES * kind + field_outcome(question, answer, marks)
        if answer == NOT_STATED:
            return OUTCOMES * kind + ABSENT
        quotes = self._quotes(answer, trace, question)
        right = quotes and all(is_right((quote.start, quote.end), marks) for quote in quotes)
        return OUTCOMES * kind + (FOUND if right or not marks else ELSEWHERE)

    def quote_counts(
        self, labels: NDArray[np.int64], given: NDArray[np.int64], alone: NDArray[np.bool_]
    ) -> QuoteCounts:
        fields, clauses, right = [], np.ones(len(labels), bool), given == labels
        for at, question in enumerate(self.questions):
            if question.answer.kind == "field":
                clauses &= ~(own := labels // OUTCOMES == at)
                counts = (int(part.sum()) for part in (own, own & right, own & alone, own & alone & ~right))
                fields.append(FieldCounts(question.name, *counts))
        stated, quoted = (clauses & (each % OUTCOMES != ABSENT) for each in (labels, given))
        found, false, missed = (
            int((alone & part).sum()) for part in (quoted & right, quoted & ~right, stated & ~quoted)
        )
        return QuoteCounts(int(stated.sum()), found, false, missed, tuple(fields))

    def _scorer(
        self, profile: Profile, head: Head, finder: Finder | None, rankers: Mapping[str, FieldRanker], use: ExampleUse
    ) -> SpanScorer:
        rare = frozenset((self.questions[each // OUTCOMES].name, each % OUTCOMES) for each in self.rare(use))
        return SpanScorer(self.questions, rare, profile, head, finder, rankers)

    def _quotes(self, answer: Option, trace: DecisionTrace, question: Question) -> list[Quote]:
        own = trace.answers.get(question.name)
        if own and own.quote and answer in (own.quote.text, *(each for each, _ in own.candidates[:1])):
            return [own.quote]
        try:
            return question.answer.quotes(answer, trace.input)
        except InputError:
            return []
