"""Erasing a case's newer decision does not bring the one back that it replaced."""

import leave

import solvi_engine as sv


def test_a_replaced_decision_stays_closed_when_its_successor_is_erased(workspace):
    rules = leave.escalating(None)
    system = sv.System(rules.catalog, rules.questions, storage=workspace, key="id")
    first = system.ask({"id": 1, "text": "a"})
    (second,) = system.ask_many([{"id": 1, "text": "b"}], source="b.csv")
    workspace.erase(second.id, by="Lead", why="asked")
    assert workspace.reviews.backlog().waiting == 0 and workspace.verify().problems == []
    third = system.ask(first.input)
    assert not third.repeated and workspace.reviews.backlog().waiting == 1
    workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why="wrong")
    assert [claim.decision_id for claim in workspace.reviews.peek()] == [third.id]
