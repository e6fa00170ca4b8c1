"""Taking knowledge back, and working out which stored decisions that changes.

A preview does all of it and then rolls the transaction back, so what it shows is what confirming does.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from solvi_engine.core.decision import Read
from solvi_engine.core.wording import MAX_NOTE, checked_text, counted, shown
from solvi_engine.knowledge.effects import AffectedStep, Retraction
from solvi_engine.knowledge.items import fact_at
from solvi_engine.knowledge.records import FactBody, ReasonBody, RetractionBody
from solvi_engine.knowledge.retractions import corrections_of, flips_of, upheld
from solvi_engine.knowledge.standing import Ground, Key, grounds_of, read_of, same, standing, value_text
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.systems.reconsidering import reconsider
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.system import System

MOST_LISTED = 1_000  # items in a report, since an import may hold millions; every decision is listed
# From the subjects that change, the records from the first such item to the change, and each item as the change
# left it: the agents' steps that rested on them, and how many cannot be told.
FindSteps = Callable[[Connection, Iterable[str], range, Callable[[Ground], Ground]], tuple[list[AffectedStep], int]]


@dataclass(frozen=True)
class Withdrawal:
    """What to take back."""

    body: RetractionBody
    correction: FactBody | None = None
    labels: tuple[tuple[int, str, str], ...] = ()  # decision number, question, and the id of its review or outcome


class RollBack(Exception):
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
    ledger = registry.storage.ledger
    with suppress(RollBack), ledger.database.write() as connection:
        proposal = propose(connection)
        (id,) = ledger.append(connection, [proposal.body])
        ledger.append(connection, [proposal.correction] if proposal.correction else [])
        change = _Change(connection, seq_of(id), proposal.correction)
        labels = tuple((seq, question, seq_of(origin)) for seq, question, origin in proposal.labels)
        undoes = proposal.body.undoes
        found = reconsider(registry, connection, change.flips, systems=systems, undoes=undoes, labels=labels)
        result = found.effects
        change.describe(proposal.body, result)
        result.labels, result.label_ids = len(labels), [origin for _, _, origin in proposal.labels]
        result.learned = learned_from(registry, result)
        if preview:
            raise RollBack
        (reason,) = ledger.append(connection, [ReasonBody(id, by, why)])
        found.send_back(seq_of(id), seq_of(reason))
        result.id = id
    result.steps, result.steps_not_rerun = ledger.query(change.steps, find_steps)
    return result


def describe_past(connection: Connection, retraction: Record, find_steps: FindSteps, result: Retraction) -> None:
    """Fill in the items that an earlier retraction took back, those that stand in their place today, and the steps."""
    correction = [fetch_seq(connection, seq).read(FactBody) for seq in corrections_of(connection, retraction.seq)]
    change = _Change(connection, retraction.seq, next(iter(correction), None))
    change.describe(retraction.read(RetractionBody), result)
    result.steps, result.steps_not_rerun = change.steps(connection, find_steps)


class _Change:
    """The knowledge before and after one retraction, as of any moment."""

    def __init__(self, connection: Connection, retraction: int, correction: FactBody | None) -> None:
        self.connection = connection
        self.flips, self._keys = flips_of(connection, retraction)
        self.flips |= {retraction + 1: 1} if correction else {}  # it stands right after its retraction
        self._retraction = retraction
        self._corrected = {correction.place: value_text(correction.value)} if correction else {}
        self._grounds = cache(partial(grounds_of, connection))

    def after(self, moment: int, key: Key) -> Read:
        return read_of(key, standing(self._grounds(key), moment))

    def before(self, moment: int, key: Key) -> Read:
        return read_of(key, standing(map(self._unflipped, self._grounds(key)), moment))

    def describe(self, body: RetractionBody, result: Retraction) -> None:
        for imported in body.imports:
            result.upheld, others = upheld(self.connection, imported)
            result.upheld_by = [fetch_seq(self.connection, seq).id for seq in others]
        fallen = [seq for seq, live in self.flips.items() if not live]
        result.count = len(fallen)
        result.taken_back = [fact_at(self.connection, seq) for seq in fallen[:MOST_LISTED]]
        for key in self._keys[: 10 * MOST_LISTED]:
            old, new = (set(read(2**62, key).items) for read in (self.before, self.after))
            result.restored += [fact_at(self.connection, seq) for seq in sorted(new - old)]
            result.still_holding += [fact_at(self.connection, seq) for seq in self._saying_the_same(key, old, new)[-1:]]

    def _saying_the_same(self, key: Key, old: set[int], new: set[int]) -> list[int]:
        """The items that stand before and after, with the value of one that fell."""
        grounds = self._grounds(key)
        lost = [ground.value for ground in grounds if ground.seq in old - new and ground.seq in self.flips]
        return [g.seq for g in grounds if g.seq in old & new and any(same(g.value, value) for value in lost)]

    def steps(self, connection: Connection, find_steps: FindSteps) -> tuple[list[AffectedStep], int]:
        """The agents' steps that rested on what changed. It runs after the commit, so that writers need not wait."""
        subjects, since = (subject for subject, _ in self._keys), min(self.flips, default=self._retraction)
        return find_steps(connection, subjects, range(since, self._retraction), self._amended)

    def _amended(self, ground: Ground) -> Ground:
        if ground.seq in self._corrected:
            return ground._replace(value=self._corrected[ground.seq], live=1)
        return ground._replace(live=self.flips.get(ground.seq, ground.live))

    def _unflipped(self, ground: Ground) -> Ground:
        return ground._replace(live=1 - ground.live) if ground.seq in self.flips else ground


def learned_from(registry: Registry, effects: Retraction) -> list[str]:
    """The versions that learned from a label which is taken back, or from an answer which goes back."""
    origins = {*effects.label_ids, *(given.review for one in effects.answered for given in one.answered.values())}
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
