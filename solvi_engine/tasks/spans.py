"""The task whose answers are passages quoted from a document, with one question for each kind of clause."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.quotes import Quote
from solvi_engine.core.wording import counted
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads import Head, kind_of
from solvi_engine.heads.archive import unpack
from solvi_engine.heads.clauses import ABSENT, COLUMNS, ELSEWHERE, FOUND, LONGEST, Finder, Span, fit_finder
from solvi_engine.progress import Progress, part_of
from solvi_engine.tasks.example_use import FIT, RARE, ExampleUse
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.leakage import language_of
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.span_labels import label_of
from solvi_engine.tasks.span_scorer import SpanScorer
from solvi_engine.tasks.task import LEAST_EXAMPLES, FitSummary, QuoteCounts, SlowQuestion, Task, TrainingData

RETRIEVED = 5  # passages that a slow path is shown: the right one is nearly always among them, and a call stays cheap
OUTCOMES = {ABSENT: NOT_STATED, FOUND: "stated", ELSEWHERE: "another passage"}
LIMITS = (
    "A quote is right if it overlaps a labelled one. It is a whole passage, and only one: the document may have more.",
    "“Not stated” is the easy answer where a clause is rare. Look at the clauses found, not only at the share alone.",
)


@lru_cache(4)
def marks_of(label: Option) -> list[list[Span]]:
    """A document's label holds the offsets of its labelled spans, for each question in turn."""
    return msgspec.json.decode(str(label), type=list[list[Span]])


class SpanTask(Task[SpanScorer]):
    """Each question has three classes in the report: not stated, stated, and a quote of another passage."""

    @classmethod
    def about(cls, questions: Sequence[Question], settings: Settings) -> Self:
        classes = (f"{question.name}: {outcome}" for question in questions for outcome in OUTCOMES.values())
        return cls(tuple(questions), settings, tuple(classes))

    @property
    def answers(self) -> tuple[Option, ...]:
        return ()

    def labels(self, examples: Examples) -> NDArray[np.int64]:
        return np.zeros(len(examples.rows), int)  # a document goes to one side of the split with all its questions

    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        text = case.get(self.questions[0].answer.source)
        with suppress(InputError):  # a quote that is not in the document teaches nothing
            if isinstance(text, str) and text.strip():
                return label_of(text, [question.name for question in self.questions], answers)
        return None

    def fit(self, data: TrainingData, progress: Progress) -> tuple[SpanScorer, ExampleUse, FitSummary]:
        examples, roles, units, settings = data.examples, data.roles, data.units, self.settings
        source, width = examples.columns[0], len(self.questions)
        if (count := len(np.unique(units))) < LEAST_EXAMPLES or len(np.unique(units[roles == FIT])) < 2:
            raise BuildError(f"There are only {counted(count, 'different document')}. Building needs {LEAST_EXAMPLES}.")
        gold = [marks_of(example.label) for example in examples.rows]
        fit = np.flatnonzero(roles == FIT)
        if not any(any(gold[at]) for at in fit):
            raise BuildError("No document that the model would learn from has a labelled quote.")
        texts = [examples.rows[at].values[0] for at in fit]
        finder, rows, truths = fit_finder(
            texts, [gold[at] for at in fit], units[fit], settings.seed, part_of(progress, 0, 0.7)
        )
        head = kind_of(settings.head).fit(
            COLUMNS, rows, truths, len(OUTCOMES), units=units[fit].repeat(width), seed=settings.seed
        )
        assert head.held_out
        held = head.held_out
        first = len(OUTCOMES) * np.arange(width)
        labels = (first + np.array([[FOUND if marks else ABSENT for marks in own] for own in gold])).ravel()
        places = (width * fit[:, None] + np.arange(width)).ravel()[held.positions]
        missed = (held.answers != ABSENT) & (truths[held.positions] == ELSEWHERE)
        answers = first[places % width] + np.where(missed, ELSEWHERE, np.minimum(held.answers, FOUND))
        trust = np.where(held.answers == ELSEWHERE, 1 - held.trust, held.trust).astype(float)
        numbers = np.array([example.number for example in examples.rows])
        each = [column.repeat(width) for column in (numbers, roles, units)]
        use = ExampleUse(each[0], labels, each[1], each[2], places, trust, answers, trust, np.zeros((2, 0)))
        note = f"An example is one of {counted(width, 'question')} about one of {len(gold):,} documents."
        summary = FitSummary(
            "The model scores each passage for each question by its wording, then weighs the best one.",
            (f"{note} A document is never split.",),
            (*LIMITS, language_of(source.name, texts)),
        )
        return self._scorer(Profile.of(source, texts), head, finder, use), use, summary

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> SpanScorer:
        return self._scorer(profiles[0], head, Finder.from_data(unpack(reader)), use)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        counts = use.training_counts(len(self.classes))
        return frozenset(stated for stated in range(FOUND, len(counts), len(OUTCOMES)) if counts[stated] < RARE)

    def pose(
        self, scorer: SpanScorer, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool
    ) -> SlowQuestion:
        """A function quotes freely, and is checked. A back end picks a passage, so it cannot misquote."""
        passages = scorer.passages(trace.input[question.answer.source], self.questions.index(question), RETRIEVED)
        if not lists_only:
            case = {"question": question.name, "passages": passages}
            return SlowQuestion(question, case, lambda answer: question.answer.require(answer, trace.input))
        names = [f"passage {number}" for number in range(1, RETRIEVED + 1)]
        words = f"{question.text}\nWhich passage states this? If none does, answer “{NOT_STATED}”."
        numbered = dict(zip(names, passages, strict=False))

        def passage(answer: Option) -> Option:
            if answer != NOT_STATED and answer not in numbered:
                raise InputError(f"There is no {answer}.")
            return str(numbered.get(str(answer), NOT_STATED))

        return SlowQuestion(
            Question(question.name, words, Answer.choice([*names, NOT_STATED])), dict(numbered), passage
        )

    def dearest_calls(self, examples: Examples) -> tuple[Question, list[Case]]:
        rows = examples.rows[: round(0.4 * len(examples.rows))]
        asked = Question(self.questions[0].name, self.questions[0].text, Answer.choice(range(RETRIEVED + 1)))
        return asked, [{"passages": row.values[0][: RETRIEVED * LONGEST]} for row in rows] * len(self.questions)

    def check_slow_answers(self, trace: DecisionTrace) -> None:
        for question in self.questions:
            verdict = trace.answers[question.name]
            if verdict.by == "s2" and verdict.answer is not None:
                verdict.quote = next(iter(self._quotes(verdict.answer, trace, question)), None)
                if not verdict.quote and verdict.answer != NOT_STATED:
                    verdict.hand_over("quote", "System 2's quote is not in the document.")

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        kind = self.questions.index(question)
        if answer == NOT_STATED:
            return len(OUTCOMES) * kind + ABSENT
        marks = marks_of(example.label)[kind]
        quotes = self._quotes(answer, trace, question)
        right = quotes and all(any(q.start < end and start < q.end for start, end in marks) for q in quotes)
        return len(OUTCOMES) * kind + (FOUND if right or not marks else ELSEWHERE)

    def quote_counts(
        self, labels: NDArray[np.int64], given: NDArray[np.int64], alone: NDArray[np.bool_]
    ) -> QuoteCounts:
        stated, quoted = (each % len(OUTCOMES) != ABSENT for each in (labels, given))
        parts = (
            stated,
            alone & quoted & (given == labels),
            alone & quoted & (given != labels),
            alone & stated & ~quoted,
        )
        return QuoteCounts(*(int(part.sum()) for part in parts))

    def _scorer(self, profile: Profile, head: Head, finder: Finder, use: ExampleUse) -> SpanScorer:
        rare = frozenset(stated // len(OUTCOMES) for stated in self.rare(use))
        return SpanScorer(self.questions, rare, profile, head, finder)

    def _quotes(self, answer: Option, trace: DecisionTrace, question: Question) -> list[Quote]:
        own = trace.answers.get(question.name)
        if own and own.quote and own.quote.text == answer:
            return [own.quote]
        try:
            return question.answer.quotes(answer, trace.input)
        except InputError:
            return []
