"""The period report, as data. It is worked out from the ledger when it is asked for, and nothing of it is stored."""

from typing import Literal

from msgspec import Struct

from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.reporting.history import Happening, Retracted, Stop, VersionInUse
from solvi_engine.reporting.period import Period
from solvi_engine.reporting.reading import Volumes
from solvi_engine.systems.value import Value
from solvi_engine.training.groups import GroupResult, GroupTable

Finding = Literal["kept", "exceeded", "undecided", "no cases"]


class LimitFinding(Struct, frozen=True):
    """One limit, over the answers of the versions that promised it."""

    limit: Limit
    versions: tuple[int, ...]
    share: Share | None
    finding: Finding  # "kept" and "exceeded" only where the whole interval is on that side


class Agreement(Struct, frozen=True):
    reviewers: int
    answers: int  # second opinions included
    in_bulk: int  # given to a whole filter, without the case on screen
    agreed: Share | None  # of the cases that two people answered, each unaware of the other's answer


class PeriodFigures(Struct, frozen=True):
    """The decisions that a system made in a period, with all that was known of them when this was `written`."""

    system: str
    former_names: tuple[str, ...]
    questions: tuple[str, ...]
    archived: bool
    built: bool  # some version of the period was built from examples, and not of rules alone
    period: Period
    written: str
    volumes: Volumes
    overall: GroupResult
    limits: tuple[LimitFinding, ...]
    never_alone: dict[str, int]  # by answer that needed a person: how often it was given alone all the same
    over_time: tuple[GroupResult, ...]
    groups: tuple[GroupTable, ...]
    read: tuple[str, ...]  # the columns that a model of the period read
    versions: tuple[VersionInUse, ...]
    stops: tuple[Stop, ...]
    happenings: tuple[Happening, ...]
    retractions: tuple[Retracted, ...]
    agreement: Agreement
    value: Value | None  # None while the system has no costs
    checkpoint: str | None  # signed, and of all the records that this rests on
    unsigned: str | None  # why there is none
