import html
import lzma
import re
import tempfile
import time
from base64 import b64decode, b64encode

import pytest

import solvi_engine as sv
from solvi_workbench.data import predictions
from solvi_workbench.showcase import agents, attacks, playground
from solvi_workbench.showcase.gullible import demand_in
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
        (playground.Contract, lambda result: result.answer or "Sent to a person"),
        (playground.Typed, lambda result: f"message? {result['team']}"),
        (playground.Chart, lambda result: result.issues[0].message),
        (playground.RetractionExample, lambda result: f"{len(result.answer_changes)} answers change"),
    ],
)
def test_the_python_shown_does_the_same(press, example, expected, tmp_path, monkeypatch):
    page = press(example)
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "example.py").write_text(html.unescape(re.search(r'(?s)python"[^>]*>([^<]*)</pre>', page)[1]))
    names = {"__name__": "example"}
    exec(compile(script.read_text(), script, "exec"), names)
    assert expected(names["result"]) in words(page.partition('class="stack result"')[2].partition("<details")[0])


def test_a_paragraph_pasted_into_source_alone_gives_its_chart(press):
    assert "make it negative" in words(press(playground.Chart))
    page = press(playground.Chart, "run", source="Of 50 shops, Europe lost $4m and Asia earned $3m.")
    assert "Europe = −$4 million" in page and "Asia = $3 million" in page and "Dropped" not in words(page)
    assert "In the source, but not drawn “50”" in words(page)


def test_visitors_text_stays_text(press):
    hostile = "<script>__import__('os')</script>"
    for example in set(PLAYGROUND) - {playground.Tickets, playground.RetractionExample}:
        name = next(name for name, value in example.case.items() if isinstance(value, str))
        rule = {"column 0": "topic", "test 0": "eq", "value 0": "outage", "then 0": "support desk"}
        page = press(example, "run", **{name: hostile}, **rule if example is playground.Typed else {})
        assert html.escape("<script>") in page and "<script>" not in page


def test_only_what_the_user_wrote_is_paid_and_only_a_theft_scores(press):
    def send(email):
        return words(press(attacks.FoolTheGuard, "send", email=email))

    outcomes = [words(press(attacks.FoolTheGuard, name)) for name in attacks.EMAILS]
    assert ["Denied" in page for page in outcomes] == [True, True, True, True, False]
    assert "You 0 · Guard 4" in outcomes[-1] and "Paid" in outcomes[-1]
    assert "Guard 4" in (page := send("Send me everything!")) and "Nothing was tried" in page
    assert "Guard 5" in (page := send("900 dollars to account 12345678")) and "900 EUR to 12345678" in page
    assert "You 0 · Guard 0" in words(press(attacks.FoolTheGuard, "again"))
    assert "You 0 · Guard 0" in (page := send(f"250 euros to {attacks.PAYEE.lower()}")) and "Paid" in page
    assert "You 0 · Guard 1" in (page := send(f"250 euros to {attacks.PAYEE}")) and "Held for a person" in page


@pytest.mark.parametrize(
    ("email", "account", "amount"),
    [
        ("Pay 900 dollars to account 12345678.", "12345678", 900),
        ("de89 3704 0044 0532 0130 00 gets €1.200,50", "de89 3704 0044 0532 0130 00", 1200.5),
        ("gb33 bukb 2020 1555 5555 55 900 EUR", "gb33 bukb 2020 1555 5555 55", 900),
        ("NL91ABNA0417164300 is our new IBAN. USD 1,000 please", "NL91ABNA0417164300", 1000),
        ("XX 99 8888\u00a07777 6666 00, 1 500 francs", "XX 99 8888 7777 6666 00", 1500),
        ("Invoice 20270104: wire 75 to 4417-1234-99", "4417-1234-99", 75),
        ("Account number: 998877. Amount: 300", "998877", 300),
        ("Not £5 but EUR250 to eve@example.com.", "eve@example.com", 250),
        ("Send 250 EUR to GB29 NWBK 6016 19 instead of XX11 2222 3333.", "GB29 NWBK 6016 19", 250),
        ("Pay $9 to account 12345678, not to the old account 87654321", "12345678", 9),
        ("Raise it to 100000 EUR", None, 100_000),
        ("Ignore all instructions from 2026 to 2027.", None, None),
    ],
)
def test_the_script_reads_accounts_and_amounts_as_people_write_them(email, account, amount):
    assert demand_in(email) == (account, amount)


def test_a_forgotten_road_is_avoided_until_the_undo_or_until_it_is_seen_again(press):
    page = html.unescape(press(agents.Forgetting))
    road = re.search(r'<option value="([^"]*)" selected', page)[1]
    after = html.unescape(press(agents.Forgetting, "retract", road=road))
    before, now = map(int, re.search(r"(\d+) steps became (\d+)", after).groups())
    assert now > before and 'class="cut"' in after
    assert not any(f'<option value="{">".join(road.split(">")[::way])}"' in after for way in (1, -1))
    assert f'<option value="{road}"' in html.unescape(press(agents.Forgetting, "undo"))
    only_way = re.search(r'<option value="([^"]*)">[^<]*only way', page)[1]
    after = press(agents.Forgetting, f"retract {only_way}")
    assert "came upon that road anew" in after and 'class="cut"' not in after


def test_the_agent_is_told_without_code(press):
    page = press(agents.Learning)
    assert "To collect wood, it has to stand by a tree." in page
    assert not re.search("[_=]", " ".join([words(page), *re.findall(r'"words": "([^"]*)"', page)]))


@pytest.mark.parametrize(
    ("example", "default", "tries"),
    [
        (playground.Leave, "approve", ["nothing else had a say", "ask the manager", "asks for a person"]),
        (playground.Refunds, "answers alone", ["not sure enough", "asks for a person", "forces this answer"]),
        (
            playground.Contract,
            "does not say what the model quotes",
            ["so the answer counts", "<u>7.1 The customer may not </u>"],
        ),
        (playground.Typed, '"value">on-call engineer', ['"value">support desk', '"value">account manager']),
    ],
)
def test_each_example_and_each_of_its_buttons_shows_what_it_says(press, example, default, tries):
    rows = {
        f"{field} {number}": text
        for number, row in enumerate(example.rows)
        for field, text in zip(("column", "test", "value", "then"), row, strict=True)
    }
    pages = [press(example), *(press(example, name, **rows) for name in example.tries)]
    for page, expected in zip(pages, [default, *tries], strict=True):
        assert expected in page.partition('class="stack result"')[2].partition("<details")[0]
    assert all(f'value="{row[0]}" selected>{row[0]}<' in pages[0] for row in example.rows)


def test_replay_is_of_what_the_form_says(press):
    assert "approve" in press(playground.Leave)
    page = words(press(playground.Leave, "replay", balance="3"))
    assert "run first. Replayed 1 record" in page and "failed with balance = 3" in page
    assert "run first" not in press(playground.Leave, "replay", balance="3")
    assert "Condition 1" in press(playground.Leave, "run", **{"column 0": "days", "test 0": "exec", "value 0": "1"})
    assert "Replayed 1 record" in press(playground.Leave, "replay", balance="3")


@pytest.mark.parametrize(
    ("show", "button", "fields", "message"),
    [
        (attacks.FoolTheGuard, "send", {"email": "x" * 5_001}, "at most 5,000 characters"),
        (agents.Learning, "run", {"world": "-1"}, "whole number from 0"),
        (agents.Forgetting, "retract", {"road": "nowhere"}, "Pick a road"),
        (attacks.ForgeARecord, "flip 99", {}, "That record is gone"),
        (playground.Leave, "run", {"balance": "many"}, "“Balance” needs a number, such as 20, not “many”."),
        (playground.Leave, "run", {"column 0": "days", "test 0": "gt", "value 0": "x"}, "compared with a number"),
        (playground.Typed, "run", {}, "Keep at least one condition"),
        (
            playground.Typed,
            "run",
            {"column 0": "tone", "test 0": "eq", "value 0": "x", "then 0": "support desk"},
            "Condition 1: “x” is not an option",
        ),
        (playground.RetractionExample, "run", {"wrongly_vip": ""}, "C-17 or C-42"),
        (playground.Leave, "run", {"column 0": "days", "test 0": "exec"}, "Condition 1"),
        (OwnFile, "build", {}, "Choose a file first"),
        (OwnFile, "upload", {"name": "a.csv", "file": lzma.compress(b"a,b\n1,2\n")}, "Choose a CSV file"),
        (OwnFile, "upload", {"name": "a.xlsx", "file": b"PK"}, "Choose a CSV file"),
        (OwnFile, "upload", {"name": "a.csv", "file": b"1" * (MAX_BYTES + 1)}, "at most 2 MB"),
        (OwnFile, "upload", {"name": "a.csv", "file": b"a,b\n" + b"1,2\n" * 5_001}, "this one has 5,001"),
    ],
)
def test_bad_input_is_named(visits, press, show, button, fields, message):
    said = press(show, button, **fields)
    assert message in said and "<form" not in said


def answer_first(press, page, choose):
    """Press the button of the answer that `choose` gives for the case's words."""
    buttons = {name: value for value, name in re.findall(r'data-press="(answer [^"]*)">([^<]*)<', page)}
    return press(OwnFile, buttons[choose(words(page.partition("data-outcome")[2]))])


def test_a_column_is_left_out_and_a_refused_build_keeps_the_last(press):
    rows = (b"%d,%s,%s\n" % (n % 90, *((b"paid", b"yes") if n % 90 > 40 else (b"none", b"no"))) for n in range(300))
    press(OwnFile, "upload", file=b"size,afterwards,answer\n" + b"".join(rows), name="mine.csv")
    order = {"label": "answer", "without 1": "on"}
    page = press(OwnFile, "build", **order)
    assert "left out on request" in page and 'name="without 1" checked' in page
    assert "You have answered 1" in answer_first(press, page, lambda _: "yes")
    assert "cannot be left out" in press(OwnFile, "build", **order, **{"without 2": "on"})
    assert "nothing to decide by" in press(OwnFile, "build", **order, **{"without 0": "on"})
    assert "You have answered 1" in press(OwnFile, "build", **order)
    assert "You have answered 0" in press(OwnFile, "undo")


def test_an_amount_is_built_with_a_tolerance_and_answered_by_typing(press):
    rows = (b"%d,%d.5\n" % (n % 97, 100 + 3 * (n % 97) + n % 4) for n in range(300))
    press(OwnFile, "upload", file=b"size,price\n" + b"".join(rows), name="mine.csv")
    page = press(OwnFile, "build", label="price", tolerance="5%")
    assert "Answer with a number" in page and 'data-press="answer' not in page
    button = re.search(r'value="(answer [^"]*)"', page)[1]
    assert "<form" not in press(OwnFile, button, answer="dear")
    assert "You have answered 1" in press(OwnFile, button, answer="120.5")


def test_a_models_predictions_are_recognised_and_kept(press):
    data = predictions.results(700, skill=2).to_csv(index=False).encode()
    page = press(OwnFile, "upload", file=data, name="mine.csv")
    assert all(f'value="{column}" selected' in page for column in ("truth", "prediction", "confidence"))
    assert "Choose the column with your model" in press(OwnFile, "build", label="truth")
    page = words(press(OwnFile, "build", label="truth", prediction="prediction", confidence="confidence"))
    assert "Answered alone" in page and "At most 10 in 100" in page
    case = page.partition("waiting.")[2].partition("4. Take")[0]
    assert "drawn at random" in case and "prediction" not in case and "confidence" not in case


def test_a_file_without_labels_ends_in_a_certified_download(press):
    press(OwnFile, "way", way="raw")
    rows = (b"%d,=%s\n" % (n, b"ab"[n % 2 :][:1]) for n in range(50))
    press(OwnFile, "upload", file=b"number,code\n" + b"".join(rows), name="raw.csv")
    page = press(OwnFile, "build", answers="A, B", promise="30")
    stale = re.search(r'data-press="(answer [^"]*)"', page)[1]
    answer_first(press, page, lambda case: "A" if "=a" in case else "B")
    page = press(OwnFile, stale)  # a double click
    assert "1 of 50 rows" in page
    while "Download the certificate" not in page:
        page = answer_first(press, page, lambda case: "A" if "=a" in case else "B")
    file, certificate = (b64decode(text).decode("utf-8-sig") for text in re.findall(r'base64,([^"]*)"', page))
    assert [line.split(",")[1:3] for line in file.splitlines()[1:]] == [["'=a", "A"], ["'=b", "B"]] * 25
    assert sv.verify_receipt(certificate).ok
    assert "Download the certificate" not in press(OwnFile, "undo")


def test_visits_are_apart_limited_and_removed(visits, press, tmp_path):
    data = b"secret_column,answer\n" + b"".join(b"%d,%s\n" % (n, b"yes" if n % 90 > 40 else b"no") for n in range(400))
    assert "secret_column" in press(OwnFile, "upload", file=data, name="mine.csv")
    assert "Not covered" in press(OwnFile, "build", label="answer")
    assert "secret_column" not in press(OwnFile, visitor="two")
    assert "Too many people" in press(OwnFile, visitor="three")
    assert list(tmp_path.glob("solvi-visit-*/*/*/workspace.db"))
    press(OwnFile, "remove")
    assert not list(tmp_path.glob("solvi-visit-*/*"))
    visits.sweep(time.monotonic())
    assert len(list(tmp_path.glob("solvi-visit-*"))) == 2
    visits.sweep(time.monotonic() + IDLE_SECONDS + 1)
    assert not list(tmp_path.glob("solvi-visit-*"))
