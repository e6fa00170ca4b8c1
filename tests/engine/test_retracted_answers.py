"""A change to knowledge reaches people's answers, the reviewer's screen and disputes."""

from datetime import date
from decimal import Decimal

import pytest
from layer.mock_llm import MockLLM

import solvi_engine as sv
from solvi_engine.errors import OutdatedCase

STAFF = {"why": "the wrong file", "by": "Lead"}
DISPUTES, REFUNDS = sv.Filter("Disputed facts"), sv.Filter("refunds")


@pytest.fixture
def system(workspace):
    """A blocked customer goes to a person, and so does a large amount."""
    catalog = sv.Catalog()

    @catalog.fn
    def standing(knowledge, customer):
        return knowledge.value(customer, "blocked", "no")

    @catalog.rule("decision")
    def decision(standing, amount=0):
        return None if standing == "yes" or amount > 100 else "refund" if standing == "no" else "refuse"

    question = sv.Question("decision", "Refund?", sv.Answer.choice(["refund", "refuse"]))
    yield sv.System(catalog, [question], name="refunds", storage=workspace)
    assert (workspace.verify().problems, workspace.replay().problems) == ([], [])


def tell(workspace, value, by="crm", **options):
    return workspace.knowledge.tell(("C-44", "blocked", value), source="person", by=by, **options)


def answer(workspace, reviewer, given, filter=REFUNDS, **options):
    (claim,) = workspace.reviews.claim(reviewer, filter=filter)
    return workspace.reviews.answer(claim, given, **options)


def final(workspace, decision):
    found = workspace.records.decision(decision.id).final["decision"]
    return found.answer, found.reviewer, found.waiting


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
@pytest.mark.parametrize(("amount", "now"), [(10, "refund"), (500, None)])
def test_an_answer_given_with_the_fact_on_screen_goes_back_and_an_undo_restores_it(workspace, system, amount, now):
    fact, decision = tell(workspace, "yes"), system.ask({"customer": "C-44", "amount": amount})
    review = answer(workspace, "Ann", "refuse")
    cursor = workspace.records.changes().cursor
    with MockLLM() as endpoint:
        endpoint.usual = (200, {}, {})
        workspace.webhooks.add(endpoint.url)
        done = workspace.knowledge.retract(fact, **STAFF)
        (change,) = done.answer_changes
        assert (change.answered["decision"].review, change.after["decision"].answer) == (review, now)
        row = done.table().iloc[0]
        assert list(row[["before", "before_by", "reviewer", "customer"]]) == ["refuse", "human", "Ann", "C-44"]
        (fed,) = workspace.records.changes(since=cursor).decisions
        assert (fed.final["decision"].answer, final(workspace, decision)) == (None, (None, None, True))

        (claim,) = workspace.reviews.peek()
        (revision,) = claim.revisions
        assert (revision.how, revision.by, revision.why) == ("retraction", "Lead", "the wrong file")
        assert (revision.facts, revision.answers["decision"].answer) == (
            (("C-44", "blocked", "yes", "not known"),),
            now,
        )
        assert ([*map(str, claim.trace.reads)], claim.trace.facts) == (["C-44: blocked is not known"], {})
        assert "Ann answered “refuse”" in claim.verdict.why

        assert workspace.knowledge.undo(done.id, **STAFF).restored_answers == 1
        assert final(workspace, decision) == ("refuse", "Ann", False)
        while workspace.webhooks.deliver():
            pass
    assert [each["type"] for each in endpoint.requests] == ["review.withdrawn", "decision.changed", "decision.restored"]
    assert [each.how for each in workspace.knowledge.revisions(decision.id)] == ["retraction", "undo"]


def test_an_undo_sends_back_the_answers_given_in_between(workspace, system):
    fact, decision = tell(workspace, "no"), system.ask({"customer": "C-44"})
    done = workspace.knowledge.correct(fact, "for good", **STAFF)
    answer(workspace, "Bob", "refuse")
    (change,) = workspace.knowledge.undo(done.id, **STAFF).answer_changes
    assert (change.answered["decision"].reviewer, final(workspace, decision)) == ("Bob", (None, None, True))
    assert workspace.reviews.peek()[0].verdict.candidates == (("refund", 1.0),)


def test_a_first_opinion_goes_back_too_but_not_where_the_value_stays(workspace, system):
    one, other = tell(workspace, "yes"), tell(workspace, "yes", by="desk")
    system.ask({"customer": "C-44"})
    answer(workspace, "Ann", "refuse", second_opinion=True)
    assert len(workspace.knowledge.retract(one, **STAFF).justification_only) == 1
    assert workspace.reviews.claim("Ann") == []
    assert len(workspace.knowledge.retract(other, **STAFF).answered) == 1
    assert len(workspace.reviews.claim("Ann")) == 1


def test_a_case_that_changed_in_the_reviewers_hands_takes_no_answer(workspace, system):
    fact, _ = tell(workspace, "yes"), system.ask({"customer": "C-44"})
    (claim,) = workspace.reviews.claim("Ann")
    workspace.knowledge.retract(fact, **STAFF)
    assert workspace.reviews.renew([claim]) == []
    with pytest.raises(OutdatedCase):
        workspace.reviews.answer(claim, "refuse")
    assert answer(workspace, "Ann", "refund")


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_an_undo_does_not_bring_back_the_answer_of_a_retracted_reviewer(workspace, system):
    fact, decision = tell(workspace, "yes"), system.ask({"customer": "C-44"})
    answer(workspace, "Ann", "refuse")
    first = workspace.knowledge.retract(fact, **STAFF)
    second = workspace.knowledge.retract_teller("Ann", **STAFF)
    workspace.knowledge.undo(first.id, **STAFF)
    assert final(workspace, decision) == (None, None, True)
    workspace.knowledge.undo(second.id, **STAFF)
    assert final(workspace, decision) == ("refuse", "Ann", False)


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_settling_a_dispute_updates_its_cases_and_flags_those_that_read_the_loser(workspace, system):
    tell(workspace, "for good")
    early = system.ask({"customer": "C-44"})
    tell(workspace, "yes", by="desk")
    waiting = system.ask({"customer": "C-44"})
    tell(workspace, "no", by="desk")
    review = answer(workspace, "Ann", "no", DISPUTES, note="I rang them")
    claims = workspace.reviews.peek()
    assert [(c.decision_id, c.verdict.candidates) for c in claims] == [
        (d.id, (("refund", 1.0),)) for d in (early, waiting)
    ]
    told = [(r.how, r.by, r.why, *r.facts[0][2:]) for claim in claims for r in claim.revisions]
    assert told == [("settlement", "Ann", "I rang them", old, "no") for old in ("for good", "disputed")]
    assert "settle" not in claims[1].verdict.why

    workspace.reviews.undo(review, reviewer="Ann")
    assert final(workspace, early) == ("refuse", None, False)
    assert "yet to settle" in workspace.reviews.peek(REFUNDS)[0].verdict.why


@pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])
def test_a_fact_that_is_read_only_after_a_retraction_can_be_retracted_in_turn(workspace):
    knowledge, catalog = workspace.knowledge, sv.Catalog()
    own, parents = (knowledge.tell((of, "tier", "vip"), source="person", by="crm") for of in ("branch", "parent"))
    catalog.rule("decision")(
        lambda knowledge: knowledge.value("branch", "tier") or knowledge.value("parent", "tier", "no")
    )
    decision = sv.System(
        catalog, [sv.Question("decision", "?", sv.Answer.choice(["vip", "no"]))], storage=workspace
    ).ask({})
    assert len(knowledge.retract(own, **STAFF).justification_only) == 1
    done = knowledge.retract(parents, **STAFF)
    assert (len(done.answer_changes), workspace.reviews.peek()[0].revisions[-1].answers["decision"].answer) == (1, "no")
    knowledge.undo(done.id, **STAFF)
    assert (final(workspace, decision), workspace.verify().problems) == (("vip", None, False), [])


@pytest.mark.parametrize(
    ("claims", "typed", "stored"),
    [
        ((500, 700), "900", 900),
        ((500, 700), 900, 900),
        (("none", 700), "900", 900),
        (("none", 700), "unlimited", "unlimited"),
        (("007", "008"), "009", "009"),
        ((Decimal("1.10"), Decimal("1.20")), "1.30", Decimal("1.30")),
        ((date(2026, 1, 1), date(2026, 1, 2)), "2026-01-03", date(2026, 1, 3)),
    ],
)
def test_a_typed_settlement_is_of_its_claims_kind(claims, typed, stored):
    knowledge = sv.Knowledge()
    workspace = knowledge.storage
    for value, by in zip(claims, "ab", strict=True):
        tell(workspace, value, by)
    (claim,) = workspace.reviews.claim("Ann")
    if not any(isinstance(value, str) for value in claims):
        with pytest.raises(sv.SolviError, match="plenty"):
            workspace.reviews.answer(claim, "plenty", new_label=True)
    workspace.reviews.answer(claim, typed, new_label=True)
    tell(workspace, stored, "c")
    assert (repr(knowledge.value("C-44", "blocked")), knowledge.disputes()) == (repr(stored), [])


def test_a_corrected_value_lists_the_decisions_that_now_rest_on_it(workspace, system):
    knowledge = workspace.knowledge
    wrong, decision = tell(workspace, "yes"), system.ask({"customer": "C-44"})
    knowledge.correct(wrong, "no", **STAFF)
    newer = tell(workspace, "maybe", supersede=True)
    right = knowledge.history("C-44", "blocked")[1].id
    assert [[one.id for one in knowledge.readers(id)] for id in (wrong, right, newer)] == [[decision.id]] * 2 + [[]]
