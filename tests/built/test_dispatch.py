import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv


def world(count, seed):
    """Sizes near 0.5 are ambiguous to the model; the order's id tells the slow path the truth."""
    rng = np.random.default_rng(seed)
    size = rng.random(count).round(3)
    label = np.where(size + rng.normal(0, 0.17, count) > 0.5, "big", "small")
    return pd.DataFrame({"order_id": [f"{label[n][0]}-{seed}-{n}" for n in range(count)], "size": size, "label": label})


def truth(case):
    return {"b": "big", "s": "small"}[case["order_id"][0]]


def good(case):
    assert "label" not in case
    slip = int(case["order_id"].rpartition("-")[2]) % 100 == 0
    return (truth(case), 0.9) if not slip else ({"big": "small", "small": "big"}[truth(case)], 0.9)


def confidently_wrong(case):
    return ("big" if int(case["order_id"].rpartition("-")[2]) % 2 else "small"), 0.99


def results(system, frame):
    decisions = system.ask_many(frame)
    by = np.array([decision.by for decision in decisions])
    return by, (by != "human") & (np.array([decision.answer for decision in decisions]) != frame["label"])


@pytest.mark.parametrize("slow", [good, confidently_wrong])
@pytest.mark.parametrize("kind", ["max_error", "max_risk"])
def test_the_joint_promise_holds_over_many_draws(kind, slow):
    fresh, errors, risks, shares = world(4_000, 999), [], [], []
    for seed in range(25):
        by, wrong = results(
            sv.build("label", world(1_500, seed), slow=slow, **{kind: 0.05 if kind == "max_error" else 0.02}), fresh
        )
        errors.append(wrong.sum() / max((by != "human").sum(), 1))
        risks.append(wrong.mean())
        shares.append((by == "s2").mean())
    if kind == "max_error":
        assert np.mean(np.array(errors) > 0.05) <= 0.1
    else:
        assert np.mean(risks) <= 0.02
    assert np.mean(shares) > 0.25 if slow is good else np.mean(shares) == 0


def test_replies_are_recorded_and_faults_go_to_a_person(workspace):
    state = {"calls": 0, "down": False}

    def slow(case):
        state["calls"] += 1
        if state["down"]:
            raise ConnectionError
        return truth(case), 0.5 if case["order_id"].endswith("7") else 0.95

    system = sv.build("label", world(2_000, 2), max_error=0.05, slow=slow, storage=workspace)
    assert [row.name for row in system.report.slices] == ["It agrees with System 1", "It disagrees with System 1"]
    assert "It disagrees with System 1" in system.explain()
    hard, calls = {"order_id": "b-0-1", "size": 0.5}, state["calls"]
    sure, second, odd = system.ask_many([hard | {"size": 0.99}, hard, hard | {"size": 50}])
    assert ([d.by for d in (sure, second, odd)], second.answer, state["calls"]) == (
        ["s1", "s2", "human"],
        "big",
        calls + 1,
    )
    state["down"] = True
    failed = system.ask(hard)
    assert (failed["label"].cause, "ConnectionError" in failed.why) == ("slow_failed", True)
    with pytest.raises(sv.SolviError, match="System 2 failed on"):
        system.revise(max_error=0.04)

    item = workspace.knowledge.tell(("b-0-1", "label", "big"), source="verified", by="s2", derived_from=[second.id])
    assert workspace.knowledge.item(item).source == "verified"
    with pytest.raises(sv.SolviError, match="not “small”"):
        workspace.knowledge.tell(("b-0-1", "label", "small"), source="verified", by="s2", derived_from=[second.id])

    calls, state["down"] = state["calls"], False
    with sv.Workspace(workspace.folder) as restarted:
        assert (restarted.replay().ok, state["calls"]) == (True, calls)
        assert "not loaded" in restarted.system("label").ask(hard).why
        assert "has changed since" in restarted.system("label", slow=good).ask(hard).why
        assert restarted.system("label", slow=slow).ask(hard).by == "s2"
        assert restarted.replay().ok


def test_a_few_hundred_labels_put_a_promise_on_the_slow_path_alone():
    system = sv.build("label", world(300, 1), max_error=0.05, slow=good)
    by, wrong = results(system, world(2_000, 2))
    assert (by == "s2").mean() > 0.95
    assert wrong.mean() < 0.05
    assert not sv.build("label", world(300, 1), max_error=0.05, slow=confidently_wrong).report.promised


def test_a_retraction_that_would_need_a_new_call_says_so(workspace):
    vip = workspace.knowledge.tell(("b-x-1", "tier", "vip"), source="person", by="crm")
    catalog = sv.Catalog()

    @catalog.fn
    def tier(knowledge, order_id):
        return knowledge.value(order_id, "tier", "vip" if order_id[-1] in "02468" else "basic")

    system = sv.build("label", world(2_000, 0), max_error=0.05, slow=good, catalog=catalog, storage=workspace)
    assert system.ask({"order_id": "b-x-1", "size": 0.5}).by == "s2"
    (one,) = workspace.knowledge.retract(vip, preview=True).not_rerun
    assert "new call to System 2" in one.why


def test_a_fact_that_changes_during_a_batch_costs_only_its_own_case_another_call(workspace):
    catalog, called = sv.Catalog(), []

    @catalog.fn
    def tier(knowledge, order_id):
        return knowledge.value(order_id, "tier", "vip" if order_id[-1] in "02468" else "basic")

    def slow(case):
        if case["order_id"].split("-")[1] == "x":
            called.append(case["order_id"])
            if len(called) == 1:
                workspace.knowledge.tell(("s-x-2", "tier", "basic"), source="person", by="crm")
        return good(case)

    system = sv.build("label", world(2_000, 0), max_error=0.05, slow=slow, catalog=catalog, storage=workspace)
    ids = ["b-x-1", "s-x-2", "b-x-3"]
    decisions = system.ask_many([{"order_id": id, "size": 0.5} for id in ids])
    assert [(each.by, each.answer) for each in decisions] == [("s2", "big"), ("s2", "small"), ("s2", "big")]
    assert (sorted(called), workspace.replay().ok) == (sorted([*ids, "s-x-2"]), True)
