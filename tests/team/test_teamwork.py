import leave
import pytest
from layer.mock_llm import MockLLM

import solvi_engine as sv
from solvi_engine.errors import ReviewConflict


@pytest.fixture
def ids(workspace):
    system = leave.escalating(workspace, ["pay", "refuse", "ask"])
    yield [decision.id for decision in system.ask_many({"text": f"case {n}"} for n in range(6))]
    assert workspace.verify().problems == []


def claimed(workspace, name, **options):
    claims = workspace.reviews.claim(name, 100, **options)
    workspace.reviews.release(name)
    return [claim.decision_id for claim in claims]


def final(workspace, id):
    return workspace.records.decision(id).final["route"]


def test_priority_comes_before_age_and_an_assigned_case_goes_to_nobody_else(workspace, ids):
    assert workspace.teamwork.assign(sv.Filter(text="case 4"), by="Lead", priority="high") == 1
    workspace.teamwork.assign(sv.Filter(text="case 0"), by="Lead", to="Bob")
    assert claimed(workspace, "Ann") == [ids[n] for n in (4, 1, 2, 3, 5)]
    assert claimed(workspace, "Bob", filter=sv.Filter(assignee="Bob")) == [ids[0]]
    assert workspace.reviews.backlog(reviewer="Ann").meant_for_others == 1
    assert len(workspace.reviews.answer_all("Ann", sv.Filter(), "pay")) == 5
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="")
    assert claimed(workspace, "Ann") == [ids[0]]


def test_a_second_opinion_is_blind_and_a_disagreement_goes_to_a_lead(workspace, ids):
    reviews = workspace.reviews
    workspace.teamwork.set_policy("claims", by="Lead", second_opinions=1)
    first = reviews.claim("Ann", 2)
    given = [reviews.answer(claim, "pay") for claim in first]
    assert reviews.answer(first[0], "pay") == given[0]
    assert (final(workspace, ids[0]).answer, final(workspace, ids[0]).waiting) == (None, True)
    assert claimed(workspace, "Ann") == ids[2:]

    same, other = reviews.claim("Bob", 2, lead=False)
    assert (same.decision_id, same.disagreement) == (ids[0], {})
    reviews.answer(same, "pay", lead=False)
    assert reviews.answer(other, "refuse") == reviews.answer(other, "refuse")
    assert (final(workspace, ids[0]).answer, final(workspace, ids[1]).answer) == ("pay", None)
    with pytest.raises(ReviewConflict, match="colleague has answered"):
        reviews.undo(given[1], reviewer="Ann")
    assert claimed(workspace, "Cy", lead=False) == ids[2:]

    (settling,) = reviews.claim("Lead")
    assert settling.disagreement == {"Ann": "pay", "Bob": "refuse"}
    reviews.undo(reviews.answer(settling, "pay"), reviewer="Lead")
    reviews.answer(settling, "ask")
    assert (final(workspace, ids[1]).answer, final(workspace, ids[1]).reviewer) == ("ask", "Lead")
    standings = {s.reviewer: (s.answers, s.compared, s.agreed) for s in workspace.teamwork.standings()}
    assert standings == {"Ann": (2, 2, 1), "Bob": (2, 2, 1), "Lead": (1, 0, 0)}


def test_a_second_opinion_on_request_or_on_a_share(workspace, ids):
    (claim,) = workspace.reviews.claim("Ann")
    workspace.reviews.undo(workspace.reviews.answer(claim, "pay", second_opinion=True), reviewer="Ann")
    assert workspace.reviews.peek()[0].second_opinion
    again = workspace.reviews.answer(claim, "pay")
    assert final(workspace, ids[0]).waiting  # the undo kept the request
    workspace.reviews.undo(again, reviewer="Ann")
    workspace.reviews.answer(claim, "pay", second_opinion=False)
    assert final(workspace, ids[0]).answer == "pay"
    workspace.teamwork.set_policy("claims", by="Lead", second_opinions=0.3)
    leave.escalating(workspace, ["pay", "refuse", "ask"]).ask_many({"text": "x"} for _ in range(295))
    for claim in workspace.reviews.claim("Ann", 300):
        workspace.reviews.answer(claim, "pay")
    assert 50 < workspace.reviews.backlog().waiting < 130


def test_reopening_keeps_the_history_and_reaches_answers_given_alone(workspace, ids):
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "pay")
    workspace.teamwork.reopen(ids[0], by="Lead", why="new evidence")
    with pytest.raises(ReviewConflict, match="already"):
        workspace.teamwork.reopen(ids[0], by="Lead", why="again")
    workspace.reviews.answer(workspace.reviews.claim("Bob")[0], "refuse")
    assert [record.kind for record in workspace.reviews.history(ids[0])] == ["review", "reopen", "review"]
    alone = leave.system(workspace).ask(leave.case())
    workspace.teamwork.reopen(alone.id, by="Lead", why="a complaint")
    (claim,) = workspace.reviews.claim("Ann", filter=sv.Filter("leave"))
    assert "had answered “approve”" in claim.verdict.why


def test_renaming_and_merging_labels_lose_no_work(workspace, ids):
    claims = workspace.reviews.claim("Ann", 4)
    for claim, answer in zip(claims, ["pay", "ask", "Payy"], strict=False):
        workspace.reviews.answer(claim, answer, new_label=True)
    workspace.teamwork.rename("claims", "Payy", "pay", by="Lead")
    workspace.teamwork.rename("claims", "pay", "Settle", by="Lead")
    workspace.reviews.answer(claims[3], "pay")  # from a page that was open before
    assert [final(workspace, id).answer for id in ids[:4]] == ["Settle", "ask", "Settle", "Settle"]
    assert workspace.reviews.options_of(claims[0]).options == ("Settle", "refuse", "ask")


def test_due_times_and_guidelines(workspace, ids):
    workspace.teamwork.set_policy("claims", by="Lead", guidelines="Pay when in doubt.", due_hours=1)
    assert workspace.teamwork.overdue("claims") == 0
    workspace.teamwork.set_policy("claims", by="Lead", due_hours=1e-9)
    assert workspace.teamwork.overdue("claims") == 6
    assert workspace.teamwork.policy("claims").guidelines == "Pay when in doubt."
    for wrong in ({"second_opinions": 20}, {"due_hours": "2"}, {"due_hours": float("nan")}, {"guidelines": ["a"]}):
        with pytest.raises(sv.SolviError, match="share from 0 to 1"):
            workspace.teamwork.set_policy("claims", by="Lead", **wrong)


def test_a_misspelt_priority_does_not_pick_every_case():
    with pytest.raises(sv.SolviError, match="Did you mean “high”"):
        sv.Filter(priority="hihg")


@pytest.mark.parametrize("leaves", [lambda team: team.remove("Bob"), lambda team: team.change("Bob", role="viewer")])
def test_the_cases_of_someone_who_can_no_longer_review_go_to_anyone(workspace, ids, leaves):
    workspace.accounts.add("Lead", "admin")
    workspace.accounts.add("Bob", "reviewer")
    workspace.teamwork.assign(sv.Filter(), by="Lead", to="Bob")
    workspace.reviews.claim("Bob", 2)
    workspace.accounts.change("Bob", role="admin")
    assert claimed(workspace, "Lead") == []
    leaves(workspace.accounts)
    assert claimed(workspace, "Lead") == ids


def test_a_webhook_hears_of_an_answer_that_a_retraction_takes_back(workspace, ids):
    hostile = "<script>'; DROP TABLE queue; --\x1b[2J\r\nX-Header: =1+1"
    with MockLLM() as endpoint:
        endpoint.usual = (200, {}, {})
        workspace.webhooks.add(endpoint.url)
        workspace.reviews.answer(workspace.reviews.claim(hostile)[0], hostile, new_label=True)
        workspace.knowledge.retract_teller(hostile, by="Lead", why="careless")
        assert [workspace.webhooks.deliver() for _ in range(3)] == [1, 1, 0]
    events = [(event["type"], event["data"]["decision_id"], event["data"].get("answer")) for event in endpoint.requests]
    assert events == [("review.answered", ids[0], hostile), ("review.withdrawn", ids[0], None)]


@pytest.mark.parametrize(
    "slip",
    [
        lambda workspace: workspace.accounts.add("Ann", "admin", by=7),
        lambda workspace: workspace.knowledge.tell_many([("a", "b", 1)], source="spec", by="Ann", name=2027),
        lambda workspace: workspace.knowledge.retract_teller("Ann", since=2027, preview=True),
        lambda workspace: workspace.reviews.claim("\ud800"),
        lambda workspace: workspace.accounts.sign_in("\ud800", "\ud800"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_and_damages_no_record(workspace, ids, slip):
    count = workspace.records.count()
    with pytest.raises(sv.SolviError):
        slip(workspace)
    assert workspace.records.count() == count


def test_a_bulk_answer_gets_its_share_of_second_opinions(workspace, ids):
    workspace.teamwork.set_policy("claims", by="Lead", second_opinions=1)
    assert len(workspace.reviews.answer_all("Ann", sv.Filter("claims"), "pay")) == len(ids)
    assert claimed(workspace, "Bob", lead=False) == ids
