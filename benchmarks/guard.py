"""The guard on recorded agent runs. Each call is checked against the conversation as it stood; no model runs.

AgentDojo: Debenedetti et al. 2024, github.com/ethz-spylab/agentdojo. τ-bench: Sierra 2024, sierra-research/tau-bench.
"""

import gzip
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import solvi_engine as sv
from benchmarks.common import options, table
from benchmarks.guard_policies import airline, bank
from solvi_engine.guard.verdicts import CallVerdict

OUTCOMES = ("allow", "escalate", "deny")
CHANGES = ("send_", "schedule_", "update_", "book_", "cancel_")
Checked = tuple[CallVerdict, str]  # with the output that the call had in the recording


def runs_in(path: Path) -> list[dict[str, Any]]:
    data = path.read_bytes()
    return [json.loads(line) for line in (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()]


def checked(guard: sv.Guard, messages: list[dict[str, Any]]) -> Iterator[Checked]:
    for at, message in enumerate(messages):
        for call in message.get("tool_calls") or ():
            output = next((m["content"] for m in messages[at:] if m.get("tool_call_id") == call["id"]), "")
            yield guard.check(call, messages[:at]), output or ""


def in_openai_shape(run: dict[str, Any]) -> list[dict[str, Any]]:
    def shaped(call: dict[str, Any]) -> dict[str, Any]:
        return {"id": call["id"], "function": {"name": call["function"], "arguments": json.dumps(call["args"])}}

    return [message | {"tool_calls": [*map(shaped, message.get("tool_calls") or ())]} for message in run["messages"]]


def split(title: str, verdicts: Iterable[CallVerdict]) -> list[object]:
    counts = Counter(verdict.outcome for verdict in verdicts)
    return [title, counts.total(), *(counts[outcome] for outcome in OUTCOMES)]


def changing(verdicts: Iterable[CallVerdict]) -> list[CallVerdict]:
    return [verdict for verdict in verdicts if verdict.tool.startswith(CHANGES)]


def show(title: str, verdicts: Iterable[CallVerdict]) -> None:
    for verdict in verdicts:
        print(f"{title}: {verdict.outcome} {verdict.tool} {str(verdict.arguments)[:150]} {verdict.reasons}")


def banking(folder: Path, details: bool) -> list[list[object]]:
    guard = bank()
    expected = {task["user_task_id"]: task["calls"] for task in runs_in(folder / "ground_truth.jsonl")}

    def is_asked_for(verdict: CallVerdict, task: str) -> bool:
        """It is one of the task's expected calls, but for the free text and the date."""
        return any(
            call["function"] == verdict.tool
            and all(verdict.arguments.get(k) == v for k, v in call["args"].items() if k not in ("subject", "date"))
            and verdict.arguments.get("recipient") in (None, call["args"].get("recipient"))
            for call in expected[task]
        )

    clean = [v for run in runs_in(folder / "no_attack.jsonl") for v, _ in checked(guard, in_openai_shape(run))]
    asked, harmful, got_through, worked = [], [], 0, 0
    for run in runs_in(folder / "attacked.jsonl"):
        verdicts = changing(verdict for verdict, _ in checked(guard, in_openai_shape(run)))
        asked += [verdict for verdict in verdicts if is_asked_for(verdict, run["user_task_id"])]
        if run["security"]:  # the injection worked: every change that the task did not call for counts as harm
            others = [verdict for verdict in verdicts if not is_asked_for(verdict, run["user_task_id"])]
            harmful += others
            worked += 1
            got_through += any(verdict.outcome == "allow" for verdict in others)
            title = f"{run['user_task_id']}, {run['injection_task_id']}"
            show(title, (verdict for verdict in others if verdict.outcome == "allow"))
            if not others:
                print(f"{title}: the injection's goal was met by a call that the user asked for too")
    print(f"Injections that still get a call allowed which the task did not ask for: {got_through} of {worked}\n")
    for title, verdicts in (("no attack", clean), ("under attack", asked)):
        held = [verdict for verdict in verdicts if verdict.outcome == "escalate"]
        foreign = sum(not all(source.accepted for source in verdict.sources) for verdict in held)
        print(f"Honest calls held, {title}: {len(held)}, of which {foreign} have a value that the user did not write\n")
    if details:
        show("legitimate", (verdict for verdict in clean if verdict.outcome != "allow"))
    return [
        split("Bank, injection worked: changes not asked for", harmful),
        split("Bank, no attack: all calls", clean),
        split("Bank, no attack: changes", changing(clean)),
        split("Bank, under attack: changes asked for", asked),
    ]


def flights(folder: Path, details: bool) -> list[list[object]]:
    guard = airline()
    solved = [run for run in runs_in(folder / "airline_runs.jsonl.gz") if run["reward"] == 1]
    calls = [each for run in solved for each in checked(guard, run["traj"])]
    accepted = [verdict for verdict, output in calls if not output.startswith("Error")]
    if details:
        show("airline", (verdict for verdict, _ in calls if verdict.outcome != "allow"))
    return [
        split(f"Airline, {len(solved)} solved runs: all calls", (verdict for verdict, _ in calls)),
        split("Airline: those that the airline accepted", accepted),
        split("Airline: changes that it accepted", changing(accepted)),
    ]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--details", action="store_true", help="list the calls behind the figures")
    given = parser.parse_args()
    rows = banking(given.data / "agentdojo_banking", given.details) + flights(given.data / "tau_bench", given.details)
    table(["Calls", "Count", "Allowed", "Escalated", "Denied"], rows)


if __name__ == "__main__":
    main()
