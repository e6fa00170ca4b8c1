"""Costs, the promise that they recommend, and the value so far."""

import json
from dataclasses import replace

import numpy as np
import pytest
from money.payments import COSTS, build, payments, work
from team.test_idempotency import client_of

import solvi_engine as sv
from solvi_engine.errors import BuildError, Conflict, InputError
from solvi_engine.tasks.example_use import FIT
from solvi_engine.training.recommending import recommend
from solvi_workbench.presentation import changes
from solvi_workbench.presentation.money import recommendation_lines


def true_net(decisions, costs):
    alone = [(each.input["verdict"], each.answer) for each in decisions if each.by != "human"]
    return len(alone) * 0.97 * costs.review - sum(costs.of(*pair) for pair in alone if pair[0] != pair[1])


@pytest.mark.parametrize(
    "given",
    [
        {"review": -1},
        {"review": "2"},
        {"mistake": float("nan")},
        {"missed": {"fraud": 10**400}},
        {"missed": ["fraud"]},
        {"mistake": None},
        {"currency": 5},
        {"cases_a_day": 0},
    ],
)
def test_unusable_costs_are_refused(given):
    with pytest.raises(InputError):
        sv.Costs(**{"review": 1, "mistake": 5} | given)


def test_costs_stay_with_the_system(workspace):
    money = workspace.money
    for costs, words in [
        (replace(COSTS, missed={"frod": 5}), "not one of the answers"),
        (replace(COSTS, mistake=None), "costs to miss “fine”"),
        ({"review": 1}, "Give the costs as"),
    ]:
        with pytest.raises(InputError, match=words):
            build(workspace, max_error=0.05, costs=costs)
    assert workspace.systems() == []
    build(workspace, payments(600, 0), max_error=0.1, costs=replace(COSTS, missed={" Fraud": 200}), by="Zoë Lead")
    workspace.rename("payments", "p", by="Lead")
    workspace.rename("p", "payments", by="Lead")
    assert build(workspace, payments(700, 1)).report.promise.level == 0.1
    workspace.promote("payments", 1)
    workspace.erase_value("Zoë Lead", by="Lead", why="she left")
    assert (money.costs("payments"), workspace.teamwork.order("payments").in_force) == (COSTS, "cost")

    dearer, count = replace(COSTS, review=3), workspace.records.count()
    for _ in range(2):
        money.set_costs("payments", dearer, instead_of=COSTS)
    with pytest.raises(Conflict, match="since you looked"):
        money.set_costs("payments", replace(COSTS, review=4), instead_of=COSTS)
    assert (workspace.records.count(), len(workspace.versions.of("payments"))) == (count + 1, 2)
    money.set_costs("payments", None)
    assert (money.value("payments"), workspace.teamwork.order("payments").in_force) == (None, "oldest")
    workspace.system("payments").revise(max_missed={"fraud": 0.3})
    assert workspace.teamwork.order("payments").in_force == "cost"
    assert workspace.verify().ok


def test_the_recommended_promise_is_worth_most_and_can_be_staffed():
    frame, later = payments(3_000, 0), payments(6_000, 1)
    usual, best = (build(None, frame, **terms) for terms in ({"max_error": 0.05}, {"costs": COSTS}))
    assert dict(best.report.promise.missed).keys() == {"fraud"}
    decisions = best.ask_many(later)
    assert true_net(decisions, COSTS) > max(true_net(usual.ask_many(later), COSTS), 0) + 1_000

    small = replace(COSTS, cases_a_day=1_000, reviews_a_day=550)
    handed = [
        sum(each.by == "human" for each in found) / 6
        for found in (decisions, build(None, frame, costs=small).ask_many(later))
    ]
    assert handed[0] > 550 > handed[1] + 0.03 * (1_000 - handed[1])

    # Whatever the labels of the other rows, the choice is the same.
    task, _, use = usual.model
    other = replace(use, labels=np.where(use.roles == FIT, use.labels, 1 - use.labels))
    found = recommend(task, other, usual.examples(), COSTS, None)
    assert (found.promise, found.staffed) == (best.report.promise, None)
    assert recommend(task, use, usual.examples(), replace(small, reviews_a_day=5, missed={}), 1_000).staffed is False


def test_a_recommendation_is_valued_as_reports_are_and_says_first_what_it_loses(workspace):
    build(workspace, payments(3_000, 0), costs=COSTS)

    def for_a_team_of(reviews):
        workspace.money.set_costs("payments", replace(COSTS, cases_a_day=1_000, reviews_a_day=reviews))
        return (found := workspace.money.recommend("payments")), recommendation_lines(found)

    found, lines = for_a_team_of(60)
    assert 0 < found.current.net <= found.best.net and found.staffed is False
    assert f"{1_000 * found.best.reviews - 60:.0f} more than the team's 60" in lines[0]

    found, lines = for_a_team_of(550)
    assert found.staffed and found.best.net > 0 and found.best.reviews < 0.55 < found.current.reviews
    richer = replace(found.current, net=found.best.net + 1)
    lines = recommendation_lines(replace(found, current=richer, other=richer))
    assert "1,000 EUR a day less than the present one" in lines[0] and "More reviews would pay" in "".join(lines)
    assert "loses about 500 EUR" in recommendation_lines(replace(found, best=replace(found.best, net=-0.5)))[0]
    rows = {title: sides for title, *sides in changes.rows(workspace.prepare("payments", **found.terms))}
    assert rows["Net value a day"] == [[COSTS.about(1_000 * each.net)] for each in (found.current, found.best)]
    assert len({side[0] for side in rows["Missed cases of “fraud”"]}) == 2


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"recommend": True}, "needs the costs"),
        ({"recommend": True, "costs": COSTS, "max_error": 0.1}, "not both"),
        ({"costs": replace(COSTS, reviews_a_day=100)}, "cases_a_day"),
    ],
)
def test_a_recommendation_says_what_it_lacks(terms, words):
    with pytest.raises(BuildError, match=words):
        build(None, payments(100, 0), **terms)


def test_the_value_so_far_prices_the_mistakes_in(workspace):
    system, money = build(workspace, max_error=0.05, costs=COSTS, spot_checks=0.1), workspace.money
    decisions = system.ask_many(payments(1_500, 1))
    alone = [each for each in decisions if each.by != "human"]
    truly = sum(COSTS.of(each.input["verdict"], each.answer) for each in alone if each.answer != each.input["verdict"])
    unchecked = money.value("payments")
    assert (unchecked.cases, unchecked.alone, unchecked.net_bounds) == (1_500, len(alone), None)
    assert unchecked.waiting == unchecked.reviews == workspace.reviews.backlog().waiting
    assert truly / 3 < unchecked.mistake_cost < truly * 3

    work(workspace, 1_000, drawn=True)
    checked = money.value("payments")
    assert (checked.review_cost, checked.checked) == (unchecked.review_cost, checked.spot_checks)
    assert checked.mistake_bounds[0] < truly < checked.mistake_bounds[1]
    workspace.outcomes.attach_many([(each.id, each.input["verdict"]) for each in alone], by="Bank", sample="complete")
    known = money.value("payments")
    assert known.mistake_cost == truly and known.net == 2 * (len(alone) - known.spot_checks) - truly

    second = workspace.records.get(system.ask_many(payments(100, 2))[0].id).time
    assert [money.value("payments", *span).cases for span in ((None, second), (second, None))] == [1_500, 100]
    workspace.withdraw(workspace.records.batches("payments")[0].id, by="Lead", why="the wrong file")
    assert money.value("payments") == known
    with pytest.raises(InputError, match="Give a date"):
        money.value("payments", "yesterday")


def test_the_commands(cli, workspace, tmp_path):
    payments(1_000, 0).to_csv(tmp_path / "past.csv", index=False)
    costs = ["--review-cost", 2, "--mistake-cost", 10, "--currency", "EUR"]
    said = cli("build", "past.csv", "--label", "verdict", "--name", "payments", "--max-error", 0.002, *costs)
    assert "The recommended promise: " in said
    adopted = json.loads(cli("recommend", "payments", "--adopt", "--json"))
    assert adopted["applied"] and workspace.built("payments").report.promise.level == adopted["promise"]["level"]
    assert "A missed “fraud” costs 200 EUR." in cli("costs", "payments", "--missed-cost", "fraud=200")
    assert workspace.money.costs("payments") == COSTS
    assert "largest “amount” first" in cli("order", "payments", "largest", "--column", "amount", "--by", "Lead")
    assert (
        json.loads(cli("doubts", "payments", "--send", "--by", "Lead", "--json"))["sent"]
        == workspace.status("payments").waiting
    )
    assert "saved nothing" in cli("value", "payments")


def test_the_routes(workspace):
    costs = {"review": 2, "mistake": 10, "missed": {"fraud": 200}, "currency": "EUR"}
    with client_of(workspace) as api:
        api.headers["authorization"] = "Bearer any"
        options = {"label": "verdict", "costs": json.dumps(costs | {"missed": {}})}
        built = api.post("/systems/a/build-from-file", content=payments(1_000, 0).to_csv(index=False), params=options)
        assert built.json()["promised"]
        statuses = [
            api.post("/systems/a/costs", json={"costs": costs} | more).status_code
            for more in ({"instead_of": None}, {})
        ]
        assert statuses == [409, 200] and workspace.money.costs("a") == COSTS
        assert api.post("/systems/a/costs", json={"costs": costs | {"review": -1}}).status_code == 400
        terms = api.get("/systems/a/recommendation").json()["terms"]
        assert api.post("/systems/a/terms", json=terms | {"based_on": 1, "confirm": True}).json()["changed"]
        workspace.system("a").ask_many(payments(200, 1))
        assert (
            api.get("/systems/a/value", params={"from": "2020-01-01"}).json()["net"] == workspace.money.value("a").net
        )
        assert api.get("/systems/a/order").json()["in_force"] == "cost"
        assert "Its promise is the recommended one" in api.get("/systems/a/report.html").text
