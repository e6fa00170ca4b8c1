"""Knowledge as people look at it: items, their history, what hangs on them, imports and retractions."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from solvi_engine.core.inputs import guessed, value_like
from solvi_engine.knowledge.records import FactBody, ImportBody, ReasonBody
from solvi_engine.knowledge.standing import (
    NOTHING,
    Key,
    grounds_of,
    hashed,
    indexed,
    is_disputed,
    key_of,
    source_of,
    standing,
)
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.search import Query, search
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.views import scalar
from solvi_engine.review.labels import reviewers
from solvi_engine.review.revisions import revisions_of

State = Literal["stands", "disputed", "superseded", "retracted", "lost its ground", "ended", "held out"]


@dataclass(frozen=True)
class Fact:
    id: str
    subject: str
    relation: str
    value: Any
    source: str
    by: str
    time: str
    state: State
    derived_from: tuple[str, ...]
    import_id: str | None

    def __str__(self) -> str:
        return f"{self.subject}: {self.relation} " + ("no longer holds" if self.value is None else f"= {self.value}")


class Import(NamedTuple):
    id: str
    time: str
    name: str | None
    told: int
    retracted: bool


class PastRetraction(NamedTuple):
    id: str
    time: str
    by: str | None
    why: str | None
    is_undo: bool
    undone: bool
    items: int  # whose life it changed
    import_id: str | None = None  # the import that it is part of, and falls with


class Totals(NamedTuple):
    items: int
    disputes: int
    imports: int
    retractions: int


class Items:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.database

    def item(self, id: str) -> Fact:
        """One item, which is one teller's claim about a fact, with its state now.

        Args:
            id: The item's id.
        """
        with self._database.read() as connection:
            return fact_at(connection, fetch(connection, id, FactBody.kind).seq)

    def history(self, subject: object, relation: object) -> list[Fact]:
        """Everything that was ever said about a fact, oldest first.

        Args:
            subject: What the fact is about, such as a customer's id.
            relation: Which of its properties, such as "tier".
        """
        return self._ledger.query(_facts_of, key_of(subject, relation))

    def search(self, text: str = "", limit: int = 50) -> list[Fact]:
        """The items about a subject, or if there are none, the items that mention the text. Newest first.

        Args:
            text: A subject or any text; by default, the newest items are returned.
            limit: The most to return.
        """
        conditions, values = where([("subject = ?", hashed(text.strip()) if text.strip() else None)])
        sql = f"SELECT seq FROM facts WHERE {conditions} ORDER BY seq DESC LIMIT ?"
        seqs = [seq for (seq,) in self._database.rows(sql, [*values, limit])]
        if text.strip() and not seqs:
            found = search(self._ledger, Query(text, FactBody.kind), limit=limit)
            seqs = [record.seq for record in found if record.kind == FactBody.kind and record.body]
        with self._database.read() as connection:
            return [fact_at(connection, seq) for seq in seqs]

    def premises(self, fact: Fact) -> list[Fact]:
        """The items that an item was derived from, unless they were erased.

        Args:
            fact: The item.
        """
        return [self.item(id) for id in fact.derived_from if self._ledger.get(id).body]

    def derived(self, id: str, limit: int = 50) -> list[Fact]:
        """The items that were derived from an item.

        Args:
            id: The item's id.
            limit: The most to return.
        """
        with self._database.read() as connection:
            rows = connection.execute("SELECT fact FROM premises WHERE premise = ? LIMIT ?", (seq_of(id), limit))
            return [fact_at(connection, seq) for (seq,) in rows.fetchall()]

    def readers(self, id: str, limit: int = 50) -> list[Record]:
        """The decisions that read an item, or that a later change has put on it. Newest first.

        Args:
            id: The item's id.
            limit: The most to return.
        """
        fact, found = self.item(id), []
        sql = "SELECT decision FROM reads WHERE subject = ? AND relation = ? ORDER BY decision DESC"
        with self._database.read() as connection:
            for (seq,) in connection.execute(sql, (hashed(fact.subject), fact.relation)).fetchall():
                items = [each for one in revisions_of(connection, seq)[-1:] for each in one.revised.items]
                if seq > seq_of(id):
                    items += [read.items for read in fetch_seq(connection, seq).read(DecisionBody).reads]
                if any(seq_of(id) in each for each in items):
                    found.append(fetch_seq(connection, seq))
                    if len(found) == limit:
                        break
        return found

    def disputes(self, limit: int = 50) -> list[list[Fact]]:
        """For each disputed fact, the claims that stand against each other.

        Args:
            limit: The most disputed facts to return.
        """
        with self._database.read() as connection:
            seqs = connection.execute("SELECT seq FROM disputes ORDER BY seq LIMIT ?", (limit,)).fetchall()
            claims = (_facts_of(connection, key_at(connection, seq)) for (seq,) in seqs)
            return [[fact for fact in facts if fact.state == "disputed"] for facts in claims]

    def imports(self, limit: int = 100) -> list[Import]:
        """The imports, newest first.

        Args:
            limit: The most to return.
        """
        found, sql = [], "SELECT seq, count, withdrawals FROM imports ORDER BY seq DESC LIMIT ?"
        with self._database.read() as connection:
            for seq, count, withdrawals in connection.execute(sql, (limit,)).fetchall():
                record = fetch_seq(connection, seq)
                found.append(Import(record.id, record.time, record.read(ImportBody).name, count, withdrawals > 0))
        return found

    def retractions(self, limit: int = 100) -> list[PastRetraction]:
        """The retractions, corrections and undos, newest first.

        Args:
            limit: The most to return.
        """
        found = []
        sql = (
            "SELECT id, time, reason, undoes, undone, part_of, "
            "(SELECT count(*) FROM flips f WHERE f.retraction = r.seq) FROM retractions r ORDER BY seq DESC LIMIT ?"
        )
        with self._database.read() as connection:
            for id, time, seq, undoes, undone, part_of, items in connection.execute(sql, (limit,)).fetchall():
                reason = fetch_seq(connection, seq).read(ReasonBody) if seq else None
                by, why = (reason.by, reason.why) if reason else (None, None)
                within = fetch_seq(connection, part_of).id if part_of else None
                found.append(PastRetraction(id, time, by, why, bool(undoes), bool(undone), items, within))
        return found

    def totals(self) -> Totals:
        """How many there are in all, since `search`, `disputes`, `imports` and `retractions` stop at their limit."""
        counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in Totals._fields[1:])
        return Totals._make(self._database.rows(f"SELECT (SELECT coalesce(sum(count), 0) FROM relations), {counts}")[0])

    def read_value(self, subject: object, relation: str, text: str) -> Any:
        """A typed value, as the kind of value that this fact, or else this relation, has had.

        Args:
            subject: What the fact is about, such as a customer's id.
            relation: Which of its properties, such as "tier".
            text: The value as it was typed.
        """
        earlier = [fact.value for fact in self.history(subject, relation) if fact.value is not None]
        like = earlier[-1] if earlier else self._ledger.query(_newest_value, relation.strip())
        return guessed(text.strip() or None) if like is None else value_like(like, text)

    def relations(self) -> list[str]:
        """Every relation that an item was ever told for, in alphabetical order."""
        return [name for (name,) in self._database.rows("SELECT relation FROM relations ORDER BY 1")]

    def tellers(self) -> list[str]:
        """Everyone who told a fact or gave an answer."""
        sql = "SELECT seq, teller, via FROM facts WHERE (teller, via) > (?, ?) ORDER BY teller, via, seq LIMIT 1"
        with self._database.read() as connection:
            names, last = set(reviewers(connection)), ("", "")
            while row := connection.execute(sql, last).fetchone():
                by, last = fetch_seq(connection, row[0]).read(FactBody).by, row[1:]
                names |= {by, source_of(by)}
        return sorted(names)


def key_at(connection: Connection, seq: int) -> Key:
    """The fact that the item in record `seq` is about."""
    body = fetch_seq(connection, seq).read(FactBody)
    return body.subject, body.relation


def fact_at(connection: Connection, seq: int, state: State | None = None) -> Fact:
    """The item in record `seq`. Its state is worked out unless it is given."""
    record = fetch_seq(connection, seq)
    body = record.read(FactBody)
    state = state or _states(connection, (body.subject, body.relation))[seq]
    imported = fetch_seq(connection, body.imported).id if body.imported else None
    claim = (body.subject, body.relation, unpack(body.value))
    return Fact(record.id, *claim, body.source, body.by, record.time, state, body.derived_from, imported)


def _newest_value(connection: Connection, relation: str) -> Any:
    sql = "SELECT seq FROM facts WHERE relation = ? AND live = 1 AND value != ? ORDER BY seq DESC LIMIT 1"
    seq = scalar(connection, sql, relation, NOTHING)
    return fact_at(connection, seq).value if seq else None


def _facts_of(connection: Connection, key: Key) -> list[Fact]:
    return [fact_at(connection, seq, state) for seq, state in _states(connection, key).items()]


def _states(connection: Connection, key: Key) -> dict[int, State]:
    grounds = grounds_of(connection, key)
    stands = standing(grounds)
    states: dict[int, State] = {ground.seq: "superseded" if ground.live else "lost its ground" for ground in grounds}
    states |= {ground.seq: "ended" for ground in grounds if ground.live and ground.value == NOTHING}
    for ground in stands:
        states[ground.seq] = "disputed" if is_disputed(stands) else "stands"
    sql = "SELECT seq, retracted FROM facts WHERE subject = ? AND relation = ? AND retracted + held > 0"
    for seq, retracted in connection.execute(sql, indexed(key)):
        states[seq] = "retracted" if retracted else "held out"
    return states
