"""The pages in Chromium, by the browser's clock, and the server's memory while people review."""

import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import solvi_engine as sv
from benchmarks.common import chromium, served, server_process
from benchmarks.speed.bench import LEAVE, OURS, TEAMS, Bench
from benchmarks.speed.leave import CASE
from benchmarks.speed.over_http import ASK, Caller, load
from benchmarks.speed.timing import Figure
from solvi_workbench.site import PAGES

SEARCHES = {  # what is typed, and what the table then shows
    "an address": ("employee17@example.org", "employee17@"),
    "an absent address": ("nobody@example.org", "No record matches"),
    "an absent phrase of common words": ('"from answered rule"', "No record matches"),
}
# From the next click or key until the script has run and the element holds the words.
UNTIL = """([selector, words]) => { window.timed = new Promise((done, fail) => {
  setTimeout(() => fail(new Error(`No ${selector} showed ${words}`)), 60000);
  let start;
  for (const name of ["click", "keydown"]) addEventListener(name, () => (start ??= performance.now()), true);
  const check = () =>
    start && document.querySelector('[data-test-script-state="notRunning"]')
      && [...document.querySelectorAll(selector)].some((found) => found.textContent.includes(words))
      ? done(performance.now() - start) : requestAnimationFrame(check);
  check();
}) }"""
# From a key's own time stamp to the first frame after the item has changed.
WATCH_KEYS = """() => {
  window.delays = [];
  const work = document.querySelector("[data-ref=work]");
  new MutationObserver(() => {
    const pressed = window.lastKey;
    if (work.dataset.item) requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - pressed)));
  }).observe(work, { attributeFilter: ["data-item"] });
}"""
LAST_KEY = "addEventListener('keydown', (event) => (window.lastKey = event.timeStamp), true)"


def until(page: Any, act: Callable[[], object], selector: str, words: str) -> float:
    page.evaluate(UNTIL, [selector, words])
    act()
    return float(page.evaluate("window.timed")) / 1_000


def visit(page: Any, title: str) -> float:
    link = page.get_by_test_id("stSidebarNav").get_by_role("link", name=title)
    spent = until(page, link.click, ".sv h1", title)
    page.wait_for_timeout(300)
    return spent


def measure(bench: Bench) -> Iterator[Figure]:
    yield Figure("`demo`: from the command to its first page", "", _demo(bench))
    for size in bench.sizes(TEAMS):
        yield from (Figure(work, f"{size:,} records", spent) for work, spent in _on_a_team(bench, size))
    yield Figure("A page while 16 connections ask", "", _under_load(bench))
    for size in bench.sizes((1_000, 100_000)):
        yield from (Figure(work, f"{size:,} waiting", spent) for work, spent in _reviewing(size))


def _demo(bench: Bench) -> float:
    with TemporaryDirectory() as folder, chromium() as page:
        start = perf_counter()
        with server_process("demo", "--no-browser", "--workspace", folder) as (address, _):
            page.goto(address)
            page.locator(".tile").first.wait_for()
            return perf_counter() - start


def _on_a_team(bench: Bench, size: int) -> Iterator[tuple[str, float]]:
    titles = [title for title, *_ in PAGES.values()]
    with served(str(bench.team(size).folder), "--system", f"{LEAVE}:{OURS}") as address, chromium() as page:
        page.goto(f"{address}/report?system=calls")
        page.get_by_role("combobox", name="System").wait_for()
        rounds = [[visit(page, title) for title in titles] for _ in range(4)]
        for title, (_, *later) in zip(titles, zip(*rounds, strict=True), strict=True):
            yield title, median(later)
        yield "The slowest first visit after a start", max(rounds[0])

        visit(page, "Records")
        box = page.get_by_role("textbox", name="Search")

        def search(text: str, words: str) -> float:
            box.fill(text)
            return until(page, lambda: box.press("Enter"), "table", words)

        for work, typed in SEARCHES.items():
            times = [search(*each) for _ in range(3) for each in (("employee5@example.org", "employee5@"), typed)]
            yield f"Records: search for {work}", median(times[1::2])


def _under_load(bench: Bench) -> float:
    with served(bench.copies(1_000)[0], "--system", f"{LEAVE}:{OURS}") as address, chromium() as page:
        page.goto(f"{address}/records")
        page.get_by_role("table").wait_for()
        asking, times = threading.Thread(target=load, args=[address + ASK, {"input": CASE}]), []
        asking.start()
        while asking.is_alive():
            times += [visit(page, "Overview"), visit(page, "Records")]
    return median(times)


def _reviewing(waiting: int) -> Iterator[tuple[str, float | str]]:
    catalog, keys = sv.Catalog(), 200
    catalog.rule("route")(lambda text: None)
    question = sv.Question("route", "What now?", sv.Answer.choice(["pay", "refuse"]))
    with TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        system = sv.System(catalog, [question], storage=workspace)
        system.ask_many({"text": f"Synthetic claim number {number}"} for number in range(waiting))
        with server_process("serve", "--workspace", folder) as (address, server), chromium() as page:
            page.add_init_script(LAST_KEY)
            page.goto(f"{address}/review")
            page.locator("[data-ref=work]").wait_for()
            page.wait_for_timeout(1_000)
            page.evaluate(WATCH_KEYS)
            for _ in range(keys):
                page.keyboard.press("1")
                page.wait_for_timeout(100)
            page.get_by_text("All saved").wait_for()
            assert workspace.reviews.backlog().waiting == waiting - keys
            yield "Review: key to next item, p95", quantiles(page.evaluate("delays"), n=20)[-1] / 1_000
            if waiting > 10_000:
                megabytes = [_megabytes_after(1_000, Caller(address), server) for _ in range(10)]
                yield "Server memory after 1,000, 5,000 and 10,000 reviews", "{0}, {4} and {9} MB".format(*megabytes)


def _megabytes_after(reviews: int, call: Caller, server: "subprocess.Popen[str]") -> int:
    """Through the routes that the Review page calls."""
    for _ in range(reviews // 4):
        for item in call("/api/review/claim", {"reviewer": "Bo", "filter": {}, "limit": 4})["items"]:
            key = {name: item[name] for name in ("decision_id", "question")}
            call("/api/review/answer", key | {"reviewer": "Bo", "answer": "pay"})
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]) // 1024
