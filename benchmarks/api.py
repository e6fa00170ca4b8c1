"""A rule system over HTTP, each decision on disk, beside `solvi serve`. Needs wrk, which shares the machine."""

import json
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import httpx

import solvi_engine as sv
from benchmarks.common import chromium, options, served, table
from solvi_workbench.data import refunds

SYSTEM = """
import {library} as lib

catalog = lib.Catalog()

@catalog.fn
def days(start, end):
    return end - start + 1

@catalog.fn
def left_over(balance, days):
    return balance - days

@catalog.check(hard=True, then={{"verdict": "reject"}})
def within_balance(left_over):
    return left_over >= 0

@catalog.check
def early_enough(start, days):
    return days < 5 or start >= 14

@catalog.rule("verdict")
def verdict(early_enough):
    return "grant" if early_enough else "manager"

system = lib.System(catalog, [lib.Question("verdict", "Grant it?", lib.Answer.choice(["grant", "manager", "reject"]))])
"""
CASE = {"start": 20, "end": 26, "balance": 15}
BATCH, SECONDS = 1_000, 10


def load(url: str, body: Any, folder: Path, connections: int = 16, token: str = "") -> tuple[float, str]:
    """Requests a second, and the 99th percentile of their time."""
    script = folder / "post.lua"
    headers = f'wrk.headers["Content-Type"] = "application/json"\nwrk.headers["Authorization"] = "Bearer {token}"'
    script.write_text(f'wrk.method = "POST"\n{headers}\nwrk.body = [==[{json.dumps(body)}]==]\n')
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{SECONDS}s",
        "--latency",
        "--timeout",
        "30s",
        "-s",
        str(script),
        url,
    ]
    output = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in output, output
    return float(re.findall(r"Requests/sec:\s+(\S+)", output)[0]), re.findall(r"99%\s+(\S+)", output)[0]


def page_time_during(page: Any, work: Callable[[], object]) -> str:
    """From a click in the menu to the page's content, going back and forth between Overview and Records."""
    worker, times = threading.Thread(target=work), []
    worker.start()
    while worker.is_alive():
        for title, sign in (("Records", ".sv table"), ("Overview", ".tile")):
            start = time.perf_counter()
            page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
            page.locator(".sv h1", has_text=title).wait_for()
            page.locator(sign).first.wait_for()
            times.append(time.perf_counter() - start)
    return f"{median(times) * 1e3:.0f} ms, at most {max(times) * 1e3:.0f} ms"


def ours(folder: Path) -> tuple[list[list[str]], list[list[str]]]:
    (folder / "ours.py").write_text(SYSTEM.format(library="solvi_engine"))
    with (
        sv.Workspace(folder / "team") as workspace,
        served(str(workspace.folder), "--system", f"{folder}/ours.py:system") as address,
    ):
        workspace.accounts.add("Ann", "admin", "a benchmark's password")
        token, url = workspace.accounts.add_token("Ann", "benchmark", ["ask"]), f"{address}/api/v1/systems/verdict/ask"
        singles, p99 = load(url, {"input": CASE}, folder, token=token)
        batches, batch_p99 = load(f"{url}-many", {"inputs": [CASE] * BATCH}, folder, 2, token)
        with chromium() as page:
            page.context.add_cookies(
                [{"name": "solvi_session", "value": workspace.accounts.start_session("Ann"), "url": address}]
            )
            page.goto(address)
            pages = [["Nothing", page_time_during(page, lambda: time.sleep(5))]]
            pages.append(
                [
                    "16 connections asking",
                    page_time_during(page, lambda: load(url, {"input": CASE}, folder, token=token)),
                ]
            )
            refunds.examples(200_000).to_csv(folder / "past.csv", index=False)
            page.goto(f"{address}/build")
            page.locator("input[type=file]").set_input_files(folder / "past.csv")
            page.get_by_role("button", name="Build", exact=True).click(timeout=120_000)
            page.get_by_role("progressbar").wait_for()

            def until_built() -> None:
                while "past" not in workspace.systems():
                    time.sleep(0.2)

            pages.append(["A build of 200,000 rows", page_time_during(page, until_built)])
    return [
        ["solvi-workbench, single", f"{singles:,.0f}", p99],
        [f"solvi-workbench, batches of {BATCH:,}", f"{batches * BATCH:,.0f}", batch_p99],
    ], pages


def peer(folder: Path, python: str) -> list[str]:
    (folder / "theirs.py").write_text(SYSTEM.format(library="solvi"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        str(Path(python).with_name("solvi")),
        "serve",
        "theirs.py:system",
        "--store",
        "peer.db",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--log-level", "warning"], cwd=folder) as server:
        try:
            for _ in range(100):
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)
                    break
                time.sleep(0.3)
            rate, p99 = load(f"http://127.0.0.1:{port}/ask", {"state": CASE}, folder)
        finally:
            server.kill()
    return ["solvi serve, single", f"{rate:,.0f}", p99]


def main() -> None:
    given = options(__doc__, data=False, peer=True).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rates, pages = ours(Path(folder))
        table(["Server", "Decisions a second", "p99 of a request"], [*rates, peer(Path(folder), given.peer)])
    table(["While the server does", "A page takes, median"], pages)


if __name__ == "__main__":
    main()
