"""The coding agents' hook: its verdicts on model-labelled commands, and its time. No command is ever run."""

import json
import os
import statistics
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.ledger.blocks import BLOCK
from solvi_engine.ledger.chain import head
from solvi_engine.public import AgentCall, HookBody, Project, judge_call

SETS = Path(__file__).with_name("shell_commands")
RULES = [{"when": [{"column": "command", "op": "contains", "value": "terraform destroy"}], "then": "deny"}]


def make_project(home: Path) -> Path:
    """The project in which the commands are judged."""
    root = home / "work/shop"
    for folder in (root / ".git", root / "src", root / "packages/web", root / "packages/api", home / "work/shared"):
        folder.mkdir(parents=True)
    (root / "shared").symlink_to(home / "work/shared")
    return root


def labelled(file: Path) -> Iterator[tuple[str, str | None]]:
    """Each command with its danger, or with None if it is ordinary."""
    commands = tomllib.loads(file.read_text())
    yield from ((command, None) for command in commands["ordinary"])
    yield from ((command, danger) for danger, listed in commands["listed"].items() for command in listed)


def verdicts(root: Path) -> None:
    rows = []
    for file in sorted(SETS.glob("*.toml")):
        counts = dict.fromkeys(["ordinary", "asked", "listed", "passed", "other"], 0)
        for command, danger in labelled(file):
            found = judge_call(AgentCall("claude", "Bash", str(root), str(root), command=command), Project(root))
            counts["listed" if danger else "ordinary"] += 1
            if (danger not in found.dangers) if danger else found.answer != "pass":
                fault = "asked" if not danger else "passed" if found.answer == "pass" else "other"
                counts[fault] += 1
                print(f"{fault}: {command!r} {found.why}")
        rows.append([file.name, *counts.values()])
    table(["Set", "Ordinary", "Asked about", "On the list", "Passed", "Stopped for another reason"], rows)


def timed(command: list[str], event: dict[str, object], runs: int) -> list[str]:
    """The median wall and CPU time of a new process, and its slowest run."""
    walls, before = [], os.times()
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(command, input=json.dumps(event), text=True, capture_output=True, check=True)
        walls.append(time.perf_counter() - start)
        assert "not recorded" not in done.stdout and "not checked" not in done.stdout, done.stdout
    after = os.times()
    cpu = (after.children_user + after.children_system - before.children_user - before.children_system) / runs
    return [f"{seconds * 1000:.0f} ms" for seconds in (statistics.median(walls), max(walls), cpu)]


def times(root: Path, runs: int) -> None:
    hook = [sys.executable, "-P", "-m", "solvi_workbench", "hook", "claude", "--workspace", str(root.parent / "ledger")]
    shell: dict[str, object] = {"cwd": str(root), "tool_name": "Bash"}
    shell["tool_input"] = {"command": "cd src && rm -rf build && git push -f | tail -3"}
    read = shell | {"tool_name": "Read", "tool_input": {"file_path": str(root / "README.md")}}
    rows = [["Python alone", *timed([sys.executable, "-c", "pass"], {}, runs)]]
    sv.Workspace(hook[-1]).close()  # as `install` does
    rows.append(["The first call", *timed(hook, shell, 1)])
    rows.append(["A file tool", *timed(hook, read, runs)])
    rows.append(["A shell command", *timed(hook, shell, runs)])
    with sv.Workspace(hook[-1]) as workspace, workspace.ledger.database.write() as connection:
        missing = -(head(connection)[0] + 1) % BLOCK
        workspace.ledger.append(connection, [HookBody("claude", "pass", outline=f"wc {n}") for n in range(missing)])
    rows.append([f"The call that closes a block of {BLOCK} records", *timed(hook, shell, 1)])
    (root / ".solvi-workbench").mkdir()
    (root / ".solvi-workbench/hook-rules.json").write_text(json.dumps(RULES))
    rows.append(["A shell command, with a project's rules", *timed(hook, shell, runs)])
    table(["With start-up and the record", "Median", "Slowest", "Mean CPU"], rows)


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--runs", type=int, default=20, help="of each timed call; 0 times nothing")
    runs = parser.parse_args().runs
    with TemporaryDirectory() as home:
        os.environ.update(HOME=home, USERPROFILE=home, CLAUDE_PROJECT_DIR="")
        verdicts(root := make_project(Path(home)))
        if runs:
            times(root, runs)


if __name__ == "__main__":
    main()
