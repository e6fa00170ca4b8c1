"""A case is decided and queued once, however often it arrives."""

from concurrent.futures import ThreadPoolExecutor

import leave
import pytest
from refunding import answer_all, build, cases

import solvi_engine as sv
from solvi_engine.errors import ReviewConflict
from solvi_workbench.data.contracts import CLAUSES, contracts
from solvi_workbench.data.products import pairs


@pytest.fixture
def keyed(workspace):
    """It hands every case to a person."""
    rules = leave.escalating(None)
    return sv.System(rules.catalog, rules.questions, name="claims", storage=workspace, key="id")


def ids(decisions):
    return [decision.id for decision in decisions]


def waiting(workspace):
    return sorted(claim.input["text"] for claim in workspace.reviews.peek(limit=100))


def test_an_unchanged_case_gets_its_decision_back_and_a_changed_one_closes_it(workspace, keyed):
    first = keyed.ask({"id": 17, "text": "a", "amount": 42})
    again = keyed.ask({"id": "17", "text": "a", "amount": "42", "note": ""})
    assert (again.id, again.repeated, first.repeated) == (first.id, True, False)
    (claim,) = workspace.reviews.claim("Ann")
    changed = keyed.ask({"id": 17, "text": "b", "amount": 42})
    assert changed.id != first.id and waiting(workspace) == ["b"]
    stored = workspace.records.decision(first.id)
    assert (stored.key, stored.closed.how, stored.final["route"].waiting) == ("17", "replaced", False)
    with pytest.raises(ReviewConflict, match=f"decided again, as {changed.id}"):
        workspace.reviews.answer(claim, "pay")
    assert len({keyed.ask({"text": "no key"}).id for _ in range(2)}) == 2


def test_overlapping_files_and_a_file_with_a_cases_history_add_only_what_is_new(workspace, keyed):
    rows = [{"id": id, "text": text} for id, text in ((1, "a"), (2, "b"), (2, "b"), (3, "old"), (3, "new"), (4, "d"))]
    monday = keyed.ask_many(rows[:5], source="monday.csv")
    assert monday[1].id == monday[2].id and waiting(workspace) == ["a", "b", "new"]
    for _ in range(2):
        tuesday = keyed.ask_many(rows[1:], source="tuesday.csv")
        assert ids(tuesday[:4]) == ids(monday[1:]) and waiting(workspace) == ["a", "b", "d", "new"]


def test_the_same_case_or_file_at_the_same_moment_is_decided_once(workspace, keyed):
    plain = [{"text": f"case {number}"} for number in range(50)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(ids(pool.map(keyed.ask, [{"id": 1, "text": "a"}] * 8)))) == 1
        assert len({tuple(ids(each)) for each in pool.map(lambda n: keyed.ask_many(plain, source=n), "abcd")}) == 1
    assert workspace.reviews.backlog().waiting == 51


def test_a_known_file_is_decided_again_only_on_request_and_then_waits_once(workspace):
    system, rows = leave.escalating(workspace), [{"text": "a"}, {"text": "b"}]
    first = system.ask_many(rows, source="a.csv")
    assert ids(system.ask_many(rows, source="copy of a.csv")) == ids(first)
    second = system.ask_many(rows, source="a.csv", again=True)
    assert not set(ids(second)) & set(ids(first)) and waiting(workspace) == ["a", "b"]
    assert ids(system.ask_many(rows, source="a.csv")) == ids(second)


def test_a_withdrawn_batch_leaves_the_queue_and_the_counts_and_what_it_replaced_stands_again(workspace, keyed):
    keyed.ask_many([{"id": 1, "text": "one"}, {"id": 2, "text": "two"}], source="right.csv")
    wrong = [{"id": id, "text": "wrong"} for id in (1, 2, 3)]
    decided = keyed.ask_many(wrong, source="wrong.csv")
    keyed.ask({"id": 2, "text": "latest"})
    batch = workspace.records.batches()[0]
    assert [workspace.withdraw(batch.id, by="Lead", why="the wrong file") for _ in range(2)] == [3, 0]
    assert waiting(workspace) == ["latest", "one"] and workspace.status("claims").decided == 3
    assert workspace.records.batches()[0].withdrawn and keyed.ask({"id": 1, "text": "one"}).repeated
    with pytest.raises(ReviewConflict, match="withdrawn"):
        workspace.teamwork.reopen(decided[2].id, by="Lead", why="no")
    assert not any(decision.repeated for decision in keyed.ask_many(wrong, source="wrong.csv"))


def test_a_withdrawn_batch_is_neither_a_check_nor_an_example(workspace):
    system = build(workspace, spot_checks=1.0)
    system.ask_many(cases(200), source="wrong.csv")
    for claim in workspace.reviews.claim("Ann", 200):
        workspace.reviews.answer(claim, "refuse")
    assert workspace.status("refunds").health == "stopped"
    workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why="the wrong file")
    assert workspace.status("refunds").health == "holding"
    system.ask_many(cases(200, 6_000))
    answer_all(workspace)
    assert "200 labelled decisions" in workspace.relearn("refunds").system.explain()


def test_a_backlog_is_decided_again_where_the_live_version_answers_it(workspace):
    strict = build(workspace, max_error=0.001, key="request_id", spot_checks=0.2)
    first = strict.ask_many(cases(200), source="monday.csv")
    (held,) = workspace.reviews.claim("Ann")
    strict.revise(max_error=0.1)
    expected = workspace.redecide("refunds", preview=True)
    assert expected.waiting == 199 and 100 < expected.answered < 199 and workspace.reviews.backlog().waiting == 200
    assert workspace.redecide("refunds") == expected and workspace.redecide("refunds").answered == 0
    checks = workspace.reviews.backlog(sv.Filter(cause="spot_check")).waiting
    assert checks > 10 and workspace.reviews.backlog().waiting == 200 - expected.answered + checks
    workspace.reviews.answer(held, "refund")
    resent = workspace.system("refunds").ask_many(cases(200), source="monday.csv")
    assert sum(decision.by == "s1" for decision in resent) == expected.answered and resent[0].id == first[0].id
    assert all(decision.repeated for decision in resent)


def test_a_priority_is_given_at_intake(workspace, keyed):
    keyed.ask_many([{"text": "later"}], priority="low")
    keyed.ask({"text": "usual"})
    keyed.ask({"text": "urgent"}, priority="high")
    assert [claim.input["text"] for claim in workspace.reviews.claim("Ann", 3)] == ["urgent", "usual", "later"]
    with pytest.raises(sv.SolviError, match="no priority"):
        keyed.ask({"text": "a"}, priority="urgent")


def test_a_misspelt_key_is_refused(workspace):
    with pytest.raises(sv.SolviError, match="Did you mean “request_id”"):
        build(workspace, key="requst_id")


@pytest.mark.only_on("sqlite")
def test_a_system_with_several_questions_replays_after_a_restart(workspace, workspace_location):
    system = sv.build(list(CLAUSES), contracts(60), document="text", max_risk=0.1, name="c", storage=workspace)
    texts = [{"text": text} for text in contracts(14, seed=1)["text"]]
    for case in texts[:10]:
        system.ask(case)
    with sv.Workspace(workspace_location) as reopened:
        reopened.system("c").ask(texts[10])
        reopened.system("c").ask_many(texts[11:])
    assert workspace.replay().count == 14


def test_a_file_that_overlapped_an_earlier_one_is_known_as_a_whole(workspace, keyed):
    keyed.ask({"id": 1, "text": "a"})
    rows = [{"id": 1, "text": "a"}, {"text": "no key"}, {"id": 2, "text": "b"}]
    first = keyed.ask_many(rows, source="a.csv")
    keyed.ask({"id": 1, "text": "changed since"})
    assert ids(keyed.ask_many(rows, source="a.csv")) == ids(first)
    assert waiting(workspace) == ["b", "changed since", "no key"]


def test_the_erased_rows_of_a_file_are_decided_anew_once(workspace):
    system, rows = leave.escalating(workspace), [{"text": text} for text in "abc"]
    workspace.erase(system.ask_many(rows, source="a.csv")[1].id, by="Lead", why="asked")
    assert [decision.repeated for decision in system.ask_many(rows, source="a.csv")] == [True, False, True]
    assert all(decision.repeated for decision in system.ask_many(rows, source="a.csv"))
    assert [workspace.withdraw(batch.id, by="Lead", why="wrong") for batch in workspace.records.batches()] == [1, 3]
    assert waiting(workspace) == []


def test_a_case_whose_replaced_decision_is_erased_is_still_known(workspace, keyed):
    old, new = (keyed.ask({"id": 1, "text": text}) for text in "ab")
    workspace.erase(old.id, by="Lead", why="asked")
    assert keyed.ask({"id": 1, "text": "b"}).id == new.id and waiting(workspace) == ["b"]


def test_an_id_in_another_column_is_another_case(workspace, keyed):
    keyed.ask({"id": 1, "ticket": 7, "text": "a"})
    by_ticket = sv.System(keyed.catalog, keyed.questions, name="claims", storage=workspace, key="ticket")
    by_ticket.ask({"id": 2, "ticket": 1, "text": "b"})
    assert waiting(workspace) == ["a", "b"]


def test_a_long_history_under_one_key_waits_once(workspace, keyed):
    rows = [{"id": 1, "text": "a", "items": [{"count": number}]} for number in range(300)]
    first = keyed.ask_many(rows)
    assert ids(keyed.ask_many(rows)) == ids(first) and waiting(workspace) == ["a"]


def test_withdrawing_a_file_also_withdraws_what_a_backlog_made_of_its_cases(workspace):
    strict = build(workspace, max_error=0.001, key="request_id", spot_checks=0.5)
    for first in (5_000, 6_000, 7_000):
        strict.ask_many(cases(20, first), source="cases.csv", priority="high")
    wrong = workspace.records.batches()[1]
    strict.revise(max_error=0.1)
    assert workspace.redecide("refunds").answered > 40
    workspace.withdraw(wrong.id, by="Lead", why="the wrong file")
    standing = [each.key for each in workspace.records.decisions("refunds") if not each.closed]
    assert sorted(standing) == [case["request_id"] for case in cases(20) + cases(20, 7_000)]
    assert workspace.reviews.backlog(sv.Filter(priority="high")).waiting == workspace.reviews.backlog().waiting > 0
    assert [batch.withdrawn for batch in workspace.records.batches()] == [False, False, True, False]


def test_a_backlog_of_an_earlier_model_is_no_sample_of_todays_cases(workspace):
    build(workspace, max_error=0.001).ask_many(cases(250))
    build(workspace, 800)
    assert workspace.redecide("refunds").answered > 150
    with pytest.raises(sv.SolviError, match="there have been 0 since"):
        workspace.relearn("refunds")


def test_relearning_draws_again_once_its_sample_is_withdrawn(workspace):
    build(workspace).ask_many(cases(200), source="wrong.csv")
    assert workspace.relearn("refunds").waiting
    workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why="the wrong file")
    assert workspace.status("refunds").labels_wanted is None
    workspace.system("refunds").ask_many(cases(200, 6_000))
    assert workspace.relearn("refunds").waiting


def test_the_oldest_waiting_case_is_found_whatever_its_priority(workspace, keyed):
    first = keyed.ask({"text": "old"}, priority="low")
    keyed.ask({"text": "new"}, priority="high")
    assert workspace.status("claims").oldest == workspace.records.decision(first.id).time


def test_a_retraction_and_its_undo_leave_closed_and_archived_cases_out_of_the_queue(workspace):
    steps = sv.Catalog()
    steps.rule("vip")(lambda knowledge, customer: "yes" if knowledge.value(customer, "tier") else "no")
    system = sv.System(steps, [sv.Question("vip", "A VIP?", sv.Answer.yes_no())], storage=workspace, key="id")
    fact = workspace.knowledge.tell(("Ann", "tier", "gold"), source="person", by="Lead")
    _, standing = (system.ask({"id": 1, "customer": "Ann", "text": text}) for text in "ab")
    workspace.archive("vip", by="Lead")
    retraction = workspace.knowledge.retract(fact, by="Lead", why="wrong")
    assert [each.decision_id for each in retraction.answer_changes] == [standing.id] and waiting(workspace) == []
    workspace.unarchive("vip", by="Lead")
    assert waiting(workspace) == ["b"]
    system.ask({"id": 1, "customer": "Ann", "text": "c"})
    workspace.knowledge.undo(retraction.id, by="Lead", why="it was right")
    assert waiting(workspace) == ["c"]


@pytest.mark.only_on("sqlite")
def test_a_withdrawn_match_is_nobodys_counterpart(workspace):
    system = sv.build("same", pairs(150), max_risk=0.2, one_counterpart=True, storage=workspace)
    rows = pairs(20, seed=1).drop(columns="same").to_dict("records")
    match = next(row for row in rows if system.preview(row).answer == "yes")
    name = system.spec.settings.pairs.fields[0][2]
    rival = match | {name: f"{match[name]} x"}
    system.ask_many([match], source="wrong.csv")
    assert system.preview(rival).verdicts["same"].cause == "rival"
    workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why="the wrong file")
    assert system.ask(rival).answer == "yes"


def test_two_files_that_differ_only_in_how_a_key_is_written_are_two_files(workspace, keyed):
    for id in ("2024.0050", "2024.005"):
        assert not keyed.ask_many([{"id": id, "text": "a"}], source="a.csv")[0].repeated
    assert waiting(workspace) == ["a", "a"]
