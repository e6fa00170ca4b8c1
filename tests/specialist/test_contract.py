import json

import pytest
from pydantic import BaseModel

import solvi_engine as sv
from solvi_engine.core.quotes import find_quote
from solvi_engine.specialist import Checked, Issue, Trace, canonical

TEXT = "Rent is due monthly. Pets are not allowed."


class Notes(BaseModel):
    lines: list[str]


class Summary(sv.Specialist):
    name, version, spec_type = "summary", "1", Notes

    def check(self, spec, source):
        kept = [line for line in spec.lines if find_quote(source, line)]
        issues = [Issue("dropped", "unquoted", line, "lines") for line in spec.lines if line not in kept]
        return Checked(Notes(lines=kept) if kept else None, issues, kept)

    def render(self, checked):
        return "\n".join(checked.verified.lines)


def proposer(source, question):
    return {"lines": ["Rent is due monthly.", "Pets are allowed."]}


def test_only_what_verifies_is_rendered_and_it_replays_from_json():
    run = Summary(proposer).run(TEXT)
    assert run.output == "Rent is due monthly."
    assert "dropped lines: Pets are allowed. [unquoted]" in run.report()
    assert Summary().replay(json.loads(json.dumps(run.to_dict())), TEXT).ok
    assert Summary().replay(run) and Summary().replay(run.to_dict(with_source=True))
    assert "source is needed" in Summary().replay(run.to_dict()).problems[0]
    assert "not the one" in Summary().replay(run, TEXT + " ").problems[0]
    assert canonical({"b": 1, "a": "é"}) == '{"a":"é","b":1}'.encode()


@pytest.mark.parametrize("field", ["issues", "output", "proposal", "question", "version", "trace"])
@pytest.mark.parametrize("value", [[], "other", None, [{"step": "source"}]])
def test_an_edited_record_does_not_replay(field, value):
    assert not Summary().replay(Summary(proposer).run(TEXT, "gist").to_dict() | {field: value}, TEXT)


def test_a_forged_chain_is_caught_by_checking_again():
    record = Summary(proposer).run(TEXT).to_dict()
    record["trace"][2]["data"]["issues"] = record["issues"] = []
    assert "Entry 2 (check) was changed" in Trace(record["trace"]).verify()[0]
    forged = Trace()
    for entry in record["trace"]:
        forged.add(entry["step"], entry["data"])
    assert "other issues" in Summary().replay(record | {"trace": forged.entries}, TEXT).problems[0]


@pytest.mark.parametrize(
    ("broken", "code"), [(lambda *_: 1 / 0, "proposer_failed"), (lambda *_: "{", "invalid_proposal")]
)
def test_a_failed_proposer_blocks_the_run(broken, code):
    run = Summary(broken).run(TEXT)
    assert (run.ok, [issue.code for issue in run.issues]) == (False, [code])
    assert Summary().replay(run.to_dict())


def test_stored_runs_replay_with_the_workspace(workspace):
    class Louder(Summary):
        def render(self, checked):
            return super().render(checked).upper()

    run = Summary(proposer, storage=workspace).run(TEXT)
    assert workspace.verify().ok and workspace.replay().ok and workspace.replay().count == 1
    (problem,) = workspace.replay(Louder()).problems
    assert problem.record == run.id and "other bytes" in str(problem)
    with sv.Workspace(workspace.folder) as later:
        assert "not loaded" in str(later.replay().problems[0])
