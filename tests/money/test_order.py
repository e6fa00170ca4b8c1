"""The queue in order of what is at stake."""

import random
from dataclasses import replace
from datetime import date, timedelta

import leave
import numpy as np
import pytest
from money.payments import COSTS, build, payments, work

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.review.labels import labelled_within
from solvi_engine.review.turns import ROUND

BY_STAKE = [turn for turn, lane in enumerate(ROUND) if lane == ROUND[0]]


def amounts(claims):
    return [claim.input["amount"] for claim in claims]


def by_stake(claims):
    return [claim for turn, claim in enumerate(claims) if turn % len(ROUND) in BY_STAKE]


def test_the_largest_come_first_and_every_case_is_reached(workspace):
    system, draw = leave.escalating(workspace), random.Random(0)
    first = system.ask({"text": "small and old", "amount": 0})
    system.ask_many({"text": "a claim", "amount": amount} for amount in [*draw.sample(range(1, 999), 60), None, "?"])
    order = workspace.teamwork.set_order(system.name, "largest", column="amount", by="Lead")
    assert str(order) == "largest “amount” first"
    system.ask({"text": "late and large", "amount": "1200.50"})
    shown = workspace.reviews.peek(limit=10)
    claims = [claim for _ in range(10) for claim in workspace.reviews.claim("Ann")]
    assert [claim.key for claim in claims] == [claim.key for claim in shown]
    top = amounts(by_stake(claims))
    assert top[0] == "1200.50" and top[1:] == sorted(top[1:], reverse=True) and top[-1] > 800
    assert claims[-1].decision_id == first.id
    assert workspace.status(system.name).oldest == workspace.records.get(first.id).time

    # The smallest are reached while larger ones keep coming faster than the team works.
    waiting = {claim.key for claim in workspace.reviews.peek(limit=100)} - {claim.key for claim in claims}
    oldest = set(sorted(waiting)[:5])
    for _ in range(5):
        system.ask_many([{"text": "large", "amount": 5_000}] * 15)
        oldest -= {claim.key for claim in work(workspace, 10, lambda claim: "pay")[0]}
    assert not oldest
    assert workspace.verify().ok


def test_a_priority_a_filter_and_another_queue_keep_their_say(workspace):
    system = leave.escalating(workspace)
    system.ask_many({"text": f"claim {'odd' * (n % 2)}", "amount": n} for n in range(20))
    workspace.teamwork.set_order(system.name, "largest", column="amount", by="Lead")
    workspace.teamwork.assign(sv.Filter(up_to=workspace.reviews.peek(limit=10)[-1].key[0]), by="Lead", priority="high")
    assert amounts(workspace.reviews.peek(limit=3)) == [0, 19, 18]
    assert amounts(workspace.reviews.peek(sv.Filter(text="odd"), 3)) == [19, 17, 15]
    workspace.rename(system.name, "other", by="Lead")
    leave.escalating(workspace, ["a", "b"]).ask({"text": "elsewhere", "amount": 99})
    everything = workspace.reviews.claim("Ann", 100)
    assert sorted(amounts(everything)) == [*range(20), 99] and amounts(everything)[1::19] == [19, 99]
    count = workspace.records.count()
    workspace.teamwork.set_order("other", "largest", column="amount", by="Lead")
    assert workspace.records.count() == count
    workspace.teamwork.set_order("other", "oldest", by="Lead")
    assert amounts(workspace.reviews.peek(limit=4)) == [0, 1, 2, 3]
    assert workspace.verify().ok


def test_due_times(workspace):
    system, today = leave.escalating(workspace), date.today()
    days = [today + timedelta(9), None, f"{today - timedelta(3)}T08:00:00+02:00", today + timedelta(2)]
    system.ask_many({"text": "a claim", "due": day, "amount": n} for n, day in enumerate(days))
    for order, column, words in [
        ("due", None, "needs a column"),
        ("due", "dues", "Did you mean “due”"),
        ("due", "text", "holds no dates"),
        ("oldest", "due", "takes no column"),
        ("cost", None, "Give its costs first"),
        ("best", None, "is one of"),
    ]:
        with pytest.raises(InputError, match=words):
            workspace.teamwork.set_order(system.name, order, column=column, by="Lead")
    workspace.teamwork.set_order(system.name, "due", column="due", by="Lead")
    claims = workspace.reviews.claim("Ann", 4)
    assert amounts(claims) == [2, 3, 0, 1] and workspace.teamwork.overdue(system.name) == 1
    assert [claims[0].due, claims[3].due] == [f"{today - timedelta(3)}T06:00:00+00:00", None]


def test_costs_put_the_likely_fraud_first_after_the_spot_checks(workspace):
    build(workspace, max_missed={"fraud": 0.1}).ask_many(payments(1_000, 1))

    def found():
        claims = workspace.reviews.peek(sv.Filter(drawn=False), 60)
        return sum(claim.input["verdict"] == "fraud" for claim in claims)

    workspace.teamwork.set_order("payments", "oldest", by="Lead")
    oldest_first = found()
    workspace.teamwork.set_order("payments", "auto", by="Lead")
    workspace.money.set_costs("payments", COSTS)
    assert found() > 1.5 * oldest_first
    checks = workspace.reviews.backlog(sv.Filter(drawn=True)).waiting
    claims = workspace.reviews.peek(limit=checks + 20)
    assert checks and {claim.verdict.cause for claim in claims[:checks]} == {"spot_check"}
    chances = [dict(claim.verdict.candidates)["fraud"] for claim in by_stake(claims[checks:])]
    assert chances == pytest.approx(sorted(chances, reverse=True), abs=0.001)

    # It follows a label's new name, and an erasure leaves the tables as a rebuild gives them.
    workspace.teamwork.rename("payments", "fraud", "theft", by="Lead")
    assert workspace.money.costs("payments") == replace(COSTS, missed={"theft": 200})
    assert [claim.key for claim in workspace.reviews.peek(limit=checks + 20)] == [claim.key for claim in claims]
    workspace.teamwork.set_order("payments", "cost", column="amount", by="Lead")
    top = workspace.reviews.peek(sv.Filter(drawn=False), 1)[0]
    assert top.input["amount"] > 7_000
    workspace.erase_value(top.input["payer"], by="Lead", why="asked")
    assert workspace.reviews.peek(sv.Filter(drawn=False), 1)[0].key != top.key
    assert workspace.verify().ok


@pytest.mark.only_on("sqlite")
def test_the_labels_that_estimates_use_are_a_fair_sample_when_the_tail_is_never_reached(workspace):
    """Large amounts are reviewed first and are all paid, while half of all cases are to be refused."""
    system, draw, answered = leave.escalating(workspace), random.Random(1), []

    def truth(claim):
        return "pay" if claim.input["amount"] >= 500 else "refuse"

    system.ask({"text": "a claim", "amount": 1})
    workspace.teamwork.set_order(system.name, "largest", column="amount", by="Lead")
    for _ in range(12):
        system.ask_many({"text": "a claim", "amount": draw.randrange(1_000)} for _ in range(700))
        answered += map(truth, work(workspace, 300, truth)[0])
    sample = workspace.ledger.query(labelled_within, system.name, 0, 10**6)
    refused, weights = np.array([(each.answer == '"refuse"', 1 / each.chance) for each in sample]).T
    assert answered.count("refuse") / len(answered) < 0.2
    assert len(sample) > 400 and refused.mean() == pytest.approx(0.5, abs=0.06)
    assert refused @ weights / weights.sum() == pytest.approx(0.5, abs=0.07)
    assert weights.sum() == pytest.approx(8_400, rel=0.15)


@pytest.mark.only_on("sqlite")
def test_a_stop_lasts_while_the_cases_that_the_order_passes_over_are_wrong_and_no_longer(workspace):
    """For four days the model is wrong for the smaller amounts."""
    system = build(workspace, max_error=0.15, exclude=["amount"])
    workspace.teamwork.set_order("payments", "largest", column="amount", by="Lead")

    def truth(claim):
        right, is_over = claim.input["verdict"], int(claim.input["payer"].split("-")[1]) > 4
        return right if is_over or claim.input["amount"] >= 5_000 else {"fine": "fraud", "fraud": "fine"}[right]

    def day(number):
        decisions = system.ask_many(payments(1_000, number))
        work(workspace, 400, truth)
        return sum(decision.by != "human" for decision in decisions)

    alone = [day(number) for number in range(1, 9)]
    assert alone[0] > 500 and alone[1] < 200 and alone[2:5] == [0] * 3 and alone[-1] > 500
