"""Facts that change while a batch is decided."""

import threading

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.systems.keeping_current import ROUNDS

CRM = {"source": "person", "by": "crm"}
LANE = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))


def test_only_the_cases_that_a_change_touches_are_decided_again(workspace):
    catalog, ran, feed = sv.Catalog(), [], [f"c{number}" for number in range(30)]

    @catalog.rule("lane")
    def lane(knowledge, customer):
        ran.append(customer)
        if customer == "c99" and feed:
            workspace.knowledge.tell((feed.pop(), "tier", "vip"), **CRM)
        return "priority" if knowledge.value(customer, "tier") else "standard"

    decisions = sv.System(catalog, [LANE], storage=workspace).ask_many({"customer": f"c{n}"} for n in range(100))
    assert ran[100:] == [each.input["customer"] for each in decisions if each.answer == "priority"] == ["c29"]


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_a_fact_that_never_stops_changing_makes_the_feed_wait_once(workspace):
    catalog, feeders = sv.Catalog(), []

    @catalog.rule("lane")
    def lane(knowledge):
        knowledge.value("bank", "rate")
        fact = ("bank", "rate", len(feeders))
        feeders.append(threading.Thread(target=workspace.knowledge.tell, args=[fact], kwargs=CRM))
        feeders[-1].start()
        if len(feeders) <= ROUNDS + 1:
            feeders[-1].join()
        workspace.knowledge.tell(("bank", "asked", True), **CRM)  # a step may write, in the last round too
        return "standard"

    decision = sv.System(catalog, [LANE], storage=workspace).ask({})
    feeders[-1].join()
    assert (decision.answer, decision.trace.reads[0].value) == ("standard", ROUNDS)
    assert (workspace.knowledge.value("bank", "rate"), workspace.verify().problems) == (ROUNDS + 1, [])


def test_a_step_that_undermines_its_own_read_is_told_so(workspace):
    catalog = sv.Catalog()

    @catalog.rule("lane")
    def lane(knowledge):
        workspace.knowledge.tell(("count", "is", knowledge.value("count", "is", 0) + 1), **CRM)

    with pytest.raises(sv.SolviError, match="keeps changing a fact that it reads"):
        sv.System(catalog, [LANE], storage=workspace).ask({})


def test_a_built_system_scores_the_touched_cases_again(workspace):
    customers = [f"C-{number:04}" for number in range(400)]
    workspace.knowledge.tell_many([(c, "tier", ["vip", "basic"][n % 2]) for n, c in enumerate(customers)], **CRM)
    workspace.knowledge.tell_many([(customer, "blocked", "no") for customer in customers], **CRM)
    workspace.knowledge.tell(("C-0001", "blocked", "fraud"), **CRM)
    frame = pd.DataFrame({"customer": customers, "lane": ["priority", "standard"] * 200})
    tier, blocked = sv.Lookup("customer", "tier"), sv.Lookup("customer", "blocked")
    catalog, feed = sv.Catalog(), []

    @catalog.check(hard=True)
    def meanwhile(customer):
        while customer == "C-0004" and feed:
            workspace.knowledge.tell(feed.pop(), **CRM)
        return True

    system = sv.build("lane", frame, max_error=0.05, storage=workspace, lookups=[tier], catalog=catalog)
    condition = {"when": [{"column": "blocked", "op": "eq", "value": "fraud"}], "then": "standard"}
    system = system.revise(lookups=[tier, blocked], conditions=[condition])
    feed += [("C-0000", "blocked", "fraud"), ("C-0001", "blocked", "no"), ("C-0003", "tier", "vip")]
    decisions = system.ask_many([{"customer": customer} for customer in customers[:5]])
    assert [(each.answer, each.by) for each in decisions] == [
        ("standard", "check"),
        ("standard", "s1"),
        *[("priority", "s1")] * 3,
    ]
    assert (feed, workspace.replay().problems) == ([], [])
