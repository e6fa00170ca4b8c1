import pytest

import solvi_engine as sv
from solvi_workbench.data.products import pairs

TABLE = pairs(360)
PAST, NEW = TABLE[:1100], TABLE[1100:]


def test_pairs_are_matched_alike_alone_and_in_a_batch(workspace):
    system = sv.build("same", PAST, max_risk=0.02, storage=workspace)
    decisions = system.ask_many(NEW.drop(columns="same"))
    alone = [d.answer == label for d, label in zip(decisions, NEW["same"], strict=True) if d.by == "s1"]
    assert len(alone) > 0.9 * len(NEW) and alone.count(False) <= 0.04 * len(NEW)
    with sv.Workspace(workspace.folder) as later:
        for decision in decisions[:10]:
            assert later.system("same").ask(decision.input).candidates == decision.candidates
        assert later.replay().ok


def test_fresh_records_stop_a_system_that_was_not_built_for_them():
    fresh = pairs(100, seed=1)
    assert {d.by for d in sv.build("same", PAST, max_risk=0.02).ask_many(fresh)} == {"human"}
    decisions = sv.build("same", PAST, max_risk=0.02, new_records=True).ask_many(fresh)
    alone = [d.answer == label for d, label in zip(decisions, fresh["same"], strict=True) if d.by == "s1"]
    assert len(alone) > 0.85 * len(fresh) and alone.count(False) <= 0.04 * len(fresh)


@pytest.mark.parametrize("stored", [True, False])
def test_a_second_counterpart_goes_to_a_person(stored, workspace):
    system = sv.build("same", PAST, max_risk=0.05, one_counterpart=True, storage=workspace if stored else None)
    first, other = [
        case for case in NEW.to_dict("records") if case.pop("same") == "yes" and system.preview(case).answer == "yes"
    ][:2]
    twin = {"right_price": first["left_price"] + 0.01}
    assert system.ask(first).answer == system.ask(first).answer == "yes"
    assert system.ask(first | twin)["same"].cause == "rival"
    batch = system.ask_many([other, other | {"right_price": other["left_price"] + 0.01}])
    assert [d["same"].rival for d in batch] == ["row 2 of this batch", "row 1 of this batch"]
    if stored:
        (claim,) = [c for c in workspace.reviews.claim("Ann", 9) if c.decision_id == batch[1].id]
        workspace.reviews.answer(claim, "yes")
        assert system.ask(other)["same"].rival == f"decision {batch[1].id}"
        workspace.teamwork.reopen(batch[1].id, by="Lead", why="a second look")
        assert system.ask(other).answer == "yes"
        assert workspace.replay().ok


def test_a_match_that_was_rolled_back_hides_no_later_one(workspace):
    system = sv.build("same", PAST, max_risk=0.05, one_counterpart=True, storage=workspace)
    first, other = [
        case for case in NEW.to_dict("records") if case.pop("same") == "yes" and system.preview(case).answer == "yes"
    ][:2]
    with pytest.raises(KeyError), workspace.ledger.commits.deferred(lambda: None):
        system.ask(first)
        system.ask(first)
        raise KeyError
    assert system.ask(other).answer == "yes"
    assert system.ask(other | {"right_price": other["left_price"] + 0.01})["same"].cause == "rival"


@pytest.mark.parametrize(
    ("names", "marks"),
    [
        (["ltable_title", "ltable_cost", "rtable_title", "rtable_cost"], None),
        (["title1", "cost1", "title2", "cost2"], None),
        (["our title", "our cost", "their title", "their cost"], ("our", "their")),
    ],
)
def test_the_sides_are_found_by_their_names(names, marks):
    system = sv.build("same", PAST[:200].set_axis([*names, "same"], axis=1), max_risk=0.1, pairs=marks)
    assert "compared field by field: title, cost" in system.explain()


def test_a_table_without_sides_is_refused_as_pairs():
    with pytest.raises(sv.SolviError, match="columns for both sides"):
        sv.build("same", PAST[["left_name", "same"]], max_risk=0.1, one_counterpart=True)


@pytest.mark.parametrize("now", [{}, {"yes": "no", "no": "yes"}], ids=["same rule", "new rule"])
def test_pairs_stop_on_fresh_records_and_come_back_by_their_reviews(now, workspace):
    sv.build("same", PAST, max_risk=0.02, storage=workspace, keep_learning=True)
    fresh, results = pairs(150, seed=1).replace({"same": now}), []
    for start in range(0, 600, 150):
        decisions = workspace.system("same").ask_many(fresh[start : start + 150].drop(columns="same"))
        truth = dict(zip((decision.id for decision in decisions), fresh["same"][start:], strict=False))
        results += [None if each.by == "human" else each.answer == truth[each.id] for each in decisions]
        for claim in workspace.reviews.claim("Ann", 150):
            workspace.reviews.answer(claim, truth[claim.decision_id])
        workspace.maintain()
    assert set(results[:150]) == {None} and results[-150:].count(True) > 120 and results.count(False) <= 0.02 * 600
    assert workspace.built("same").report.fit.held_reviews or not now
    assert not workspace.status("same").stopped and workspace.replay().ok
