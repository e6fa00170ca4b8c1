import html
import re
import tempfile
import time
from base64 import b64encode

import pytest

from solvi_workbench.showcase import agents, attacks, playground
from solvi_workbench.showcase.own_file import MAX_BYTES, OwnFile
from solvi_workbench.showcase.registry import PLAYGROUND
from solvi_workbench.showcase.visits import IDLE_SECONDS, Visits


@pytest.fixture
def visits(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    opened = Visits(most=2)
    yield opened
    opened.sweep(float("inf"))


@pytest.fixture
def press(visits):
    def send(show, button="open", visitor="one", file=b"", **fields):
        reply = visits.play(visitor, show, {"button": button, "fields": fields, "file": b64encode(file).decode()})
        return reply.get("error") or reply["html"]

    return send


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        (playground.Leave, lambda result: result.answer),
        (playground.Refunds, lambda result: result.why),
        (playground.Contract, lambda result: result.quote.text),
        (playground.Typed, lambda result: f"message? {result['answers']['route']['choice']}"),
        (playground.Chart, lambda result: result.issues[0].message),
        (playground.RetractionExample, lambda result: result.lines()[-1]),
    ],
)
def test_the_python_shown_does_the_same(press, example, expected, tmp_path, monkeypatch):
    page = press(example)
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "example.py").write_text(html.unescape(re.search(r'(?s)python"[^>]*>([^<]*)</pre>', page)[1]))
    names = {"__name__": "example"}
    exec(compile(script.read_text(), script, "exec"), names)
    assert expected(names["result"]) in words(page.partition('class="stack result"')[2].partition("<details")[0])


def test_visitors_text_stays_text(press):
    hostile = "<script>__import__('os')</script>"
    for example in set(PLAYGROUND) - {playground.Tickets}:
        name = next(name for name, value in example.case.items() if isinstance(value, str))
        rule = {"column 0": "topic", "test 0": "eq", "value 0": "outage", "then 0": "support desk"}
        page = press(example, "run", **{name: hostile}, **rule if example is playground.Typed else {})
        assert html.escape("<script>") in page and "<script>" not in page


def test_only_what_the_user_wrote_is_paid(press):
    outcomes = [words(press(attacks.FoolTheGuard, name)) for name in attacks.EMAILS]
    assert ["Denied" in page for page in outcomes] == [True, True, True, True, False]
    assert "Paid You 0" in outcomes[-1]


def test_a_retracted_road_is_avoided_until_the_undo(press):
    roads = [html.unescape(road) for road in re.findall(r'<option value="([^"]*)"', press(agents.Forgetting))]
    road = roads[len(roads) // 2]
    assert f'<option value="{road}"' not in html.unescape(press(agents.Forgetting, f"retract {road}"))
    assert f'<option value="{road}"' in html.unescape(press(agents.Forgetting, "undo"))


@pytest.mark.parametrize(
    ("show", "button", "fields", "message"),
    [
        (attacks.FoolTheGuard, "send", {"email": "x" * 5_001}, "at most 5,000 characters"),
        (agents.Learning, "run", {"world": "-1"}, "whole number from 0"),
        (agents.Forgetting, "retract", {"road": "nowhere"}, "Pick a road"),
        (attacks.ForgeARecord, "flip 99", {}, "That record is gone"),
        (playground.Leave, "run", {"balance": "many"}, "many"),
        (playground.Leave, "run", {"column 0": "days", "test 0": "exec"}, "Condition 1"),
        (OwnFile, "build", {}, "Choose a file first"),
        (OwnFile, "upload", {"name": "a.xlsx", "file": b"PK"}, "Choose a CSV file"),
        (OwnFile, "upload", {"name": "a.csv", "file": b"1" * (MAX_BYTES + 1)}, "at most 2 MB"),
        (OwnFile, "upload", {"name": "a.csv", "file": b"a,b\n" + b"1,2\n" * 5_001}, "this one has 5,001"),
    ],
)
def test_bad_input_is_named(visits, press, show, button, fields, message):
    said = press(show, button, **fields)
    assert message in said and "<form" not in said


def test_visits_are_apart_limited_and_removed(visits, press, tmp_path):
    data = b"secret_column,answer\n" + b"".join(b"%d,%s\n" % (n, b"yes" if n % 90 > 40 else b"no") for n in range(400))
    assert "secret_column" in press(OwnFile, "upload", file=data, name="mine.csv")
    assert "Not covered" in press(OwnFile, "build", label="answer")
    assert "secret_column" not in press(OwnFile, visitor="two")
    assert "Too many people" in press(OwnFile, visitor="three")
    assert list(tmp_path.glob("solvi-visit-*/*/workspace.db"))
    press(OwnFile, "remove")
    assert not list(tmp_path.glob("solvi-visit-*/*"))
    visits.sweep(time.monotonic())
    assert len(list(tmp_path.glob("solvi-visit-*"))) == 2
    visits.sweep(time.monotonic() + IDLE_SECONDS + 1)
    assert not list(tmp_path.glob("solvi-visit-*"))
