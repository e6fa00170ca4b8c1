from concurrent.futures import ThreadPoolExecutor

import leave
import pytest

import solvi_engine as sv
from solvi_engine.errors import ReviewConflict


@pytest.fixture
def queued(workspace):
    texts = ["lost card", "Stolen CARD", "rate of €", "pay me", "hello"]
    return leave.escalating(workspace).ask_many({"text": text} for text in texts)


def finals(workspace):
    return list(workspace.records.export("claims")["final_answer"])


def test_an_answer_is_a_record_and_the_export_carries_it(workspace, queued):
    (claim,) = workspace.reviews.claim("Ann")
    assert (claim.decision_id, claim.input) == (queued[0].id, {"text": "lost card"})
    review = workspace.reviews.answer(claim, "PAY", note="seen it")
    assert workspace.records.get(review).kind == "review"
    first = workspace.records.export("claims").iloc[0]
    assert list(first[["answer", "answered_by", "final_answer", "reviewer", "review_note"]]) == [
        None,
        "human",
        "pay",
        "Ann",
        "seen it",
    ]
    assert workspace.reviews.backlog().waiting == 4
    assert workspace.verify().ok


def test_no_item_is_claimed_twice_by_competing_connections(workspace):
    leave.escalating(workspace).ask_many({"text": str(number)} for number in range(200))

    def work(name):
        taken = []
        with sv.Workspace(workspace.folder) as own:
            while claims := own.reviews.claim(name, 3):
                taken += [claim.decision_id for claim in claims]
        return taken

    with ThreadPoolExecutor(6) as pool:
        ids = [id for taken in pool.map(work, "ABCDEF") for id in taken]
    assert len(ids) == len(set(ids)) == 200


def test_a_claim_expires_and_then_belongs_to_whoever_took_it(workspace, queued):
    stale, still_free = workspace.reviews.claim("Ann", 2, seconds=-1)
    (taken,) = workspace.reviews.claim("Bob")
    assert taken.decision_id == stale.decision_id
    with pytest.raises(ReviewConflict, match="Bob now holds"):
        workspace.reviews.answer(stale, "pay")
    workspace.reviews.answer(taken, "refuse")
    workspace.reviews.answer(still_free, "pay")
    assert finals(workspace)[:2] == ["refuse", "pay"]


def test_the_same_answer_twice_is_one_record_and_another_is_refused(workspace, queued):
    (claim,) = workspace.reviews.claim("Ann")
    assert workspace.reviews.answer(claim, "pay") == workspace.reviews.answer(claim, "pay")
    with pytest.raises(ReviewConflict, match="Ann has already answered “pay”"):
        workspace.reviews.answer(claim, "refuse")
    assert len(workspace.reviews.history(claim.decision_id)) == 1


def test_undo_keeps_the_history_and_lets_the_case_be_answered_again(workspace, queued):
    (claim,) = workspace.reviews.claim("Ann")
    review = workspace.reviews.answer(claim, "pay")
    with pytest.raises(ReviewConflict):
        workspace.reviews.undo(review, reviewer="Bob")
    workspace.reviews.undo(review, reviewer="Ann")
    assert finals(workspace)[0] is None
    workspace.reviews.answer(claim, "refuse")
    workspace.reviews.undo(review, reviewer="Ann")  # a late repeat must not take back the new answer
    assert [record.kind for record in workspace.reviews.history(claim.decision_id)] == ["review", "undo", "review"]
    assert finals(workspace)[0] == "refuse"


def test_a_skipped_item_goes_to_others_with_its_note(workspace, queued):
    (claim,) = workspace.reviews.claim("Ann")
    workspace.reviews.skip(claim, note="ask legal")
    assert claim.decision_id not in [other.decision_id for other in workspace.reviews.claim("Ann", 9)]
    backlog = workspace.reviews.backlog(reviewer="Ann")
    assert (backlog.waiting, backlog.held_by_me, backlog.skipped) == (5, 4, 1)
    assert [other.decision_id for other in workspace.reviews.claim("Bob", 9)] == [claim.decision_id]
    assert b"ask legal" in workspace.reviews.history(claim.decision_id)[0].body


def test_a_new_label_must_be_meant_and_is_then_offered_to_everyone(workspace, queued):
    first, second = workspace.reviews.claim("Ann", 2)
    with pytest.raises(sv.SolviError, match="Did you mean “refuse”"):
        workspace.reviews.answer(first, "refuze")
    workspace.reviews.answer(first, "Fraud", new_label=True)
    workspace.reviews.answer(second, "fraud ")
    assert finals(workspace)[:2] == ["Fraud", "Fraud"]
    assert workspace.reviews.options(first.version, "route").options == ("pay", "refuse", "Fraud")


def test_a_bulk_answer_covers_the_filter_but_not_later_or_held_cases(workspace, queued):
    chosen = sv.Filter("claims", text="card", up_to=workspace.records.count())
    leave.escalating(workspace).ask({"text": "a later card"})
    workspace.reviews.claim("Bob")
    ids = workspace.reviews.answer_all("Ann", chosen, "refuse")
    assert finals(workspace) == [None, "refuse", None, None, None, None]
    workspace.reviews.undo(*ids, reviewer="Ann")
    assert workspace.reviews.backlog().waiting == 6


@pytest.mark.parametrize(("text", "count"), [("€", 1), ("text", 0), ("human", 0), ("%", 0), ("CARD", 2)])
def test_a_filter_searches_the_inputs_values_only(workspace, queued, text, count):
    assert workspace.reviews.backlog(sv.Filter(text=text)).waiting == count


def test_an_input_column_named_like_a_result_keeps_its_values(workspace):
    leave.escalating(workspace).ask({"text": "a", "answer": "theirs"})
    assert workspace.records.export("claims").loc[0, "answer (input)"] == "theirs"
