import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from hypothesis import settings

import solvi_engine as sv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-P", "-m", "solvi_workbench"]
QUIET_CHROMIUM = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def workspace(tmp_path):
    with sv.Workspace(tmp_path / "team") as opened:
        yield opened


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a scratch folder, on the `workspace` fixture's folder."""

    def run(*arguments, status=0, env=None):
        environment = os.environ | {"SOLVI_WORKSPACE": str(tmp_path / "team")} | (env or {})
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr if status else done.stdout

    return run


@dataclass
class Server:
    process: subprocess.Popen
    url: str

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture
def serve(tmp_path):
    """Starts the real server on the `workspace` fixture's folder. A traceback in its log fails the test."""
    servers, log = [], tmp_path / "server.log"

    def start(*arguments, command="serve", port=0, env=None):
        environment = os.environ | {"SOLVI_WORKSPACE": str(tmp_path / "team")} | (env or {})
        with log.open("a") as errors:
            line = [*COMMAND, command, "--port", str(port), *arguments]
            process = subprocess.Popen(
                line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
            )
        servers.append(server := Server(process, ""))
        for line in process.stdout:
            if found := re.search(r"http://\S+", line):
                server.url = found[0]
                return server
        pytest.fail(log.read_text())

    yield start
    for server in servers:
        server.stop()
    assert not servers or "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=45_000)
    installed = os.environ.get("SOLVI_BROWSER") or shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=installed, args=QUIET_CHROMIUM)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens an address as a new visitor. A script error, or a request to any other host, fails the test."""
    contexts, faults = [], []

    def open_page(url, name="Ann", **options):
        contexts.append(context := browser.new_context(viewport={"width": 1360, "height": 1000}, **options))
        context.set_default_timeout(60_000)
        if name and url.startswith("http"):
            context.add_cookies([{"name": "solvi_name", "value": quote(name), "domain": "127.0.0.1", "path": "/"}])
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda sent: re.match(r"https?://(?!127\.0\.0\.1[:/])", sent.url) and faults.append(sent.url)
        )
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
