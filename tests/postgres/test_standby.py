"""Failover, and erasure on a server that keeps deleted rows for others. These need a cluster of their own."""

import subprocess
import tempfile
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from audit import sample
from postgres.cluster import Cluster

import solvi_engine as sv

WHO = {"by": "Bo", "why": "Asked"}
NAME = "Quedlinburg"
SETTINGS = "-c fsync=off -c max_prepared_transactions=2 -c hot_standby_feedback=on -c wal_receiver_status_interval=1"


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder:
        try:
            made = Cluster(folder, SETTINGS)
        except (OSError, LookupError, subprocess.CalledProcessError) as error:
            pytest.skip(f"PostgreSQL's programs cannot be run ({error})")
        with made.serving("main") as made.url:
            with psycopg.connect(made.url, autocommit=True) as admin:
                admin.execute("CREATE ROLE plain LOGIN")
                admin.execute("GRANT CREATE ON DATABASE postgres TO plain")
            yield made


@pytest.fixture
def workspace_location(cluster, request, tmp_path, monkeypatch):
    """As a role that has no rights over other sessions."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr("solvi_engine.ledger.postgres_vacuum.SCRUB_WAIT_SECONDS", 0.2)
    return f"{cluster.url.replace('postgres@', 'plain@')}?schema={tmp_path.name.lower()}"


@pytest.fixture
def fact(workspace):
    return workspace.knowledge.tell(("C-17", "town", NAME), source="person", by="Ann")


def in_files(cluster, workspace):
    sql = "SELECT pg_relation_filepath(oid) FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
    with psycopg.connect(cluster.url, autocommit=True) as admin:
        admin.execute("CHECKPOINT")
    paths = [Path(cluster.folder, "main", path) for (path,) in workspace.ledger.database.rows(sql)]
    return any(NAME.encode() in path.read_bytes() for path in paths)


def wait_for(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET statement_timeout = '60s'")
        loop = f"WHILE NOT EXISTS ({sql}) LOOP PERFORM pg_sleep(0.05), pg_stat_clear_snapshot(); END LOOP"
        connection.execute(f"DO $$ BEGIN {loop}; END $$")


@pytest.mark.parametrize("slot", [False, True])
def test_a_query_on_a_standby_leaves_the_erasure_pending(cluster, workspace, fact, slot):
    name = f"standby_{int(slot)}"
    options = ["--create-slot", "--slot", name] * slot
    cluster.run("pg_basebackup", "-d", cluster.url, "-D", name, "-R", "--no-sync", "--checkpoint=fast", *options)
    with ExitStack() as stack:
        url = stack.enter_context(cluster.serving(name, f"-c cluster_name={name}"))
        with psycopg.connect(url) as reader:
            reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            wait_for(
                cluster.url,
                "SELECT FROM pg_stat_replication WHERE backend_xmin IS NOT NULL "
                "UNION SELECT FROM pg_replication_slots WHERE xmin IS NOT NULL",
            )
            pending = workspace.erase(fact, **WHO).pending
            assert f"{'slot' if slot else 'standby'} “{name}”" in pending
            assert in_files(cluster, workspace)
            assert pending in workspace.verify().notes
        if slot:
            stack.close()
            wait_for(cluster.url, "SELECT FROM pg_replication_slots WHERE NOT active")
            with psycopg.connect(cluster.url, autocommit=True) as admin:
                admin.execute("SELECT pg_drop_replication_slot(%s)", [name])
        assert workspace.finish_erasures(wait=60) is None
    assert not in_files(cluster, workspace)
    assert workspace.pending_erasure() is None


def test_each_transaction_that_holds_the_rows_is_named(cluster, workspace, fact):
    elsewhere = cluster.url.removesuffix("postgres") + "template1"
    with psycopg.connect(elsewhere, autocommit=True) as prepared, psycopg.connect(elsewhere) as writer:
        prepared.execute("BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'payroll'")
        writer.execute("SELECT txid_current()")
        assert "prepared transaction “payroll”" in workspace.erase(fact, **WHO).pending
        prepared.execute("ROLLBACK PREPARED 'payroll'")
        assert f"process {writer.info.backend_pid} in the database “template1”" in workspace.finish_erasures()
        assert in_files(cluster, workspace)
    with psycopg.connect(cluster.url) as reader:
        reader.execute(
            f"LOCK {workspace.ledger.database.rows('SELECT current_schema()')[0][0]}.records IN ACCESS SHARE MODE"
        )
        assert f"“records” cannot be rewritten while process {reader.info.backend_pid}" in workspace.finish_erasures()
    with psycopg.connect(elsewhere) as harmless:
        harmless.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert workspace.erase(fact, **WHO).pending is None
    assert not in_files(cluster, workspace)


def test_a_rewrite_that_kept_the_rows_does_not_count(cluster, workspace, fact, monkeypatch):
    unseen = "SELECT 1 WHERE $1::text IS NULL"
    monkeypatch.setattr("solvi_engine.ledger.postgres_vacuum._OLDEST_HOLDER", unseen)
    with psycopg.connect(cluster.url) as writer:
        writer.execute("SELECT txid_current()")
        assert "kept the deleted rows" in workspace.erase(fact, **WHO).pending
        assert in_files(cluster, workspace)
    assert workspace.finish_erasures(wait=60) is None
    assert not in_files(cluster, workspace)


def test_the_key_and_the_checkpoint_outlast_a_failover(cluster, workspace_location, tmp_path):
    with sv.Workspace(workspace_location) as workspace:
        workspace.checkpoint()
        key, made = workspace.public_key(), workspace.ledger.database.home
    port, schema = urlsplit(cluster.url).port, workspace_location.rpartition("=")[2]
    # As the first release left it: one folder, named after the address.
    released = sha256(repr(("127.0.0.1", port, "postgres", schema)).encode()).hexdigest()[:16]
    home = made.rename(made.with_name(released))
    for pointer in home.parent.glob("*.folder"):
        pointer.unlink()
    cluster.run("pg_basebackup", "-d", cluster.url, "-D", "heir", "-R", "--no-sync", "--checkpoint=fast")
    with cluster.serving("heir") as standby:
        both = workspace_location.replace("@", f"@127.0.0.1:{urlsplit(standby).port},")
        with sv.Workspace(both) as workspace:  # The standby is named first, and passed over.
            assert (workspace.public_key(), workspace.ledger.database.home) == (key, home)
        cluster.run("pg_ctl", "promote", "--wait", "-D", "heir")
        with sv.Workspace(f"{standby.replace('postgres@', 'plain@')}?schema={schema}") as workspace:
            workspace.knowledge.tell(("C-17", "town", NAME), source="person", by="Ann")
            assert workspace.verify(workspace.checkpoint(), key=key).ok
    with sv.Workspace(workspace_location) as behind:
        assert not behind.verify().ok  # It lacks what the latest checkpoint covers.
    with sv.Workspace(f"{workspace_location}_other") as other:
        assert other.public_key() != key


def test_the_monitor_forgets_the_decisions_that_a_failover_lost(cluster, workspace, workspace_location):
    def cases(count, **changed):
        return [sample.loan(number)[0] | changed for number in range(count)]

    sample.loans(workspace).ask_many(cases(5))
    cluster.run("pg_basebackup", "-d", cluster.url, "-D", "late", "--no-sync", "--checkpoint=fast")
    cluster.run("pg_basebackup", "-d", cluster.url, "-D", "doomed", "--no-sync", "--checkpoint=fast")
    with ExitStack() as stack, ExitStack() as primary:
        urls = primary.enter_context(cluster.serving("doomed")), stack.enter_context(cluster.serving("late"))
        hosts = ",".join(f"127.0.0.1:{urlsplit(url).port}" for url in urls)
        both = urlsplit(workspace_location)._replace(netloc=f"plain@{hosts}").geturl()
        one, two, three = (stack.enter_context(sv.Workspace(both)) for _ in range(3))
        early, late = one.system("loans"), two.system("loans")
        early.ask_many(cases(80, income=900))
        assert late.mode().flag
        lost = sample.claims(one)
        lost.save()
        primary.close()

        assert not early.ask(cases(1)[0]).drift  # The ledger is shorter than it remembers.
        three.system("loans").ask_many(cases(120))
        assert not late.ask(cases(1)[0]).drift  # It is longer, and has other records.
        with pytest.raises(sv.SolviError, match="has lost the version"):
            lost.ask(sample.claim(1))
        assert three.verify().ok and three.replay().ok
