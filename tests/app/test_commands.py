import json
import shutil
import sqlite3

import leave
import pandas as pd
import pytest

import solvi_engine as sv
from solvi_workbench.data import refunds

BUILD = ["build", "past.csv", "--label", "decision", "--name", "refunds", "--max-error", "0.05"]


@pytest.fixture
def files(tmp_path):
    refunds.examples(1_500).to_csv(tmp_path / "past.csv", index=False)
    today = refunds.examples(400, first=9_000).rename(columns={"decision": "truth"}).assign(code="00123", remark="=1+1")
    today[today.columns[::-1]].to_csv(tmp_path / "today.csv", index=False, sep=";", decimal=",")
    return tmp_path


def test_the_main_job(cli, files, workspace):
    (files / "table.json").write_text(json.dumps(refunds.CONDITIONS))
    assert "At most 5 in 100" in cli(*BUILD, "--conditions", "table.json")
    result = json.loads(cli("decide", "refunds", "today.csv", "--out", "out.csv", "--json"))
    out, given = (pd.read_csv(files / name, dtype=str, sep=sep) for name, sep in (("out.csv", ","), ("today.csv", ";")))
    results = ["answer", "answered_by", "why", "decision_id", "final_answer", "reviewer", "review_note", "decided_at"]
    assert list(out.columns) == [*given.columns, *results, "answered_how", "score", "waiting", "closed"]
    assert out[given.columns].drop(columns="remark").equals(given.drop(columns="remark"))
    assert not out["remark"].str.startswith("=").any()
    assert out["answered_by"].value_counts().to_dict() == {by: n for by, n in result["answered_by"].items() if n}

    assert "count toward the measured error" in cli(
        "outcomes", "out.csv", "--column", "truth", "--sample", "complete", "--by", "Ann"
    )
    (status,) = json.loads(cli("status", "--json"))
    assert (status["health"], status["checked"]["count"]) == ("holding", result["answered_by"]["s1"])
    assert "Version 2 is ready" in cli("relearn", "refunds")
    cli("promote", "refunds", 2)
    assert "At most 10 in 100" in cli("revise", "refunds", "--max-error", 0.1)
    cli("report", "refunds", "--version", 1, "--html", "report.html")
    assert "At most 5 in 100" in (files / "report.html").read_text()

    (claim,) = workspace.reviews.claim("Ann")
    truth = out.set_index("decision_id").loc[claim.decision_id, "truth"]
    workspace.reviews.answer(claim, truth)
    cli("export", "refunds", "--out", "final.xlsx")
    final = pd.read_excel(files / "final.xlsx", engine="openpyxl").set_index("decision_id")
    assert list(final.loc[claim.decision_id, ["final_answer", "reviewer"]]) == [truth, "Ann"]

    assert json.loads(cli("replay", "--json"))["count"] == 400
    assert "all intact" in cli("verify")
    database = sqlite3.connect(workspace.folder / "workspace.db", isolation_level=None)
    database.execute(
        """UPDATE records SET body = replace(body, '"by":"human"', '"by":"s1"') WHERE seq = ?""",
        [claim.decision_id.partition("-")[0]],
    )
    database.close()
    assert claim.decision_id in cli("verify", status=1)
    assert claim.decision_id in cli("replay", status=1)


def test_unusable_input_gets_one_message_and_leaves_nothing(cli, files, workspace):
    assert "no workspace" in cli("verify", "--workspace", "nowhere", status=2)
    assert not (files / "nowhere").exists()
    assert "missing.csv" in cli("build", "missing.csv", *BUILD[2:], status=2)
    assert "no column 'label'" in cli(*BUILD[:3], "label", *BUILD[4:], status=2)
    assert "Give one --label" in cli(*BUILD, "--label", "reason", status=2)
    assert "Give one promise" in cli(*BUILD[:-2], status=2)
    cli(*BUILD)
    before = workspace.records.count()
    pd.read_csv(files / "past.csv").drop(columns="amount").to_csv(files / "short.csv", index=False)
    assert "lacks the column “amount”" in cli("decide", "refunds", "short.csv", "--out", "out.csv", status=2)
    assert "Did you mean “refunds”" in cli("decide", "refund", "today.csv", "--out", "out.csv", status=2)
    for out in ("out.docx", "no/folder.csv", "today.csv"):
        cli("decide", "refunds", "today.csv", "--out", out, status=2)
    assert workspace.records.count() == before
    assert not (files / "out.csv").exists()


def test_a_system_in_python_is_loaded_by_name(cli, tmp_path):
    shutil.copy(leave.__file__, tmp_path)
    (tmp_path / "hr.py").write_text("import leave\nsystem = leave.system()\n")
    pd.DataFrame([leave.case(), leave.case(balance=1)]).to_csv(tmp_path / "cases.csv", index=False)
    cli("decide", "leave", "cases.csv", "--out", "out.csv", "--system", "hr:system")
    assert list(pd.read_csv(tmp_path / "out.csv")["answer"]) == ["approve", "reject"]
    assert "code is not loaded" in cli("replay", status=1)
    assert "all came out the same" in cli("replay", "--system", "hr:system")
    assert "could not be imported" in cli("replay", "--system", "nothing:system", status=2)


def test_a_database_url_is_never_written_into_a_clients_settings(cli, tmp_path):
    url = "postgresql://ann:hunter2@127.0.0.1/team"
    said = cli("install", "--target", "claude", "--scope", "project", "-w", url, status=2, env={"HOME": str(tmp_path)})
    assert "hunter2" not in said
    assert not (tmp_path / ".mcp.json").exists()


def test_one_case_is_asked_as_json(cli, workspace):
    system = sv.build("decision", refunds.examples(1_500), max_error=0.05, name="refunds", storage=workspace)
    case = refunds.request(9_000)[0]
    written, records = json.dumps(case, default=str), workspace.records.count()
    assert "Nothing was stored" in cli("ask", "refunds", written, "--preview")
    assert "must be a JSON object" in cli("ask", "refunds", "[1]", status=2)
    assert workspace.records.count() == records
    reply = json.loads(cli("ask", "refunds", written, "--json"))
    assert reply["answers"]["decision"]["why"] == system.preview(case).why
    assert workspace.records.decision(reply["id"]).trace.input["amount"] == case["amount"]
