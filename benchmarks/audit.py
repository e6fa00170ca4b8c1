"""A ledger of a million records: time and memory of each command, and Records opening and searching in Chromium."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing import Process
from pathlib import Path
from statistics import median
from typing import Any

import solvi_engine as sv
from benchmarks.common import chromium, options, served, table
from benchmarks.workloads import leave_cases, leave_system

SYSTEM = leave_system(sv)
FIRST_NAMES = ["Ada", "Ben", "Chen", "Dara", "Emil", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kim", "Lea"]
SEARCHES = {  # what is typed -> what the table then shows
    "employee17@example.org": "employee17@",
    "nobody@example.org": "No record matches",
    "Hana Family424": "Hana Family424",
    "facts": "No record matches",  # only ever a key
    "2026-03-15": "2026-03-15",
    "from answered rule": "No record matches",  # the worst case: each word is everywhere, the phrase nowhere
}


def fill(folder: str, count: int) -> None:
    """Rule decisions, each with a name and an address of its own."""
    draw, cases = random.Random(2), leave_cases(10_000)
    with sv.Workspace(folder) as workspace:
        system = leave_system(sv, workspace)
        for start in range(0, count, len(cases)):
            system.ask_many(
                {"email": f"employee{number}@example.org", "name": f"{draw.choice(FIRST_NAMES)} Family{number % 9_000}"}
                | case
                for number, case in zip(range(start, count), cases, strict=False)
            )


def command(folder: str, *arguments: str) -> list[str]:
    """Its CPU time, wall time and peak memory, start-up included."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "solvi_workbench", *arguments, "--workspace", folder]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    wall = time.perf_counter() - start
    return [
        arguments[0],
        f"{usage.ru_utime + usage.ru_stime:.1f} s",
        f"{wall:.1f} s",
        f"{usage.ru_maxrss / 1024:.0f} MB",
    ]


def until_shown(page: Any, act: Callable[[], object], words: str) -> float:
    """Milliseconds, by the browser's clock, from the click or the Enter key until a table holds these words."""
    page.evaluate(
        """words => { window.timed = new Promise((done, fail) => {
            setTimeout(() => fail(new Error(`No table showed ${words}`)), 20000);
            let start;
            for (const name of ["click", "keydown"]) addEventListener(name, () => start ??= performance.now(), true);
            new MutationObserver(() => [...document.querySelectorAll("table")].some(t => t.textContent.includes(words))
                && done(performance.now() - start)).observe(document.body, {childList: true, subtree: true});
        }) }""",
        words,
    )
    act()
    return float(page.evaluate("window.timed"))


def in_browser(folder: str, rounds: int) -> list[list[str]]:
    times: dict[str, list[float]] = {}
    with served(folder) as url, chromium() as page:
        page.goto(f"{url}/records")
        page.get_by_role("table").wait_for()
        box = page.get_by_label("Search")

        def search(text: str, words: str) -> float:
            box.fill(text)
            return until_shown(page, lambda: box.press("Enter"), words)

        for _ in range(rounds):
            page.get_by_role("link", name="Build").click()
            page.get_by_role("heading", name="Build").wait_for()
            page.wait_for_timeout(1_000)
            opening = until_shown(page, page.get_by_role("link", name="Records").click, "@example.org")
            times.setdefault("Open Records from another page", []).append(opening)
            for text, words in SEARCHES.items():
                search("employee5@", "employee5@")  # so that the table has to change
                times.setdefault(f"Search for “{text}”", []).append(search(text, words))
    return [[name, f"{median(each):,.0f} ms", f"{max(each):,.0f} ms"] for name, each in times.items()]


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = f"{scratch}/workspace"
        filling = Process(target=fill, args=(folder, given.records))  # a command's peak would count our own memory
        filling.start()
        filling.join()
        print(f"{given.records:,} decisions, {Path(folder, 'workspace.db').stat().st_size / 1e6:,.0f} MB\n")
        jobs = [
            ["verify"],
            ["replay", "--system", "benchmarks.audit:SYSTEM"],
            ["checkpoint"],
            ["export-ledger", f"{scratch}/ledger.jsonl"],
            ["backup", f"{scratch}/backup.db"],
            ["erase", "--value", "employee99@example.org", "--by", "Ann", "--why", "Asked", "--yes"],
        ]
        table(["Command", "CPU", "Wall", "Peak memory"], [command(folder, *job) for job in jobs])
        table(["In Chromium", "Median", "Slowest"], in_browser(folder, given.rounds))


if __name__ == "__main__":
    main()
