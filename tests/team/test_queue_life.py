"""What happens to the queue when colleagues, undos, changes to the system and the clock come between."""

import time

import leave
import pytest
from refunding import build, cases

import solvi_engine as sv
from solvi_engine.errors import ReviewConflict

pytestmark = pytest.mark.only_on("sqlite", "postgres")


@pytest.fixture
def ids(workspace):
    system = leave.escalating(workspace, ["pay", "refuse", "ask"])
    yield [decision.id for decision in system.ask_many({"text": f"case {n}"} for n in range(4))]
    assert workspace.verify().problems == []


def waiting(workspace, **fields):
    return [claim.decision_id for claim in workspace.reviews.peek(sv.Filter(**fields), 1_000)]


def test_a_reopened_case_says_why_and_goes_to_someone_else(workspace, ids):
    reviews = workspace.reviews
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="Ann")
    reviews.answer(reviews.claim("Ann")[0], "pay")
    workspace.teamwork.reopen(ids[0], by="Lead", why="forged")
    reopened = sv.Filter(cause="reopened")
    assert reviews.claim("Ann", filter=reopened) == []
    assert reviews.preview_all("Bob", sv.Filter())[0] == 0
    (claim,) = reviews.claim("Bob", filter=reopened)
    assert (claim.verdict.cause, claim.verdict.why) == (
        "reopened",
        "Lead sent it back: “forged” Ann had answered “pay”.",
    )
    reviews.release("Bob")
    reviews.unskip("Ann")  # someone who works alone is not locked out
    assert reviews.claim("Ann")[0].decision_id == ids[0]


def test_an_assignment_leaves_a_held_case_with_its_reviewer(workspace, ids):
    reviews = workspace.reviews
    held, ahead = reviews.claim("Ann", 2)
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="Bob")
    reviews.answer(held, "pay")
    reviews.take_back(held)
    reviews.answer(held, "refuse")
    assert reviews.renew([ahead]) == reviews.claim("Ann") == []
    reviews.release("Ann")
    with pytest.raises(ReviewConflict, match="someone else"):
        reviews.answer(ahead, "pay")


def test_a_first_opinion_is_withheld_and_a_lead_gets_the_disagreement_with_its_notes(workspace, ids):
    reviews = workspace.reviews
    first = workspace.records.get(reviews.answer(reviews.claim("Ann")[0], "pay", note="fine", second_opinion=True))
    assert [reviews.is_withheld(first, name) for name in ("Ann", "Bob", None)] == [False, True, True]
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="Ann")  # which must not leave it waiting for ever
    reviews.answer(reviews.claim("Bob")[0], "refuse", note="late")
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="Bob")
    assert not reviews.is_withheld(first, "Bob")
    (claim,) = reviews.claim("Lead", 9, filter=sv.Filter(disagreed=True))
    assert claim.notes == {"Ann": "fine", "Bob": "late"}
    assert waiting(workspace, disagreed=False) == ids[1:]


def test_a_bulk_answer_is_counted_as_it_is_given_and_undone_as_far_as_it_can_be(workspace, ids):
    reviews = workspace.reviews
    workspace.teamwork.set_policy("claims", by="Lead", second_opinions=1)
    reviews.claim("Ann")
    assert [reviews.preview_all(name, sv.Filter())[0] for name in ("Ann", "Bob")] == [4, 3]
    given = reviews.answer_all("Ann", sv.Filter(), "pay")
    assert reviews.preview_all("Bob", sv.Filter()) == (0, [])
    reviews.answer(reviews.claim("Bob")[0], "pay")
    assert reviews.last_bulk("Ann", "claims")[1:] == ("pay", given[1:], 1)
    assert reviews.undo(*given, reviewer="Ann", partly=True) == 3
    assert reviews.last_bulk("Ann", "claims").reviews == []
    assert reviews.last_bulk("Bob", "claims") is None


def test_a_definition_follows_its_label_and_its_system(workspace, ids):
    teamwork = workspace.teamwork
    for label in ("PAY", "refuse", "ask"):
        teamwork.define("claims", label, f"When to {label.lower()}.", by="Lead")
    teamwork.set_policy("claims", by="Lead", guidelines="Be kind.")
    teamwork.rename("claims", "pay", "settle", by="Lead")
    teamwork.rename("claims", "ask", "refuse", by="Lead")
    workspace.rename("claims", "damages", by="Lead")
    assert teamwork.definitions("damages", "route") == {"settle": "When to pay.", "refuse": "When to refuse."}
    teamwork.define("damages", "settle", " ", by="Lead")
    assert teamwork.definitions("damages", "route") == {"refuse": "When to refuse."}
    with pytest.raises(sv.SolviError, match="Did you mean “refuse”"):
        teamwork.define("damages", "refuze", "No.", by="Lead")


@pytest.mark.parametrize("hours", [-2, 2])
def test_a_clock_that_jumps_leaves_no_claim_stuck(workspace, ids, monkeypatch, hours):
    workspace.reviews.claim("Ann", 4)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + hours * 3_600)
    assert workspace.reviews.backlog(reviewer="Bob").held_by_others == 0
    assert len(workspace.reviews.claim("Bob", 4)) == 4
    assert workspace.reviews.claim("Cy") == []


def test_the_queue_carries_the_key_and_a_reopened_spot_check_stays_blind(workspace):
    build(workspace, key="request_id").ask_many(cases(300))
    (claim,) = workspace.reviews.claim("Ann", filter=sv.Filter(cause="spot_check"))
    assert waiting(workspace, text=claim.case_key.lower()) == [claim.decision_id]
    assert set(workspace.reviews.common_answers(claim)) <= set(claim.asked.answer.options)
    workspace.reviews.answer(claim, claim.asked.answer.options[0])
    workspace.teamwork.reopen(claim.decision_id, by="Lead", why="a slip")
    (again,) = workspace.reviews.peek(sv.Filter(cause="reopened"))
    assert (again.verdict.candidates, "system" in again.verdict.why) == ((), False)
    assert claim.decision_id in waiting(workspace, cause="spot_check")


def test_a_settled_dispute_can_be_taken_back(workspace):
    for teller, tier in (("crm", "vip"), ("Bob", "basic")):
        workspace.knowledge.tell(("c1", "tier", tier), source="person", by=teller)
    (claim,) = workspace.reviews.claim("Ann")
    workspace.reviews.answer(claim, "vip")
    workspace.reviews.take_back(claim)
    assert waiting(workspace, text="c1") == []  # a fact has no input to search
    workspace.reviews.answer(claim, "basic")
    assert workspace.knowledge.value("c1", "tier") == "basic"


def test_the_only_admin_who_can_sign_in_stays(workspace):
    accounts = workspace.accounts
    accounts.add("Ann", "admin", "a long password")
    accounts.add("bob@example.com", "admin")
    for step in (lambda: accounts.remove("ann"), lambda: accounts.change("Ann", role="reviewer")):
        with pytest.raises(sv.SolviError, match="admin who can sign in"):
            step()
    accounts.start_session("bob@example.com")
    accounts.remove("Ann")


def test_a_lead_can_side_with_a_new_label_that_is_not_final_yet(workspace, ids):
    reviews = workspace.reviews
    reviews.answer(reviews.claim("Ann")[0], "fraud", new_label=True, second_opinion=True)
    (second,) = reviews.claim("Bob")
    assert "fraud" not in reviews.options_of(second).options  # which would give the first answer away
    reviews.answer(second, "pay")
    (claim,) = reviews.claim("Lead")
    assert reviews.options_of(claim).options == ("pay", "refuse", "ask", "fraud")
    reviews.answer(claim, "fraud")
    assert workspace.records.decision(ids[0]).final["route"].answer == "fraud"


def test_a_label_that_is_renamed_between_two_opinions_is_no_disagreement(workspace):
    decision = leave.escalating(workspace).ask({"text": "a"})
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "refuse", second_opinion=True)
    workspace.teamwork.rename("claims", "refuse", "deny", by="Lead")
    workspace.reviews.answer(workspace.reviews.claim("Bob")[0], "deny")
    assert workspace.records.decision(decision.id).final["route"].answer == "deny"
    assert workspace.reviews.backlog().waiting == 0 and workspace.verify().ok
