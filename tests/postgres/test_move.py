import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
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
            assert contents(back) | {"webhooks": before["webhooks"]} == before
            assert [(hook.url, hook.paused) for hook in back.webhooks.all()] == [
                ("http://127.0.0.1:9/never-called", True)
            ]
            with pytest.raises(sv.SolviError, match="holds a workspace already"):
                back.move_to(url)
            back.system("loans").ask(sample.loan(1)[0])
        moved.system("loans").ask(sample.loan(1)[0])
    assert "all intact" in cli("verify", "--workspace", url)


def test_a_move_that_fails_leaves_nothing_and_can_be_tried_again(workspace, new_schema):
    system, url = sample.claims(workspace), new_schema()

    def write_meanwhile(doing, done):
        if doing.startswith("Copied"):
            system.ask(sample.claim(1))

    with pytest.raises(sv.SolviError, match="takes no more writes"):
        workspace.move_to(url, progress=write_meanwhile)
    with pytest.raises(sv.SolviError, match="There is no workspace"):
        sv.Workspace(url, create=False)
    system.ask(sample.claim(2))
    with workspace.move_to(url) as moved:
        assert moved.records.search() == workspace.records.search()


KILLED = """
import os, signal, sys
import solvi_engine as sv

folder, url, step, left = *sys.argv[1:4], int(sys.argv[4])

def progress(doing, done):
    global left
    left -= doing.startswith(step)
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)

sv.Workspace(folder).move_to(url, progress=progress)
"""


@pytest.mark.parametrize("moment", [("Copied", "1"), ("Comparing", "2")], ids=["copying", "verifying the copy"])
def test_a_killed_move_is_run_again_and_keeps_the_key(workspace, new_schema, moment):
    system, url = sample.claims(workspace), new_schema()
    decision, key = system.ask(sample.claim(1)), workspace.public_key()
    assert subprocess.run([sys.executable, "-c", KILLED, workspace.folder, url, *moment]).returncode == -signal.SIGKILL
    with pytest.raises(sv.SolviError, match="has not finished"):
        sv.Workspace(url)
    with pytest.raises(sv.SolviError, match="run it again"):
        system.ask(sample.claim(2))
    with pytest.raises(sv.SolviError, match="was moved to"):
        workspace.move_to(new_schema())
    with workspace.move_to(url) as moved:
        assert moved.public_key() == key and moved.records.get(decision.id).body
        later = sample.claims(moved).ask(sample.claim(3))
    with workspace.move_to(url) as same:  # as after a kill just before the command's last line
        assert same.records.get(later.id).body and same.verify(key=key).ok


def test_a_running_server_stops_writing_until_the_move_is_undone(workspace, serve, cli, new_schema):
    question, rule = (
        sv.Question("q", "Q?", sv.Answer.choice(["a", "b"])),
        {"when": [{"column": "n", "op": "not_blank"}], "then": "a"},
    )
    sv.System(None, [question], name="s", storage=workspace, conditions=[rule]).save()
    url = new_schema()
    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as api:
        first = api.post("/systems/s/ask", json={"input": {"n": 1}}).json()["id"]
        workspace.move_to(url).close()
        refused = api.post("/systems/s/ask", json={"input": {"n": 2}})
        assert refused.status_code == 503 and url.rpartition("=")[2] in refused.json()["detail"]
        assert api.get(f"/decisions/{first}").status_code == 200
        assert "takes writes again" in cli("move", "--undo")
        assert api.post("/systems/s/ask", json={"input": {"n": 2}}).status_code == 200
    assert workspace.undo_move() is None


def test_a_schema_that_was_moved_refuses_writes_and_its_backup_does_not(new_schema, tmp_path):
    with sv.Workspace(new_schema()) as old:
        system = sample.claims(old)
        old.move_to(new_schema()).close()
        with pytest.raises(sv.SolviError, match="was moved to"):
            system.ask(sample.claim(1))
        old.backup(tmp_path / "backup.db")
    with sv.Workspace.restore(tmp_path / "backup.db", tmp_path / "back") as back:
        assert sample.claims(back).ask(sample.claim(1)).id


def test_a_damaged_workspace_is_not_moved(workspace, new_schema):
    sample.claims(workspace).ask(sample.claim(1))
    with closing(sqlite3.connect(workspace.folder / "workspace.db")) as database, database:
        database.execute("UPDATE records SET body = x'7b7d' WHERE kind = 'decision'")
    with pytest.raises(sv.SolviError, match=r"Nothing was moved.*changed after it was stored"):
        workspace.move_to(new_schema())
