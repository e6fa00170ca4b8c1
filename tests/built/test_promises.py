"""Promises by answer and within segments, from the build through a system's life."""

import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.public import events_of, standings_of


def payments(count, seed, hidden=0.0):
    """Synthetic. About 5% are fraud, of which the share `hidden` looks as safe as can be. The south is harder."""
    rng = np.random.default_rng(seed)
    fraud, region = rng.random(count) < 0.05, rng.choice(["north", "south", "isles"], count, p=[0.7, 0.296, 0.004])
    risk = rng.normal(np.where(fraud, np.where(rng.random(count) < hidden, -1, 2.4), 0), 1 + 0.3 * (region == "south"))
    return pd.DataFrame({"risk": risk.round(2), "region": region, "verdict": np.where(fraud, "fraud", "fine")})


EXAMPLES, FRESH = payments(5_000, 0), payments(6_000, 1)


def build(examples=EXAMPLES, **options):
    return sv.build("verdict", examples, name="payments", **options)


def decided(system, frame=FRESH):
    return frame.assign(answer=[decision.answer for decision in system.ask_many(frame)])


def missed(frame):
    return (frame.answer[frame.verdict == "fraud"] == "fine").mean()


def test_by_default_no_answer_is_mostly_missed_and_that_can_be_turned_off():
    safe, plain = build(max_error=0.05), build(max_error=0.05, max_missed={})
    assert missed(decided(safe)) <= 0.2 < 0.4 < missed(decided(plain))
    assert "No answer is missed in more than 20 in 100 of its cases." in safe.explain().splitlines()[2]
    assert "No answer is missed" not in plain.explain()


def test_with_few_examples_of_an_answer_the_default_is_an_estimate_and_says_so():
    system = build(payments(700, 2), max_error=0.05)
    assert "too few examples of “fraud” for a proof" in system.explain()
    assert missed(decided(system)) < 0.35


@pytest.mark.parametrize("promise", [{"max_missed": {"FRAUD": 0.1}}, {"max_wrong": {"fine": 0.01}}])
def test_an_answer_that_no_limit_covers_goes_to_a_person(promise):
    system = build(**promise)
    frame = decided(system)
    assert set(frame.answer.dropna()) == {"fine"} and frame.answer.notna().mean() > 0.5
    assert (
        missed(frame) <= 0.1
        if "max_missed" in promise
        else (frame.verdict[frame.answer == "fine"] != "fine").mean() <= 0.01
    )
    assert system.ask({"risk": 5.0, "region": "north"})["verdict"].cause == "reserved"
    assert "No limit covers the answer “fraud”" in system.explain()


def test_segments_hold_for_a_column_that_the_model_does_not_read(workspace):
    system = build(max_error=0.025, max_missed={}, segments="region", exclude=["region"], storage=workspace)
    frame = decided(system).dropna()
    errors = (frame.answer != frame.verdict).groupby(frame.region).mean()
    assert set(errors.index) == {"north", "south"} and errors.max() <= 0.025
    assert "cases where “region” is “isles”" in system.explain() and "region" in system.required
    spelt, unseen, lacking = system.ask_many(
        [{"risk": -1, "region": " North"}, {"risk": -1, "region": "x"}, {"risk": -1}]
    )
    assert (spelt.answer, unseen["verdict"].cause, lacking["verdict"].cause) == ("fine", "uncovered", "uncovered")
    assert workspace.replay().ok


def test_a_slow_path_keeps_the_limits_too():
    def careless(case):
        return "fine", 0.99

    def knowing(case):
        return truths[case["id"]], 0.9

    examples, fresh = (
        frame.assign(id=[f"{name}-{n}" for n in range(len(frame))]) for name, frame in [("a", EXAMPLES), ("b", FRESH)]
    )
    truths = dict(zip([*examples.id, *fresh.id], [*examples.verdict, *fresh.verdict], strict=True))
    options = {"max_error": 0.05, "max_missed": {"fraud": 0.2}, "never_alone": ["fraud"]}
    bad, good = (decided(build(examples, slow=slow, **options), fresh) for slow in (careless, knowing))
    assert max(missed(bad), missed(good)) <= 0.2 and "fraud" not in {*bad.answer, *good.answer}


def test_each_part_outlasts_changes_to_the_others(workspace):
    first = build(max_error=0.05, max_missed={"fraud": 0.15}, storage=workspace)
    first.revise(segments=["region"]).revise(max_error=0.04)
    promise = build(payments(3_000, 3), storage=workspace).report.promise
    assert (promise.level, promise.missed, promise.segments) == (0.04, (("fraud", 0.15),), ("region",))
    change = workspace.prepare("payments", max_missed="default", segments=[])
    assert [each.term for each in change.differences] == ["promise", "default"]
    assert not workspace.prepare("payments", max_error=False).report.promise.has_overall
    with pytest.raises(sv.SolviError, match="Give one promise"):
        workspace.prepare("payments", max_error=False, max_missed={})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_missed": {"frad": 0.1}}, "Did you mean “fraud”"),
        ({"max_missed": {"fraud": 10}}, "between 0 and 1"),
        ({"max_missed": 0.1}, "a share for each answer"),
        ({"max_error": 1}, "between 0 and 1"),
        ({"max_missed": {}}, "Give one promise"),
        ({"max_missed": {"fraud": 0.1}, "never_alone": "fine"}, "leaves no answer"),
        ({"max_error": 0.05, "segments": ["regoin"]}, "Did you mean “region”"),
        ({"max_error": 0.05, "segments": ["risk"]}, "too many for segments"),
    ],
)
def test_a_promise_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(sv.SolviError, match=message):
        build(**options)


def work(workspace, frame, learn=False):
    """Decides in batches, with the queue answered after each."""
    answers = []
    for start in range(0, len(frame), 500):
        answers += [each.answer for each in workspace.system("payments").ask_many(frame[start : start + 500])]
        for claim in workspace.reviews.claim("Ann", 1_000):
            workspace.reviews.answer(claim, claim.input["verdict"])
        if learn:
            workspace.maintain()
    return frame.assign(answer=answers)


def test_the_reviews_hold_a_limit_that_the_overall_error_does_not_show(tmp_path):
    with sv.Workspace(tmp_path / "team") as workspace:
        build(max_error=0.1, max_missed={"fraud": 0.15}, spot_checks=0.1, storage=workspace)
        work(workspace, payments(1_500, 4))
        assert workspace.status("payments").health == "holding"
        after = work(workspace, payments(4_000, 5, hidden=0.6))
        status = workspace.status("payments")
        (standing,) = standings_of(workspace, status)
        assert status.course.limits[0] > status.spec.routing.model.by_limit[0] and standing.found > 2
        assert any("exceeded a limit" in (event.why or "") for event in events_of(workspace, "payments"))
        assert standing.estimate > 0.15
        assert missed(after[:500]) > 0.4 and missed(after[-1_500:]) <= 0.2
        assert workspace.replay().ok


def test_a_learned_version_keeps_the_limits_under_a_label_s_new_name(tmp_path):
    with sv.Workspace(tmp_path / "team") as workspace:
        build(payments(600, 6), max_missed={"fraud": 0.15}, keep_learning=True, storage=workspace)
        workspace.teamwork.rename("payments", "fraud", "scam", by="Lead")
        after = work(workspace, payments(3_500, 7).replace("fraud", "scam"), learn=True).replace("scam", "fraud")
        report = workspace.system("payments").report
        assert report.fit.held_reviews and report.promise.missed == (("scam", 0.15),)
        assert after.answer[-1_000:].notna().mean() > 0.4 and missed(after) <= 0.15
        assert workspace.replay().ok


def test_advice_on_a_small_file_is_either_unknown_or_enough():
    def orders(count, seed):
        rng = np.random.default_rng(seed)
        sizes = rng.normal(size=(count, 6)).round(2)
        return pd.DataFrame(sizes).rename(columns=str).assign(verdict=np.where(sizes.sum(axis=1) > 0, "pay", "refuse"))

    tiny = build(orders(40, 0), max_error=0.02)
    assert tiny.report.too_few and "too few to tell" in tiny.explain() and "unlikely" not in tiny.explain()
    small = build(orders(300, 1), max_error=0.01).report
    assert not (small.promised or small.too_few) and small.more_examples < 3_000
    assert build(orders(300 + small.more_examples, 10), max_error=0.01).report.promised
    noise = orders(1_000, 2).assign(verdict=orders(1_000, 3).verdict)
    assert "unlikely to help" in build(noise, max_error=0.05).explain()


def test_a_handful_of_rare_cases_does_not_make_a_column_look_like_a_leak():
    frame = payments(150, 0).assign(verdict=(["fraud"] + ["fine"] * 24) * 6)
    assert not any(build(frame, max_error=0.05, seed=seed).report.fit.giveaways for seed in range(4))
