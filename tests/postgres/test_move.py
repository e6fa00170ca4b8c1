import json
import sqlite3
from contextlib import closing

import pytest
from audit import sample

import solvi_engine as sv
from solvi_engine.ledger.private import private_tables
from solvi_engine.systems.requests import TABLES


def contents(workspace):
    tables = ("records", "people", "secrets", "webhooks", "claims", "requests", "queue", "facts")
    return {table: workspace.ledger.database.rows(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables}


def test_one_command_moves_everything_and_a_backup_brings_it_back(workspace, cli, new_schema, tmp_path):
    sample.fill(workspace)
    workspace.accounts.add("Ann", "admin", "a long password")
    token = workspace.accounts.add_token("Ann", "robot", ["read"])
    workspace.webhooks.add("http://127.0.0.1:9/never-called")
    workspace.reviews.claim("Ann")
    private_tables(workspace.ledger.database, TABLES)
    with workspace.ledger.database.write() as connection:
        connection.execute("INSERT INTO requests VALUES ('key', 5, 1, 1800000000.123456)")
    kept, before, url = workspace.checkpoint(), contents(workspace), new_schema()
    assert all(before.values())

    assert json.loads(cli("move", url, "--json"))["count"] == len(before["records"])
    with sv.Workspace(url) as moved:
        assert contents(moved) == before == contents(workspace)
        assert moved.accounts.who(token).name == "Ann"
        assert moved.public_key() == workspace.public_key()
        assert json.loads(moved.checkpoint())["root"] == json.loads(kept)["root"]
        assert moved.replay(sample.claims()).ok
        moved.backup(tmp_path / "backup.db")
        with sv.Workspace.restore(tmp_path / "backup.db", tmp_path / "back", checkpoint=kept) as back:
            assert contents(back) == before
        with pytest.raises(sv.SolviError, match="holds a workspace already"):
            workspace.move_to(url)
        moved.system("loans").ask(sample.loan(1)[0])
    assert "all intact" in cli("verify", "--workspace", url)


def test_a_move_that_fails_leaves_nothing_and_can_be_tried_again(workspace, new_schema):
    system, url = sample.claims(workspace), new_schema()

    def write_meanwhile(doing, done):
        if doing.startswith("Copied"):
            system.ask(sample.claim(1))

    with pytest.raises(sv.SolviError, match="written to meanwhile"):
        workspace.move_to(url, progress=write_meanwhile)
    with pytest.raises(sv.SolviError, match="There is no workspace"):
        sv.Workspace(url, create=False)
    with workspace.move_to(url) as moved:
        assert moved.records.search() == workspace.records.search()


def test_a_damaged_workspace_is_not_moved(workspace, new_schema):
    sample.claims(workspace).ask(sample.claim(1))
    with closing(sqlite3.connect(workspace.folder / "workspace.db")) as database, database:
        database.execute("UPDATE records SET body = x'7b7d' WHERE kind = 'decision'")
    with pytest.raises(sv.SolviError, match=r"Nothing was moved.*changed after it was stored"):
        workspace.move_to(new_schema())
