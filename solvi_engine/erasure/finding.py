"""Finds what an erasure takes, and what it must redact. It can go on later, to catch up with writers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from solvi_engine.erasure.leads import Lead, chosen, is_code, key_as_lead, leads_from
from solvi_engine.erasure.mentions import Mention, Sieve
from solvi_engine.erasure.redaction import (
    former_names_holding,
    head_of,
    names_in,
    names_left_in,
    redacted,
    redacted_head,
    under_hidden_names,
)
from solvi_engine.errors import StorageError
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.standing import key_of
from solvi_engine.ledger.blocks import block_of, folded, words_of_blocks
from solvi_engine.ledger.cases import decided_under
from solvi_engine.ledger.chain import fetch, fetch_seq, head, in_blocks, rare_records
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, system_of
from solvi_engine.ledger.erasures import original_of
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.kinds import BULKY_KINDS, STRUCTURAL_KINDS
from solvi_engine.ledger.originals import OriginalBody, originals_behind
from solvi_engine.ledger.records import BODY_TYPES, Body, Record, seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.versions import VersionBody, all_versions, intact, is_retired
from solvi_engine.progress import Progress
from solvi_engine.review.records import DoubtBody, OutcomeBody, ReviewBody
from solvi_engine.review.team_records import PolicyBody
from solvi_engine.tasks.examples import Example
from solvi_engine.training.stored_examples import ExamplesBody

_REDACTED = (*STRUCTURAL_KINDS, PolicyBody.kind)  # Erasing a policy would bring the one before it back.


class Sweep:
    """Starts from records' `ids`, or from the values of a `mention` and the leads that it is to `follow`."""

    _connection: Connection

    def __init__(self, ids: Sequence[str], mention: Mention, follow: bool | Collection[str]) -> None:
        self.gone: dict[int, tuple[str, str]] = {}  # number -> id and kind
        self.divided: dict[int, int] = {}  # of those, the records of examples -> how many of their rows go
        self.to_redact: set[int] = set()
        self.heads: set[tuple[str, ...]] = set()  # the parts of each head that is to be redacted
        self.learned: set[str] = set()  # the ids of versions
        self.names: dict[str, str] = {}  # of systems, fields and the like, which hold a value and stay -> a record
        self.former_names: dict[str, str] = {}  # of systems, which hold a value -> as they are redacted
        self.leads: dict[str, Lead] = {}
        self.followed: dict[str, Lead] = {}
        self.mention = mention  # with the followed leads that are not `exact`
        self._ids, self._given, self._follow = ids, mention, follow
        self._subjects: set[str] = set()  # the followed leads that are `exact`
        self._id_columns: dict[str, bool] = {}  # each with whether facts are looked up by it; if not, it is a key
        self._rows: set[tuple[int, int]] = (
            set()
        )  # the examples that go: the record that first held each, and its number
        self._matches: list[Body] = []
        self._searched = 0  # the last record that it has seen

    def search(self, connection: Connection, progress: Progress) -> None:
        """Find what goes among the records that are new since the last call, and whatever those lead to."""
        self._connection, after, known = connection, self._searched, set(self.gone)
        self._searched = head(connection)[0]
        if after == self._searched:
            return
        self._take(followup for seq in known for followup in followups_of(connection, seq))
        self._take(fetch(connection, id) for id in self._ids)
        if self._given.values:
            versions = all_versions(connection)
            self._id_columns = {body.key: False for _, body in versions if body.key}
            self._id_columns |= {lookup.column: True for _, body in versions for lookup in body.lookups}
            if (former := former_names_holding(connection, self._given)) != self.former_names:
                self.former_names, after = former, 0
            self._scan(self._sought(), after, progress)
            while self._follow_leads():
                self._scan(self._sought(), after := 0, progress)
            self._look_into([(id, body) for id, body in versions if seq_of(id) > after])
        self._take_rows(after, self.gone.keys() - known)

    def copy_of(self, body: Body) -> Body | None:
        """The body as it is to be read after the erasure, or None if that is as it is."""
        copy = under_hidden_names((self._may_quote(body) and redacted(body, self.mention)) or body, self.former_names)
        return None if copy == body else copy

    def rest_of(self, examples: ExamplesBody) -> list[Example]:
        """The rows that stay: those without the value, and not from a record that goes."""
        ids = [(place, name) for place, name in enumerate(examples.columns) if name in self._id_columns]
        return [
            row
            for row in examples.rows
            if seq_of(row.origin or "") not in self.gone
            and not self.mention.is_in(row)
            and not any(self._is_subject(name, row.values[place]) for place, name in ids)
        ]

    def _sought(self) -> Sieve:
        return Mention([*self.mention.values, *self._subjects], limited=False).sieve

    def _scan(self, sought: Sieve, after: int, progress: Progress) -> None:
        """The search index says which blocks to read. Verify would notice if it hid one."""
        blocks = words_of_blocks(self._connection, after)
        narrowed = ((number, sought if words is None else sought.within(words)) for number, words in blocks)
        sieves = {number: sieve for number, sieve in narrowed if sieve.values}
        for count, record in enumerate(in_blocks(self._connection, sieves, after)):
            sieve = sieves.get(block_of(record.seq), sought)
            if record.kind not in BULKY_KINDS and record.seq not in self.gone and sieve.passes(_text_of(record)):
                self._examine(record, content_of(record))
            if count % 5_000 == 0:
                progress(f"Searched {record.seq:,} records", record.seq / self._searched)

    def _examine(self, record: Record, content: object) -> None:
        if record.kind not in _REDACTED and (self.mention.is_in(content) or self._is_about_subject(content)):
            self._take([record])
            if isinstance(content, FactBody) or (isinstance(content, DecisionBody) and self._is_theirs(content)):
                self._matches.append(content)
            if isinstance(content, DecisionBody) and content.key and self._follows_key(content):
                same_case = decided_under(self._connection, system_of(self._connection, record.seq) or "", content.key)
                self._take(fetch_seq(self._connection, seq) for seq in same_case)
        elif isinstance(content, Body):
            if copy := self.copy_of(content):
                self.to_redact.add(record.seq)
            self._note_names(record.id, names_left_in(copy or content))

    def _is_theirs(self, decision: DecisionBody) -> bool:
        """A case is not about whoever is only its answer, such as the clerk that it was routed to."""
        return self._given.is_in([decision.input, decision.reads])

    def _follows_key(self, decision: DecisionBody) -> bool:
        """A key that was offered as a lead may have been left out."""
        if not (self.mention.is_in([decision.input, decision.reads]) or self._is_about_subject(decision)):
            return False
        if isinstance(self._follow, bool):
            return self._follow
        return decision.key in self._follow or not (key_as_lead(decision) and self._is_theirs(decision))

    def _note_names(self, record_id: str, names: Iterable[str]) -> None:
        for name in filter(self._given.is_in, names):
            if name not in self.former_names:
                self.names.setdefault(name, record_id)

    def _may_quote(self, body: Body) -> bool:
        """Someone else's decision can quote its version's conditions, categories and labels."""
        if not isinstance(body, DecisionBody):
            return body.kind in _REDACTED
        candidates = [verdict.candidates for verdict in body.answers.values()]
        return seq_of(body.version) in self.to_redact or self.mention.is_in(candidates)

    def _is_about_subject(self, content: object) -> bool:
        if isinstance(content, DecisionBody):
            looked_up = any(read.subject in self._subjects for read in content.reads)
            return looked_up or any(self._is_subject(name, content.input.get(name)) for name in self._id_columns)
        return isinstance(content, FactBody) and content.subject in self._subjects

    def _is_subject(self, column: str, cell: Any) -> bool:
        """Ticket 17 is not customer 17."""
        id = key_of(unpack(cell), "")[0] if self._subjects else ""
        return id in self._subjects and (self._id_columns[column] or is_code(id))

    def _follow_leads(self) -> bool:
        """Returns whether there are new ones. Of what they match, only a subject's contact details lead further."""
        self.leads = leads_from(self._matches, self._given, self.followed)
        new = {lead.value: lead for lead in chosen(self.leads, self._follow) if lead.value not in self.followed}
        self.followed |= new
        self._subjects |= {lead.value for lead in new.values() if lead.exact}
        if words := [lead.value for lead in new.values() if not lead.exact]:
            self.mention = Mention([*self.mention.values, *words], limited=False)
        return bool(new)

    def _look_into(self, versions: Sequence[tuple[str, VersionBody]]) -> None:
        retired = {id for id, body in versions if any(fetch(self._connection, at).body is None for at in head_of(body))}
        heads = {head_of(body) for id, body in versions if id not in retired} - {(), *self.heads}
        self.heads |= {parts for parts in heads if redacted_head(self._connection, parts, self.mention)}
        self.learned |= {id for id, body in versions if head_of(body) in self.heads}
        for id, body in versions:
            self._note_names(id, names_in(body))

    def _take(self, records: Iterable[Record]) -> None:
        """Mark these records for erasure, the records about them, and the files that they were read from."""
        due = list(records)
        while due:
            record = due.pop()
            if record.body is not None and record.kind not in STRUCTURAL_KINDS and record.seq not in self.gone:
                self.gone[record.seq] = record.id, record.kind
                due += followups_of(self._connection, record.seq)
                if b'"sha256:' in record.body:
                    parts = {*originals_behind(self._connection, content_of(record))} - self.gone.keys()
                    self.gone |= {seq: (fetch_seq(self._connection, seq).id, OriginalBody.kind) for seq in parts}

    def _take_rows(self, after: int, new: set[int]) -> None:
        """Examples hold many people's rows. One that came from a label is stored after that label's record."""
        labels = {seq: id for seq, (id, kind) in self.gone.items() if kind in (ReviewBody.kind, OutcomeBody.kind)}
        if not self._given.values:
            after = max(after, min(labels, default=self._searched))
        sought = self._sought()
        for record in rare_records(self._connection, [ExamplesBody.kind], min([after, *new.intersection(labels)])):
            text = _text_of(record)
            if not (sought.passes(text) or any(id in text for id in labels.values())):
                continue
            if not isinstance(body := content_of(record), ExamplesBody):
                self._take([record] if self.mention.is_in(body) else [])
            elif rows := {row.number for row in body.rows} - {row.number for row in self.rest_of(body)}:
                self.gone[record.seq], self.divided[record.seq] = (record.id, record.kind), len(rows)
                self._rows |= {(original_of(self._connection, record.seq), number) for number in rows}
            elif body.system in self.former_names:
                self.to_redact.add(record.seq)
        emptied = [seq for seq, (_, kind) in self.gone.items() if kind == ExamplesBody.kind]
        originals = {original_of(self._connection, seq) for seq in emptied}
        whole = {original_of(self._connection, seq) for seq in emptied if seq not in self.divided}
        for record in rare_records(self._connection, [DoubtBody.kind], min(originals)) if originals else ():
            if isinstance(doubt := content_of(record), DoubtBody):
                part = seq_of(doubt.examples)
                self._take([record] if part in whole or (part, doubt.number) in self._rows else [])
        for id, body in all_versions(self._connection) if originals else ():
            if not originals.isdisjoint(_examples_of(body)) and not is_retired(self._connection, id):
                self.learned.add(id)


def content_of(record: Record) -> object:
    """The body as its own kind; failing that as plain JSON; failing that as text."""
    try:
        return record.read(BODY_TYPES[record.kind])
    except (KeyError, StorageError):
        try:
            return msgspec.json.decode(record.body or b"")
        except (ValueError, RecursionError):
            return (record.body or b"").decode(errors="replace")


def is_damaged(connection: Connection, record: Record) -> bool:
    try:
        intact(connection, record)
    except StorageError:
        return True
    return False


def _text_of(record: Record) -> str:
    return folded((record.body or b"").decode(errors="replace"))


def _examples_of(version: VersionBody) -> Iterator[int]:
    spec = msgspec.json.decode(version.model)
    return (seq_of(id) for _, id in (spec["parts"]["examples"] if spec else ()))
