"""Deals a queue that is ordered by what is at stake, and says which of its reviews are a fair sample.

Of ten turns, eight go to the highest stake. One goes to the oldest case, so that each is reached. One goes by lot, so
that the reviews also tell about the cases that the stakes pass over.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import daily_counts, start_of_batch
from solvi_engine.ledger.views import scalar
from solvi_engine.review.queue import BY_AGE, Filter, matching
from solvi_engine.review.stakes import COHORT, draw_of, ordered_systems
from solvi_engine.review.view import DEALT, Key

_STAKE, _AGE, _LOT = "q.rank, q.turn, q.seq", "q.seq", "q.lot DESC, q.seq"
ROUND = (_STAKE,) * 4 + (_LOT,) + (_STAKE,) * 4 + (_AGE,)
_ROUND_IN_A_STOP = (_STAKE, _LOT) * 4 + (_STAKE, _AGE)  # only a fair sample can lift it
NEARLY_ALL = 0.95  # With this share of a cohort answered, a sample would lose more than the rest can hide.
TURNS = {"turns": "(origin INTEGER PRIMARY KEY, taken INTEGER)"}  # how far each system's round has gone


def deal(
    connection: Connection, filter: Filter, limit: int, *also: tuple[str, object], taking: bool = False
) -> list[Key]:
    """The next items. Oldest first says whose place each is, and a system with an order fills its own places.

    With `taking`, which needs a write transaction, the next call goes on with the round.
    """
    columns = "q.seq, q.question, q.system, q.drawn, q.lot"
    places = list(matching(connection, filter, also, f"ORDER BY {BY_AGE}", columns, min(limit, 2**31)))
    counts = Counter(system for _, _, system, drawn, lot in places if lot and not drawn)
    turns = {}
    for system, origin in ordered_systems(connection).items() if counts else ():
        if count := counts[system]:
            taken = scalar(connection, "SELECT taken FROM turns WHERE origin = ?", origin) or 0
            round = _ROUND_IN_A_STOP if _has_stopped(connection, system) else ROUND
            lanes = [round[turn % len(round)] for turn in range(taken, taken + count)]
            turns[system] = iter(_in_turn(connection, replace(filter, system=system), also, lanes))
            if taking:
                sql = "INSERT INTO turns VALUES (?, ?) ON CONFLICT (origin) DO UPDATE SET taken = excluded.taken"
                connection.execute(sql, (origin, taken + count))
    return [
        next(turns[system]) if system in turns and lot and not drawn else (seq, question)
        for seq, question, system, drawn, lot in places
    ]


def _has_stopped(connection: Connection, system: str) -> bool:
    """As far as its latest decision shows."""
    last = max((last for _, last, _, _ in daily_counts(connection, system)), default=0)
    return bool(scalar(connection, "SELECT 1 FROM queue WHERE seq = ? AND cause = 'stopped'", last))


def _in_turn(
    connection: Connection, filter: Filter, also: Sequence[tuple[str, object]], lanes: Sequence[str]
) -> list[Key]:
    def heads(lane: str) -> Iterator[Key]:
        rest = f"AND {DEALT} ORDER BY {lane}, q.question"
        return iter(list(matching(connection, filter, also, rest, most=len(lanes))))

    waiting, dealt = {lane: heads(lane) for lane in set(lanes)}, dict[Key, None]()
    for lane in lanes:
        dealt[next(key for key in waiting[lane] if key not in dealt)] = None
    return list(dealt)


class _HandOver(NamedTuple):
    seq: int
    question: str
    turn: int
    answered: int
    closed: int


def fair_sample(connection: Connection, system: str, start: int, stop: int) -> dict[Key, float]:
    """For the hand-overs of records `start` to `stop` - 1: the chance of each that is in the sample, or else 0.

    Those that are not listed all count: they were never ordered by stake, or nearly all around them are answered.
    """
    sql = (
        "SELECT seq, question, turn, review IS NOT NULL, closed FROM queue WHERE seq >= ? AND seq < ? AND system = ? "
        "AND lot != 0 AND cause NOT IN ('spot_check', 'label_wanted', 'reopened', 'changed') ORDER BY seq"
    )
    rows, chances = map(_HandOver._make, connection.execute(sql, (start, stop, system)).fetchall()), dict[Key, float]()
    for _, group in groupby(rows, lambda row: row.seq // COHORT):
        cohort = list(group)
        if left := [row.seq for row in cohort if not row.answered]:
            first = start_of_batch(connection, left[0])  # batches before that one are complete
            if len(left) > (1 - NEARLY_ALL) * len(cohort := [row for row in cohort if row.seq >= first]):
                chance = _reached(cohort)
                chances |= {(row.seq, row.question): chance * (draw_of(row.seq) < chance) for row in cohort}
    return chances


def _reached(cohort: Sequence[_HandOver]) -> float:
    """The draw below which every case is answered. Those cases are a sample with this chance, whatever their stakes.

    It is priority sampling (Duffield, Lund and Thorup 2007). The limit is the draw of a case that only its lot can have
    brought up: cases of high stakes are answered anyway, and a run that ended with them would hold too many of them.
    """
    best_left = min(row.turn for row in cohort if not row.answered)
    run = takewhile(lambda row: row.answered or row.closed, sorted(cohort, key=lambda row: draw_of(row.seq)))
    by_lot = sorted({draw_of(row.seq) for row in run if row.answered and row.turn >= best_left})
    return by_lot[-1] if len(by_lot) > 1 else 0.0
