"""A case is decided and queued once, however often it arrives."""

from concurrent.futures import ThreadPoolExecutor

import leave
import pytest
from refunding import answer_all, build, cases

import solvi_engine as sv
from solvi_engine.errors import ReviewConflict
from solvi_workbench.data.contracts import CLAUSES, contracts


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
