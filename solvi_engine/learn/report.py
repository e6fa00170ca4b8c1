"""The report of a build, as data. It is stored with its version and holds no example's values, only their numbers."""

from typing import Literal

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.promise.threshold import Promise

Interval = tuple[float, float]  # 95%


class Fit(Struct, frozen=True):
    """What is known once the head is fitted. A new promise or new conditions leave it as it is."""

    description: str
    unlabelled: int
    left_out: dict[str, str]  # column -> why
    notes: tuple[str, ...]
    giveaways: dict[str, float]  # column -> the share of labels that it tells alone
    limits: tuple[str, ...]  # lines of "Not covered"
    sample: str | None = None  # the record that drew recent decisions to calibrate on, for a relearned version
    telling: dict[str, float] = {}  # column -> the share of the doubt about the label that it removes alone


class OperatingPoint(Struct, frozen=True):
    """One promise, and how its threshold did on the test rows (or without any, the calibration rows)."""

    level: float
    threshold: float | None
    slow_threshold: float | None
    rows: int
    alone: int
    by_slow: int  # of those, by System 2
    wrong: int
    share_bounds: Interval
    error_bounds: Interval

    @property
    def promised(self) -> bool:
        return self.threshold is not None or self.slow_threshold is not None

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


class ClassResult(Struct, frozen=True):
    label: Option
    examples: int
    rows: int  # among the calibration and test rows, as are the rest
    right: int  # the likeliest answer was this label
    alone: int
    wrong: int


class Confusion(Struct, frozen=True):
    label: Option
    taken_for: Option
    rows: int


class Suspect(Struct, frozen=True):
    """An example that a model fitted without it would label otherwise."""

    number: int
    label: Option
    likelier: Option
    confidence: float


class Slice(Struct, frozen=True):
    """A part of System 1's hand-overs among the rows that calibrated System 2."""

    name: str
    rows: int
    first_right: int
    second_right: int
    answered: int  # by System 2, under the promise
    wrong: int


class Clauses(Struct, frozen=True):
    """Among the measured questions about documents; all but the first count answers given alone."""

    stated: int
    found: int
    false_claims: int  # a quote where there is no such clause, or of another passage
    missed: int  # "not stated" where it is


class Report(Struct, frozen=True):
    promise: Promise
    fit: Fit
    split: Literal["random", "group", "time", "recent"]
    examples: dict[str, int]  # by role
    repeats: int
    columns: dict[str, str]  # what the head reads -> its kind
    point: OperatingPoint  # this version's own promise
    curve: tuple[OperatingPoint, ...]  # it and others, tightest first
    forced: int  # test rows whose answer a check forced
    forced_wrong: int
    reliability: tuple[Band, ...]
    classes: tuple[ClassResult, ...]
    confusions: tuple[Confusion, ...]
    suspects: tuple[Suspect, ...]
    not_covered: tuple[str, ...]
    spot_checks: float
    more_examples: int | None = None  # when the promise cannot be made: what would do
    looser_level: float | None = None
    slices: tuple[Slice, ...] = ()
    slow_calls: int = 0  # that the build made
    slow_cost: float = 0.0
    clauses: Clauses | None = None

    @property
    def promised(self) -> bool:
        return self.point.promised
