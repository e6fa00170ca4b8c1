"""A promise that is held by feedback, and versions that are learned as people work."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.public import account_over_time, events_of
from solvi_engine.review.records import ReviewBody
from solvi_workbench.data import tickets


def orders(count, seed, scale=1.0, shift=0.0):
    """Synthetic."""
    draw = random.Random(seed)
    return [
        {
            "amount": round(scale * draw.uniform(20, 100), 2),
            "age": round(draw.gauss(40 + shift, 10), 1),
            "luck": draw.random(),
        }
        for _ in range(count)
    ]


def policy(limit, scale=1.0):
    return lambda case: "pay" if case["amount"] / scale + 16 * case["luck"] - 8 < limit else "refuse"


def build(workspace, **options):
    frame = pd.DataFrame(orders(1_500, 0))
    frame["verdict"] = list(map(policy(70), frame.to_dict("records")))
    options = {"max_error": 0.03, "exclude": ["luck"], **options}
    return sv.build("verdict", frame, name="orders", storage=workspace, **options)


def work(workspace, cases, truth, name="orders", batch=100, learn=True, system=None):
    """Decide the cases, with the queue answered after each batch. Returns for each whether it was wrong, or None."""
    results = []
    for start in range(0, len(cases), batch):
        decisions = (system or workspace.system(name)).ask_many(cases[start : start + batch])
        results += [None if one.by == "human" else one.answer != truth(one.input) for one in decisions]
        for claim in workspace.reviews.claim("Ann", 10_000):
            workspace.reviews.answer(claim, truth(claim.input), new_label=True)
        if learn:
            workspace.maintain()
    return results


def alone(results):
    return 1 - results.count(None) / len(results)


def history(workspace, name="orders"):
    return [event.event for event in events_of(workspace, name)][1:]


@pytest.fixture
def local(tmp_path):
    with sv.Workspace(tmp_path / "team") as workspace:
        yield workspace


def test_an_unchanged_stream_keeps_its_version_and_gets_an_account(local):
    system = build(local, keep_learning=True)
    results = work(local, orders(3_000, 2), policy(70), batch=300)
    status = local.status("orders")
    account = status.account
    assert (status.version.id, status.health, history(local)) == (system.version, "holding", [])
    assert status.mode.threshold <= status.spec.routing.model.overall
    assert (account.answers, account.allowed) == (3_000 - results.count(None), pytest.approx(0.03 * account.answers))
    assert account.found <= results.count(True) <= account.most
    assert 0.02 < status.cost.spot_checks / account.answers < 0.05 and status.cost.hand_overs == results.count(None)
    assert account_over_time(local, "orders")[-1][1:] == pytest.approx(
        (account.answers, account.allowed, account.found, account.estimate)
    )


def test_harmless_new_inputs_stop_it_once_and_the_reviews_bring_it_back(local):
    build(local)
    results = work(local, orders(900, 1, shift=15), policy(70), batch=150, learn=False)
    assert alone(results[:150]) == 0 and alone(results[300:]) > 0.7
    assert history(local) == ["stopped", "resumed"] and local.status("orders").check_rate > 0.03
    assert local.replay().ok


def test_a_wrong_unit_is_named_teaches_nothing_and_stays_stopped_until_it_is_mended(local):
    build(local, keep_learning=True)
    assert alone(work(local, orders(500, 1, scale=100), policy(70, 100))) == 0
    status = local.status("orders")
    assert (status.broken, status.next_action[0], status.version.number) == (("amount",), "repair", 1)
    assert (status.cost.in_stops, status.cost.hand_overs) == (500, 0)
    for on in (False, True):
        local.prepare("orders", keep_learning=on).apply(by="Lead")
        assert (local.status("orders").keep_learning, local.status("orders").broken) == (on, ("amount",))
    assert alone(work(local, orders(600, 2), policy(70))[300:]) > 0.7
    assert max(row.values[0] for row in local.built("orders").examples().rows) <= 100
    assert local.replay().ok


def test_a_new_policy_is_caught_learned_and_shared_by_two_servers(workspace, workspace_location):
    urgent = sv.Condition((sv.Clause("age", "gt", 200),), None)
    first = build(workspace, keep_learning=True, conditions=[urgent])
    work(workspace, orders(200, 1), policy(70))
    with sv.Workspace(workspace_location) as other:
        results = work(other, orders(800, 2), policy(45))
        results += work(workspace, orders(800, 3), policy(45), system=first)  # the first object follows
        assert other.status("orders") == workspace.status("orders")
    assert results.count(True) < 150 and "stopped" in history(workspace)
    assert alone(results[-500:]) > 0.6 and results[-500:].count(True) <= 15
    live = workspace.built("orders")
    assert live.report.fit.held_reviews and live.conditions == (urgent,)
    assert not workspace.status("orders").cost.for_relearning
    assert live.report.point.share == pytest.approx(alone(results[-300:]), abs=0.15)  # earlier versions decided those
    assert "earlier example" not in live.explain()  # it has left them behind
    revised = live.revise(conditions=[])
    assert (
        revised.mode().threshold == pytest.approx(live.mode().threshold, abs=0.02) and revised.ask(orders(1, 4)[0]).id
    )
    with sv.Workspace(workspace_location) as restarted:
        assert (restarted.replay().problems, restarted.verify().ok) == ([], True)


def test_every_process_takes_the_same_course(local, tmp_path):
    build(local)
    local.close()
    copy, results = shutil.copytree(tmp_path / "team", tmp_path / "copy"), []
    for folder, restarts in ((tmp_path / "team", False), (copy, True)):
        with sv.Workspace(folder) as main:
            results.append([])
            for start in range(12):
                with sv.Workspace(folder) as fresh:
                    system = (fresh if restarts else main).system("orders")
                    results[-1] += [system.ask(case).verdicts for case in orders(30, start, shift=25)]
                for claim in main.reviews.claim("Ann", 25):
                    main.reviews.answer(claim, policy(66)(claim.input))
            assert history(main)[:2] == ["stopped", "resumed"] and main.replay().ok
    assert results[0] == results[1]


def test_without_keep_learning_one_server_makes_a_candidate_that_waits(local):
    build(local)
    work(local, orders(700, 1), policy(45), learn=False)
    with sv.Workspace(local.folder) as other, ThreadPoolExecutor(2) as pool:
        done = [each for found in pool.map(sv.Workspace.maintain, (local, other)) for each in found]
    assert [(each.result, each.version, each.live) for each in done] == [("better", 2, False)]
    status = local.status("orders")
    assert (status.version.number, status.candidate.number, status.next_action[0]) == (1, 2, "promote")
    assert local.maintain() == [] and local.compare("orders", 2).new_share > 0.5
    local.promote("orders", 2, by="Lead")
    assert alone(work(local, orders(400, 2), policy(45), learn=False)[200:]) > 0.5


def test_after_a_change_it_does_not_run_far_ahead_of_its_spot_checks(local):
    system = build(local)
    work(local, orders(300, 1, shift=15), policy(70), batch=150, learn=False)
    shares = [
        alone([None if d.by == "human" else 0 for d in system.ask_many(orders(500, n, shift=15))]) for n in range(16)
    ]
    assert shares[0] > 0.7 and 0 < shares[5] < 0.8 * shares[0] and shares[-1] == 0
    assert local.status("orders").course.stop == "unanswered"
    claims = local.reviews.claim("Ann", local.status("orders").account.unanswered)
    assert {claim.verdict.cause for claim in claims} == {"spot_check"}
    for claim in claims:
        local.reviews.answer(claim, policy(70)(claim.input))
    assert local.status("orders").health == "holding" and local.replay().ok


def test_new_topics_are_learned_in_small_steps_that_an_erasure_reaches(local):
    sv.build("topic", tickets.examples(800), max_error=0.05, name="tickets", storage=local, keep_learning=True)
    cases = [tickets.ticket(number)[0] for number in range(tickets.NEW_FROM, tickets.NEW_FROM + 600)]
    results = work(local, cases, lambda case: tickets.true_topic(case["ticket_id"]), "tickets", 50)
    first, live = local.built("tickets", 1), local.built("tickets")
    assert "Gift card" in live.questions[0].answer.options
    assert alone(results[-150:]) > 0.7 and results.count(True) <= 0.05 * (600 - results.count(None))
    second = local.built("tickets", 2)
    assert (
        second.spec.parts.head == first.spec.parts.head
        and len(second.step.data) < len(first.model.scorer.dump()[0]) / 3
    )
    with sv.Workspace(local.folder) as restarted:
        assert restarted.replay().problems == []

    learned = next(row for row in second.examples().rows if row.origin)
    erasure = local.erase(
        local.records.get(learned.origin).read(ReviewBody).decision, by="Ann", why="Asked", models=True
    )
    assert second.version in erasure.retired and first.version not in erasure.retired
    assert learned.origin not in {row.origin for row in local.built("tickets").examples().rows}
    with sv.Workspace(local.folder) as restarted:
        assert restarted.system("tickets").ask(cases[0]).candidates
        assert (restarted.replay().problems, restarted.verify().ok) == ([], True)


def test_a_swapped_slow_function_is_not_used_and_one_that_turns_wrong_is_stopped(local):
    def truth(case):
        return policy(70)(case | {"luck": case["age"] % 1})

    def opposite(case):
        return {"pay": "refuse", "refuse": "pay"}[truth(case)]

    class Oracle:
        def __init__(self, know):
            self.know = know

        def __call__(self, case):
            return self.know(case), 0.9

    frame, oracle = pd.DataFrame(orders(300, 0)), Oracle(truth)
    frame["verdict"] = list(map(truth, frame.to_dict("records")))
    system = sv.build("verdict", frame, max_error=0.05, slow=oracle, head=False, name="orders", storage=local)
    with sv.Workspace(local.folder) as restarted:
        swapped = restarted.system("orders", slow=Oracle(opposite))
        assert "stored examples" in restarted.status("orders").stopped
        assert {decision.by for decision in swapped.ask_many(orders(20, 1))} == {"human"}
        assert restarted.system("orders", slow=Oracle(truth)).ask(orders(1, 1)[0]).by == "s2"
    oracle.know = opposite
    assert work(local, orders(400, 2), truth, system=system, batch=50)[-100:] == [None] * 100
    oracle.know = truth
    assert work(local, orders(600, 3), truth, system=system, batch=50)[-100:].count(False) > 90
    assert local.replay().ok


def test_the_warning_about_the_allowance_ends_once_checks_show_a_recovery(local):
    system = build(local, spot_checks=0.3)
    work(local, orders(200, 1), policy(45), batch=200, learn=False)
    healths = []
    for seed in range(2, 6):
        work(local, orders(200, seed), lambda case: system.preview(case).candidates[0][0], batch=200, learn=False)
        healths.append(local.status("orders").health)
    assert "over" in healths and healths[-1] == "holding" and local.status("orders").clearly_over


def test_reviews_lower_the_threshold_of_a_slow_path_that_answers_alone(local):
    class Oracle:
        shaky = True

        def __call__(self, case):
            sure = case["age"] % 1 < 0.5
            return policy(70 if sure or not self.shaky else 45)(case), 0.99 if sure else 0.8

    frame, oracle = pd.DataFrame(orders(600, 0)), Oracle()
    frame["verdict"] = list(map(policy(70), frame.to_dict("records")))
    options = {"max_error": 0.05, "slow": oracle, "head": False, "spot_checks": 0.3}
    system = sv.build("verdict", frame, name="orders", storage=local, **options)
    oracle.shaky = False
    results = work(local, orders(1_500, 1), policy(70), system=system, batch=250)
    assert alone(results[:250]) < 0.6 and alone(results[-250:]) > 0.9 and not any(results)
    assert local.replay().ok


@pytest.mark.parametrize("keep_learning", [False, True])
def test_learning_goes_on_after_a_learned_model_is_erased(local, keep_learning):
    build(local, keep_learning=keep_learning)
    work(local, orders(1_200, 1, shift=30), policy(50))
    newest = local.built("orders", local.versions.of("orders")[-1].number)
    review = next(row.origin for row in newest.examples().rows if row.origin)
    erasure = local.erase(local.records.get(review).read(ReviewBody).decision, models=True, by="Lead", why="Asked")
    assert (newest.version in erasure.retired, erasure.kept) == (True, {})
    assert local.status("orders").candidate is None
    work(local, orders(900, 2, shift=30), policy(50))
    assert not local.versions.of("orders")[-1].retired
    assert (local.verify().problems, local.replay().problems) == ([], [])


def test_a_new_system_under_a_former_name_inherits_no_spot_checks(local):
    build(local)
    work(local, orders(400, 1), policy(45), learn=False)
    local.system("orders").ask_many(orders(1_200, 5))
    assert local.status("orders").account.found
    local.rename("orders", "first", by="Ann")
    build(local)
    work(local, orders(100, 2), policy(70), learn=False)
    with sv.Workspace(local.folder) as fresh:
        assert local.status("orders").account == fresh.status("orders").account
        assert account_over_time(local, "orders") == account_over_time(fresh, "orders")


def test_a_surplus_of_one_answer_needs_more_trust_where_the_reviews_show_it_wrong(local):
    """Each day has its own level of prices, and the truth is "pay" below that level. The mix of true answers stays."""
    build(local, keep_learning=True)

    def day(level, seed):
        return [case | {"amount": case["amount"] + level} for case in orders(150, seed)]

    for number, level in enumerate([14, -14, -10, 10] * 4):
        work(local, day(level, 10 + number), policy(70 + level), batch=150)
    assert local.status("orders").course.tilt > 0.2

    system = local.system("orders")
    decisions = system.ask_many(day(14, 99))
    verdicts = [one.verdicts["verdict"] for one in decisions]
    needs = {each.candidates[0][0]: each.needs for each in verdicts if each.needs}
    assert needs["refuse"] > system.mode().threshold > needs["pay"]
    case = next(one.input for one, each in zip(decisions, verdicts, strict=True) if each.needs == needs["refuse"])
    assert system.preview(case).verdicts["verdict"].needs == needs["refuse"]
    with sv.Workspace(local.folder) as other:  # it folds single decisions onto the stored mix
        system.ask(case)
        other.system("orders").ask(case)
        assert other.replay().problems == []


def test_one_wrong_spot_check_is_not_called_clearly_over_the_allowance(local):
    build(local).ask_many(orders(200, 1))
    (claim,) = local.reviews.claim("Ann", 1, filter=sv.Filter(drawn=True))
    local.reviews.answer(claim, "refuse" if policy(70)(claim.input) == "pay" else "pay")
    status = local.status("orders")
    assert (status.account.found, status.clearly_over, status.health) == (1, False, "holding")
