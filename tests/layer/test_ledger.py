import json

import msgspec
import pytest
from layer.mock_llm import completion

import solvi_engine as sv
from solvi_engine.errors import BackendError
from solvi_engine.layer.records import EvaluationBody
from solvi_engine.layer.replay import differences
from solvi_engine.layer.service import Layer
from solvi_engine.layer.stats import decision_stats, usage_by_model

ROUTE = {"route": {"type": "choice", "criteria": {"refuse": None, "pay": None}}}


def test_outcomes_fill_the_buckets_and_the_latest_replaces_the_rest(workspace, layer, questions):
    first, second, _ = (layer.evaluate(state, questions).id for state in "abc")
    layer.record_outcome(first, False)
    layer.record_outcome(first, {"team": True}, "checked")
    layer.record_outcome(second, False)
    stats = decision_stats(workspace)
    assert stats == {
        "totalDecisions": 3,
        "judgedDecisions": 2,
        "totalAnswers": 9,
        "judgedAnswers": 4,
        "buckets": [
            {"confidenceRange": "0.6-0.7", "n": 1, "meanConfidence": 0.6, "observedAccuracy": 0, "gap": 0.6},
            {"confidenceRange": "0.7-0.8", "n": 3, "meanConfidence": 0.7, "observedAccuracy": 0.3333, "gap": 0.3667},
        ],
    }
    with workspace.ledger.database.write() as connection:
        workspace.ledger.rebuild_views(connection)
    assert decision_stats(workspace) == decision_stats(workspace, "mock-2027") == stats
    assert decision_stats(workspace, "other")["totalDecisions"] == 0
    assert workspace.verify().ok


@pytest.mark.parametrize("outcome", ["true", {}, {"teem": True}, {"team": 1}])
def test_a_faulty_outcome_is_not_recorded(workspace, layer, questions, outcome):
    id, count = layer.evaluate("a", questions).id, workspace.records.count()
    with pytest.raises(sv.SolviError, match=r"^outcome"):
        layer.record_outcome(id, outcome)
    assert workspace.records.count() == count


def test_replay_makes_no_call_and_sees_an_answer_that_does_not_follow(workspace, layer, mock, questions):
    record = workspace.records.get(layer.evaluate({"text": "a", "id": 10**30}, questions).id)
    body = record.read(EvaluationBody)
    assert (body.state["id"], body.model, "billing" in body.reply) == (10**30, "mock-2027", True)
    assert (workspace.replay().ok, workspace.replay().count) == (True, 1)
    body.answers["team"]["choice"] = "shipping"
    assert "“team”" in differences(workspace, record._replace(body=msgspec.json.encode(body)), {})
    assert len(mock.requests) == 1


def test_a_failure_is_recorded_with_its_cost_and_without_the_key(tmp_path, workspace, layer, mock, monkeypatch):
    monkeypatch.setenv("DECISION_API_KEY", "sk-synthetic-key")
    mock.usual = completion("Your key is sk-synthetic-key")
    with pytest.raises(BackendError, match="“route” got no answer"):
        layer.evaluate("a", ROUTE)
    assert usage_by_model(workspace) == [("mock-2027", 1, 1, 110, 0, 0)]
    assert decision_stats(workspace)["totalDecisions"] == 0
    assert mock.keys == ["Bearer sk-synthetic-key"]
    assert not any(b"sk-synthetic" in file.read_bytes() for file in (tmp_path / "team").glob("workspace.db*"))


def test_the_log_gets_answers_and_outcomes_but_no_state(tmp_path, workspace, layer, monkeypatch):
    monkeypatch.setenv("DECISION_LOG", str(log := tmp_path / "decisions.jsonl"))
    logging = Layer(workspace)
    logging.record_outcome(id := logging.evaluate("private words", ROUTE).id, True, "private note")
    assert [json.loads(line)["decision_id"] for line in log.read_text().splitlines()] == [id, id]
    assert "private" not in log.read_text()


def test_a_system_answers_by_name_and_a_hand_over_has_no_confidence(workspace, layer, claims):
    paid, waiting = (layer.evaluate({"amount": amount}, ROUTE, "claims") for amount in (5, 500))
    assert (paid.body.answers["route"]["choice"], paid.body.answers["route"]["confidence"]) == ("pay", 1)
    assert (waiting.body.answers["route"]["confidence"], waiting.body.state) == (0, None)
    assert layer.get_decision(waiting.id)["answers"]["route"]["waiting"]
    assert workspace.replay(claims).ok


def test_a_request_that_does_not_fit_the_system_decides_nothing(workspace, layer, claims):
    count = workspace.records.count()
    with pytest.raises(sv.SolviError, match="may also answer “refuse”"):
        layer.evaluate({"amount": 1}, {"route": {"type": "choice", "criteria": {"pay": None, "x": None}}}, "claims")
    with pytest.raises(sv.SolviError, match="Did you mean “claims”"):
        layer.evaluate({"amount": 1}, ROUTE, "claim")
    assert workspace.records.count() == count


@pytest.mark.parametrize("named", [0, 1])
def test_a_systems_decision_and_its_evaluation_are_erased_together(workspace, layer, claims, named):
    evaluation = layer.evaluate({"amount": 5}, ROUTE, "claims")
    ids = [evaluation.id, evaluation.body.decision, layer.record_outcome(evaluation.id, True)["record"]]
    assert workspace.replay(claims).ok
    workspace.erase(ids[named], by="Ann", why="asked")
    assert [workspace.records.get(id).body for id in ids] == [None] * 3
    assert decision_stats(workspace)["totalDecisions"] == 0
    with pytest.raises(sv.SolviError, match="erased"):
        layer.record_outcome(evaluation.id, True)
    assert workspace.verify().ok
