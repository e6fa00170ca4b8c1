"""The command line, in wall time with start-up included."""

import json
import os
import subprocess
from collections.abc import Iterator
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.speed.bench import LEAVE, LEDGERS, OURS, PEER, TEAMS, Bench
from benchmarks.speed.in_both import bank_calls
from benchmarks.speed.leave import CASE
from benchmarks.speed.timing import Figure

WHO = ["--by", "Ann", "--why", "Asked"]


def run(*command: object) -> tuple[float, str]:
    """Seconds, and peak memory."""
    start = perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stderr
        complaint = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (command, complaint)
    return perf_counter() - start, f"{usage.ru_maxrss / 1024:.0f} MB"


def seconds(*command: object) -> float:
    """The median of five runs, where one is short."""
    first = run(*command)[0]
    return first if first > 3 else median([first, *(run(*command)[0] for _ in range(4))])


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _beside_the_peer(bench)
    for size in bench.sizes((4_500, 45_000)):
        yield from (Figure(work, f"{size:,} rows", spent) for work, spent in _on_files(bench, size))
    for size in bench.sizes(TEAMS):
        yield from (Figure(work, f"{size:,} records", spent) for work, spent in _on_a_ledger(bench, size))


def _beside_the_peer(bench: Bench) -> Iterator[Figure]:
    ours, peer, case = bench.program(OURS), bench.program(PEER), json.dumps(CASE)
    yield Figure("`--help`", "", seconds(ours, "--help"), seconds(peer, "--help"))
    yield Figure("`import`", "", *(seconds(bench.python[each], "-c", f"import {each}") for each in (OURS, PEER)))
    for size in bench.sizes(LEDGERS):
        (folder, store), out = bench.ledgers(size), bench.scratch / "out.json"
        here, code, theirs = ["-w", folder], ["--system", f"{LEAVE}:{OURS}"], f"{LEAVE}:{PEER}"
        pairs = {
            "`ask`": (["ask", "verdict", case, *here, *code], ["ask", theirs, "--state", case, "--store", store]),
            "`verify`": (["verify", *here], ["verify", store]),
            "`replay`": (["replay", *here, *code], ["replay", store, "--system", theirs]),
            "`checkpoint`": (["checkpoint", *here], ["verify", store, "--sign", out]),
            "`status`": (["status", *here], ["report", store, "--overview", "--no-drift"]),
        }
        for work, (mine, its) in pairs.items():
            yield Figure(work, f"{size:,} records", seconds(ours, *mine), seconds(peer, *its))


def _on_files(bench: Bench, size: int) -> Iterator[tuple[str, float]]:
    rows = [case | {"y": label, "key": f"c{n}"} for n, (case, label) in enumerate(bank_calls(bench.data, size))]
    with TemporaryDirectory() as folder:
        file, out = f"{folder}/calls.csv", f"{folder}/out.csv"
        with open(file, "w") as written:  # noqa: PTH123
            written.writelines(",".join(map(str, row)) + "\n" for row in [rows[0], *map(dict.values, rows)])
        jobs = {
            "`build`": ["build", file, "--label", "y", "--name", "calls", "--max-error", 0.05],
            "`report --html`": ["report", "calls", "--html", f"{folder}/report.html"],
            "`decide`": ["decide", "calls", file, "--out", out],
            "`outcomes`": ["outcomes", out, "--column", "y", "--by", "Ann"],
            "`export`": ["export", "calls", "--out", out],
            "`relearn`": ["relearn", "calls"],
            "`revise`": ["revise", "calls", "--max-error", 0.04],
            "`eval`": ["eval", "--dataset", file, "--label", "y", "--backend", "calls"],
            "`knowledge import`": ["knowledge", "import", file, "--key", "key", "--column", "job", "--by", "CRM"],
        }
        for work, arguments in jobs.items():
            yield work, run(bench.program(OURS), *arguments, "-w", f"{folder}/team")[0]


def _on_a_ledger(bench: Bench, size: int) -> Iterator[tuple[str, float | str]]:
    team, program = bench.team(size), bench.program(OURS)
    with TemporaryDirectory() as folder:
        backup, copy = f"{folder}/backup.db", f"{folder}/copy"
        jobs = {
            "`status`, three systems": ["status"],
            "`knowledge search`": ["knowledge", "search", "c77"],
            "`knowledge retract`": ["knowledge", "retract", team.fact],
            "`receipt`": ["receipt", team.decision],
            "`verify`, mixed records": ["verify"],
            "`replay`, mixed records": ["replay", "--system", f"{LEAVE}:{OURS}"],
            "`export-ledger`": ["export-ledger", f"{folder}/ledger.jsonl"],
            "`backup`": ["backup", backup],
        }
        for work, arguments in jobs.items():
            spent, memory = run(program, *arguments, "-w", team.folder)
            yield work, spent
            if "mixed" in work:
                yield f"{work}: peak memory", memory
        yield "`restore`", run(program, "restore", backup, "-w", copy)[0]
        yield "`erase` an id", run(program, "erase", team.decision, *WHO, "--yes", "-w", copy)[0]
        yield "`erase --value`", run(program, "erase", "--value", "employee9@example.org", *WHO, "--yes", "-w", copy)[0]
