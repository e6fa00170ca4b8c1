"""A change touches only what it names, and is based on the version that its author saw."""

from concurrent.futures import ThreadPoolExecutor

import leave
import pytest
from refunding import LARGE_TO_PERSON, build, cases, ready_to_relearn, relearned, truth

import solvi_engine as sv
from solvi_engine.errors import Conflict, NotFound
from solvi_workbench.data import refunds

LARGE = refunds.request(1)[0] | {"amount": 300, "reason": "damaged", "days_since_delivery": 1, "earlier_refunds": 0}


def live(workspace):
    return workspace.system("refunds")


def second_look(case):
    return truth(case), 0.9


def test_a_promotion_and_a_roll_back_keep_the_terms_that_were_saved_since(workspace):
    first = build(workspace)
    candidate = relearned(workspace)
    first.revise(conditions=LARGE_TO_PERSON).revise(max_error=0.08)
    assert workspace.status("refunds").candidate.number == candidate
    assert [each.term for each in workspace.prepare("refunds", version=candidate).differences] == ["model"]
    for version, is_relearned in ((candidate, True), (candidate, True), (1, False), (1, False)):
        workspace.promote("refunds", version, by="Lead")
        system = live(workspace)
        assert bool(system.report.fit.sample) is is_relearned and system.report.promise.level == 0.08
        assert system.ask(LARGE).verdicts["decision"].cause == "check"
    assert workspace.promote("refunds", 1, restore_terms=True).number == 1
    assert live(workspace).conditions == ()


def test_going_back_to_the_same_model_restores_its_terms(workspace):
    build(workspace).revise(conditions=LARGE_TO_PERSON)
    change = workspace.prepare("refunds", version=1)
    assert list(map(str, change.differences)) == ["Conditions: if amount is more than 200, a person decides → none"]
    assert live(workspace).conditions and change.apply(by="Lead").number == 1


def test_edits_of_different_terms_are_both_kept_and_of_the_same_term_refused(workspace):
    older = build(workspace)
    workspace.prepare("refunds", based_on=1, max_error=0.15).apply(by="B")
    older.revise(conditions=LARGE_TO_PERSON, by="A")
    assert live(workspace).conditions and live(workspace).report.promise.level == 0.15
    with pytest.raises(Conflict, match="changed the conditions"):
        workspace.prepare("refunds", based_on=1, conditions=refunds.CONDITIONS)
    pending = workspace.prepare("refunds", max_error=0.2)
    older.revise(conditions=[])
    count = workspace.records.count()
    with pytest.raises(Conflict, match="nothing was saved"):
        pending.apply(by="B")
    assert workspace.records.count() == count
    assert live(workspace).conditions == () and live(workspace).report.promise.level == 0.15


def test_a_change_says_beforehand_that_its_promise_cannot_be_made(workspace):
    build(workspace)
    assert not workspace.prepare("refunds", max_error=0.001).promised
    assert workspace.status("refunds").health == "holding"


def test_building_again_keeps_what_it_does_not_name(workspace):
    chosen = {"exclude": ["reason"], "kinds": {"earlier_refunds": "category"}, "key": "request_id"}
    first = build(workspace, slow=second_look, conditions=LARGE_TO_PERSON, spot_checks=0.2, **chosen)
    again = sv.build("decision", refunds.examples(800), name="refunds", storage=workspace)
    assert (again.spec.settings, again.conditions) == (first.spec.settings, first.conditions)
    assert again.spec.slow and again.report.columns["earlier_refunds"] == "category"
    plain = build(workspace, slow=False, exclude=[], key="")
    assert not plain.spec.slow and "reason" in plain.report.columns and plain.key is None and plain.conditions


def test_a_condition_that_is_saved_during_a_build_survives_it(workspace):
    first = build(workspace)
    meanwhile = [lambda: first.revise(conditions=LARGE_TO_PERSON)]
    again = build(workspace, 800, max_error=0.15, progress=lambda *_: meanwhile and meanwhile.pop()())
    assert again.version == live(workspace).version and again.conditions and again.report.promise.level == 0.15
    assert sum(again.report.examples.values()) == 800


def test_a_build_can_wait_for_its_promotion(workspace):
    first = build(workspace)
    build(workspace, 800, max_error=0.15, live=False)
    assert live(workspace).version == first.version
    assert [each.term for each in workspace.prepare("refunds", version=2).differences] == ["model", "promise"]


def test_a_slow_path_is_added_and_removed_without_the_file(workspace):
    build(workspace, 1_500, max_error=0.05, conditions=LARGE_TO_PERSON)
    workspace.prepare("refunds", slow=second_look).apply(by="Lead")
    assert "s2" in {decision.by for decision in live(workspace).ask_many(cases(100))}
    workspace.prepare("refunds", slow=False).apply(by="Lead")
    assert "s2" not in {decision.by for decision in live(workspace).ask_many(cases(100))}
    assert live(workspace).conditions


def test_two_relearns_at_once_store_one_version(workspace):
    build(workspace)
    ready_to_relearn(workspace)
    with ThreadPoolExecutor(2) as pool:
        assert [result.version for result in pool.map(workspace.relearn, ["refunds"] * 2)] == [2, 2]
    assert [(each.number, each.was_live) for each in workspace.versions.of("refunds")] == [(1, True), (2, False)]


def test_an_archived_system_takes_nothing_and_comes_back_whole(workspace):
    system = build(workspace)
    system.ask_many(cases(100))
    (claim,), waiting = workspace.reviews.claim("Ann"), workspace.reviews.backlog().waiting
    for _ in range(2):
        workspace.archive("refunds", by="Lead", why="a mistake")
    assert (workspace.systems(), workspace.systems(archived=True)) == ([], ["refunds"])
    assert workspace.reviews.backlog().waiting == 0 and workspace.status("refunds").health == "archived"
    refused = (
        lambda: system.ask(LARGE),
        lambda: system.revise(max_error=0.2),
        lambda: build(workspace),
        lambda: workspace.relearn("refunds"),
        lambda: workspace.reviews.answer(claim, "refund"),
    )
    for action in refused:
        with pytest.raises(sv.SolviError, match="archived"):
            action()
    assert workspace.replay().count == 100
    workspace.unarchive("refunds", by="Lead")
    assert workspace.reviews.backlog().waiting == waiting and system.ask(LARGE).id


def test_everything_follows_a_renaming(workspace):
    old = build(workspace, key="request_id")
    first = old.ask_many(cases(100), source="monday.csv")
    workspace.teamwork.set_policy("refunds", by="Lead", due_hours=4)
    before = workspace.status("refunds")
    workspace.rename("refunds", "returns", by="Lead")
    after = workspace.status("returns")
    assert (after.routes, after.waiting, workspace.systems()) == (before.routes, before.waiting, ["returns"])
    assert workspace.teamwork.policy("returns").due_hours == 4
    assert workspace.system("returns").ask(cases(1)[0]).id == first[0].id
    (claim,) = workspace.reviews.claim("Ann", filter=sv.Filter(system="returns"))
    workspace.reviews.answer(claim, "refund")
    workspace.teamwork.reopen(claim.decision_id, by="Lead", why="look again")
    assert workspace.status("returns").waiting == before.waiting
    assert claim.system == workspace.records.decision(first[0].id).system == "returns"
    with pytest.raises(NotFound, match="renamed “returns”"):
        workspace.system("refunds")
    with pytest.raises(Conflict, match="renamed “returns”"):
        old.ask(LARGE)
    build(workspace)
    assert workspace.status("refunds").decided == 0
    with pytest.raises(sv.SolviError, match="taken"):
        workspace.rename("returns", "refunds", by="Lead")


def test_asking_an_older_version_of_rules_does_not_make_it_live(workspace):
    question = sv.Question("route", "What now?", sv.Answer.yes_no())
    for then in ("yes", "no"):
        rows = [{"when": [{"column": "text", "op": "not_blank"}], "then": then}]
        sv.System(None, [question], storage=workspace, conditions=rows).save()
    assert workspace.system("route", version=1).ask({"text": "a"}).answer == "yes"
    assert workspace.system("route").ask({"text": "a"}).answer == "no"
    workspace.promote("route", 1)
    assert workspace.system("route").ask({"text": "a"}).answer == "yes"


def test_a_flag_is_not_lost_by_a_roll_back_or_by_a_change_that_was_prepared_before_it(workspace):
    second = build(workspace).revise(max_error=0.15)
    pending = workspace.prepare("refunds", conditions=LARGE_TO_PERSON)
    assert second.ask_many([case | {"received": None} for case in cases(60)])[0].drift
    for action in (pending.apply, lambda: workspace.promote("refunds", 1)):
        with pytest.raises(sv.SolviError, match="flag is up"):
            action()
    build(workspace, 800)
    with pytest.raises(sv.SolviError, match="flag is up for version 2"):
        workspace.promote("refunds", 1, restore_terms=True)
    back = workspace.prepare("refunds", version=2, restore_terms=True)
    assert [each.term for each in back.differences] == ["model", "promise", "flag"] and back.apply().number == 2
    assert workspace.status("refunds").health == "stopped"


def test_new_terms_do_not_bring_a_stopped_version_back_unseen(workspace):
    first = build(workspace, spot_checks=1.0)
    first.ask_many(cases(100))
    second = first.revise(conditions=LARGE_TO_PERSON)
    for claim in workspace.reviews.claim("Ann", 100):
        workspace.reviews.answer(claim, "refuse")
    with pytest.raises(sv.SolviError, match="flag is up for version 1"):
        second.revise(conditions=[])
    assert workspace.status("refunds").health == "over"  # not stopped: the mistakes were version 1's


def test_an_object_from_before_a_renaming_does_not_change_the_system_that_took_its_name(workspace):
    old = build(workspace, 100)
    workspace.rename("refunds", "returns", by="Lead")
    build(workspace, 100)
    for action in (lambda: old.revise(max_error=0.2), lambda: old.resume(by="Lead", why="mended")):
        with pytest.raises(Conflict, match="renamed “returns”"):
            action()


def test_a_renaming_during_a_build_leaves_no_system_under_the_old_name(workspace):
    build(workspace, 100)
    meanwhile = [lambda: workspace.rename("refunds", "returns", by="Lead")]
    with pytest.raises(Conflict, match="renamed “returns”"):
        build(workspace, 100, progress=lambda *_: meanwhile and meanwhile.pop()())
    assert workspace.systems() == ["returns"]


def test_systems_of_rules_keep_their_own_code_when_their_names_are_swapped(workspace, workspace_location):
    leave.system(workspace).ask(leave.case())
    leave.escalating(workspace).ask({"text": "a"})
    for old, new in (("leave", "spare"), ("claims", "leave"), ("spare", "claims")):
        workspace.rename(old, new, by="Lead")
    assert workspace.system("claims").ask(leave.case()).answer == "approve"
    assert workspace.system("leave").ask({"text": "a"}).by == "human"
    assert [len(workspace.versions.of(name)) for name in workspace.systems()] == [1, 1]
    with sv.Workspace(workspace_location) as restarted, pytest.raises(Conflict, match="renamed “claims”"):
        leave.system(restarted).ask(leave.case())


def test_a_condition_follows_a_renamed_label_into_the_next_model(workspace):
    build(workspace, conditions=refunds.CONDITIONS)
    workspace.teamwork.rename("refunds", "refuse", "decline", by="Lead")
    renamed = refunds.examples(700).replace("refuse", "decline")
    assert sv.build("decision", renamed, name="refunds", storage=workspace).conditions[1].then == "decline"
    workspace.promote("refunds", 1)
    assert live(workspace).conditions[1].then == "refuse"


def test_a_misspelt_key_is_refused_in_a_change_too(workspace):
    build(workspace, 100)
    with pytest.raises(sv.SolviError, match="Did you mean “request_id”"):
        workspace.prepare("refunds", key="requst_id")


@pytest.mark.only_on("sqlite")
def test_a_relearned_version_that_is_fitted_again_keeps_its_drawn_sample(workspace):
    build(workspace)
    workspace.promote("refunds", relearned(workspace))
    first = live(workspace).report
    for terms in ({"exclude": ["received"]}, {"slow": second_look}, {"slow": False}):
        workspace.prepare("refunds", **terms).apply()
    last = live(workspace).report
    assert (last.fit.sample, last.examples) == (first.fit.sample, first.examples) and "received" not in last.columns


def test_a_clock_that_jumps_back_puts_no_stale_case_into_the_sample(workspace, monkeypatch):
    system = build(workspace)
    system.ask_many(cases(200))
    monkeypatch.setattr("solvi_engine.ledger.chain.now", lambda: "2001-01-01T00:00:00.000000Z")
    changed = system.ask_many([case | {"customer_tier": "unheard of"} for case in cases(200, 6_000)])
    assert workspace.relearn("refunds").waiting
    drawn = {claim.decision_id for claim in workspace.reviews.peek(sv.Filter(cause="stopped", drawn=True), 500)}
    drawn |= {claim.decision_id for claim in workspace.reviews.peek(sv.Filter(cause="uncovered", drawn=True), 500)}
    assert len(drawn) == 100 and drawn <= {decision.id for decision in changed}
