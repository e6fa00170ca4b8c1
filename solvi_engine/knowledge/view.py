"""The knowledge index: which items are live, which facts are disputed, and which decisions read them.

Of users' text it holds only the relations' names. Subjects, values and tellers are hashes.
"""

from collections import Counter
from collections.abc import Sequence

from solvi_engine.knowledge.forgetting import forget_facts
from solvi_engine.knowledge.index import keys_at, queue_disputes, reconsider
from solvi_engine.knowledge.records import FactBody, ImportBody, ReasonBody, RetractionBody, Runs, seqs_of
from solvi_engine.knowledge.standing import NOTHING, SEPARATOR, hashed, teller_columns, topic_of, value_text
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.views import Entry, View, column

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


def _on_facts(connection: Connection, entries: Sequence[Entry[FactBody]]) -> None:
    values = [value_text(entry.body.value).removesuffix(".0") for entry in entries]  # 5 and 5.0 agree
    hashes = {value: hashed(value) for value in set(values)} | {NOTHING: NOTHING}
    tellers = {by: teller_columns(by) for by in {entry.body.by for entry in entries}}
    rows = [
        (n, hashed(b.subject), b.relation, hashes[v], *tellers[b.by], at, int(b.supersede), b.place or n, b.imported)
        for (n, _, at, b), v in zip(entries, values, strict=True)
    ]
    columns = "seq, subject, relation, value, teller, via, time, supersede, place, imported"
    connection.executemany(f"INSERT INTO facts ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    if held := [(entry.seq,) for entry in entries if entry.body.held]:
        connection.executemany("UPDATE facts SET held = 1, live = 0 WHERE seq = ?", held)
    if topics := [(topic_of(body.subject), seq) for seq, _, _, body in entries if SEPARATOR in body.subject]:
        connection.executemany("UPDATE facts SET topic = ? WHERE seq = ?", topics)
    connection.executemany(
        "INSERT INTO relations VALUES (?, ?) ON CONFLICT (relation) DO UPDATE "
        "SET count = relations.count + excluded.count",
        [*Counter(entry.body.relation for entry in entries).items()],
    )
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
    changed = reconsider(connection, involved)
    queue_disputes(connection, keys_at(connection, {*involved, *changed}))


def _on_imports(connection: Connection, entries: Sequence[Entry[ImportBody]]) -> None:
    for seq, _, _, body in entries:
        connection.execute("INSERT INTO imports VALUES (?, ?, 0, ?)", (seq, body.count, body.corrects))
        if body.corrects:
            connection.execute("UPDATE retractions SET part_of = ? WHERE seq = ?", (seq, body.corrects))
        confirmed = [(seq, fact) for fact in seqs_of(body.confirms, seq)]
        connection.executemany("INSERT INTO confirmations VALUES (?, ?)", confirmed)


def _withdraw(connection: Connection, items: Runs, step: int, retraction: int) -> list[int]:
    sql = "UPDATE facts SET withdrawals = withdrawals + ? WHERE seq BETWEEN ? AND ?"
    connection.executemany(sql, [(step, *run) for run in items])
    return seqs_of(items, retraction)


def _on_retractions(connection: Connection, entries: Sequence[Entry[RetractionBody]]) -> None:
    for seq, id, time, body in entries:
        steps = [(body, 1)]
        if body.undoes:
            steps.append((fetch_seq(connection, body.undoes).read(RetractionBody), -1))
            connection.execute("UPDATE retractions SET undone = ? WHERE seq = ?", (seq, body.undoes))
        touched = []
        for counted, step in steps:
            touched += _withdraw(connection, counted.items, step, seq)
            for imported in counted.imports:
                sql = "UPDATE imports SET withdrawals = withdrawals + ? WHERE seq = ? RETURNING corrects"
                for corrects in filter(None, column(connection, sql, step, imported)):
                    wrong = fetch_seq(connection, corrects).read(RetractionBody).items
                    touched += _withdraw(connection, wrong, -step, seq)
                touched += items_of_import(connection, imported)
        connection.executemany(_MARK, list(zip(touched)))
        changed = reconsider(connection, touched)
        connection.executemany("INSERT INTO flips VALUES (?, ?, ?)", [(seq, *flip) for flip in changed.items()])
        sql = "INSERT INTO retractions (seq, id, time, undoes) VALUES (?, ?, ?, ?)"
        connection.execute(sql, (seq, id, time, body.undoes))
        queue_disputes(connection, keys_at(connection, changed))


def _on_reasons(connection: Connection, entries: Sequence[Entry[ReasonBody]]) -> None:
    rows = [(entry.seq, seq_of(entry.body.retraction)) for entry in entries]
    connection.executemany("UPDATE retractions SET reason = ? WHERE seq = ?", rows)


def _forget_reasons(connection: Connection, entries: Sequence[Entry[ReasonBody]]) -> None:
    rows = [(seq_of(entry.body.retraction),) for entry in entries]
    connection.executemany("UPDATE retractions SET reason = NULL WHERE seq = ?", rows)


def _reads(entries: Sequence[Entry[DecisionBody]]) -> list[tuple[str, str, int]]:
    return [(hashed(read.subject), read.relation, entry.seq) for entry in entries for read in entry.body.reads]


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    if rows := _reads(entries):
        connection.executemany("INSERT INTO reads VALUES (?, ?, ?)", rows)


def _forget_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    connection.executemany("DELETE FROM reads WHERE subject = ? AND relation = ? AND decision = ?", _reads(entries))


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    """A value that an erased item had replaced does not come back."""
    for entry in entries:
        rows = [(by, seq) for seq, by in entry.body.replaced.items()]
        connection.executemany("UPDATE facts SET replaced = ? WHERE seq = ?", rows)
        queue_disputes(connection, keys_at(connection, entry.body.replaced))


KNOWLEDGE = View(
    revision=1,
    tables={
        # `withdrawals` counts the retractions in force that name the row; `retracted` also follows its imports.
        "facts": "(seq INTEGER PRIMARY KEY, subject TEXT, relation TEXT, topic TEXT, value TEXT, teller TEXT, "
        "via TEXT, time TEXT, supersede INTEGER, place INTEGER, imported INTEGER, withdrawals INTEGER DEFAULT 0, "
        "retracted INTEGER DEFAULT 0, live INTEGER DEFAULT 1, replaced INTEGER DEFAULT 0, held INTEGER DEFAULT 0)",
        "relations": "(relation TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID",
        "premises": "(premise INTEGER, fact INTEGER, PRIMARY KEY (premise, fact)) WITHOUT ROWID",
        "imports": "(seq INTEGER PRIMARY KEY, count INTEGER, withdrawals INTEGER, corrects INTEGER)",
        "confirmations": "(import INTEGER, fact INTEGER, PRIMARY KEY (import, fact)) WITHOUT ROWID",
        "retractions": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, reason INTEGER, undoes INTEGER, undone INTEGER, "
        "part_of INTEGER)",
        "flips": "(retraction INTEGER, fact INTEGER, live INTEGER, PRIMARY KEY (retraction, fact)) WITHOUT ROWID",
        "disputes": "(subject TEXT, relation TEXT, seq INTEGER, PRIMARY KEY (subject, relation)) WITHOUT ROWID",
        "reads": "(subject TEXT, relation TEXT, decision INTEGER, PRIMARY KEY (subject, relation, decision)) "
        "WITHOUT ROWID",
    },
    indexes={
        "facts_by_key": "ON facts (subject, relation, seq)",
        "facts_by_teller": "ON facts (teller, via, seq)",
        "flips_by_fact": "ON flips (fact)",
        "premises_by_fact": "ON premises (fact)",
        "confirmations_by_fact": "ON confirmations (fact)",
    },
    on={
        FactBody: _on_facts,
        ImportBody: _on_imports,
        RetractionBody: _on_retractions,
        ReasonBody: _on_reasons,
        DecisionBody: _on_decisions,
        ErasureBody: _on_erasures,
    },
    forget={FactBody: forget_facts, ReasonBody: _forget_reasons, DecisionBody: _forget_decisions},
)
