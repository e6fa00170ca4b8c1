"""Works out what a change to knowledge means for the stored decisions, and sends those back that need a person.

Call `reconsider` in the transaction that made the change, and then either `send_back` or roll the transaction back.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import msgspec

from solvi_engine.core.decision import NEEDS_CALL, DecisionTrace, Read, Verdict
from solvi_engine.core.wording import shown
from solvi_engine.errors import SolviError
from solvi_engine.knowledge.effects import Affected, Answered, Retraction
from solvi_engine.knowledge.items import key_at
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.retractions import readers_of, upheld_by
from solvi_engine.knowledge.revisions import look_alike, revised_reads
from solvi_engine.knowledge.standing import Key, grounds_of, read_of, standing
from solvi_engine.ledger.cases import closing_of
from solvi_engine.ledger.chain import fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review.claims import expire_claims
from solvi_engine.review.queue import awaits_answer
from solvi_engine.review.records import RequeueBody, Revised
from solvi_engine.review.revisions import StoredRevision, reading_further, retractions_of_label, revisions_of
from solvi_engine.review.set_aside import EarlierState, earlier_states, set_aside_by
from solvi_engine.review.view import opinions_on, queue_row
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.replay import Rerun
from solvi_engine.systems.system import System

Labels = tuple[tuple[int, str, int], ...]  # decision, question, and a review or an outcome
# Which waiting cases take the changed facts as they stand today, even if the change came after their decision.
CatchUp = Literal["none", "disputed", "all"]
_ROWS_A_RECORD = 10_000  # of each list, so that a requeue stays below the size of any record


@dataclass
class _Dependent:
    """A stored decision that read a changed fact."""

    record: Record
    body: DecisionBody
    revisions: list[StoredRevision]
    seen: tuple[Read, ...]  # as last revised
    moments: dict[Key, int]  # for each fact that it read, the record as of which it counts
    waiting: bool
    now: tuple[Read, ...] = ()
    answers: dict[str, Verdict] | None = None  # None: it cannot be run again
    step: str | None = None
    why: str = ""
    further: tuple[tuple[int, tuple[int, ...]], ...] = ()  # as in Revised
    further_changed: bool = False

    @property
    def differs(self) -> bool:
        return self.now != self.seen or self.further_changed


@dataclass
class Reconsidered:
    effects: Retraction
    _registry: Registry
    _connection: Connection
    _undoes: int | None
    _labels: Labels
    _rows: dict[str, list[Any]]  # by the field of RequeueBody

    def send_back(self, cause: int, reason: int | None = None) -> None:
        """Record it. `cause` is the number of the record that made the change; `reason` is that of a reason, a review
        or a fact, which says who made it and why."""
        lists = {**self._rows, "labels": self._labels}
        for start in range(0, max(*map(len, lists.values()), bool(self._undoes)), _ROWS_A_RECORD):
            part: dict[str, Any] = {name: tuple(rows[start : start + _ROWS_A_RECORD]) for name, rows in lists.items()}
            body = RequeueBody(cause, undoes=self._undoes, reason=reason, **part)
            self._registry.storage.ledger.append(self._connection, [body])
        expire_claims(self._connection, (one.decision for one in self._rows["revised"] if one.visible))


def reconsider(
    registry: Registry,
    connection: Connection,
    items: Collection[int],
    *,
    catch_up: CatchUp = "none",
    systems: Sequence[System] = (),
    undoes: int | None = None,
    labels: Labels = (),
) -> Reconsidered:
    """Run the decisions again that would have read something else. Nothing is written yet.

    An item counts for the decisions after its `place`. So a retraction or a correction reaches back, and a newer value
    reaches only the waiting cases, and those only with `catch_up`.

    Args:
        registry: The workspace's.
        connection: The transaction in which the change was made.
        items: The numbers of the items that were told, taken back or brought back.
        catch_up: Which waiting cases take these facts as they stand today.
        systems: Systems whose code is not loaded yet.
        undoes: The retraction that the change undoes.
        labels: The reviews and outcomes that it takes back.
    """
    work = _Reconsideration(connection, undoes, {label for _, _, label in labels})
    readers = list(work.readers(items, catch_up))
    by_version: dict[str, list[_Dependent]] = {}
    for reader in readers:
        if look_alike(reader.now, reader.body.reads):
            reader.answers, reader.further = reader.body.answers, ()
        else:
            by_version.setdefault(reader.body.version, []).append(reader)
    for version, some in by_version.items():
        work.rerun(registry, version, some, systems)
    for reader in readers:
        work.settle(reader, registry)
    return Reconsidered(work.effects, registry, connection, undoes, labels, work.rows)


class _Reconsideration:
    def __init__(self, connection: Connection, undoes: int | None, labels: set[int]) -> None:
        self._connection, self._undoes, self._labels = connection, undoes, labels
        self._grounds = cache(partial(grounds_of, connection))
        self.effects = Retraction()
        self.rows: dict[str, list[Any]] = {"changed": [], "answered": [], "restored": [], "revised": []}

    def readers(self, items: Collection[int], catch_up: CatchUp) -> Iterator[_Dependent]:
        connection, today = self._connection, head(self._connection)[0] + 1
        sent_back = set_aside_by(connection, self._undoes) if self._undoes else set()
        upheld = upheld_by(connection, items)
        further = {one.decision for one in reading_further(connection) if self._further_changed(one)}
        found = dict.fromkeys(sent_back | further, ()) | readers_of(connection, {*items, *upheld})
        for seq, changed in sorted(found.items()):
            revisions, waiting = revisions_of(connection, seq), awaits_answer(connection, seq)
            catches_up = waiting and catch_up != "none"
            if not (seq in sent_back or revisions or catches_up or any(place < seq for _, place in changed)):
                continue
            record, last = fetch_seq(connection, seq), revisions[-1].revised if revisions else None
            body = record.read(DecisionBody)
            seen = revised_reads(connection, body, last)
            keys = [(read.subject, read.relation) for read in seen]
            moments = dict(zip(keys, last.moments if last else (), strict=False))
            for item in (item for item, _ in changed if catches_up and item not in upheld):
                fact = fetch_seq(connection, item).read(FactBody)
                key = (fact.subject, fact.relation)
                if catch_up == "all" or seen[keys.index(key)].disputed:
                    moments[key] = today
            reader = _Dependent(record, body, revisions, seen, moments, waiting)
            reader.now = tuple(self._look_up(reader, key) for key in keys)
            reader.further, reader.further_changed = last.further if last else (), seq in further
            if reader.differs or seq in sent_back:
                yield reader

    def rerun(self, registry: Registry, version: str, readers: list[_Dependent], systems: Sequence[System]) -> None:
        bodies = [reader.body for reader in readers]
        traces: Sequence[DecisionTrace | str]
        try:
            rerun = Rerun(registry, version, systems)
            look_ups = [partial(self._look_up, reader) for reader in readers]
            traces = rerun.system.retrace([unpack_fields(body.input) for body in bodies], bodies, look_ups)
            if rerun.changed:  # today's code may stand in only where it gives the recorded result
                traces = [
                    rerun.explain(*differs) if differs else trace
                    for trace, differs in zip(traces, rerun.differences(bodies), strict=True)
                ]
        except SolviError as error:
            traces = [str(error)] * len(readers)
        for reader, trace in zip(readers, traces, strict=True):
            if isinstance(trace, str) or NEEDS_CALL in trace.errors:
                reader.why = trace if isinstance(trace, str) else trace.errors[NEEDS_CALL]
            else:
                trace.errors.pop("monitor", None)
                reader.answers, (reader.step, words) = trace.answers, rerun.difference(reader.body, trace) or (None, "")
                reader.why, reader.further = words[:1].upper() + words[1:], self._further(reader.body, trace)

    def settle(self, reader: _Dependent, registry: Registry) -> None:
        """Say what becomes of each of the decision's answers."""
        connection, seq, body = self._connection, reader.record.seq, reader.body
        visible, closed = not look_alike(reader.seen, reader.now), closing_of(connection, seq)
        if closed and not (reader.revisions or self._undoes):
            return
        system = standing_of(connection, body.version)[0]
        quotes = {
            asked.name for asked in registry.storage.versions.body(body.version).questions if asked.answer.is_quote
        }
        # A requeue outlasts an erasure of its decisions, so it holds no quote.
        kept = {q: (v.by, None if q in quotes else v.answer, v.cause) for q, v in (reader.answers or {}).items()}
        changed: list[str] = []
        answered: dict[str, Answered] = {}
        for question, old in body.answers.items():
            key, new = (seq, question), reader.answers[question] if reader.answers else None
            given, row = opinions_on(connection, key), queue_row(connection, key)
            as_recorded = new is not None and (new.answer, new.cause) == (old.answer, old.cause)
            states = () if given else earlier_states(connection, key)
            if state := next((state for state in states if self._holds_again(reader, state, as_recorded)), None):
                self.rows["restored"].append((seq, question, state.change))
                self.effects.restored_answers += not closed
                continue
            if closed or not reader.differs or (given and not visible):
                continue
            if given:
                answered[question] = Answered(given[-1].id, given[-1].reviewer, msgspec.json.decode(given[-1].answer))
                self.rows["answered"].append((seq, question, given[-1].place))
            if given or new is None or new.answer != old.answer:
                changed.append(question)
            if (visible or reader.further_changed) and (given or not as_recorded or (row and row.cause == "changed")):
                self.rows["changed"].append((seq, question, system, kept[question][1] if new else None))
        if not reader.differs:
            return
        moments = tuple(reader.moments.get((read.subject, read.relation), 0) for read in reader.now)
        items = tuple(read.items for read in reader.now)
        caught_up = moments if any(moments) else ()
        self.rows["revised"].append(Revised(seq, visible, items, kept, caught_up, reader.waiting, reader.further))
        if not closed:
            self._report(reader, system, changed, answered)

    def _report(self, reader: _Dependent, system: str, changed: list[str], answered: dict[str, Answered]) -> None:
        reads = [
            f"It read {old}; now {new}." if str(old) != str(new) else f"It read {old}, which now rests on another item."
            for old, new in zip(reader.seen, reader.now, strict=True)
            if old != new
        ]
        people = dict.fromkeys(f"{one.reviewer} answered {shown(one.answer)} on that." for one in answered.values())
        known = (reader.record.id, system, unpack_fields(reader.body.input), _worded(reader.body.answers))
        after, why = reader.answers and _worded(reader.answers), " ".join([*reads, *people, reader.why]).strip()
        self.effects.add(Affected(*known, after, reader.step, why, changed, answered, reader.waiting))

    def _holds_again(self, reader: _Dependent, state: EarlierState, as_recorded: bool) -> bool:
        """The system's verdict does if it comes out the same, and a person's if the values that they saw are back."""
        if not state.answered:
            return as_recorded and state.cause != "changed"
        if state.review:
            review = seq_of(state.review)
            retractions = retractions_of_label(self._connection, reader.record.seq, review)
            if review in self._labels or set(retractions) - {self._undoes}:
                return False
        then = next((one.revised for one in reversed(reader.revisions) if one.cause < state.change), None)
        return look_alike(revised_reads(self._connection, reader.body, then), reader.now)

    def _further(self, body: DecisionBody, trace: DecisionTrace) -> tuple[tuple[int, tuple[int, ...]], ...]:
        """A fact that nothing was ever told about is left out, since no change to it can reach back."""
        reads = {(read.subject, read.relation): read.items for read in trace.reads}
        for read in body.reads:
            reads.pop((read.subject, read.relation), None)
        return tuple((grounds[0].seq, items) for key, items in reads.items() if (grounds := self._grounds(key)))

    def _further_changed(self, revised: Revised) -> bool:
        return any(
            items != tuple(ground.seq for ground in standing(self._grounds(key), revised.decision))
            for first, items in revised.further
            if fetch_seq(self._connection, first).body and (key := key_at(self._connection, first))
        )

    def _look_up(self, reader: _Dependent, key: Key) -> Read:
        return read_of(key, standing(self._grounds(key), reader.moments.get(key) or reader.record.seq))


def _worded(verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """A retraction is also given out as JSON, where `why` must be the whole reason."""
    return {
        name: msgspec.structs.replace(verdict, reason=verdict.why, needs=None, weighed=None, nearest_labels=())
        for name, verdict in verdicts.items()
    }
