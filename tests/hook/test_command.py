"""The hook as clients call it: its replies, its failures, its records and its registration."""

import json
import lzma
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

import solvi_engine as sv
from solvi_engine.ledger.blocks import BLOCK
from solvi_engine.public import HookBody, add_verdict
from solvi_workbench.cli import main

HOOK = [sys.executable, "-P", "-m", "solvi_workbench", "hook", "claude"]
PUSH = {"command": "git push -f"}


@pytest.fixture
def event(shop):
    return lambda tool, given: json.dumps(
        {"session_id": "s1", "cwd": str(shop), "tool_name": tool, "tool_input": given}
    )


@pytest.fixture
def hook(shop, workspace_location):
    def reply(sent, client="claude", at=workspace_location):
        done = CliRunner().invoke(main, ["hook", client, "-w", str(at)], input=sent)
        assert done.exit_code == 0
        return done.stdout and json.loads(done.stdout)

    return reply


def decision(reply):
    said = json.loads(reply) if isinstance(reply, str) else reply
    return said["hookSpecificOutput"]["permissionDecision"], said["hookSpecificOutput"]["permissionDecisionReason"]


def test_each_client_gets_its_own_reply_and_never_a_grant(hook, event, shop):
    why = "solvi-workbench: It is a forced push, which can discard others' commits."
    asking = {"permissionDecision": "ask", "permissionDecisionReason": why}
    assert hook(event("Bash", PUSH)) == {"hookSpecificOutput": {"hookEventName": "PreToolUse"} | asking}
    assert hook(json.dumps({"cwd": str(shop), "toolName": "bash", "toolArgs": json.dumps(PUSH)}), "copilot") == asking
    refusal = f"{why} This needs a person: ask the user to do it, and try no other way."
    assert decision(hook(event("Bash", PUSH), "codex")) == ("deny", refusal)
    assert hook(event("run_shell_command", PUSH), "gemini") == {"decision": "deny", "reason": refusal}
    assert hook(event("run_shell_command", {"command": "rm a", "dir_path": "../other"}), "gemini")["decision"] == "deny"
    for client in ("claude", "codex", "copilot", "gemini"):
        assert hook(event("Bash", {"command": "git push"}), client) == ""


def test_file_tools(hook, event, shop, workspace_location):
    asked = [
        ("Read", {"file_path": f"{shop}/.env"}),
        ("Write", {"file_path": f"{shop}/.claude/settings.local.json", "content": "{}"}),
        ("Edit", {"file_path": f"{workspace_location}/checkpoint.json"}),
        ("Grep", {"pattern": "KEY", "glob": "**/.env*"}),
        ("mcp__files__read_file", {"path": "~/.ssh/id_rsa"}),
        ("apply_patch", {"command": "*** Begin Patch\n*** Delete File: ../other/a\n*** End Patch"}),
        ("PowerShell", {"command": "dir"}),
    ]
    passed = [
        ("Read", {"file_path": f"{shop}/.claude/settings.json"}),
        ("Write", {"file_path": f"{shop}/.env.example", "content": "KEY="}),
        ("Grep", {"pattern": ".env", "path": "src", "glob": "!.env"}),
        ("Glob", {"pattern": "**/.env"}),
        ("Edit", "*** Begin Patch\n*** Update File: src/a.py\n*** End Patch"),
        ("WebSearch", {"query": "git push -f"}),
    ]
    assert [decision(hook(event(*call)))[0] for call in asked] == ["ask"] * len(asked)
    assert [hook(event(*call)) for call in passed] == [""] * len(passed)


def test_whatever_fails_is_asked_about_and_recorded(hook, event, shop, workspace):
    faults = {
        "not JSON": b"\xff{",
        "names no tool": "[]",
        "has no command": event("Bash", {"command": 3}),
        "has no file": event("Write", {}),
        "over 16 MB": " " * (2**24 + 1),
        "The hook failed": json.dumps({"tool_name": "Bash", "cwd": 3}),
        "hook-rules.json cannot be used": event("Bash", {"command": "ls"}),
    }
    (shop / ".solvi-workbench").mkdir()
    (shop / ".solvi-workbench/hook-rules.json").write_text("[{")
    for cause, sent in faults.items():
        verdict, why = decision(hook(sent))
        assert verdict == "ask" and cause in why
    assert len(workspace.records.search(sv.Query(kind="hook"))) == len(faults)


def test_a_call_that_cannot_be_recorded_does_not_pass(hook, event, shop):
    (shop / "file").touch()
    verdict, why = decision(hook(event("Bash", {"command": "ls"}), at=shop / "file/team"))
    assert verdict == "ask" and "not recorded" in why and "cannot be used as a workspace" in why
    (shop / ".solvi-workbench").mkdir()
    rule = {"when": [{"column": "program", "op": "eq", "value": "ls"}], "then": "deny"}
    (shop / ".solvi-workbench/hook-rules.json").write_text(json.dumps([rule]))
    assert decision(hook(event("Bash", {"command": "ls"}), at=shop / "file/team"))[0] == "deny"


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        ("import solvi_workbench.cli.hook as hook; hook.DEADLINE_SECONDS = 2", "not recorded"),
        ("import sys; sys.modules['msgspec'] = None", "msgspec"),
    ],
)
def test_a_locked_ledger_or_a_broken_library_is_asked_about(event, workspace, first, cause):
    program = [sys.executable, "-c", f"{first}; from solvi_workbench.cli import main; main()"]
    with closing(sqlite3.connect(workspace.folder / "workspace.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        line = [*program, "hook", "claude", "-w", workspace.folder]
        verdict, why = decision(subprocess.check_output(line, input=event("Bash", {"command": "ls"}), text=True))
    assert verdict == "ask" and (cause in why or "within 2 seconds" in why)


def test_work_that_never_yields_ends_in_a_failure_that_the_registered_command_answers(tmp_path):
    stuck = "hook.DEADLINE_SECONDS = 0.2; hook._judged = lambda *_: re.match('(a+)+b', 'a' * 99)"
    program = f"import re, solvi_workbench.cli.hook as hook; {stuck}; hook.hook()"
    done = subprocess.run([sys.executable, "-c", program, "claude", "-w", tmp_path], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, b"") and b"Timeout" in done.stderr


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_verdicts_are_records_like_any_other(hook, event, workspace, tmp_path):
    hook(event("Bash", {"command": "TOKEN=hunter git push -f"}))
    hook(event("Write", {"file_path": ".env", "content": "hunter"}))
    hook(event("Bash", {"command": "rm -rf ~/annabel"}))
    hook(event("mcp__notebook__add_cell", {"source": "key = 'hunter'", "path": "/v1/cells?key=hunter"}))
    (found,) = workspace.records.search(sv.Query("forced push", kind="hook"))
    assert (found.read(HookBody).outline, found.read(HookBody).session) == ("git push -f", "s1")
    assert workspace.latest_checkpoint().size == workspace.records.count() == 5
    workspace.erase(found.id, by="Ann", why="A test")
    assert workspace.records.get(found.id).body is None
    assert workspace.verify().ok and workspace.replay().ok
    workspace.export_ledger(tmp_path / "export.jsonl")
    assert "annabel" in (text := (tmp_path / "export.jsonl").read_text()) and "hunter" not in text


def test_agents_at_once_lose_no_verdict_across_the_end_of_a_block(event, workspace):
    with workspace.ledger.database.write() as connection:
        workspace.ledger.append(connection, [HookBody("codex", "pass")] * (BLOCK - 4))

    def call(number):
        sent = event("Bash", {"command": f"rm file{number}"})
        return subprocess.run([*HOOK, "-w", workspace.folder], input=sent, text=True, capture_output=True)

    with ThreadPoolExecutor(6) as pool:
        assert {(done.stdout, done.stderr) for done in pool.map(call, range(6))} == {("", "")}
    assert [len(workspace.records.search(sv.Query(f"file{number}"))) for number in range(6)] == [1] * 6
    assert workspace.verify().ok


def test_a_verdict_leaves_the_views_alone_and_loads_little(event, workspace):
    def stamp():
        return workspace.ledger.query(lambda connection: connection.layout_stamp())

    before = stamp()
    with workspace.ledger.database.write() as connection:  # The next record ends a block.
        workspace.ledger.append(connection, [HookBody("codex", "pass")] * (BLOCK - 2))
    assert add_verdict(workspace.folder, HookBody("claude", "pass")) and stamp() == before
    assert len(workspace.records.search(sv.Query("claude"))) == 1 and workspace.verify().ok
    line = [sys.executable, "-X", "importtime", *HOOK[1:], "-w", workspace.folder]
    loaded = subprocess.run(line, input=event("Bash", PUSH), text=True, capture_output=True).stderr
    assert "tree_sitter" in loaded and "solvi_engine.workspace" not in loaded and "numpy" not in loaded


def test_a_released_workspace_is_brought_up_to_date_first(hook, event, tmp_path):
    stored = Path(__file__).parents[1] / "released/stored/workspace.db.xz"
    (tmp_path / "workspace.db").write_bytes(lzma.decompress(stored.read_bytes()))
    assert not add_verdict(tmp_path, HookBody("claude", "pass"))
    assert hook(event("Read", {"file_path": "a"}), at=tmp_path) == ""
    assert add_verdict(tmp_path, HookBody("claude", "pass"))


@pytest.fixture
def install(shop, monkeypatch):
    monkeypatch.chdir(shop)

    def statuses(*arguments, status=0):
        done = CliRunner().invoke(main, [*arguments, "--hook", "--json"])
        assert done.exit_code == status, done.output
        return status == 2 or {report["status"] for report in json.loads(done.stdout)["targets"]}

    return statuses


@pytest.mark.parametrize("scope", ["project", "user"])
def test_installing_is_idempotent_and_keeps_other_settings(install, shop, scope):
    file = shop / ".claude/settings.local.json" if scope == "project" else Path.home() / ".claude/settings.json"
    theirs = {"model": "x", "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "lint"}]}], "Stop": []}}
    file.parent.mkdir()
    file.write_text(json.dumps(theirs))
    every = ["--target", "all", "--scope", scope]
    assert install("install", *every, "--dry-run") == {"changed"} and json.loads(file.read_text()) == theirs
    assert [install("install", *every), install("install", *every)] == [{"changed"}, {"unchanged"}]
    assert install("install", *every, "-w", "elsewhere") == {"changed"}
    other, ours = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert other == theirs["hooks"]["PreToolUse"][0] and "elsewhere" in ours["hooks"][0]["command"]
    assert [install("uninstall", *every), install("uninstall", *every)] == [{"changed"}, {"unchanged"}]
    left = [json.loads(path.read_text()) for path in Path.home().rglob("*.json") if "checkpoint" not in path.name]
    assert sorted(left, key=len) == [{}, {}, {}, theirs]


def test_installing_makes_the_workspace_or_changes_nothing(install, shop):
    (shop / "file").touch()
    done = CliRunner().invoke(main, ["install", "--hook", "--target", "claude", "-w", "file/team"])
    assert done.exit_code and "cannot be used as a workspace" in done.output and not (shop / ".claude").exists()
    install("install", "--target", "claude", "-w", "team", "--dry-run")
    assert not (shop / "team").exists()
    install("install", "--target", "claude", "-w", "team")
    assert add_verdict(shop / "team", HookBody("claude", "pass"))


def test_uninstalling_says_where_the_hook_stays(install):
    def left(*more):
        said = CliRunner().invoke(main, ["uninstall", "--target", "claude", *more]).stdout
        return [line.split()[-1] for line in said.splitlines() if "The hook stays" in line]

    for scope in ("project", "user"):
        install("install", "--target", "claude", "--scope", scope)
    assert [left(), left("--hook"), left("--hook", "--scope", "user")] == [["project", "user"], ["user"], []]


def test_settings_that_cannot_be_edited_are_left_alone(install, shop):
    (shop / ".codex").mkdir()
    (shop / ".codex/hooks.json").write_text('{"hooks": []}')
    assert install("install", "--target", "codex", status=1) == {"left alone"}
    assert install("install", "--target", "cursor", status=2)


def test_the_registered_command_replies_even_when_its_python_is_gone(install, event, shop):
    install("install", "--target", "claude", "-w", "a team's")
    (group,) = json.loads((shop / ".claude/settings.local.json").read_text())["hooks"]["PreToolUse"]
    command = group["hooks"][0]["command"]
    for line, why in ((command, "forced push"), (command.replace(sys.executable, os.devnull), "could not start")):
        reply = subprocess.run(line, shell=True, input=event("Bash", PUSH), text=True, capture_output=True, check=True)
        assert decision(reply.stdout)[0] == "ask" and why in reply.stdout
    assert (shop / "a team's/workspace.db").exists()
