"""The rule across answers: a record has one counterpart. A match that would give it a second goes to a person."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from solvi_engine.core.decision import Case, DecisionTrace, Verdict
from solvi_engine.core.questions import Option
from solvi_engine.core.quotes import folded
from solvi_engine.ledger.cases import closed_by, closings
from solvi_engine.ledger.chain import fetch_seq, is_undone, last_id, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.review.labels import decided_as
from solvi_engine.tables.values import read_text
from solvi_engine.tasks.settings import Pairs

Sides = tuple[int, int]  # a hash of each record
Taken = dict[tuple[int, int], dict[int, str]]  # (side, record) -> its counterparts, each with where it was matched


class Counterparts:
    """The matches that stand: a reviewer's answer comes before the system's."""

    def __init__(self, system: str, question: str, pairs: Pairs, match: Option) -> None:
        self._system, self._question, self._pairs, self._match = system, question, pairs, match
        self._taken: Taken = defaultdict(dict)
        self._read: dict[int, tuple[Sides, str]] = {}
        self._seen = ""  # the last record that was read
        self._lock = threading.Lock()

    def enforce(self, traces: Sequence[DecisionTrace], connection: Connection | None, keep: bool) -> None:
        """Without a ledger's `connection`, the matches to `keep` are remembered here."""
        with self._lock:
            if connection:
                self._catch_up(connection)
            self._hand_over_rivals(traces)
            for _, sides, _ in self._matches(traces) if keep and not connection else ():
                _take(self._taken, sides, "an earlier decision")

    def as_recorded(self, traces: Sequence[DecisionTrace], recorded: Sequence[DecisionBody]) -> None:
        """In a replay, a rival is taken from the record: which matches stood then cannot be told from one decision."""
        for place, _, verdict in self._matches(traces):
            _hand_over(verdict, recorded[place].answers[self._question].rival)

    def _catch_up(self, connection: Connection) -> None:
        last, after = last_id(connection), seq_of(self._seen)
        if is_undone(connection, self._seen):
            self._taken, self._read, after = defaultdict(dict), {}, 0
        elif after and (
            written_since(connection, after, Trait.CHANGES_REVIEWS)
            or not self._read.keys().isdisjoint(closed_by(connection, after + 1, seq_of(last)))
        ):
            self._taken, after = defaultdict(dict), 0
        closed = closings(connection, after)
        for seq in decided_as(connection, self._system, self._match, after):
            if seq in closed:
                continue
            if seq not in self._read:
                record = fetch_seq(connection, seq)
                self._read[seq] = self._sides(unpack_fields(record.read(DecisionBody).input)), f"decision {record.id}"
            _take(self._taken, *self._read[seq])
        self._seen = last

    def _hand_over_rivals(self, traces: Sequence[DecisionTrace]) -> None:
        """Within a batch, all matches that share a record go; no order of the rows is preferred."""
        matches = list(self._matches(traces))
        here: Taken = defaultdict(dict)
        for place, sides, _ in matches:
            _take(here, sides, f"row {place + 1} of this batch")
        for _, sides, verdict in matches:
            known = (taken.get(key, {}).items() for key in enumerate(sides) for taken in (self._taken, here))
            rivals = (
                where for at, others in enumerate(known) for other, where in others if other != sides[1 - at // 2]
            )
            if verdict.by != "check":
                _hand_over(verdict, next(rivals, None))

    def _matches(self, traces: Sequence[DecisionTrace]) -> Iterable[tuple[int, Sides, Verdict]]:
        for place, trace in enumerate(traces):
            if (verdict := trace.answers[self._question]).answer == self._match:
                yield place, self._sides(trace.input), verdict

    def _sides(self, case: Case) -> Sides:
        left, right = (
            hash(tuple(folded(read_text(case.get(field[side]))).casefold() for field in self._pairs.fields))
            for side in (1, 2)
        )
        return left, right


def _hand_over(verdict: Verdict, rival: str | None) -> None:
    if rival:
        verdict.hand_over(
            "rival", f"It looks like a match, but one of its records has another counterpart, in {rival}."
        )
        verdict.rival = rival


def _take(taken: Taken, sides: Sides, where: str) -> None:
    for side, record in enumerate(sides):
        taken[side, record].setdefault(sides[1 - side], where)
