"""Writes an intake's decisions to the ledger, provided that what they were made on still holds."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import count

from solvi_engine.core.decision import Case, Decision, DecisionTrace
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import Ledger, fetch_seq, head
from solvi_engine.ledger.database import Connection, T
from solvi_engine.ledger.decisions import BatchBody, DecisionBody, OperatingMode
from solvi_engine.ledger.originals import store_originals
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import pack_fields
from solvi_engine.ledger.versions import require_standing
from solvi_engine.review.queue import untouched_hand_overs
from solvi_engine.systems.admission import Admission, admit
from solvi_engine.systems.intake import Intake, key_of

MOST_ROWS_LISTED = 1_000_000  # in a batch's record, which must stay below the size of any record
_ALL_NEW = Admission({}, {})

Traces = Sequence[DecisionTrace]
BinsByPlace = Mapping[int, tuple[int, ...]]  # what the monitor saw of each case


class Stale(Exception):
    """Before the decisions could be stored, someone else decided one of the cases."""


class VersionRedacted(Stale):
    """An erasure has changed the version since the system that decided was loaded."""


class Recording:
    """One attempt at storing an intake. Deciding takes time, so no lock is held between the three steps:

    1. Making this object finds the cases that are known. The others are `fresh`, and the system decides them.
    2. `write`, in a `current_turn`, checks that they are still fresh, and appends their decisions.
    3. `with_repeats` puts the known cases' decisions back among them.
    """

    follows = 0  # the record of a committed decision by the same object, if the caller knows one
    erasure = 0  # the last one that changed the version, as the system knows it
    last = 0  # the record of its own last decision, once it is written

    def __init__(self, ledger: Ledger, system: str, version: str, key: str | None, intake: Intake) -> None:
        self.ledger, self._system, self._version, self._key, self._intake = ledger, system, version, key, intake
        self.fresh, self._admission, self._admitted_at = intake, _ALL_NEW, 0
        self._places: Sequence[int] = range(len(intake.cases))  # of the fresh cases in the intake
        self._known: dict[int, Record] = {}  # the stored decisions of repeated cases, by place
        if key or intake.source or intake.backlog:
            with ledger.database.read() as connection:
                self._admitted_at, self._admission = head(connection)[0], admit(connection, system, key, intake)
                repeats = self._admission.repeats
                self._known = {place: fetch_seq(connection, each.seq) for place, each in repeats.items() if each.seq}
            self._places = [place for place in self._places if place not in repeats]
            self.fresh = intake.only(self._places)
        self._inputs = _packed(self.fresh.cases)  # before the steps run, in case one changes a list in place

    def write(
        self, connection: Connection, traces: Traces, mode: OperatingMode | None, bins: BinsByPlace
    ) -> Sequence[str | None]:
        """Returns an id for each trace of a fresh case, or None where a backlog's case keeps its old decision."""
        self._require_admitted(connection)
        bodies = [
            DecisionBody(
                self._system,
                self._version,
                input,
                t.answers,
                pack_fields(t.facts, describe=True),
                t.checks,
                t.errors,
                t.reads,
                mode,
            )
            for input, t in zip(self._inputs, traces, strict=True)
        ]
        if bins or self._key or self.fresh.priorities or self.fresh.typed:
            self._annotate(bodies, bins)
        if self._intake.backlog:
            return self._write_backlog(connection, traces, bodies)
        if bodies and self._intake.source is not None:
            self.ledger.append(connection, [self._batch(connection)])
        if self._admission.replaces:
            self._link_to_replaced(connection, bodies)
        if not bodies:
            self._require_version(connection)
        ids = self.ledger.append(connection, bodies, first=self._require_version)
        self.last = int(ids[-1].partition("-")[0]) if ids else 0
        store_originals(self.ledger, connection, self.fresh.cases)
        return ids

    def with_repeats(self, decisions: list[Decision], hardness: Mapping[str, bool]) -> list[Decision]:
        """A decision for each case of the intake, given those of the fresh ones."""
        if not self._admission.repeats:
            return decisions
        decisions = self._by_row(decisions, {place: _decision(each, hardness) for place, each in self._known.items()})
        for place in self._admission.repeats:
            decisions[place] = copy(decisions[place])
            decisions[place].repeated = True
        return decisions

    def _require_admitted(self, connection: Connection) -> None:
        written_since = self._admitted_at and self._admitted_at != head(connection)[0]
        if written_since and admit(connection, self._system, self._key, self._intake) != self._admission:
            raise Stale

    def _require_version(self, connection: Connection, last: int = -1) -> None:
        """Right after the system's last decision, nobody has archived, renamed or redacted it; that saves a query."""
        if last == self.follows:
            return
        if require_standing(connection, self._version, self._system) > self.erasure:
            raise VersionRedacted

    def _annotate(self, bodies: Sequence[DecisionBody], bins: BinsByPlace) -> None:
        fresh = self.fresh
        for at, (body, case) in enumerate(zip(bodies, fresh.cases, strict=True)):
            body.bins, body.key = bins.get(at, ()), key_of(case, self._key)
            body.rank, body.typed = fresh.priorities.get(at), fresh.typed.get(at, body.typed)

    def _batch(self, connection: Connection) -> BatchBody:
        """A file with known rows lists the decision of each row, so that it too is recognised as a whole later."""
        batch = BatchBody(self._system, self._version, len(self._places), self._intake.source or None)
        batch.pooled = self._intake.pooled
        if batch.source and self._admission.repeats and len(self._intake.cases) <= MOST_ROWS_LISTED:
            first = head(connection)[0] + 2  # the batch's own record comes before it
            known = {place: record.seq for place, record in self._known.items()}
            batch.rows = tuple(self._by_row(range(first, first + batch.count), known))
        return batch

    def _link_to_replaced(self, connection: Connection, bodies: Sequence[DecisionBody]) -> None:
        seqs = dict(zip(self._places, count(head(connection)[0] + 1)))
        for place, body in zip(self._places, bodies, strict=True):
            if earlier := self._admission.replaces.get(place):
                body.replaces = earlier.seq or seqs[earlier.place]

    def _write_backlog(self, connection: Connection, traces: Traces, bodies: list[DecisionBody]) -> list[str | None]:
        """Only those new decisions are kept that answer more, and whose case nobody took up meanwhile."""
        self._require_version(connection)
        backlog, kept = self._intake.backlog, {}
        free = set(untouched_hand_overs(connection, self._system, self._version, min(backlog.values())))
        for at, seq in backlog.items():
            if seq in free and improves(fetch_seq(connection, seq).read(DecisionBody).trace(), traces[at]):
                kept[at], bodies[at].replaces = bodies[at], seq
        if kept:
            self.ledger.append(connection, [BatchBody(self._system, self._version, len(kept), backlog=True)])
        ids = dict(zip(kept, self.ledger.append(connection, [*kept.values()]), strict=True))
        return [ids.get(at) for at in range(len(traces))]

    def _by_row(self, fresh: Sequence[T], known: Mapping[int, T]) -> list[T]:
        """Something of each row's decision, given that of the `fresh` cases and of the `known` ones."""
        found = {**dict(zip(self._places, fresh, strict=True)), **known}
        found |= {place: found[each.place] for place, each in self._admission.repeats.items() if not each.seq}
        return [found[place] for place in range(len(found))]


def improves(old: DecisionTrace, new: DecisionTrace) -> bool:
    """Whether the `new` decision of a case leaves people fewer of the `old` one's questions."""
    before, after = (sum(verdict.by == "human" for verdict in each.answers.values()) for each in (old, new))
    return after < before and old.answers.keys() == new.answers.keys()


def _decision(record: Record, hardness: Mapping[str, bool]) -> Decision:
    body = record.read(DecisionBody)
    return Decision(body.trace(), hardness, record.id, bool(body.mode and body.mode.flag))


def _packed(cases: Sequence[Case]) -> list[Case]:
    packed: list[Case] = []
    try:
        packed.extend(map(pack_fields, cases))
    except InputError as error:
        raise InputError(f"Row {len(packed) + 1}: {error}" if len(cases) > 1 else str(error)) from None
    return packed
