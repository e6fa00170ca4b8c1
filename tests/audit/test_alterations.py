"""Seeded alterations of every kind are caught, and harmless changes raise no alarm."""

import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from hashlib import sha256

from audit import sample

import solvi_engine as sv

ROUNDS = 1_050


def altered(value, draw):
    if value is None:
        return draw.choice([0, "x"])
    if isinstance(value, int | float):
        return int(value) ^ 1 << draw.randrange(12)
    raw = bytearray(value.encode() if isinstance(value, str) else value) or bytearray(b" ")
    raw[draw.randrange(len(raw))] ^= 1 << draw.randrange(7)
    return raw.decode(errors="replace") if isinstance(value, str) else bytes(raw)


def some_row(database, table, draw):
    """A row's columns, its values, and the SQL that picks it."""
    (count,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
    cursor = database.execute(f"SELECT * FROM {table} LIMIT 1 OFFSET ?", [draw.randrange(count)])
    names = [column[0] for column in cursor.description]
    return names, cursor.fetchone(), " AND ".join(f'"{name}" IS ?' for name in names)


def change_a_byte(database, table, draw):
    names, row, it = some_row(database, table, draw)
    place = draw.randrange(len(row))
    database.execute(f'UPDATE {table} SET "{names[place]}" = ? WHERE {it}', [altered(row[place], draw), *row])
    return row[0] if table == "records" else None


def delete(database, table, draw):
    _, row, it = some_row(database, table, draw)
    database.execute(f"DELETE FROM {table} WHERE {it}", row)
    return row[0] if table == "records" else None


def insert(database, table, draw):
    _, (key, *rest), _ = some_row(database, table, draw)
    if table == "records":
        database.execute("UPDATE records SET seq = -seq - 1 WHERE seq > ?", [key])
        database.execute("UPDATE records SET seq = -seq WHERE seq < 0")
    new = key + 1 if table == "records" else altered(key, draw)
    database.execute(f"INSERT INTO {table} VALUES (?{', ?' * len(rest)})", [new, *rest])
    return new if table == "records" else None


def reorder(database, table, draw):
    one, other = draw.sample(range(1, size_of(database) + 1), 2)
    for old, new in ((one, 0), (other, one), (0, other)):
        database.execute("UPDATE records SET seq = ? WHERE seq = ?", [new, old])
    return one


def truncate(database, table, draw):
    last = draw.randrange(size_of(database))
    database.execute("DELETE FROM records WHERE seq > ?", [last])
    return last + 1


def rewrite(database, table, draw):
    """Changes one record and makes every hash fit again."""
    target = draw.choice(database.execute("SELECT seq FROM records WHERE kind = 'decision' AND salt > ''").fetchall())
    previous = bytes(32)
    for seq, kind, time, digest, _, salt, body in database.execute("SELECT * FROM records ORDER BY seq").fetchall():
        if (seq,) == target:
            body = body.replace(b"@example.org", b"@example.com")
            digest = sha256(salt + body).digest()
        previous = sha256(b"\0" + previous + digest + f"{seq} {time} {kind}".encode()).digest()
        database.execute(
            "UPDATE records SET body = ?, digest = ?, hash = ? WHERE seq = ?", [body, digest, previous, seq]
        )


def size_of(database):
    return database.execute("SELECT max(seq) FROM records").fetchone()[0]


def test_every_alteration_is_caught(filled_folder, tmp_path):
    draw, made = random.Random(5), Counter()
    kept = (filled_folder / "checkpoint.json").read_text()
    folder = tmp_path / "copy"
    folder.mkdir()
    path = shutil.copy(filled_folder / "workspace.db", folder)
    with (
        sv.Workspace(folder) as workspace,
        closing(sqlite3.connect(path)) as database,
        closing(sqlite3.connect(":memory:")) as original,
    ):
        database.execute("PRAGMA synchronous=OFF")
        database.backup(original)
        tables = [table for view in workspace.ledger.views for table in view.tables]
        views = [table for table in tables if database.execute(f"SELECT 1 FROM {table}").fetchone()]
        assert {"answers", "blocks", "erased", "facts", "queue", "tallies", "versions"} <= {*views}
        while made.total() < ROUNDS:
            alter = draw.choice([change_a_byte] * 5 + [delete, delete, insert, insert, reorder, truncate, rewrite])
            table = (
                draw.choice(views) if alter in (change_a_byte, delete, insert) and draw.random() < 0.5 else "records"
            )
            size = size_of(database)
            try:
                with database:
                    seq = alter(database, table, draw)
            except sqlite3.IntegrityError:  # the database refused, so nothing was altered
                continue
            needs_checkpoint = alter in (truncate, rewrite) or seq == size
            if alter is rewrite:
                workspace.rebuild_views()
            problems = workspace.verify(kept if needs_checkpoint else None).problems
            assert problems, (alter.__name__, table)
            if seq:
                assert str(seq) in {problem.record.partition("-")[0] for problem in problems}, (
                    alter.__name__,
                    problems,
                )
            made[alter, table] += 1
            original.backup(database)
            if made.total() % 25 == 0:
                assert workspace.verify(kept).problems == []
    assert {table for _, table in made} == {"records", *views}
    assert len({alter for alter, _ in made}) == 6


def test_ordinary_work_raises_no_alarm(filled, tamper):
    draw, system, kept = random.Random(6), sample.claims(filled), [filled.checkpoint()]

    def review():
        for claim in filled.reviews.claim("Cy", filter=sv.Filter(system="claims")):
            filled.reviews.answer(claim, "pay")

    steps = [
        lambda: system.ask(sample.claim(draw.randrange(999))),
        lambda: system.ask_many(map(sample.claim, range(draw.randrange(1, 200)))),
        lambda: filled.erase_value(f"c{draw.randrange(200)}", by="Bo", why="Asked"),
        lambda: filled.rotate_key(by="Bo"),
        lambda: kept.append(filled.checkpoint()),
        lambda: tamper("VACUUM"),
        lambda: tamper("ANALYZE"),
        lambda: tamper("CREATE TABLE IF NOT EXISTS passwords (name TEXT)"),
        filled.rebuild_views,
        review,
    ]
    for step in steps * 5:
        step()
        assert filled.verify(draw.choice(kept)).problems == []
