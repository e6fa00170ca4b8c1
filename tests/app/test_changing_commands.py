"""The commands that change a system, and what `status` says of it."""

import json
import re

import leave
import pytest
from click.testing import CliRunner
from layer.mock_llm import MockLLM
from refunding import LARGE_TO_PERSON, build, cases, relearned

from solvi_workbench.cli import main
from solvi_workbench.data import refunds


@pytest.fixture
def run(workspace, workspace_location, tmp_path, monkeypatch):
    """Runs a command in this process, on a workspace that it opens anew."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOLVI_WORKSPACE", str(workspace_location))
    (tmp_path / "large.json").write_text(json.dumps(LARGE_TO_PERSON))

    def command(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return command


def test_a_revision_is_previewed_and_based_on_what_its_author_saw(run, workspace):
    build(workspace)
    preview = run("revise", "refunds", "--conditions", "large.json", "--preview")
    assert "Conditions: none → if amount is more than" in preview and "Answered alone: " in preview
    assert "changes nothing" in run("revise", "refunds", "--max-error", 0.1)
    assert len(workspace.versions.of("refunds")) == 1
    run("revise", "refunds", "--max-error", 0.15)
    assert "Someone changed the promise" in run("revise", "refunds", "--max-error", 0.2, "--based-on", 1, status=2)
    done = run("revise", "refunds", "--key", "request_id", "--exclude", "received", "--based-on", 1, "--json")
    assert [each["term"] for each in done["differences"]] == ["key", "exclude"] and done["version"] == 3
    assert "Left-out columns: received → none" in run("revise", "refunds", "--exclude", "")
    assert "It has no promise" in run("revise", "refunds", "--max-error", 0.0001)
    assert run("status", "--json", "--check", status=1)[0]["health"] == "no promise"


def test_an_llm_is_priced_before_it_is_called_and_can_be_removed(run, workspace, monkeypatch):
    build(workspace, 300)
    with MockLLM() as llm:
        for name, value in llm.environment.items():
            monkeypatch.setenv(name, value)
        most = int(re.search(r"at most (\d+) calls", run("revise", "refunds", "--slow", "openai", "--preview"))[1])
        assert not llm.requests
        assert "Second model (System 2): none → " in run("revise", "refunds", "--slow", "openai")
        assert 0 < len(llm.requests) <= most
    run("revise", "refunds", "--no-slow")
    assert workspace.built("refunds").spec.slow is None


def test_building_again_keeps_what_is_not_given(run, workspace):
    frame = refunds.examples(500).astype({"amount": str})
    frame.loc[7, "amount"] = "ask Bob"
    frame.to_csv("past.csv", index=False)
    chosen = ["--kind", "amount=number", "--exclude", "received", "--key", "request_id", "--conditions", "large.json"]
    chosen += ["--max-error", 0.15, "--delta", 0.2, "--spot-checks", 0.5, "--seed", 3]
    run("build", "past.csv", "--label", "decision", "--name", "refunds", *chosen)
    first = workspace.built("refunds")
    again = run("build", "past.csv", "--name", "refunds", "--json")
    second = workspace.built("refunds")
    assert [each["term"] for each in again["differences"]] == ["model"] and again["version"] == 2
    assert (second.spec.settings, second.columns) == (first.spec.settings, first.columns)
    assert second.conditions == first.conditions and second.spec.settings.kinds == {"amount": "number"}
    frame.drop(columns="amount").to_csv("short.csv", index=False)
    assert "amount" in run("build", "short.csv", "--name", "refunds", status=2)  # a condition tests it
    assert workspace.versions.find("refunds").number == 2


def test_promoting_keeps_todays_terms_and_offers_the_backlog(run, workspace):
    build(workspace, max_error=0.08)
    relearned(workspace)
    workspace.system("refunds").ask_many(cases(100, first=8_000))
    run("revise", "refunds", "--conditions", "large.json", "--max-error", 0.2)
    assert "Version 3 is still live" in run("promote", "refunds", 2, "--preview")
    said = run("promote", "refunds", 2)
    assert "Version 4 is live. It is version 2 under today's terms." in said and "`redecide refunds`" in said
    assert workspace.system("refunds").conditions
    answered = run("redecide", "refunds", "--preview", "--json")["answered"]
    assert [run("redecide", "refunds", "--json")["answered"] for _ in range(2)] == [answered, 0] and answered
    assert run("promote", "refunds", 1, "--restore-terms", "--json")["version"] == 1
    assert not workspace.system("refunds").conditions


def test_status_follows_archiving_renaming_and_missing_code(run, workspace, tmp_path):
    build(workspace)
    assert "Promise in force" in run("status")
    run("rename", "refunds", "returns", "--by", "Ann")
    assert "It was renamed “returns”" in run("status", "refunds", status=2)
    run("archive", "returns", "--by", "Ann")
    assert "archived already" in run("archive", "returns", "--by", "Ann")
    assert run("status", "--json") == [] and "returns, version 1: Archived" in run("status", "--archived")
    assert "takes no cases" in run("status", "returns", "--check", status=1)
    assert "is archived" in run("resume", "returns", "--by", "Ann", "--why", "mended", status=2)
    run("report", "returns", "--html", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "It is archived" in page and "Promise in force" not in page
    run("unarchive", "returns", "--by", "Ann")
    leave.system(workspace).ask(leave.case())
    assert [each["health"] for each in run("status", "--json", "--check", status=1)] == ["not loaded", "holding"]
