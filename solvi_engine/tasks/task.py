"""The base of every task. Training, routing, relearning and the report ask a task; none tests the kind of answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace
from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Option, Question
from solvi_engine.heads import Head
from solvi_engine.progress import Progress
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tasks.counterparts import Counterparts
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.legend import Legend
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.scorer import Scorer
from solvi_engine.tasks.settings import Settings

LEAST_EXAMPLES = 10  # fewer leave a part of the split, or a fold, empty
FEW_UNITS = 1_200  # with fewer, a test set would have about 100 rows or less

S = TypeVar("S", bound=Scorer)
Values = dict[str, list[Value]]  # by column: each example's value, as read


class CalibrationSample(NamedTuple):
    """Calibration rows that were drawn beforehand, as relearning does. No test set is then kept."""

    record: str  # the id of the draw's record
    rows: Sequence[int]  # positions among the examples
    unused: Sequence[int] | None = None  # for a learned version, whose slow path is not calibrated again
    delta_share: float = 1.0  # where it is one of several samples that may be tried

    @property
    def is_held_out(self) -> bool:
        """Whether the rows only try a learned version, and are too few to calibrate it."""
        return self.unused is not None


class TrainingData(NamedTuple):
    """The examples, read and split. A task may learn only from those whose role is FIT."""

    examples: Examples
    columns: list[Column]  # those that a model may read
    left_out: dict[str, str]  # the others, each with the reason
    values: Values
    labels: NDArray[np.int64]
    roles: NDArray[np.int64]
    units: NDArray[np.int64]
    plan: Plan  # the catalog's steps, without conditions: those may change later without a new fit
    sample: CalibrationSample | None


class RepeatKeys(NamedTuple):
    """What makes two examples one case, which must stay on one side of the split."""

    columns: Sequence[Column]  # equal texts in these
    ids: Sequence[Sequence[Hashable]]
    groups: Sequence[Hashable] | None


class HeldReview(NamedTuple):
    """A reviewed answer that was held out of a learned version's fit, and how the version did on it."""

    place: int  # the first record of its batch
    trust: float  # -1 where it could never be given alone
    wrong: bool
    stands_for: int  # cases of the stream
    weight: float = 1.0  # in the curve of mistakes


class FitSummary(Struct, frozen=True):
    """What the report says of the fit. A new promise or new conditions leave it as it is."""

    description: str
    notes: tuple[str, ...]
    limits: tuple[str, ...]  # lines of "Not covered"
    giveaways: dict[str, float] = {}  # by column: the share of labels that it tells alone
    telling: dict[str, float] = {}  # by column: the share of the label's entropy that it removes alone
    unlabelled: int = 0
    left_out: dict[str, str] = {}  # by column: why
    sample: str | None = None  # for a relearned version, the record that drew the decisions that calibrate it
    held_reviews: tuple[
        HeldReview, ...
    ] = ()  # for a version that was learned in the background, what its threshold rests on
    earlier_reviews: tuple[HeldReview, ...] = ()  # how the versions before it did; they add to that, and stand for none
    clearly_better: bool = False  # than the version before it, on those held-out reviews
    own_model: Literal["plain", "refined"] | None = None  # with `scores`: whether other columns help to set the trust
    delta_share: float = 1.0  # of `delta`, where the same rows might have calibrated another version too


class FieldCounts(Struct, frozen=True):
    """Among the measured documents."""

    name: str
    documents: int
    right: int  # by the likeliest answer, given alone or not
    alone: int
    wrong: int  # of those


class QuoteCounts(Struct, frozen=True, omit_defaults=True):
    """Among the measured questions about clauses, all but the first counting answers given alone; and each field."""

    stated: int
    found: int
    false_claims: int  # a quote where there is no such clause, or of another passage
    missed: int  # "not stated" where it is
    fields: tuple[FieldCounts, ...] = ()


class SlowQuestion(NamedTuple):
    """One question about one case, as a slow path gets it."""

    question: Question
    case: Case
    meaning: Callable[[Option], Option] = lambda answer: answer  # of its reply; an InputError if that fails its check


@dataclass(frozen=True)
class Task(ABC, Generic[S]):
    """One kind of answer. The report counts results by `classes`, and an answer is right when it has its label's."""

    questions: tuple[Question, ...]
    settings: Settings
    classes: tuple[Option, ...]
    few_units: ClassVar[int] = FEW_UNITS  # Below this, the examples that would test it calibrate too.

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, settings=structs.replace(self.settings, **changes))

    @property
    def answers(self) -> tuple[Option, ...]:
        """Those that a promise can name: the classes, where each is an answer."""
        return self.classes

    @property
    def miss(self) -> int:
        """In place of a class, for a wrong answer that has none."""
        return len(self.classes)

    def legend(self, use: ExampleUse) -> Legend:
        """What the numbers of the labels and answers in `use` stand for."""
        return Legend(self.classes)

    # Reading labels

    def answer_counts(self, examples: Examples) -> dict[Option, int]:
        """How many examples have each of the `answers`."""
        return dict(zip(self.answers, Legend(self.answers).counts(self.labels(examples)).tolist(), strict=True))

    @abstractmethod
    def labels(self, examples: Examples) -> NDArray[np.int64]:
        """A class for each example, from which the split tells how much data the model needs."""

    @abstractmethod
    def reviewed_label(self, case: Case, answers: Mapping[str, Option]) -> Option | None:
        """The label that people's answers, by question, give a stored case. None if they teach nothing."""

    def relabelled(self, examples: Examples, renames: Mapping[str, Option]) -> tuple[Question, ...]:
        """Rename the examples' labels, and return the next version's questions, which allow any new ones."""
        return self.questions

    def repeat_keys(self, read: Sequence[Column], columns: Sequence[Column], values: Values) -> RepeatKeys:
        """`read` are those of the `columns` that the model reads."""
        group = self.settings.group
        return RepeatKeys(read, [values[c.name] for c in columns if c.kind == "id"], values[group] if group else None)

    # Fitting and scoring

    def prepared(self, examples: Examples, sample: CalibrationSample | None) -> Self:
        """With any settings that follow from the rows which it is about to be fitted on."""
        return self

    @abstractmethod
    def fit(self, data: TrainingData, progress: Progress) -> tuple[S, ExampleUse, FitSummary]: ...

    @abstractmethod
    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> S:
        """The scorer whose `dump` gave the head and the `reader`."""

    @abstractmethod
    def rare(self, use: ExampleUse) -> frozenset[int]:
        """The classes with too few training examples for the model to give them alone."""

    # The slow path, and rules across answers

    def earns_a_head(self, examples: Examples) -> bool:
        """Beside a slow path, whether there are examples enough to fit and calibrate a model of our own as well."""
        return True

    @abstractmethod
    def pose(self, scorer: S, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool) -> SlowQuestion:
        """`shown` is what the slow path may see of the case. With `lists_only`, it can only pick from options."""

    @abstractmethod
    def dearest_calls(self, examples: Examples) -> tuple[Question, list[Case]]:
        """Calls like the most that calibrating a slow path could make, apart from its pilot."""

    def check_slow_answers(self, trace: DecisionTrace) -> None:
        """A last look at the answers that the slow path gave for a case."""

    def counterparts(self, scorer: S, system: str) -> Counterparts | None:
        return None

    # Judging and reporting

    @abstractmethod
    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        """The class of an answer to this example, `miss`, or -1 where it is no answer at all."""

    def quote_counts(
        self, labels: NDArray[np.int64], given: NDArray[np.int64], alone: NDArray[np.bool_]
    ) -> QuoteCounts | None:
        """From the classes of the measured rows' labels and answers, and which of those were given alone."""
        return None


class Model(NamedTuple):
    """A fitted version, before any promise."""

    task: Task[Any]
    scorer: Scorer
    use: ExampleUse
