"""Taking knowledge back, and working out which stored decisions that changes.

A preview does all of it and then rolls the transaction back, so what it shows is what confirming does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from msgspec import structs

from solvi_engine.core.decision import NEEDS_CALL, DecisionTrace, Read, Verdict
from solvi_engine.core.wording import MAX_NOTE, checked_text, counted, shown
from solvi_engine.errors import SolviError
from solvi_engine.knowledge.effects import Affected, AffectedStep, Retraction
from solvi_engine.knowledge.items import fact_at
from solvi_engine.knowledge.records import FactBody, ReasonBody, RetractionBody
from solvi_engine.knowledge.retractions import flips_of, reads_of_flips
from solvi_engine.knowledge.standing import Ground, Key, grounds_of, read_of, standing, value_text
from solvi_engine.ledger.cases import closing_of
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review.records import RequeueBody
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.replay import Rerun
from solvi_engine.systems.system import System

MOST_LISTED = 1_000  # items in a report, since an import may hold millions; every decision is listed
# From the subjects that change, the first record that does, and each item as it now stands: the agents' steps that
# rested on them, and how many cannot be told.
FindSteps = Callable[[Connection, Iterable[str], int, Callable[[Ground], Ground]], tuple[list[AffectedStep], int]]


@dataclass(frozen=True)
class Withdrawal:
    """What to take back."""

    body: RetractionBody
    correction: FactBody | None = None
    labels: tuple[tuple[int, str, str], ...] = ()  # decision number, question, and the id of its review or outcome


class _RollBack(Exception):
    pass


def carry_out(
    registry: Registry,
    find_steps: FindSteps,
    propose: Callable[[Connection], Withdrawal],
    why: str,
    by: str,
    systems: Sequence[System],
    preview: bool,
) -> Retraction:
    if not preview:
        by = checked_text(by, "The name of who takes it back (by)")
        why = checked_text(why, "The reason (why)", MAX_NOTE)
    systems = [systems] if isinstance(systems, System) else systems
    ledger, result = registry.storage.ledger, Retraction()
    with suppress(_RollBack), ledger.database.write() as connection:
        proposal = propose(connection)
        (id,) = ledger.append(connection, [proposal.body])
        ledger.append(connection, [proposal.correction] if proposal.correction else [])
        change = _Change(connection, seq_of(id), proposal.correction)
        change.describe(result)
        _rerun(registry, change, systems, result)
        result.labels = len(proposal.labels)
        result.learned = _learned_from(registry, {origin for _, _, origin in proposal.labels})
        if preview:
            raise _RollBack
        ledger.append(connection, [ReasonBody(id, by, why)])
        changed = [
            (seq_of(one.decision_id), question, one.system, one.after[question].answer if one.after else None)
            for one in (*result.answer_changes, *result.not_rerun)
            for question in one.changed_questions
        ]
        undoes = proposal.body.undoes
        if undoes:  # what cannot be run again is back to what it was, unless it was decided in between
            settled = {seq_of(one.decision_id) for one in result.not_rerun if seq_of(one.decision_id) < undoes}
            changed = [row for row in changed if row[0] not in settled]
        labels = tuple((seq, question, seq_of(origin)) for seq, question, origin in proposal.labels)
        ledger.append(connection, [RequeueBody(seq_of(id), tuple(changed), labels, undoes)])
        result.id = id
    result.steps, result.steps_not_rerun = ledger.query(change.steps, find_steps)
    return result


class _Change:
    """The knowledge before and after one retraction, as of any moment."""

    def __init__(self, connection: Connection, retraction: int, correction: FactBody | None) -> None:
        self.connection = connection
        self._flips, self._keys = flips_of(connection, retraction)
        self._flips |= {retraction + 1: 1} if correction else {}  # it stands right after its retraction
        self._retraction = retraction
        self._corrected = {correction.place: value_text(correction.value)} if correction else {}
        self._grounds = cache(partial(grounds_of, connection))

    def after(self, moment: int, key: Key) -> Read:
        return read_of(key, standing(self._grounds(key), moment))

    def before(self, moment: int, key: Key) -> Read:
        return read_of(key, standing(map(self._unflipped, self._grounds(key)), moment))

    def describe(self, result: Retraction) -> None:
        fallen = [seq for seq, live in self._flips.items() if not live]
        result.count = len(fallen)
        result.taken_back = [fact_at(self.connection, seq) for seq in fallen[:MOST_LISTED]]
        for key in self._keys[: 10 * MOST_LISTED]:
            old, new = (set(read(2**62, key).items) for read in (self.before, self.after))
            result.restored += [fact_at(self.connection, seq) for seq in sorted(new - old)]

    def steps(self, connection: Connection, find_steps: FindSteps) -> tuple[list[AffectedStep], int]:
        """The agents' steps that rested on what changed. It runs after the commit, so that writers need not wait."""
        subjects, since = (subject for subject, _ in self._keys), min(self._flips, default=self._retraction)
        return find_steps(connection, subjects, since, self._amended)

    def decisions(self) -> Iterator[tuple[Record, DecisionBody]]:
        """The decisions that would have read something else, had the retraction been known when they were made."""
        for seq, rows in groupby(reads_of_flips(self.connection, self._retraction), lambda row: row[0]):
            differs = any(self.before(seq, row[1:]) != self.after(seq, row[1:]) for row in rows)
            if differs and not closing_of(self.connection, seq):
                record = fetch_seq(self.connection, seq)
                yield record, record.read(DecisionBody)

    def _amended(self, ground: Ground) -> Ground:
        if ground.seq in self._corrected:
            return ground._replace(value=self._corrected[ground.seq], live=1)
        return ground._replace(live=self._flips.get(ground.seq, ground.live))

    def _unflipped(self, ground: Ground) -> Ground:
        return ground._replace(live=1 - ground.live) if ground.seq in self._flips else ground


def _rerun(registry: Registry, change: _Change, systems: Sequence[System], result: Retraction) -> None:
    by_version: dict[str, list[tuple[Record, DecisionBody]]] = {}
    for record, body in change.decisions():
        by_version.setdefault(body.version, []).append((record, body))
    for version, decisions in by_version.items():
        bodies = [body for _, body in decisions]
        traces: Sequence[DecisionTrace | str]
        try:
            rerun = Rerun(registry, version, systems)
            look_ups = [partial(change.after, record.seq) for record, _ in decisions]
            traces = rerun.system.retrace([unpack_fields(body.input) for body in bodies], bodies, look_ups)
            if rerun.changed:  # today's code may stand in only where it gives the recorded result
                traces = [
                    rerun.explain(*differs) if differs else trace
                    for trace, differs in zip(traces, rerun.differences(bodies), strict=True)
                ]
        except SolviError as error:
            traces = [str(error)] * len(decisions)
        for (record, body), trace in zip(decisions, traces, strict=True):
            known = (
                record.id,
                standing_of(change.connection, version)[0],
                unpack_fields(body.input),
                _worded(body.answers),
            )
            if not isinstance(trace, str) and (obstacle := trace.errors.get(NEEDS_CALL)):
                trace = obstacle
            if isinstance(trace, str):
                result.not_rerun.append(Affected(*known, None, None, trace))
                continue
            affected = Affected(*known, _worded(trace.answers), *_difference(rerun, body, trace))
            (result.answer_changes if affected.changed_questions else result.justification_only).append(affected)
    for affected_list in (result.answer_changes, result.justification_only, result.not_rerun):
        affected_list.sort(key=lambda one: seq_of(one.decision_id))


def _worded(verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """A retraction is also given out as JSON, where `why` must be the whole reason."""
    return {
        name: structs.replace(verdict, reason=verdict.why, needs=None, weighed=None, nearest_labels=())
        for name, verdict in verdicts.items()
    }


def _difference(rerun: Rerun, body: DecisionBody, trace: DecisionTrace) -> tuple[str | None, str]:
    now = {(read.subject, read.relation): read for read in trace.reads}
    reads = [
        f"It read {old}; now {new}." if str(old) != str(new) else f"It read {old}, which now rests on another item."
        for old in body.reads
        if (new := now.get((old.subject, old.relation), old)) != old
    ]
    trace.errors.pop("monitor", None)
    step, words = rerun.difference(body, trace) or (None, "")
    return step, " ".join([*reads, words[:1].upper() + words[1:]]).strip() or "It is as recorded."


def _learned_from(registry: Registry, origins: set[str]) -> list[str]:
    if not origins:
        return []
    from solvi_engine.systems.spec import spec_of
    from solvi_engine.training.stored_examples import load_examples

    learned, versions = [], registry.storage.versions
    for version in (version for name in versions.names() + versions.names(True) for version in versions.of(name)):
        spec = spec_of(versions.body(version.id))
        if spec and spec.parts and spec.report.fit.sample:
            examples = load_examples(registry.storage.ledger, spec.parts.examples)
            if count := sum(example.origin in origins for example in examples):
                learned.append(f"{shown(version.system)} version {version.number} ({counted(count, 'label')})")
    return learned
