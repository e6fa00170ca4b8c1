"""How much a system answered alone in a stretch of the ledger, and how much it left to people."""

from datetime import date
from typing import NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import alone_by_version, daily_counts
from solvi_engine.review.view import CLOSED


class Workload(NamedTuple):
    """In answers: a case with several questions counts once for each. Those that a check forced are left out."""

    alone: dict[int, int]  # by version
    handed_over: int
    looked_at: int  # of those given alone: drawn for a check or sent back, and answered or still waiting
    waiting: int  # of the last two


def answers_a_day(connection: Connection, system: str) -> float | None:
    """The mean of the four weeks up to its latest decision, idle days included. None until it has had a week."""
    days = {date.fromisoformat(day): count for day, _, count, _ in daily_counts(connection, system)}
    if not days or (length := min((max(days) - min(days)).days + 1, 28)) < 7:
        return None
    return float(f"{sum(count for day, count in days.items() if (max(days) - day).days < length) / length:.2g}")


def workload(connection: Connection, system: str, start: int, stop: int | None) -> Workload:
    """Of the decisions in records `start` to `stop` - 1. A case that was closed unanswered takes no review."""
    span = (system, start, 2**62 if stop is None else stop)
    alone = alone_by_version(connection, system, start, stop)
    sql = (
        "SELECT count(CASE WHEN a.route = 'human' THEN 1 END), count(CASE WHEN a.route != 'human' THEN 1 END), "
        "count(*) - count(q.review) FROM queue q CROSS JOIN answers a ON a.seq = q.seq AND a.question = q.question "
        "WHERE q.system = ? AND q.seq >= ? AND q.seq < ? AND a.route IN ('s1', 's2', 'human') "
        f"AND (q.review IS NOT NULL OR q.closed != {CLOSED})"
    )
    return Workload(alone, *connection.execute(sql, span).fetchone())
