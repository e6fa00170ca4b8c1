"""An erasure whose bytes cannot be cleared yet. PostgreSQL's causes are in `postgres/test_standby.py`."""

import json
import sqlite3
from contextlib import closing, contextmanager

import httpx
import pytest
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_engine.errors import StorageError
from solvi_engine.ledger.sqlite import SqliteDatabase

WHO = {"by": "Bo", "why": "Asked"}


@pytest.fixture
def fact(workspace):
    return workspace.knowledge.tell(("C-17", "town", "Quedlinburg"), source="person", by="Ann")


@contextmanager
def long_reader(folder):
    with closing(sqlite3.connect(folder / "workspace.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM records").fetchall()
        yield


def in_files(folder):
    return any(b"Quedlinburg" in file.read_bytes() for file in folder.glob("workspace.db*"))


def test_a_long_reader_leaves_it_pending_until_the_server_finishes_it(workspace, fact, cli, serve, visit):
    with long_reader(workspace.folder):
        erased = json.loads(cli("erase", fact, "--by", "Bo", "--why", "Asked", "--yes", "--json", status=3))
        assert erased["id"]
        assert "long transaction" in erased["pending"]
        assert erased["pending"] in workspace.verify().notes
        url = serve().url
        assert httpx.get(f"{url}/api/v1/erasures").json() == {"pending": erased["pending"]}
        page = visit(f"{url}/records")
        expect(page.get_by_text(erased["pending"])).to_be_visible()
    expect(page.get_by_text("The erasure is finished")).to_be_visible()
    assert not in_files(workspace.folder)
    assert "No erasure is pending" in cli("finish-erasures")


def test_it_is_pending_after_a_crash_but_not_in_a_backup(workspace, fact, tmp_path):
    def crash(doing, done):
        if doing.startswith("Clearing"):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        workspace.erase(fact, progress=crash, **WHO)
    workspace.backup(tmp_path / "backup.db")
    with sv.Workspace.open_copy(tmp_path / "backup.db") as copy, sv.Workspace(workspace.folder) as again:
        assert copy.pending_erasure() is None
        assert "cut off" in again.pending_erasure()
        assert again.erase(fact, **WHO).pending is None
    assert workspace.pending_erasure() is None
    assert not in_files(workspace.folder)


def test_a_scrub_does_not_count_for_an_erasure_that_came_during_it(tmp_path):
    class OwnStore(SqliteDatabase):
        def scrub(self):
            super().scrub()
            assert other.erase(second, **WHO).pending.endswith("The disk is busy.")

    class BusyStore(SqliteDatabase):
        def scrub(self):
            raise StorageError("The disk is busy.")

    with sv.Workspace(OwnStore(tmp_path / "a.db")) as one, sv.Workspace(BusyStore(tmp_path / "a.db")) as other:
        first, second = (one.knowledge.tell((who, "floor", 1), source="person", by="Ann") for who in "ab")
        assert one.erase(first, **WHO).pending is None
        assert one.pending_erasure().endswith("The disk is busy.")
