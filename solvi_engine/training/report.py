"""The report of a build, as data. It is stored with its version and holds no example's values, only their numbers."""

from typing import Literal

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.core.routing import Routing
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.threshold import Promise
from solvi_engine.tasks.settings import AnswerKind
from solvi_engine.tasks.task import FitSummary, QuoteCounts
from solvi_engine.training.own_results import OwnResults

Interval = tuple[float, float]  # 95%


class Confusion(Struct, frozen=True):
    label: Option
    taken_for: Option
    rows: int


class OperatingPoint(Struct, frozen=True):
    """One promise, and how its thresholds did on the test rows (or without any, the calibration rows)."""

    level: float
    routing: Routing
    rows: int
    alone: int
    by_slow: int  # of those, by System 2
    wrong: int
    share_bounds: Interval
    error_bounds: Interval
    mistakes: tuple[Confusion, ...] = ()  # the kinds among `wrong`, where the classes are answers

    @property
    def promised(self) -> bool:
        return self.routing.answers_any

    @property
    def share(self) -> float:
        return self.alone / self.rows if self.rows else 0.0

    @property
    def error(self) -> float:
        return self.wrong / self.alone if self.alone else 0.0


class Band(Struct, frozen=True):
    """One point of the reliability diagram."""

    rows: int
    confidence: float
    right: float


class ClassResult(Struct, frozen=True, omit_defaults=True):
    """For a class, a tag, or a band of numbers."""

    label: Option
    examples: int
    rows: int  # among the calibration and test rows, as are the rest
    right: int  # the likeliest answer was this label
    alone: int
    wrong: int  # for a tag: of those, the answers that lacked it
    added: int = 0  # for a tag: the likeliest answer had it, and the label did not


class Suspect(Struct, frozen=True):
    """An example that a model fitted without it would label otherwise."""

    number: int
    label: Option
    likelier: Option
    confidence: float


class LimitResult(Struct, frozen=True):
    """How one of the limits beside the overall one did."""

    limit: Limit
    rows: int  # that its level is a share of
    mistakes: int
    bounds: Interval
    closed: bool  # It could not be shown to hold, so no answer that it covers is given alone.


class Slice(Struct, frozen=True):
    """A part of System 1's hand-overs among the rows that calibrated System 2."""

    name: str
    rows: int
    first_right: int
    second_right: int
    answered: int  # by System 2, under the promise
    wrong: int


class Report(Struct, frozen=True):
    promise: Promise
    fit: FitSummary
    split: Literal["random", "group", "time", "recent"]
    examples: dict[str, int]  # by role
    repeats: int
    columns: dict[str, str]  # what the head reads -> its kind
    point: OperatingPoint  # this version's own promise
    curve: tuple[OperatingPoint, ...]  # it and other levels of its first limit, tightest first; without their scopes
    forced: int  # test rows whose answer a check forced
    forced_wrong: int
    reliability: tuple[Band, ...]
    classes: tuple[ClassResult, ...]
    confusions: tuple[Confusion, ...]
    suspects: tuple[Suspect, ...]
    not_covered: tuple[str, ...]
    odd_values: tuple[str, ...]  # for each column that has any, the values that go to a person
    spot_checks: float
    more_examples: int | None = None  # when the promise cannot be made: what would do
    too_few: bool = False  # to tell; `more_examples` is then what even a flawless model would need
    looser_level: float | None = None
    limits: tuple[LimitResult, ...] = ()
    slices: tuple[Slice, ...] = ()
    slow_calls: int = 0  # that the build made
    slow_cost: float = 0.0
    slow_cost_estimated: bool = False  # it is an upper bound
    clauses: QuoteCounts | None = None
    own: OwnResults | None = None  # with `scores`
    answer: AnswerKind = "classes"
    tolerance: float | str | None = None  # for a number

    @property
    def answers(self) -> list[Option]:
        """Those that a promise can name."""
        return [] if self.clauses or self.answer == "number" else [row.label for row in self.classes]

    @property
    def promised(self) -> bool:
        return self.point.promised
