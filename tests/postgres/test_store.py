"""What the PostgreSQL store has to get right by itself."""

import os
import socket
import subprocess
import sys
import threading
import traceback
import tracemalloc
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from audit import sample

import solvi_engine as sv
from solvi_engine.ledger.postgres import PostgresDatabase

pytestmark = pytest.mark.only_on("postgres")
SECRET = "hunter2x"


def schema_of(url):
    return url.rpartition("=")[2]


def test_text_is_kept_and_sorted_as_on_sqlite(workspace, tmp_path):
    names = [
        "b",
        "B",
        "_",
        "é",
        "z",
        "a\0b",
        "a\1",
        "a\1\1",
        "a",
        "a b",
        "100%",
        "?",
        ":x",
        "\\N",
        "a\tb",
        "😀",
        "\uffee",
    ]
    with sv.Workspace(tmp_path / "file") as file:
        for each in (workspace, file):
            each.knowledge.tell_many([(name, "is", name) for name in names], source="person", by="Bo")
            for name in names[:8]:
                each.knowledge.tell(("x", f"r{name}", 2**70), source="person", by="Bo")
        assert [workspace.knowledge.value(name, "is") for name in names] == names
        assert workspace.knowledge.fingerprint() == file.knowledge.fingerprint()
        assert workspace.knowledge.relations() == file.knowledge.relations()
    assert workspace.verify().ok


def test_values_and_order_hold_in_a_database_with_a_language(postgres, new_schema):
    """The database stays for the next run, since dropping one waits for the whole server to flush its files."""
    if not postgres.execute("SELECT 1 FROM pg_database WHERE datname = 'solvi_test_en'").fetchone():
        postgres.execute("CREATE DATABASE solvi_test_en TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    url = urlsplit(new_schema())._replace(path="solvi_test_en").geturl()
    with closing(PostgresDatabase(url)) as database, database.write() as connection:
        assert connection.execute("SELECT 'a' < 'B'").fetchone() == (1,)
        connection.execute("CREATE TABLE t (name TEXT PRIMARY KEY, n INTEGER, x REAL) WITHOUT ROWID")
        rows = [("a", 2**62, 1_800_000_000.123456), ("B", True, 0.1 + 0.2)]
        connection.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        assert connection.execute("SELECT * FROM t ORDER BY name LIMIT ?", (-1,)).fetchall() == rows[::-1]
        sums = connection.execute("SELECT sum(n), max(n) > :least, '?' FROM t", {"least": 0}).fetchone()
        assert repr(sums) == repr((2**62 + 1, 1, "?"))
        connection.execute(f"DROP SCHEMA {schema_of(url)} CASCADE")


def test_a_key_too_long_for_an_index_is_refused_whole(workspace):
    text = "".join(chr(0x4E00 + n * 7919 % 20_000) for n in range(1_000))
    workspace.knowledge.tell((text[:500], text[500:], 1), source="person", by="Bo")  # indexed by its hash
    always = [{"when": [{"column": "note", "op": "blank"}]}]
    system = sv.System(
        None, [sv.Question(text, "Why?", sv.Answer.yes_no())], name="long", storage=workspace, conditions=always
    )
    system.save()
    before = workspace.ledger.count()
    with pytest.raises(sv.SolviError, match=r"nothing of this step was saved.*2,600 bytes"):
        system.ask({})
    assert workspace.ledger.count() == before


def test_a_reader_keeps_its_moment_through_writes_and_a_rebuild(workspace):
    system = sample.claims(workspace)
    system.ask_many(map(sample.claim, range(30)))
    with workspace.ledger.database.read() as connection:
        connection.execute("SELECT max(seq) FROM records").fetchone()
        system.ask(sample.claim(1))
        workspace.rebuild_views()
        assert connection.execute("SELECT count(*) FROM answers").fetchone() == (30,)


def test_a_long_scan_streams(workspace):
    with workspace.ledger.database.read() as connection:
        tracemalloc.start()
        rows = connection.execute("SELECT CAST(repeat('x', 100000) AS BLOB) FROM generate_series(1, 400)")
        total, peak = sum(len(cell) for (cell,) in rows), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert total == 40_000_000
    assert peak < total / 4


def test_a_lost_connection_fails_its_step_and_no_other(workspace_location, postgres):
    name = schema_of(workspace_location)
    cut = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name = %s"
    with sv.Workspace(f"{workspace_location}&application_name={name}") as workspace:
        system = sample.claims(workspace)
        system.ask(sample.claim(1))
        assert postgres.execute(cut, [name]).fetchall()
        system.ask(sample.claim(2))
        with pytest.raises(sv.SolviError, match="nothing of this step was saved"):  # noqa: SIM117
            with workspace.ledger.database.write() as connection:
                connection.execute("DELETE FROM answers")
                postgres.execute(cut, [name])
                connection.execute("DELETE FROM tallies")
        system.ask(sample.claim(3))
        assert len(workspace.records.search(sv.Query(kind="decision"))) == 3
        assert workspace.verify().ok


def test_a_swallowed_error_is_not_taken_for_a_commit(workspace):
    with pytest.raises(sv.SolviError, match="nothing of this step was saved"):  # noqa: SIM117
        with workspace.ledger.database.write() as connection, pytest.raises(Exception, match="nowhere"):
            connection.execute("DELETE FROM nowhere")


def test_many_start_and_write_at_once(workspace_location):
    ids = []

    def work():
        with sv.Workspace(PostgresDatabase(workspace_location)) as own:
            system = sample.claims(own)
            ids.extend(system.ask(sample.claim(number)).id for number in range(15))

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with sv.Workspace(workspace_location) as workspace:
        assert workspace.verify().ok
        assert {record.id for record in workspace.records.search(sv.Query(kind="decision"), limit=99)} == set(ids)
        assert (len(ids), len(workspace.records.search(sv.Query(kind="ledger")))) == (90, 1)


def test_a_changed_schema_is_named_and_rebuilt(workspace, workspace_location, postgres):
    postgres.execute(
        f"SET search_path = {schema_of(workspace_location)}; DROP TABLE steps; DROP INDEX queue_waiting;"
        "ALTER TABLE answers ADD spare text; CREATE RULE hide AS ON INSERT TO queue DO INSTEAD NOTHING;"
        "CREATE TRIGGER mute BEFORE UPDATE ON facts FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    )
    named = {problem.message.split("”")[0][1:] for problem in workspace.verify().problems}
    assert named >= {"steps", "queue_waiting", "answers", "hide", "mute"}
    workspace.rebuild_views()
    assert workspace.verify().ok


def test_other_tables_and_newer_formats_are_refused(workspace, workspace_location, new_schema, postgres):
    other = new_schema()
    with pytest.raises(sv.SolviError, match="There is no workspace"):
        sv.Workspace(other, create=False)
    postgres.execute(f"CREATE SCHEMA {schema_of(other)} CREATE TABLE queue (a int)")
    with pytest.raises(sv.SolviError, match="holds tables, but no solvi-workbench workspace"):
        sv.Workspace(other)
    postgres.execute(f"UPDATE {schema_of(workspace_location)}.solvi_workspace SET format = 1")
    sv.Workspace(workspace_location).close()
    assert postgres.execute(f"SELECT format FROM {schema_of(workspace_location)}.solvi_workspace").fetchall() == [(2,)]
    postgres.execute(f"UPDATE {schema_of(workspace_location)}.solvi_workspace SET format = 3")
    with pytest.raises(sv.SolviError, match="format 3, from a newer"):
        sv.Workspace(workspace.folder)


def test_machines_sign_with_one_key_or_not_at_all(workspace, tmp_path, monkeypatch):
    key = workspace.public_key()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "second machine"))
    with sv.Workspace(workspace.folder) as second:
        with pytest.raises(sv.SolviError, match=f"signs with the key {key}"):
            second.checkpoint()
        with monkeypatch.context() as mounted:
            mounted.setenv("SOLVI_KEY_FILE", str(workspace.ledger.database.home / "private" / "signing.key"))
            with sv.Workspace(workspace.folder) as third:
                third.rotate_key(by="Bo")
                assert workspace.verify(third.checkpoint(), key=key).ok
                assert workspace.public_key() == third.public_key() != key
        fresh = second.rotate_key(by="Bo")  # as when the key is lost
        assert second.verify(second.checkpoint(), key=fresh).ok
        assert not second.verify(second.checkpoint(), key=key).ok


def test_the_password_is_not_shown(workspace_location, postgres):
    password = postgres.info.password or SECRET
    with sv.Workspace(f"{workspace_location}&password={password}") as workspace:
        assert "password" not in repr(workspace)
        assert password not in f"{workspace!r} {workspace.folder} {workspace.ledger.database.home}"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:{0}@127.0.0.1:{1}/db",
        "postgres://ann@127.0.0.1:{1}/db?password={0}",
        "postgresql://ann:a@{0}@127.0.0.1:{1}/db",
        "postgresql://ann:{0}/a@127.0.0.1:{1}/db",
        "postgresql://ann:{0}%zz@127.0.0.1:{1}/db",
        "postgresql://ann@127.0.0.1:{1}/db?password=a&{0}",
        "postgresql:/ann:{0}@127.0.0.1:{1}/db",
        "mysql://ann:{0}@127.0.0.1:{1}/db",
    ],
)
def test_the_password_is_in_no_error(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(sv.SolviError, match="postgresql://") as failure:
            sv.Workspace(url.format(SECRET, closed.getsockname()[1]))
    assert SECRET not in "".join(traceback.format_exception(failure.value))
    assert not list(tmp_path.iterdir())


def test_a_folder_does_not_load_the_driver(tmp_path):
    code = "import sys, solvi_engine as sv; sv.Workspace(sys.argv[1]).close(); print('psycopg' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", code, tmp_path], text=True) == "False\n"


def test_more_transactions_than_the_pool_holds_run_at_once(workspace):
    with ExitStack() as stack:
        readers = [stack.enter_context(workspace.ledger.database.read()) for _ in range(12)]
        assert len({reader.execute("SELECT pg_backend_pid()").fetchone() for reader in readers}) == 12


def test_an_outage_gives_its_cause_and_the_next_call_after_it_succeeds(workspace_location, postgres):
    role = schema_of(workspace_location)
    cut = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = %s"
    postgres.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{SECRET}'; CREATE SCHEMA AUTHORIZATION {role}")
    try:
        with sv.Workspace(f"{workspace_location}&user={role}&password={SECRET}") as workspace:
            system = sample.claims(workspace)
            postgres.execute(f"ALTER ROLE {role} NOLOGIN")
            assert postgres.execute(cut, [role]).fetchall()
            for _ in range(2):  # first with a dead connection in the pool, then with none
                with pytest.raises(sv.SolviError, match="not permitted to log in") as failure:
                    system.ask(sample.claim(1))
                assert SECRET not in "".join(traceback.format_exception(failure.value))
            postgres.execute(f"ALTER ROLE {role} LOGIN")
            assert system.ask(sample.claim(1)).id
        with pytest.raises(sv.SolviError, match="The workspace is closed"):
            workspace.systems()
    finally:
        postgres.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_program_that_loses_a_connection_and_never_closes_ends_quietly(workspace_location):
    code = """
import sys, psycopg, solvi_engine as sv
workspace = sv.Workspace(sys.argv[1])
[(pid,)] = workspace.ledger.database.rows("SELECT pg_backend_pid()")
with psycopg.connect(sys.argv[2]) as other:
    other.execute("SELECT pg_terminate_backend(%s, 30000)", [pid])
print(workspace.systems(), workspace.systems())
"""
    arguments = [workspace_location, os.environ["SOLVI_TEST_POSTGRES"]]
    done = subprocess.run([sys.executable, "-P", "-c", code, *arguments], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[] []\n", "")
