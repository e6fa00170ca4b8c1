"""HTML, Markdown, a formula, SQL and terminal codes in every name, label and value: each stays text in every output."""

import csv
import json
from html.parser import HTMLParser

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import solvi_engine as sv
from solvi_workbench.cli import main

pytestmark = pytest.mark.only_on("sqlite", "postgres")


def hostile(role):
    return (
        f"={role}</script><img src=x onerror=y> [a](b) {{{{7*7}}}} '); DROP TABLE records;-- %s ? :n \\ \x1b[2J\x9b\""
    )


NAME = hostile("name").partition("\x1b")[0].strip()  # a system's name may hold no control character
LABEL, KEY, SIZE, PLACE, PERSON = map(hostile, ["label", "key", "size", "place", "person"])
ANSWERS = [hostile("no"), hostile("yes")]


@pytest.fixture
def run(workspace_location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        environment = {"SOLVI_WORKSPACE": str(workspace_location)}
        done = CliRunner().invoke(main, arguments, env=environment, color=True, catch_exceptions=False)
        assert done.exit_code == status, done.output
        assert not {"\x1b", "\x9b"} & set(done.output), arguments
        return done.stdout

    return command


def tags_in(path):
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.feed(path.read_text())
    return tags


def check_table(path, column, value):
    if path.suffix == ".xlsx":
        assert "f" not in {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row}
    else:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            assert not [cell for row in csv.reader(stream) for cell in row if cell.startswith(tuple("=+@"))]
    assert value in set(sv.read_table(path)[column])


def test_every_command_and_export(run, workspace, tmp_path):
    rows = [(hostile(f"c{n % 9}"), n % 7 + 20 * (n % 2), hostile(f"p{n % 3}"), ANSWERS[n % 2]) for n in range(200)]
    frame = pd.DataFrame(rows, columns=[KEY, SIZE, PLACE, LABEL])
    frame.to_csv("examples.csv", index=False)
    frame[:9].drop(columns=LABEL).to_csv("cases.csv", index=False)
    frame[:9][[KEY, PLACE]].set_axis([KEY, hostile("tier")], axis=1).to_csv("facts.csv", index=False)
    to_person = [{"when": [{"column": PLACE, "op": "eq", "value": hostile("p0")}]}]
    (tmp_path / "conditions.json").write_text(json.dumps(to_person))

    by, why = ("--by", PERSON), ("--why", hostile("why"))
    imported = json.loads(run("knowledge", "import", "facts.csv", "--key", KEY, *by, "--json"))
    run("build", "examples.csv", "--label", LABEL, "--name", NAME, "--max-error", ".2", *by)
    run("revise", NAME, "--conditions", "conditions.json", *by)
    run("decide", NAME, "cases.csv", "--out", "decided.csv")
    (claim,) = workspace.reviews.claim(PERSON)
    workspace.reviews.answer(claim, ANSWERS[1], note=hostile("note"))
    for suffix in (".csv", ".xlsx"):
        run("export", NAME, "--out", f"export{suffix}")
        check_table(tmp_path / f"export{suffix}", "final_answer", ANSWERS[1])
        check_table(tmp_path / f"export{suffix}", "review_note", hostile("note"))
    check_table(tmp_path / "decided.csv", PLACE, hostile("p1"))
    assert json.loads(run("outcomes", "export.csv", "--column", "final_answer", *by, "--json"))["attached"] > 0

    run("report", NAME, "--html", "report.html", "--with-examples")
    run("receipt", claim.decision_id, "--out", "receipt.html")
    for page in ("report.html", "receipt.html"):
        assert "onerror" not in tags_in(tmp_path / page)
    assert "it holds" in run("verify-receipt", "receipt.html")
    assert json.loads(run("receipt", claim.decision_id))["record"]["body"]
    assert "tier" in run("knowledge", "search", hostile("c1"))
    run("knowledge", "retract", imported["id"], "--confirm", *by, *why)
    run("promote", NAME, "1", *by, *why)
    for command in (["status"], ["knowledge", "status"], ["key", "--rotate", *by], ["replay"]):
        run(*command)
    run("report", hostile("unknown"), status=2)
    run("report", "caf\udce9", status=2)  # typed in another encoding
    run("decide", NAME, hostile("file"), "--out", "none.csv", status=2)
    assert workspace.records.search(sv.Query(hostile("c4"), system=NAME))
    assert "examples: 1" in run("erase", "--value", hostile("c4"), *by, *why)
    run("export-ledger", "ledger.jsonl")
    assert "all intact" in run("verify", "--file", "ledger.jsonl")
