"""A decision over HTTP on PostgreSQL beside SQLite, and how long it holds the writers' lock.

It starts a PostgreSQL server of its own with default settings, so that all of that server's CPU time can be counted.
"""

import json
import os
import re
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice, product
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, NamedTuple

import solvi_engine as sv
from benchmarks.common import server_process
from benchmarks.speed.bench import LEAVE, OURS, Bench
from benchmarks.speed.in_both import bank_calls
from benchmarks.speed.leave import leave_cases, leave_system
from benchmarks.speed.timing import Figure
from solvi_engine.public import DecisionRequest, Requests
from tests.postgres.cluster import Cluster

CONNECTIONS, ROUNDS, GROUPS, COMMITS = 16, 5, (1, 16, 128), 40
SYSTEMS = {"Rules": "verdict", "Table": "calls"}
_SCRIPT = """
local bodies, sent = {%s}, 0
wrk.headers["Content-Type"], wrk.headers["Authorization"] = "application/json", "Bearer %s"
request = function() sent = sent + 1; %s return wrk.format("POST", nil, nil, bodies[sent %% #bodies + 1]) end
"""
_KEYED = 'wrk.headers["Idempotency-Key"] = "%s-" .. sent;'

Cases = Sequence[dict[str, Any]]


class Served(NamedTuple):
    address: str
    pid: int
    token: str


class Spent(NamedTuple):
    """CPU seconds a decision."""

    server: float
    database: float


def cpu_of(pid: int, *, family: bool = False) -> float:
    """A process's CPU seconds so far; for a `family`, with those of its children, living or ended."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat" if family else f"{pid}/stat"):
        with suppress(OSError):  # It has just ended.
            fields = path.read_text().rpartition(")")[2].split()
            if str(pid) in (path.parent.name, fields[1]):
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def asked(server: Served, system: str, cases: Cases, keyed: bool, seconds: int) -> int:
    """How many cases `wrk` got decided in that time."""
    bodies = ", ".join(f"[==[{json.dumps({'input': case}, default=str)}]==]" for case in cases)
    with NamedTemporaryFile("w") as script:
        script.write(_SCRIPT % (bodies, server.token, _KEYED % uuid.uuid4() if keyed else ""))
        script.flush()
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", script.name]
        output = subprocess.check_output([*command, f"{server.address}/api/v1/systems/{system}/ask"], text=True)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return int(re.findall(r"(\d+) requests in", output)[0])


def spent(server: Served, database: int | None, system: str, cases: Cases, keyed: bool, seconds: int) -> Spent:
    def clocks() -> tuple[float, float]:
        return cpu_of(server.pid), cpu_of(database, family=True) if database else 0

    before, count = clocks(), asked(server, system, cases, keyed, seconds)
    return Spent(*((end - start) / count for start, end in zip(before, clocks(), strict=True)))


def lock_held(url: str, system: str, cases: Cases, servers: int) -> list[float]:
    """For each size of group, the median time from the grant of the lock until the commit has returned.

    The servers take turns, so with two, each finds the other's decisions and has to catch up.
    """
    times: list[float] = []

    def timed(workspace: sv.Workspace) -> Requests:
        write = workspace.ledger.database.write

        @contextmanager
        def timed_write() -> Iterator[Any]:
            with write() as connection:
                start = time.perf_counter()
                yield connection
            times.append(time.perf_counter() - start)

        leave_system(sv, workspace).save()
        workspace.ledger.database.write = timed_write  # type: ignore[method-assign]
        return Requests(workspace)

    with ExitStack() as stack:
        turns = cycle([timed(stack.enter_context(sv.Workspace(url))) for _ in range(servers)])
        medians, requests = [], (DecisionRequest([case]) for case in cycle(cases))
        for size in GROUPS:
            for server in islice(turns, COMMITS):
                assert not any(isinstance(each, Exception) for each in server.decide(system, [*islice(requests, size)]))
            medians.append(median(times[-COMMITS:]))
        return medians


def measure(bench: Bench) -> Iterator[Figure]:
    cases = {"Rules": leave_cases(1_000), "Table": [case for case, _ in bank_calls(bench.data, 1_000, 1)]}
    with TemporaryDirectory() as folder, Cluster(folder).serving("main") as url:
        os.environ["XDG_STATE_HOME"] = f"{folder}/state"
        database = int(Path(folder, "main", "postmaster.pid").read_text().split()[0])
        with _served(bench, f"{folder}/workspace") as on_file, _served(bench, url) as shared:
            for keyed, (title, system) in product((False, True), SYSTEMS.items()):
                load = system, cases[title], keyed, 1 if bench.quick else 4
                rounds = [(spent(on_file, None, *load), spent(shared, database, *load)) for _ in range(1 + ROUNDS)]
                yield from _compared(title + ", with idempotency keys" * keyed, rounds[1:])  # The first warms up.
        for (title, system), servers in product(SYSTEMS.items(), (1, 2)):
            work = f"{title}: lock held, {'one server' if servers == 1 else 'two servers in turn'}"
            for size, held in zip(GROUPS, lock_held(url, system, cases[title], servers), strict=True):
                yield Figure(work, f"{size} decisions a commit", held)


@contextmanager
def _served(bench: Bench, location: str) -> Iterator[Served]:
    question = sv.Question("y", "Will they subscribe?", sv.Answer.yes_no())
    with sv.Workspace(location) as workspace:
        sv.build(question, bank_calls(bench.data, 4_500), max_error=0.05, name=SYSTEMS["Table"], storage=workspace)
        workspace.accounts.add("ann@example.org", "admin")
        token = workspace.accounts.add_token("ann@example.org", "load", ["ask"])
    with server_process("serve", "--workspace", location, "--system", f"{LEAVE}:{OURS}") as (address, process):
        yield Served(address, process.pid, token)


def _compared(title: str, rounds: Sequence[tuple[Spent, Spent]]) -> Iterator[Figure]:
    """Each ratio is the median of the rounds' own, since the machine's speed drifts."""
    times = zip(*((file.server, *shared) for file, shared in rounds), strict=True)
    for whose, each in zip(("SQLite", "PostgreSQL", "its database"), times, strict=True):
        yield Figure(f"{title}: CPU a decision", whose, median(each))
    ratios = zip(*((it.server / file.server, sum(it) / file.server) for file, it in rounds), strict=True)
    for whose, each in zip(("Alone", "with the database"), ratios, strict=True):
        yield Figure(f"{title}: times SQLite's", whose, f"{median(each):.2f}x")
