"""A system on someone else's model, in use: its terms, its monitor, its learning, and new versions of that model."""

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_workbench.data import predictions, tickets
from solvi_workbench.presentation import wording

SCORES = sv.Scores("prediction", "confidence", version="model_version", refine=False)


def build(workspace, frame=None, **options):
    frame = predictions.results(1_200, skill=2) if frame is None else frame
    return sv.build("truth", frame, **{"scores": SCORES, "max_error": 0.08} | options, name="triage", storage=workspace)


def cases(count, first, version="v1", skill=2):
    return predictions.results(count, first, version, skill).drop(columns="truth")


def work(workspace, frame, batch=200, review=True):
    """Returns the share that was answered alone, and the share of that which was wrong."""
    wrong = []
    for start in range(0, len(frame), batch):
        decisions = workspace.system("triage").ask_many(frame[start : start + batch])
        wrong += [d.answer != tickets.true_topic(d.input["ticket_id"]) for d in decisions if d.by != "human"]
        assert all(d.answer == d.input["prediction"] for d in decisions if d.by == "s1")
        for claim in workspace.reviews.claim("Ann", 10_000) if review else ():
            workspace.reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]))
        workspace.maintain()
    return len(wrong) / len(frame), sum(wrong) / max(len(wrong), 1)


def test_a_new_version_proves_itself_while_the_old_one_goes_on(workspace):
    build(workspace)
    assert work(workspace, cases(400, 10_000, "v2", 4), review=False) == (0, 0)
    status = workspace.status("triage")
    assert status.candidate is None and "“v2” of your model is not trusted yet" in wording.flag(status)
    assert work(workspace, cases(100, 20_000))[0] > 0.6

    status = workspace.status("triage")
    assert status.new_models[0][:3] == ("v2", 400, 400) and status.next_action[0] == "promote"
    assert workspace.maintain() == [] and workspace.compare("triage", status.candidate.number).new_share > 0.6
    workspace.promote("triage", status.candidate.number, by="Ann")
    assert workspace.status("triage").new_models == ()
    for first, version, skill in ((30_000, "v1", 2), (40_000, "v2", 4)):
        alone, error = work(workspace, cases(300, first, version, skill), review=False)
        assert alone > 0.5 and error < 0.08
    assert workspace.verify().ok and workspace.replay().ok
    assert workspace.verify(workspace.report("triage", "2020-01-01", by="model_version").checkpoint).ok


def test_a_bad_version_never_goes_live_and_a_good_one_does_by_itself(workspace):
    build(workspace, keep_learning=True)
    assert work(workspace, cases(600, 10_000, "1.10", 0.2).assign(confidence=0.99)) == (0, 0)
    status = workspace.status("triage")
    failed = status.new_models[0].failed
    assert (failed.cases, failed.alone) == (400, 0) and "failed its test" in status.next_action[1]
    assert f"right in {failed.right} of its first 400" in wording.flag(status)
    work(workspace, cases(400, 20_000, "1.1", 4))
    assert work(workspace, cases(100, 30_000, "1.1", 4))[0] > 0.6
    assert work(workspace, cases(50, 40_000, "1.10")) == (0, 0)


def test_a_new_version_proves_itself_under_limits_that_order_the_queue(workspace):
    topic = next(iter(tickets.TOPICS))
    build(workspace, predictions.results(2_000, skill=4), max_missed={topic: 0.3}, keep_learning=True)
    work(workspace, cases(400, 10_000, "v2", 10), 400)
    assert work(workspace, cases(100, 20_000, "v2", 10))[0] > 0.6


def test_each_version_keeps_the_promise_on_its_own(workspace):
    build(workspace, pd.concat([predictions.results(2_000, skill=6), predictions.results(700, 5_000, "v2", 0.6)]))
    assert work(workspace, cases(300, 10_000, skill=6), review=False)[0] > 0.9
    assert work(workspace, cases(300, 20_000, "v2", 0.6), review=False)[0] < 0.3


def test_limits_on_one_answer_hold_for_each_version():
    frame = pd.concat([predictions.results(1_500, skill=6), predictions.results(1_500, 5_000, "v2", 0.3)])
    names = dict(zip(tickets.TOPICS, "ab" * 9, strict=False))
    system = sv.build("truth", frame.replace(names), scores=SCORES, max_wrong={"a": 0.03})
    good, bad = system.report.own.versions
    assert good.alone > 600 and bad.alone < 100


def test_the_monitor_names_a_changed_scale(workspace):
    past = predictions.results(1_200, skill=2)
    build(workspace, past.assign(confidence=past["confidence"] * 100))
    assert work(workspace, cases(200, 10_000)) == (0, 0)
    assert workspace.status("triage").broken == ("confidence",)


def test_a_model_that_turns_worse_unannounced_is_stopped_and_relearning_recalibrates(workspace):
    first = build(workspace, spot_checks=0.2, keep_learning=True)
    worse = cases(1_600, 10_000)
    doubtful = worse["confidence"] < 0.97
    worse.loc[doubtful, "prediction"] = worse["prediction"][doubtful].sample(frac=1, random_state=0).to_numpy()
    work(workspace, worse[:1_000], 100)
    alone, error = work(workspace, worse[1_000:])
    assert 0.2 < alone < 0.6 and error < 0.1

    workspace.system("triage").ask_many(worse.assign(ticket_id=worse["ticket_id"].str.replace("T-", "T-0"))[:800])
    workspace.relearn("triage")
    for claim in workspace.reviews.claim("Ann", 10_000):
        workspace.reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]))
    relearned = workspace.relearn("triage").system
    assert relearned.report.examples["fit"] == 0 and relearned.report.point.share < first.report.point.share - 0.2
    assert workspace.replay().ok


@pytest.mark.parametrize("limit", ["max_missed", "max_wrong", "segments", "max_risk"])
def test_every_promise_holds(limit):
    topic, new = next(iter(tickets.TOPICS)), predictions.results(3_000, 10_000, skill=2)
    promise = {
        "max_missed": {"max_missed": {topic: 0.04}},
        "max_wrong": {"max_wrong": {topic: 0.08}},
        "segments": {"max_error": 0.08, "segments": ["channel"]},
        "max_risk": {"max_risk": 0.03},
    }[limit]
    system = sv.build("truth", predictions.results(3_000, skill=2), scores=SCORES, **promise)
    new["given"] = [each.answer for each in system.ask_many(new.drop(columns="truth"))]
    alone = new[new["given"].notna()]
    wrong = alone["given"] != alone["truth"]
    kept = {
        "max_missed": lambda: (wrong & (alone["truth"] == topic)).sum() <= 0.04 * (new["truth"] == topic).sum(),
        "max_wrong": lambda: set(alone["given"]) == {topic} and wrong.mean() <= 0.08,
        "segments": lambda: wrong.groupby(alone["channel"]).mean().max() <= 0.08,
        "max_risk": lambda: wrong.sum() <= 0.036 * len(new),
    }
    assert len(alone) > 100 and kept[limit]()


def test_conditions_new_terms_renamed_labels_and_erasure(workspace):
    topic = next(iter(tickets.TOPICS))
    system = build(workspace, key="ticket_id")
    condition = sv.Condition((sv.Clause("channel", "eq", "phone"),))
    revised = system.revise(conditions=[condition], max_error=0.06)
    decisions = revised.ask_many(frame := cases(300, 10_000))
    assert {d.by for d in decisions if d.input["channel"] == "phone"} == {"human"}
    assert revised.report.point.share > 0.5

    workspace.erase_value(frame["ticket_id"][0], by="Ann", why="asked")
    workspace.erase_value("T-000007", by="Ann", why="asked")
    assert len(workspace.built("triage").examples().rows) == 1_199
    workspace.teamwork.rename("triage", topic, "renamed", by="Ann")
    workspace.relearn("triage")
    for claim in workspace.reviews.claim("Ann", 10_000):
        truth = tickets.true_topic(claim.input["ticket_id"])
        workspace.reviews.answer(claim, "renamed" if truth == topic else truth)
    sure = {"ticket_id": "new", "channel": "web", "prediction": topic, "confidence": 0.999, "model_version": "v1"}
    assert workspace.relearn("triage").system.preview(sure).candidates[0][0] == "renamed"
    assert workspace.verify().ok and workspace.replay().ok


def test_building_again_keeps_the_scores_or_says_why_not(workspace):
    build(workspace)
    again = predictions.results(300, 5_000, "v2")
    assert build(workspace, again, scores=None).spec.settings.model_versions == ("v2",)
    with pytest.raises(sv.SolviError, match="lack confidence"):
        build(workspace, again.drop(columns="confidence"), scores=None)
    assert build(workspace, again, scores=False).spec.settings.scores is None
