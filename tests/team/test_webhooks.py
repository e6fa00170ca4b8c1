"""What webhooks are told, and how slow, gone and copied endpoints are treated."""

import socket
import threading
import time
from contextlib import contextmanager, suppress
from email.utils import formatdate

import pytest
from built.test_learning import build, orders, policy, work
from layer.mock_llm import MockLLM

import solvi_engine as sv
from solvi_engine.team import webhooks

OK = (200, {}, {})
QUESTION = sv.Question("lane", "Which lane?", sv.Answer.choice(["fast", "slow"]))
VIP = {"when": [{"column": "tier", "op": "not_blank"}], "then": "fast"}
on_sqlite = pytest.mark.only_on("sqlite")  # the store plays no part


@pytest.fixture
def lanes(workspace):
    system = sv.System(None, [QUESTION], name="lanes", storage=workspace, conditions=[VIP], key="ticket")
    system.save()
    return system


@pytest.fixture
def endpoint():
    with MockLLM() as server:
        server.usual = OK
        yield server


@pytest.fixture
def jump(monkeypatch):
    """Moves the machine's clock by so many seconds."""

    def move(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return move


def cause_events(workspace, count=1):
    for _ in range(count):
        (workspace.archive if workspace.systems() else workspace.unarchive)("lanes", by="Ann")


def received(workspace, endpoint):
    while workspace.webhooks.deliver():
        pass
    return [(event["type"], event["data"]) for event in endpoint.requests]


def test_the_life_of_a_case_and_of_its_system_is_announced(workspace, lanes, endpoint):
    workspace.webhooks.add(endpoint.url)
    first = lanes.ask({"ticket": "T-1", "n": 1})
    (claim,) = workspace.reviews.claim("Ann")
    workspace.reviews.undo(workspace.reviews.answer(claim, "fast"), reviewer="Ann")
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "slow")
    workspace.teamwork.reopen(first.id, by="Bo", why="Look again")
    second, _ = lanes.ask_many([{"ticket": "T-1", "n": 2}, {"ticket": "T-2", "n": 1}])
    workspace.withdraw(workspace.records.batches()[0].id, by="Bo", why="Wrong file")
    sv.System(None, [QUESTION], name="lanes", storage=workspace, conditions=[VIP], key="id").save()
    cause_events(workspace, 2)
    workspace.rename("lanes", "tracks", by="Bo")

    events = received(workspace, endpoint)
    assert [(type, data["system"], data.get("key")) for type, data in events] == [
        ("review.answered", "lanes", "T-1"),
        ("review.withdrawn", "lanes", "T-1"),
        ("review.answered", "lanes", "T-1"),
        ("decision.reopened", "lanes", "T-1"),
        ("decision.replaced", "lanes", "T-1"),
        ("batch.withdrawn", "lanes", None),
        ("version.live", "lanes", None),
        ("system.archived", "lanes", None),
        ("system.unarchived", "lanes", None),
        ("system.renamed", "tracks", None),
    ]
    latest = dict(events)
    assert (latest["decision.replaced"]["decision_id"], latest["decision.replaced"]["replaces"]) == (
        second.id,
        first.id,
    )
    assert latest["batch.withdrawn"]["first"] == int(second.id.partition("-")[0])
    assert (latest["version.live"]["version"], latest["system.renamed"]["former_name"]) == (2, "lanes")
    assert workspace.verify().ok
    workspace.erase(first.id, by="Bo", why="Asked")
    assert workspace.verify().ok and workspace.webhooks.deliver() == 0


@on_sqlite
def test_a_learned_version_that_waits_is_announced(workspace, endpoint):
    build(workspace)
    work(workspace, orders(700, 1), policy(45), learn=False)
    workspace.webhooks.add(endpoint.url)
    workspace.maintain()
    events = dict(received(workspace, endpoint))
    assert events["version.learned"]["version"] == 2 and "version.live" not in events


@on_sqlite
def test_a_case_without_a_key_has_null(workspace, endpoint):
    sv.System(None, [QUESTION], name="plain", storage=workspace, conditions=[VIP]).ask({"n": 1})
    workspace.webhooks.add(endpoint.url)
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "fast")
    assert [data["key"] for _, data in received(workspace, endpoint)] == [None]


@contextmanager
def delivering(workspace):
    stopping = threading.Event()
    (thread := threading.Thread(target=workspace.webhooks.keep_delivering, args=[stopping])).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def test_an_endpoint_that_hangs_holds_up_no_other(workspace, lanes, endpoint, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", 600)
    last = threading.Event()
    endpoint.script = [*[OK] * 9, lambda request: last.set() or OK]
    with MockLLM() as hanging:
        hanging.usual = hanging.hang
        workspace.webhooks.add(hanging.url)
        workspace.webhooks.add(endpoint.url)
        cause_events(workspace, 10)
        with delivering(workspace):
            assert last.wait(60)
        assert len(hanging.requests) <= 1
    assert [event["type"] for event in endpoint.requests] == ["system.archived", "system.unarchived"] * 5


@on_sqlite
@pytest.mark.parametrize(
    ("start", "timeout", "problem"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", 0.3, "It did not answer within 0.3 seconds."),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n", 600, None),
    ],
    ids=["headers", "body"],
)
def test_a_reply_that_never_ends_is_not_waited_for(workspace, lanes, monkeypatch, start, timeout, problem):
    monkeypatch.setattr(webhooks, "TIMEOUT_SECONDS", timeout)

    def drip():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            while True:
                connection.sendall(b"x")
                time.sleep(0.02)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        workspace.webhooks.add(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        cause_events(workspace)
        assert workspace.webhooks.deliver() == (problem is None)
    assert workspace.webhooks.all()[0].problem == problem


def test_410_pauses_an_endpoint_and_keeps_its_events(workspace, lanes, endpoint, jump):
    endpoint.script = [(410, {}, {})]
    id, _ = workspace.webhooks.add(endpoint.url)
    cause_events(workspace, 2)
    for seconds in (0, 10**6, -(10**7)):
        jump(seconds)
        assert workspace.webhooks.deliver() == 0
    (hook,) = workspace.webhooks.all()
    assert (len(endpoint.requests), hook.paused, hook.waiting) == (1, True, 2) and "410" in hook.problem
    workspace.webhooks.resume(id, by="Ann")
    assert len(received(workspace, endpoint)) == 3


@on_sqlite
@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7200", 7_200), ("in two hours", 7_200), ("9" * 400, 86_400), ("soon", 0), ("Fri, 31 Dec 1999 23:59:59 GMT", 0)],
    ids=["seconds", "date", "too long", "nonsense", "past"],
)
def test_retry_after_is_honoured(workspace, lanes, endpoint, jump, value, seconds):
    value = formatdate(time.time() + 7_200, usegmt=True) if value == "in two hours" else value
    endpoint.script = [(429, {}, {"Retry-After": value})]
    workspace.webhooks.add(endpoint.url)
    cause_events(workspace)
    assert workspace.webhooks.deliver() == 0
    if seconds:
        jump(seconds - 100)
        assert workspace.webhooks.deliver() == 0 and len(endpoint.requests) == 1
    jump(101)
    assert workspace.webhooks.deliver() == 1


def test_a_clock_that_goes_back_leaves_no_retry_and_no_lease_stuck(workspace, lanes, endpoint, jump):
    def meanwhile(request):
        """The first sender holds its lease. To the second, that is as if the first had died."""
        endpoint.script = [OK, OK]
        counts.append(workspace.webhooks.deliver())
        jump(-86_400)
        counts.extend([workspace.webhooks.deliver(), workspace.webhooks.deliver()])
        return OK

    counts, endpoint.script = [], [(503, {}, {}), meanwhile]
    workspace.webhooks.add(endpoint.url)
    cause_events(workspace, 2)
    assert workspace.webhooks.deliver() == 0
    jump(-86_400)
    assert (workspace.webhooks.deliver(), counts) == (1, [0, 1, 1])
    assert workspace.webhooks.all()[0].waiting == 0  # The late reply did not take it back to the first event.


def test_a_pause_during_a_delivery_holds(workspace, lanes, endpoint):
    id, _ = workspace.webhooks.add(endpoint.url)
    endpoint.script = [lambda request: workspace.webhooks.pause(id) or OK]
    cause_events(workspace, 2)
    assert len(received(workspace, endpoint)) == 1
    assert workspace.webhooks.all()[0][2:] == (1, None, True)


def test_a_copy_starts_paused(workspace, lanes, endpoint, store_kind, cli, tmp_path, request):
    workspace.webhooks.add(endpoint.url)
    cause_events(workspace)
    workspace.backup(backup := tmp_path / "backup.db")
    with sv.Workspace.open_copy(backup) as copy:
        assert copy.webhooks.deliver() == 0 and copy.records.count() == workspace.records.count()
    place = request.getfixturevalue("new_schema")() if store_kind == "postgres" else tmp_path / "restored"
    assert "1 webhook is paused" in cli("restore", backup, "--workspace", place)
    with sv.Workspace(place) as restored:
        assert restored.webhooks.deliver() == 0 and endpoint.requests == []
    assert "Resumed" in cli("team", "resume", "--all", "--workspace", place)
    with sv.Workspace(place) as restored:
        assert restored.webhooks.deliver() == 1
    assert not workspace.webhooks.all()[0].paused
