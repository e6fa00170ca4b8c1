"""What a table adds to what is known: in numbers, in words and as a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from solvi_engine.core.wording import counted
from solvi_engine.knowledge.effects import Retraction
from solvi_engine.knowledge.records import FactBody, Hold, ImportBody, Runs
from solvi_engine.knowledge.standing import BODY, WITH_TEXT, Key, said, source_of, told, value_text
from solvi_engine.knowledge.telling import Triple
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record

if TYPE_CHECKING:
    import pandas as pd

Gone = Literal["keep", "end"]
Old = Literal["outdated", "wrong"]
BringBack = Literal["none", "imports", "all"]


class Changed(NamedTuple):
    subject: str
    relation: str
    old: str
    new: str  # empty for a fact that is gone
    teller: str  # of the old value


class HeldOutFact(NamedTuple):
    subject: str
    relation: str
    value: str
    why: Hold


class FactDifference(NamedTuple):
    change: str
    subject: str
    relation: str
    was: str | None
    now: str | None


@dataclass
class Imported:
    """What a table adds to what is known."""

    new: int = 0
    unchanged: int = 0
    changed: list[Changed] = field(default_factory=list)  # the same teller's old values, now superseded
    disputed: list[Changed] = field(default_factory=list)  # somebody else says otherwise
    notes: list[str] = field(default_factory=list)
    id: str | None = None  # None in a preview
    gone: list[Changed] = field(default_factory=list)  # the same teller's earlier tables gave these; this one does not
    ended: bool = False  # whether those no longer hold
    wrong: bool = False  # whether the values that it changes or ends count as wrong from the start
    held_out: list[HeldOutFact] = field(default_factory=list)  # they were taken back before, and are not imported
    repeats: str | None = None  # the import that said exactly this; then nothing is recorded
    effects: Retraction = field(default_factory=Retraction)  # on the waiting and stored decisions
    if_wrong: Retraction | None = None  # in a preview: the effects, were the old values wrong

    def __post_init__(self) -> None:
        self._added: list[Triple] = []  # no field, so that the JSON of a first import does not repeat its table

    def __str__(self) -> str:
        text = (
            f"{counted(self.new, 'new fact')}, {len(self.changed):,} changed, {self.unchanged:,} unchanged, "
            f"{len(self.disputed):,} in dispute with someone else's"
        )
        text += f", {len(self.gone):,} gone ({'ended' if self.ended else 'kept'})" if self.gone else ""
        return text + (f", {len(self.held_out):,} held out." if self.held_out else ".")

    def add(self, fact: Triple) -> None:
        """Count a new fact."""
        self.new += 1
        self._added.append(fact)

    def lines(self) -> list[str]:
        """What the numbers do not say."""
        lines = [f"Import {self.repeats} said exactly this, so there is nothing to record."] if self.repeats else []
        if self.held_out:
            lines.append(f"Held out, because they were taken back before: {counted(len(self.held_out), 'fact')}.")
        if self.wrong:
            lines.append("The old values count as wrong from the start.")
        effects = self.effects
        waiting = sum(one.waiting for one in effects.answer_changes)
        if effects.answer_changes or effects.not_rerun:
            decided = counted(len(effects.answer_changes) - waiting, "finished decision")
            lines.append(
                f"The answer changes in {counted(waiting, 'waiting case')} and {decided}; "
                f"{len(effects.not_rerun):,} cannot be run again. These go to review, or stay there."
            )
        lines += effects.about_answers()
        if self.if_wrong and (finished := sum(not one.waiting for one in self.if_wrong.sent_back)):
            lines.append(f"If the old values were wrong, {counted(finished, 'finished decision')} would go to review.")
        return [*lines, *self.notes]

    def differences(self) -> Iterator[FactDifference]:
        """One for each fact that is not unchanged; the new ones come last."""
        for held in self.held_out:
            yield FactDifference(f"held out: {held.why}", held.subject, held.relation, None, held.value)
        for row in self.disputed:
            yield FactDifference(f"disputes {row.teller}", *row[:4])
        for row in self.changed:
            yield FactDifference("changed", *row[:4])
        for row in self.gone:
            yield FactDifference(
                f"gone: {'ended' if self.ended else 'kept'}", *row[:3], None if self.ended else row.old
            )
        for subject, relation, packed in self._added:
            yield FactDifference("new", subject, relation, None, said(value_text(packed)))

    def table(self) -> "pd.DataFrame":
        """The `differences`. For the decisions, see `effects.table()`."""
        import pandas as pd

        return pd.DataFrame(list(self.differences()), columns=FactDifference._fields, dtype=object)


def stored_import(connection: Connection, record: Record) -> Imported:
    """What an import changed when it was made, less what has been erased since."""
    header = record.read(ImportBody)
    result = Imported(unchanged=header.unchanged or 0, id=record.id, wrong=bool(header.corrects))
    if header.unchanged is None:
        result.notes.append("It was not compared with what was known, so the facts that it let in are listed as new.")

    def bodies(runs: Runs) -> Iterator[FactBody]:
        for run in runs:
            sql = f"SELECT {BODY} FROM {WITH_TEXT} WHERE f.seq BETWEEN ? AND ? ORDER BY f.seq"
            yield from (told(*row) for row in connection.execute(sql, run))

    def change(old: FactBody, new: str) -> Changed:
        return Changed(old.subject, old.relation, said(value_text(old.value)), new, source_of(old.by))

    earlier: dict[Key, FactBody] = {(old.subject, old.relation): old for old in bodies(header.differs)}
    own = ((record.seq + 1, record.seq + header.count),)
    for new in bodies(own):
        if new.held:
            continue
        if new.value is None:
            result.ended = True
        elif old := earlier.get((new.subject, new.relation)):
            rows = result.changed if source_of(old.by) == source_of(new.by) else result.disputed
            rows.append(change(old, said(value_text(new.value))))
        else:
            result.add((new.subject, new.relation, new.value))
    result.gone = [change(old, "") for old in bodies(header.gone)]
    for why, runs in header.held.items():
        result.held_out += [HeldOutFact(*change(old, "")[:3], why) for old in bodies(runs)]
    return result
