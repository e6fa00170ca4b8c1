"""The knowledge index: which items are live, which facts are disputed, and which decisions read them."""

from collections.abc import Iterable, Sequence

from solvi_engine.knowledge.records import FactBody, ImportBody, ReasonBody, RetractionBody, seqs_of
from solvi_engine.knowledge.standing import Key, grounds_of, is_disputed, standing, value_text
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.views import Entry, View, column, scalar
from solvi_engine.review.view import dequeue, enqueue

DISPUTES, DISPUTE = "Disputed facts", "dispute"  # the queue, and the question of its items

_SAME_CLAIM = "g.subject = a.subject AND g.relation = a.relation AND g.value = a.value"
_DEPENDENTS = (
    f"SELECT p.fact FROM facts a CROSS JOIN facts g CROSS JOIN premises p WHERE a.seq = ? AND {_SAME_CLAIM} "
    "AND p.premise = g.seq"
)
# A premise holds while it is not retracted and its claim has a live ground, be it the premise itself or another.
_RISE = (
    "UPDATE facts SET live = 1 WHERE seq = ? AND live = 0 AND retracted = 0 AND NOT EXISTS ("
    "SELECT 1 FROM premises p LEFT JOIN facts a ON a.seq = p.premise WHERE p.fact = facts.seq AND (a.seq IS NULL "
    f"OR a.retracted = 1 OR NOT EXISTS (SELECT 1 FROM facts g WHERE {_SAME_CLAIM} AND g.live = 1)))"
)
_MARK = (
    "UPDATE facts SET retracted = CASE WHEN withdrawals > 0 OR (EXISTS (SELECT 1 FROM imports i WHERE "
    "i.seq = facts.imported AND i.withdrawals > 0) AND NOT EXISTS (SELECT 1 FROM confirmations c JOIN imports i "
    "ON i.seq = c.import WHERE c.fact = facts.seq AND i.withdrawals = 0)) THEN 1 ELSE 0 END WHERE seq = ?"
)


def items_of_import(connection: Connection, seq: int) -> list[int]:
    sql = (
        "SELECT f.seq FROM imports i CROSS JOIN facts f WHERE i.seq = ? AND f.seq BETWEEN i.seq AND i.seq + i.count "
        "UNION ALL SELECT fact FROM confirmations WHERE import = ?"
    )
    return column(connection, sql, seq, seq)


def key_at(connection: Connection, seq: int) -> Key:
    key: Key = connection.execute("SELECT subject, relation FROM facts WHERE seq = ?", (seq,)).fetchone()
    return key


def _reconsider(connection: Connection, seqs: Iterable[int]) -> dict[int, int]:
    """Work out again which of these items, and of those derived from them, are live.

    All are first marked as not live, and then each whose premises hold is raised again. That way, items which only
    support each other stay down. Returns the items that changed, with 1 for live and 0 for not.
    """
    was: dict[int, int] = {}
    due = list(seqs)
    while due:
        if (seq := due.pop()) not in was:
            was[seq] = connection.execute("UPDATE facts SET live = 0 WHERE seq = ? AND live = 1", (seq,)).rowcount
            due += column(connection, _DEPENDENTS, seq)
    risen = set()
    due = sorted(was, reverse=True)
    while due:
        if connection.execute(_RISE, (seq := due.pop(),)).rowcount:
            risen.add(seq)
            due += column(connection, _DEPENDENTS, seq)
    return {seq: int(seq in risen) for seq in was if was[seq] != (seq in risen)}


def _queue_disputes(connection: Connection, keys: Iterable[Key]) -> None:
    """A disputed fact has one item in the queue, under its newest claim."""
    for key in set(keys):
        stands = standing(grounds_of(connection, key))
        newest = stands[-1].seq if is_disputed(stands) else None
        for old in column(connection, "DELETE FROM disputes WHERE subject = ? AND relation = ? RETURNING seq", *key):
            if old != newest:
                dequeue(connection, (old, DISPUTE))
        if newest:
            connection.execute("INSERT INTO disputes VALUES (?, ?, ?)", (*key, newest))
            time = scalar(connection, "SELECT time FROM facts WHERE seq = ?", newest)
            enqueue(connection, (newest, DISPUTE), DISPUTES, time, DISPUTE)


def _on_facts(connection: Connection, entries: Sequence[Entry[FactBody]]) -> None:
    columns = "seq, subject, relation, value, source, teller, time, supersede, place, imported"
    rows = [
        (n, b.subject, b.relation, value_text(b.value), b.source, b.by, at, int(b.supersede), b.place or n, b.imported)
        for n, _, at, b in entries
    ]
    connection.executemany(f"INSERT INTO facts ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    relations, tellers = {(e.body.relation,) for e in entries}, {(e.body.by,) for e in entries}
    connection.executemany("INSERT INTO relations VALUES (?) ON CONFLICT DO NOTHING", [*relations])
    connection.executemany("INSERT INTO tellers VALUES (?) ON CONFLICT DO NOTHING", [*tellers])
    premises = [(seq_of(premise), seq) for seq, _, _, body in entries for premise in body.derived_from]
    connection.executemany("INSERT INTO premises VALUES (?, ?)", premises)
    add_followups(connection, ((seq_of(id), seq) for seq, _, _, b in entries for id in (b.decision, b.review) if id))
    # Most new items are the first of their fact and derive from nothing, and need no more than this.
    sql = (
        "SELECT a.seq FROM facts a WHERE a.seq BETWEEN ? AND ? AND EXISTS "
        "(SELECT 1 FROM facts g WHERE g.subject = a.subject AND g.relation = a.relation AND g.seq != a.seq)"
    )
    involved = {seq for (seq,) in connection.execute(sql, (entries[0].seq, entries[-1].seq))}
    involved |= {fact for _, fact in premises}
    changed = _reconsider(connection, involved)
    _queue_disputes(connection, (key_at(connection, seq) for seq in {*involved, *changed}))


def _on_imports(connection: Connection, entries: Sequence[Entry[ImportBody]]) -> None:
    for seq, id, time, body in entries:
        connection.execute("INSERT INTO imports VALUES (?, ?, ?, ?, ?, 0)", (seq, id, time, body.name, body.count))
        confirmed = [(seq, fact) for fact in seqs_of(body.confirms, seq)]
        connection.executemany("INSERT INTO confirmations VALUES (?, ?)", confirmed)


def _on_retractions(connection: Connection, entries: Sequence[Entry[RetractionBody]]) -> None:
    for seq, id, time, body in entries:
        steps = [(body, 1)]
        if body.undoes:
            steps.append((fetch_seq(connection, body.undoes).read(RetractionBody), -1))
            connection.execute("UPDATE retractions SET undone = ? WHERE seq = ?", (seq, body.undoes))
        touched = []
        for counted, step in steps:
            sql = "UPDATE facts SET withdrawals = withdrawals + ? WHERE seq BETWEEN ? AND ?"
            connection.executemany(sql, [(step, *run) for run in counted.items])
            touched += seqs_of(counted.items, seq)
            for imported in counted.imports:
                connection.execute("UPDATE imports SET withdrawals = withdrawals + ? WHERE seq = ?", (step, imported))
                touched += items_of_import(connection, imported)
        connection.executemany(_MARK, list(zip(touched)))
        changed = _reconsider(connection, touched)
        connection.executemany("INSERT INTO flips VALUES (?, ?, ?)", [(seq, *flip) for flip in changed.items()])
        sql = "INSERT INTO retractions (seq, id, time, undoes) VALUES (?, ?, ?, ?)"
        connection.execute(sql, (seq, id, time, body.undoes))
        _queue_disputes(connection, (key_at(connection, item) for item in changed))


def _on_reasons(connection: Connection, entries: Sequence[Entry[ReasonBody]]) -> None:
    rows = [(body.by, body.why, seq_of(body.retraction)) for _, _, _, body in entries]
    connection.executemany("UPDATE retractions SET person = ?, why = ? WHERE seq = ?", rows)


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    if rows := [(read.subject, read.relation, entry.seq) for entry in entries for read in entry.body.reads]:
        connection.executemany("INSERT INTO reads VALUES (?, ?, ?)", rows)


KNOWLEDGE = View(
    revision=1,
    tables={
        # `withdrawals` counts the retractions in force that name the row; `retracted` also follows its imports.
        "facts": "(seq INTEGER PRIMARY KEY, subject TEXT, relation TEXT, value TEXT, source TEXT, teller TEXT, "
        "time TEXT, supersede INTEGER, place INTEGER, imported INTEGER, withdrawals INTEGER DEFAULT 0, "
        "retracted INTEGER DEFAULT 0, live INTEGER DEFAULT 1)",
        "relations": "(relation TEXT PRIMARY KEY) WITHOUT ROWID",
        "tellers": "(teller TEXT PRIMARY KEY) WITHOUT ROWID",
        "premises": "(premise INTEGER, fact INTEGER, PRIMARY KEY (premise, fact)) WITHOUT ROWID",
        "imports": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, name TEXT, count INTEGER, withdrawals INTEGER)",
        "confirmations": "(import INTEGER, fact INTEGER, PRIMARY KEY (import, fact)) WITHOUT ROWID",
        "retractions": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, person TEXT, why TEXT, undoes INTEGER, "
        "undone INTEGER)",
        "flips": "(retraction INTEGER, fact INTEGER, live INTEGER, PRIMARY KEY (retraction, fact)) WITHOUT ROWID",
        "disputes": "(subject TEXT, relation TEXT, seq INTEGER, PRIMARY KEY (subject, relation)) WITHOUT ROWID",
        "reads": "(subject TEXT, relation TEXT, decision INTEGER, PRIMARY KEY (subject, relation, decision)) "
        "WITHOUT ROWID",
    },
    indexes={
        "facts_by_key": "ON facts (subject, relation, seq)",
        "premises_by_fact": "ON premises (fact)",
        "confirmations_by_fact": "ON confirmations (fact)",
    },
    on={
        FactBody: _on_facts,
        ImportBody: _on_imports,
        RetractionBody: _on_retractions,
        ReasonBody: _on_reasons,
        DecisionBody: _on_decisions,
    },
)
