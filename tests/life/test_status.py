"""Status says what `ask` does, and every stop reaches History and the webhooks."""

import leave
import pytest
from layer.mock_llm import MockLLM
from refunding import build, cases, truth

import solvi_engine as sv
from solvi_engine.public import events_of
from solvi_workbench.data import tickets


def history(workspace, name):
    return [event.event for event in events_of(workspace, name)][1:]


def test_without_its_encoder_a_system_hands_over_and_says_so(workspace, monkeypatch):
    system = sv.build("topic", tickets.examples(500), max_error=0.1, name="tickets", storage=workspace)
    case = tickets.ticket(600)[0]
    with monkeypatch.context() as without:
        without.setenv("SOLVI_ENCODER", "off")
        status, decision = workspace.status("tickets"), system.ask(case)
        assert (status.health, status.next_action[0]) == ("stopped", "repair") and "encoder" in status.stopped
        assert decision.by == "human" and "encoder" in decision.why and workspace.reviews.backlog().waiting == 1
    assert workspace.status("tickets").health == "holding" and system.ask(case).candidates
    assert history(workspace, "tickets") == ["stopped", "stop lifted"]


def test_a_slow_path_that_is_not_loaded_or_fails_is_named(workspace, workspace_location):
    broken = []

    def second_look(case):
        return 1 / 0 if broken else (truth(case), 0.9)

    system = build(workspace, 1_500, max_error=0.05, slow=second_look)
    with sv.Workspace(workspace_location) as restarted:
        status = restarted.status("refunds")
        assert status.health == "degraded" and "not loaded" in status.slow_trouble
        restarted.system("refunds", slow=second_look)
        assert restarted.status("refunds").health == "holding"
        broken.append(True)
        assert "s2" not in {decision.by for decision in system.ask_many(cases(50))}
        assert "ZeroDivisionError" in restarted.status("refunds").slow_trouble
        broken.clear()
        assert "s2" in {decision.by for decision in system.ask_many(cases(50))}
        assert restarted.status("refunds").health == "holding"
    assert history(workspace, "refunds") == ["System 2 failing", "System 2 back"]


def test_code_that_is_not_loaded_is_named(workspace, workspace_location):
    leave.system(workspace).ask(leave.case())
    with sv.Workspace(workspace_location) as restarted:
        assert (workspace.status("leave").health, restarted.status("leave").health) == ("rules", "not loaded")
        with pytest.raises(sv.SolviError, match="not loaded"):
            restarted.system("leave")


def test_a_stop_by_spot_checks_is_announced_once_without_a_further_case(workspace):
    system = build(workspace, spot_checks=1.0)
    system.ask_many(cases(100))
    claims = workspace.reviews.claim("Ann", 100)
    reviews = [workspace.reviews.answer(claim, "refuse") for claim in claims]
    with MockLLM() as endpoint:
        endpoint.usual = (200, {}, {})
        workspace.webhooks.add(endpoint.url)
        assert workspace.webhooks.deliver() == 1 and system.ask(cases(1)[0]).by == "human"
        assert workspace.webhooks.deliver() == 0
    assert (endpoint.requests[0]["type"], endpoint.requests[0]["data"]["stopped"]) == ("flag.raised", True)
    workspace.reviews.undo(*reviews, reviewer="Ann")
    system.ask(cases(1)[0])
    assert history(workspace, "refunds") == ["stopped", "stop lifted"]


def test_every_live_model_stays_in_memory(workspace):
    names = [build(workspace, 60, name=f"system {number}").name for number in range(12)]
    first = [workspace.system(name) for name in names]
    assert all(workspace.system(name) is system for name, system in zip(names, first, strict=True))
