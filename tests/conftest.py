import gc
import os
import re
import secrets
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
import remembering
from forking import Fork, run_python, start_python
from hypothesis import settings

import solvi_engine as sv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

COMMAND = ["-m", "solvi_workbench"]
QUIET_CHROMIUM = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

POSTGRES = os.environ.get("SOLVI_TEST_POSTGRES")  # a superuser's URL
ONLY_STORE = os.environ.get("SOLVI_TEST_STORE")  # "postgres" runs any module there, and only there
# In these modules, `workspace`, `cli` and `serve` run on both stores, unless a test is marked `only_on`.
ON_BOTH_STORES = {
    "audit/test_erasure.py",
    "audit/test_search.py",
    "audit/test_transfer.py",
    "audit/test_verify.py",
    "texts/test_document_cases.py",
    "erasure/test_forgetting.py",
    "erasure/test_redaction.py",
    "engine/test_conditions.py",
    "engine/test_importing.py",
    "engine/test_knowledge.py",
    "engine/test_replay.py",
    "engine/test_reviews.py",
    "life/test_cases.py",
    "life/test_versions.py",
    "reports/test_period.py",
    "money/test_order.py",
    "team/test_teamwork.py",
    "team/test_webhooks.py",
}
# These folders and modules are about what happens round a model, and use `remembering.py`.
REMEMBERING = {"erasure", "labelling", "life", "money", "own", "policy", "reports", "team"}
REMEMBERING |= {"test_dispatch", "test_learning", "test_monitor", "test_promises"}
LONG = {"test_interleaving", "test_alterations", "test_any_history", "test_person", "test_docs", "test_wheel"}


def pytest_configure(config):
    config.addinivalue_line("markers", "only_on(store): the test needs this store, 'sqlite' or 'postgres'")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because a browser test spends much of its time waiting."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """The slow files come first, so that no worker is left to run one alone at the end."""
    slow = {item.path for item in items if "browser" in item.fixturenames or item.path.stem in LONG}
    items.sort(key=lambda item: item.path not in slow)


def pytest_collection_finish():
    """Otherwise garbage collection takes a tenth of the time, much of it in walking the imported libraries."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_generate_tests(metafunc):
    if "store_kind" not in metafunc.fixturenames:
        return
    if only := metafunc.definition.get_closest_marker("only_on"):
        metafunc.parametrize("store_kind", only.args)
    elif ONLY_STORE:
        metafunc.parametrize("store_kind", [ONLY_STORE])
    elif "/".join(metafunc.definition.path.parts[-2:]) in ON_BOTH_STORES:
        metafunc.parametrize("store_kind", ["sqlite", "postgres"])


@pytest.fixture(scope="module", autouse=True)
def remembered(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if REMEMBERING & {request.path.parent.name, request.path.stem}:
            remembering.switch_on(monkeypatch)
        yield


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def postgres():
    """A connection to the test server, as its administrator."""
    if not POSTGRES:
        pytest.skip("SOLVI_TEST_POSTGRES does not name a PostgreSQL server")
    import psycopg

    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        yield connection


@pytest.fixture
def new_schema(postgres, tmp_path, monkeypatch):
    """Gives the URL of a schema that does not exist yet, and drops it after the test."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PGPASSWORD", postgres.info.password)
    names = []

    def url():
        names.append(name := f"test_{secrets.token_hex(6)}")
        return f"{POSTGRES}{'&' if '?' in POSTGRES else '?'}schema={name}"

    yield url
    for name in names:
        postgres.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")


@pytest.fixture
def workspace_location(store_kind, tmp_path, request):
    return request.getfixturevalue("new_schema")() if store_kind == "postgres" else tmp_path / "team"


@pytest.fixture
def workspace(workspace_location):
    with sv.Workspace(workspace_location) as opened:
        yield opened


@pytest.fixture
def copy_workspace(store_kind, workspace_location):
    """Opens a copy of a closed workspace's folder, in the place that `cli` and `serve` use."""

    def copy(folder):
        if store_kind == "sqlite":
            return sv.Workspace(shutil.copytree(folder, workspace_location))
        restored = sv.Workspace.restore(folder / "workspace.db", workspace_location)
        restored.checkpoint()
        return restored

    return copy


@pytest.fixture
def cli(tmp_path, workspace_location):
    """Runs the real command in a scratch folder, on the `workspace` fixture's store."""

    def run(*arguments, status=0, env=None):
        done = run_python(*COMMAND, *arguments, cwd=tmp_path, env={"SOLVI_WORKSPACE": workspace_location} | (env or {}))
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr if status else done.stdout

    return run


@dataclass
class Server:
    process: Fork | subprocess.Popen
    url: str

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def serve(tmp_path, tmp_path_factory, workspace_location):
    """Starts the real server on the `workspace` fixture's store. A traceback in its log fails the test."""
    servers, log = [], tmp_path / "server.log"

    def start(*arguments, command="serve", port=0, env=None):
        line, out = [*COMMAND, command, "--port", port, *arguments], tmp_path_factory.mktemp("server") / "out"
        env = {"SOLVI_WORKSPACE": workspace_location} | (env or {})
        servers.append(server := Server(start_python(*line, cwd=tmp_path, env=env, out=out, errors=log), ""))
        while not (found := re.search(r"(http://\S+)\s", out.read_text())):
            assert server.process.poll() is None, log.read_text()
            time.sleep(0.02)
        server.url = found[1]
        return server

    yield start
    for server in servers:
        server.stop()
    assert not servers or "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=45_000)
    found = filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser")))
    installed = os.environ.get("SOLVI_BROWSER") or next(found, None)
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
        context.add_init_script(path=Path(__file__).with_name("reruns.js"))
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
