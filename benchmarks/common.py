"""Options, data and output that the benchmarks share."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import solvi_engine as sv


def options(description: str | None, *, data: bool = True, peer: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="the folder with the public data sets")
    if peer:
        parser.add_argument("--peer", required=True, help="the python of an environment with solvi 1.3.0")
    return parser


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def tally(decisions: Sequence[sv.Decision], labels: Sequence[Any]) -> tuple[int, int, int]:
    """Cases, answered alone, and wrong among those."""
    alone = [(d.answer, label) for d, label in zip(decisions, labels, strict=True) if d.by != "human"]
    return len(decisions), len(alone), sum(answer != label for answer, label in alone)


def shares(*tallies: Sequence[int]) -> str:
    """Pooled, as "alone / wrong among them"."""
    cases, alone, wrong = map(sum, zip(*tallies, strict=True))
    return f"{alone / cases:.1%} / {wrong / max(alone, 1):.1%}"


@contextmanager
def server_process(*arguments: str) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    """Runs `serve` or `demo` on a free port, and gives its address."""
    command = [sys.executable, "-m", "solvi_workbench", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield next(word for line in server.stdout for word in line.split() if word.startswith("http")), server
        finally:
            server.kill()


@contextmanager
def served(folder: str, *more: str) -> Iterator[str]:
    with server_process("serve", "--workspace", folder, *more) as (address, _):
        yield address


@contextmanager
def chromium() -> Iterator[Any]:
    """A page in a headless browser, whose visitor is called Ann."""
    import shutil

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = os.environ.get("SOLVI_BROWSER") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        context = browser.new_context(viewport={"width": 1360, "height": 900})
        context.add_cookies([{"name": "solvi_name", "value": "Ann", "domain": "127.0.0.1", "path": "/"}])
        yield context.new_page()
