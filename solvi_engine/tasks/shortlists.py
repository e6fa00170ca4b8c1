"""What the tasks of tags and of numbers share: they read a table as for classes, but have too many answers to list."""

from dataclasses import replace
from typing import Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.errors import BuildError
from solvi_engine.tasks.class_scorer import ClassScorer
from solvi_engine.tasks.classes import ClassTask
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.task import CalibrationSample, SlowQuestion, TrainingData

SHORTLIST = 9  # answers that a back end picks from
_NAMES = tuple(f"answer {number}" for number in range(1, SHORTLIST + 1))


class ShortlistTask(ClassTask):
    def prepared(self, examples: Examples, sample: CalibrationSample | None) -> Self:
        if isinstance(self.settings.head, str):
            raise BuildError("A registered head tells classes apart. For tags or a number, pass head=True.")
        return self

    def pose(
        self, scorer: ClassScorer, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool
    ) -> SlowQuestion:
        """A function answers freely. A back end picks from the model's shortlist, which does not show its favourite."""
        if not lists_only:
            return SlowQuestion(question, shown)
        rows = scorer.rows_of([structs.replace(trace, answers={})])[1]
        offered: dict[Option, Option] = dict(zip(_NAMES, sorted(scorer.shortlist(rows)) if rows else (), strict=False))
        case = {"case": shown, "answers": offered}
        return SlowQuestion(self._picking(question), case, lambda name: offered.get(name, NOT_STATED))

    def dearest_calls(self, examples: Examples) -> tuple[Question, list[Case]]:
        question, cases = super().dearest_calls(examples)
        longest = dict.fromkeys(_NAMES, max((str(row.label) for row in examples.rows), key=len))
        return self._picking(question), [{"case": case, "answers": longest} for case in cases]

    def _picking(self, question: Question) -> Question:
        text = f"{question.text}\nWhich of the numbered answers fits the case best?"
        return replace(question, text=text, answer=Answer.choice(_NAMES))

    def _use(
        self, data: TrainingData, held: NDArray[np.integer], trust: NDArray[np.floating], answers: NDArray[np.int64]
    ) -> ExampleUse:
        """With the out-of-fold results of the `held` examples."""
        numbers, order = np.array([example.number for example in data.examples.rows]), np.argsort(held)
        held = held.astype(np.int64)
        sure = trust[order].astype(float)
        return ExampleUse(
            numbers, data.labels, data.roles, data.units, held[order], sure, answers[order], sure, np.zeros((2, 0))
        )
