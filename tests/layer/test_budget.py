"""A budget that is kept in the ledger. A new LLM object stands for a restart, or for another server."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from layer.mock_llm import completion, first_answers

import solvi_engine as sv
from solvi_engine.charts import ChartSpecialist, LLMProposer
from solvi_engine.layer.service import Layer
from solvi_engine.slow.path import charged, slow_path_from

TEAM = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical"]))
A_CALL = 110  # tokens, as the mock counts them


def model(mock, budget=3_000):
    return sv.LLM("mock", base_url=mock.url, token_budget=budget)


def answered(llm, count=40):
    return sum(not found.error for found in llm.answer_many(TEAM, [{"text": f"case {n}"} for n in range(count)]))


@pytest.mark.only_on("sqlite", "postgres")
def test_servers_share_one_budget_and_an_erasure_gives_none_back(workspace, workspace_location, mock):
    def server(_):
        with sv.Workspace(workspace_location) as own:
            return answered(charged(model(mock), own))

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(server, range(3))) + server(None) == len(mock.requests)
    assert 1_500 < A_CALL * len(mock.requests) <= 3_000
    workspace.erase_value("mock", by="Ann", why="a slip")
    assert server(None) == 0
    assert answered(charged(model(mock, 4_000), workspace)) > 0
    assert workspace.verify().problems == []


def test_a_call_that_is_under_way_elsewhere_counts_in_full(workspace, mock):
    arrived, done = threading.Event(), threading.Event()
    mock.script = [lambda request: (arrived.set(), done.wait(30), first_answers(request))[-1]]
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(answered, charged(model(mock, 1_500), workspace), 1)
        arrived.wait(30)
        meanwhile = answered(charged(model(mock, 1_500), workspace), 1)
        done.set()
    assert (first.result(), meanwhile, answered(charged(model(mock, 1_500), workspace), 1)) == (1, 0, 1)


def test_every_caller_in_a_workspace_finds_the_budget_spent(workspace, mock, questions, monkeypatch, cli, tmp_path):
    answered(charged(model(mock), workspace))
    calls, environment = len(mock.requests), mock.environment | {"DECISION_TOKEN_BUDGET": "3000"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(sv.SolviError, match="budget is spent"):
        Layer(workspace).evaluate("Help", questions)
    examples = [({"size": size}, TEAM.answer.options[size % 2]) for size in range(200)]
    with pytest.raises(sv.SolviError, match="budget is spent"):
        sv.build(TEAM, examples, max_error=0.1, slow=model(mock), head=False, storage=workspace)
    assert "budget is spent" in ChartSpecialist(LLMProposer(model(mock)), storage=workspace).run("North 4.").report()
    fixture = {"questions": questions, "examples": [{"state": "Help", "expected": {"team": "billing"}}]}
    (tmp_path / "one.json").write_text(json.dumps(fixture))
    assert "budget is spent" in cli("eval", "--dataset", "one.json", env=environment, status=1)
    assert len(mock.requests) == calls


def test_a_stored_system_stops_at_its_budget_until_the_environment_raises_it(workspace_location, mock, monkeypatch):
    mock.usual = lambda request: completion({"billing" if "odd" in str(request) else "technical": 1})
    examples = [({"n": n, "kind": "odd" if n % 2 else "even"}, "billing" if n % 2 else "technical") for n in range(150)]
    with sv.Workspace(workspace_location) as workspace:
        system = sv.build(TEAM, examples, max_error=0.1, slow=model(mock, 20_000), head=False, storage=workspace)
        stored = system.slow.settings()
        answered(charged(model(mock, 20_000), workspace), 200)

    def after_a_restart():
        with sv.Workspace(workspace_location) as workspace:
            return workspace.system("team").ask({"n": 7, "kind": "odd"})

    assert "budget is spent" in after_a_restart().why
    monkeypatch.setenv("DECISION_TOKEN_BUDGET", "30000")
    assert slow_path_from(stored).settings() == stored  # that budget is for another address
    monkeypatch.setenv("DECISION_BASE_URL", mock.url)
    assert after_a_restart().by == "s2"
