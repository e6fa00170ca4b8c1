"""The answers given alone that a person or an outcome has checked, and what they show."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

import msgspec

from solvi_engine.core.questions import Answer
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.sequential import error_interval, shows_broken
from solvi_engine.promise.threshold import Promise
from solvi_engine.review.team_records import renames_of

# Decisions of one batch share their time, so grouping by it judges a batch as a set.
_CHECKS = """
SELECT r.time, a.question, a.answer, c.answer, count(*) FROM (
    SELECT seq, question, answer FROM outcomes WHERE counts = 1
    UNION ALL
    SELECT seq, question, answer FROM queue q WHERE cause = 'spot_check' AND system = :system AND review IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM outcomes o WHERE o.seq = q.seq AND o.question = q.question AND counts = 1)
) c
CROSS JOIN answers a ON a.seq = c.seq AND a.question = c.question
CROSS JOIN records r ON r.seq = c.seq
WHERE a.version = :version AND a.route IN ('s1', 's2')
GROUP BY 1, 2, 3, 4 ORDER BY min(c.seq)
"""


@dataclass(frozen=True)
class Checked:
    """In blocks, in the order of the decisions."""

    times: list[str]
    counts: list[int]
    wrongs: list[int]
    allowed: float  # the error among answers given alone that the promise allows

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def wrong(self) -> int:
        return sum(self.wrongs)

    @property
    def interval(self) -> tuple[float, float]:
        return error_interval(self.wrong, self.count)

    @property
    def broken(self) -> bool:
        """By a recent run of mistakes, or by the whole interval lying above the promise."""
        if not self.wrong:
            return False
        return shows_broken(self.wrongs, self.counts, self.allowed) or self.interval[0] > self.allowed

    @property
    def worse_since(self) -> str:
        """The time from which mistakes have been running ahead of the promise."""
        excess = [0.0, *accumulate(w - 1.5 * self.allowed * n for w, n in zip(self.wrongs, self.counts, strict=True))]
        return self.times[min(range(len(self.times)), key=excess.__getitem__)]


def checked_answers(connection: Connection, system: str, version: str, promise: Promise) -> Checked:
    blocks: dict[str, list[int]] = {}
    renames = cache(partial(renames_of, connection, system))

    @cache
    def answers() -> dict[str, Answer]:
        return {asked.name: asked.answer for asked in fetch(connection, version).read(VersionBody).questions}

    def today(question: str, label: object) -> str:
        return str(renames(question).get(str(label), label))

    for time, question, given, truth, count in connection.execute(
        _CHECKS, {"system": system, "version": seq_of(version)}
    ):
        block = blocks.setdefault(time, [0, 0])
        block[0] += count
        then, found = today(question, given), today(question, msgspec.json.decode(truth))
        block[1] += count * (then != found and not answers()[question].agrees(then, found))
    allowed = promise.level
    if promise.kind == "max_risk" and blocks:  # a share of all inputs, spread over those that were answered alone
        sql = "SELECT route, sum(count) FROM tallies WHERE system = ? AND version = ? GROUP BY 1"
        routes = dict(connection.execute(sql, (system, seq_of(version))))
        alone = routes.get("s1", 0) + routes.get("s2", 0)
        allowed = min(1.0, allowed * (alone + routes.get("human", 0)) / max(alone, 1))
    return Checked(
        list(blocks), [block[0] for block in blocks.values()], [block[1] for block in blocks.values()], allowed
    )
