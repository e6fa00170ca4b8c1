"""What a policy adds to the ledger, and how it stands after those records.

They are few, so they have no view. Each names its system by the id of its first version, which no renaming changes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from solvi_engine.core.conditions import Condition
from solvi_engine.core.questions import Option
from solvi_engine.ledger.chain import is_undone, last_id, rare_records
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import last_erasure
from solvi_engine.ledger.records import BODY_TYPES, Body, seq_of
from solvi_engine.ledger.views import Entry

Ruling = Literal["accepted", "removed", "rejected", "restored"]


class EditionBody(Body):
    """From here on, this is the text of the system's policy."""

    kind = "edition"
    system: str
    version: str
    text: str
    source: str | None = None  # the file's name
    by: str | None = None


class RuleBody(Body):
    """A draft that has passed the checks. A policy's rules are numbered from 1, in the order of these records."""

    kind = "rule"
    system: str
    version: str
    condition: Condition  # with its sentence
    model: str | None = None  # the LLM that drafted it
    by: str | None = None


class DraftingBody(Body):
    """An LLM has read a sentence. The rules that passed the checks come right before."""

    kind = "drafting"
    system: str
    version: str
    sentence: str
    model: str
    refused: tuple[str, ...] = ()  # why each other draft was
    by: str | None = None


class RulingBody(Body):
    kind = "ruling"
    system: str
    version: str
    rule: int
    ruling: Ruling
    concerns: tuple[str, ...] = ()  # the kinds of those despite which it was accepted
    by: str | None = None


class SettlementBody(Body):
    """A person's answer to a past case, against which rules are tried. It holds none of the case's values."""

    kind = "settlement"
    system: str
    version: str
    record: str  # the id of the decision, or of the record that first held the example
    number: int | None  # the example's
    answer: Option
    by: str


_KINDS = [body.kind for body in (EditionBody, RuleBody, DraftingBody, RulingBody, SettlementBody)]


@dataclass
class PolicyHistory:
    editions: list[Entry[EditionBody]] = field(default_factory=list)
    rules: list[RuleBody] = field(default_factory=list)
    draftings: list[DraftingBody] = field(default_factory=list)
    rulings: dict[int, RulingBody] = field(default_factory=dict)  # the latest on each rule
    settlements: list[SettlementBody] = field(default_factory=list)

    @classmethod
    def of(cls, entries: Iterable[Entry[Any]]) -> "PolicyHistory":
        history = cls()
        lists: dict[type, list[Any]] = {RuleBody: history.rules, DraftingBody: history.draftings}
        for entry in entries:
            if type(body := entry.body) is EditionBody:
                history.editions.append(entry)
            elif type(body) is RulingBody:
                history.rulings[body.rule] = body
            else:
                lists.get(type(body), history.settlements).append(body)
        return history

    @property
    def text(self) -> str:
        return self.editions[-1].body.text if self.editions else ""

    def is_rejected(self, rule: int) -> bool:
        return rule in self.rulings and self.rulings[rule].ruling == "rejected"


class PolicyLog:
    """Reads one policy's records, and later only those that are new."""

    def __init__(self, first_version: str) -> None:
        self._first = first_version
        self._known: tuple[int, str, tuple[Entry[Any], ...]] = (0, "", ())  # the last erasure and record; the entries

    def read(self, connection: Connection) -> PolicyHistory:
        (erasure, seen, entries), last = self._known, last_id(connection)
        if erasure != (latest := last_erasure(connection)) or is_undone(connection, seen):
            seen, entries = "", ()
        for record in rare_records(connection, _KINDS, seq_of(seen)):
            body: Any = record.read(BODY_TYPES[record.kind])
            entries += (Entry(record.seq, record.id, record.time, body),) * (body.version == self._first)
        self._known = latest, last, entries
        return PolicyHistory.of(entries)
