from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_workbench.data import refunds

LANE = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
STAFF = {"why": "wrong", "by": "Lead"}


def router(workspace):
    catalog = sv.Catalog()

    @catalog.fn
    def tier(knowledge, customer):
        return knowledge.value(customer, "tier", "none")

    @catalog.rule("lane")
    def lane(tier, urgent=False):
        return "priority" if urgent or tier in ("vip", "gold") else "standard"

    return sv.System(catalog, [LANE], name="router", storage=workspace, knowledge=sv.Knowledge(storage=workspace))


def tell(workspace, subject, value, by="crm", relation="tier", **options):
    return workspace.knowledge.tell((subject, relation, value), source="person", by=by, **options)


def ids(affected):
    return [one.decision_id for one in affected]


@pytest.fixture(autouse=True)
def _views_follow_from_the_records(request):
    workspace = request.getfixturevalue("workspace") if "workspace" in request.fixturenames else None
    yield
    assert workspace is None or workspace.verify().problems == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "model"}, "own unverified answer"),
        ({"source": "verified"}, "must point to"),
        ({"by": " "}, "who said it"),
    ],
)
def test_an_item_needs_a_trusted_source_and_a_teller(workspace, options, message):
    with pytest.raises(sv.SolviError, match=message):
        workspace.knowledge.tell(("c1", "tier", "vip"), **{"source": "person", "by": "Ann"} | options)
    assert workspace.knowledge.value("c1", "tier") is None


@pytest.mark.parametrize("source", ["person", "verified"])
def test_a_systems_own_answer_grounds_nothing(workspace, source):
    decision = router(workspace).ask({"customer": "c1"})
    with pytest.raises(sv.SolviError, match="own unverified answer"):
        workspace.knowledge.tell(("c1", "lane", "standard"), source=source, by="router", derived_from=[decision.id])


def test_values_come_back_and_a_bad_fact_stops_the_whole_import():
    knowledge = sv.Knowledge()
    values = [date(2026, 1, 2), Decimal("1.10"), 2**70, False, 0, ["a", {"b": 1}]]
    assert len(knowledge.tell_many([(42, n, v) for n, v in enumerate(values)], source="spec", by="policy")) == 6
    assert [knowledge.value(" 42", n, "default") for n in range(6)] == values
    with pytest.raises(sv.SolviError, match="Fact 2"):
        knowledge.tell_many([("a", "b", 1), ("a", "c")], source="spec", by="policy")
    assert knowledge.value("a", "b") is None


def test_a_decision_records_only_what_it_read_and_replays_on_that(workspace):
    tell(workspace, "c1", "vip")
    tell(workspace, "someone else", "secret")
    system = router(workspace)
    found, unknown = system.ask_many([{"customer": "c1"}, {"customer": "c2"}])
    assert [str(read) for d in (found, unknown) for read in d.trace.reads] == [
        "c1: tier = vip",
        "c2: tier is not known",
    ]
    assert b"secret" not in workspace.records.get(found.id).body
    tell(workspace, "c1", "basic")
    tell(workspace, "c2", "vip")
    assert [d.answer for d in system.ask_many([{"customer": "c1"}, {"customer": "c2"}])] == ["standard", "priority"]
    assert workspace.replay().ok


def test_a_preview_changes_nothing_and_confirming_queues_the_changed_answers(workspace):
    knowledge, system = workspace.knowledge, router(workspace)
    tell(workspace, "c2", "basic")
    clean = knowledge.fingerprint()
    vip = tell(workspace, "c1", "vip")
    tell(workspace, "c1", 20, relation="discount", derived_from=[vip])
    changes, urgent, _ = system.ask_many([{"customer": "c1"}, {"customer": "c1", "urgent": True}, {"customer": "c2"}])
    stored, count, wrong = workspace.records.get(changes.id), workspace.records.count(), knowledge.fingerprint()

    preview = knowledge.retract(vip, preview=True)
    assert (ids(preview.answer_changes), ids(preview.justification_only), preview.count) == (
        [changes.id],
        [urgent.id],
        2,
    )
    (change,) = preview.answer_changes
    assert (change.before["lane"].answer, change.after["lane"].answer, change.step) == ("priority", "standard", "tier")
    assert (workspace.records.count(), knowledge.fingerprint()) == (count, wrong)
    with pytest.raises(sv.SolviError, match="who takes it back"):
        knowledge.retract(vip)

    done = knowledge.retract(vip, **STAFF)
    assert done.table().equals(preview.table())
    assert (knowledge.fingerprint(), knowledge.value("c1", "discount")) == (clean, None)
    assert [fact.state for fact in done.taken_back] == ["retracted", "lost its ground"]
    (claim,) = workspace.reviews.peek()
    assert (claim.decision_id, claim.verdict.candidates[0][0]) == (changes.id, "standard")
    assert (workspace.records.get(changes.id), workspace.replay().ok) == (stored, True)
    assert knowledge.retractions()[0][2:4] == ("Lead", "wrong")

    later = system.ask({"customer": "c1"})
    assert ids(knowledge.undo(done.id, **STAFF).answer_changes) == [later.id]
    assert knowledge.fingerprint() == wrong
    assert [claim.decision_id for claim in workspace.reviews.peek()] == [later.id]
    with pytest.raises(sv.SolviError, match="undone already"):
        knowledge.undo(done.id, **STAFF)


def test_another_ground_keeps_an_item_but_a_circle_does_not(workspace):
    knowledge = workspace.knowledge
    a, b = tell(workspace, "a", 1), tell(workspace, "b", 1)
    d = tell(workspace, "d", 1, derived_from=[a])
    e = tell(workspace, "e", 1, derived_from=[d])
    tell(workspace, "d", 1, derived_from=[b])
    tell(workspace, "d", 1, derived_from=[e])
    knowledge.retract(a, **STAFF)
    assert [knowledge.value(subject, "tier") for subject in "ade"] == [None, 1, 1]
    knowledge.retract(b, **STAFF)
    assert knowledge.fingerprint() == sv.Knowledge().fingerprint()


def test_a_superseded_value_comes_back(workspace):
    old = tell(workspace, "c1", "basic")
    done = workspace.knowledge.retract(tell(workspace, "c1", "vip"), **STAFF)
    assert ([fact.id for fact in done.restored], workspace.knowledge.value("c1", "tier")) == ([old], "basic")


def test_a_dispute_goes_to_the_queue_and_so_does_whatever_reads_it(workspace):
    system = router(workspace)
    tell(workspace, "c1", "vip")
    tell(workspace, "c1", "basic", by="Bob")
    decision = system.ask({"customer": "c1", "urgent": True})
    assert (decision.by, decision["lane"].cause) == ("human", "dispute")
    (claim,) = workspace.reviews.claim("Ann")
    assert claim.input == {"subject": "c1", "relation": "tier", "crm says": "vip", "Bob says": "basic"}
    review = workspace.reviews.answer(claim, "vip")
    assert workspace.reviews.answer(claim, "vip") == review
    assert (system.ask({"customer": "c1"}).answer, workspace.knowledge.disputes()) == ("priority", [])
    workspace.reviews.undo(review, reviewer="Ann")
    assert system.ask({"customer": "c1"}).by == "human"
    workspace.knowledge.retract_teller("Bob", **STAFF)
    assert "Disputed facts" not in workspace.reviews.tally("system")
    assert workspace.replay().ok


def test_a_decision_whose_code_is_not_loaded_is_never_called_unchanged(workspace):
    vip = tell(workspace, "c1", "vip")
    decision = router(workspace).ask({"customer": "c1"})
    with sv.Workspace(workspace.folder) as restarted:
        preview = restarted.knowledge.retract(vip, preview=True)
        assert (ids(preview.not_rerun), preview.answer_changes, preview.justification_only) == ([decision.id], [], [])
        assert ids(restarted.knowledge.retract(vip, preview=True, systems=[router(workspace)]).answer_changes) == [
            decision.id
        ]
        restarted.knowledge.retract(vip, **STAFF)
    assert workspace.reviews.backlog().waiting == 1


def test_a_correction_gives_the_same_diff_and_can_be_undone(workspace):
    knowledge, basic = workspace.knowledge, tell(workspace, "c1", "basic")
    before, decision = knowledge.fingerprint(), router(workspace).ask({"customer": "c1"})
    assert ids(knowledge.correct(basic, "silver", preview=True).justification_only) == [decision.id]
    done = knowledge.correct(basic, "vip", **STAFF)
    assert (done.answer_changes[0].after["lane"].answer, knowledge.value("c1", "tier")) == ("priority", "vip")
    knowledge.undo(done.id, **STAFF)
    assert (knowledge.fingerprint(), workspace.reviews.backlog().waiting) == (before, 0)


def test_a_fact_retracted_while_a_decision_runs_is_not_decided_on(workspace):
    pending, catalog = [tell(workspace, "c1", "vip")], sv.Catalog()

    @catalog.rule("lane")
    def lane(knowledge):
        tier = knowledge.value("c1", "tier")
        if pending:
            workspace.knowledge.retract(pending.pop(), **STAFF)
        return "priority" if tier else "standard"

    assert sv.System(catalog, [LANE], storage=workspace).ask({}).answer == "standard"


def test_importing_again_adds_no_duplicates_and_a_repeated_value_outlives_the_first_import(workspace):
    knowledge, crm = workspace.knowledge, {"source": "person", "by": "crm"}
    first = pd.DataFrame({"id": ["007", "008", "009"], "tier": ["vip", "vip", None], "flagged": [True, False, False]})
    wrong = knowledge.import_table(first, "id", **crm)
    assert (wrong.new, knowledge.value("007", "flagged")) == (5, True)
    second = first.assign(tier=["vip", "basic", "gold"])
    assert str(knowledge.import_table(second, "id", **crm, preview=True)).startswith(
        "1 new fact, 1 changed, 4 unchanged"
    )
    right = knowledge.import_table(second, "id", **crm)
    assert (right.changed[0][:4], len(knowledge.search())) == (("008", "tier", "vip", "basic"), 7)
    assert knowledge.retract(wrong.id, **STAFF).count == 1
    assert [knowledge.value(subject, "tier") for subject in first["id"]] == ["vip", "basic", "gold"]
    assert knowledge.retract(right.id, **STAFF).count == 6
    with pytest.raises(sv.SolviError, match="Keep one row for each id"):
        knowledge.import_table(pd.concat([first, second]), "id", **crm)


def test_everything_that_one_source_said_in_a_period(workspace):
    tell(workspace, "early", "vip", by="Bob")
    start = datetime.now(UTC)
    tell(workspace, "late", "vip", by="Bob")
    tell(workspace, "other", "vip")
    with pytest.raises(sv.SolviError, match="in that period"):
        workspace.knowledge.retract_teller("Bob", until=start.date() - timedelta(1), **STAFF)
    workspace.knowledge.retract_teller("Bob", since=start, until=start.date() + timedelta(1), **STAFF)
    assert [workspace.knowledge.value(subject, "tier") for subject in ("early", "late", "other")] == [
        "vip",
        None,
        "vip",
    ]


def test_retracting_a_reviewers_answers_names_the_versions_that_learned_from_them(workspace):
    system = sv.build("decision", refunds.examples(600), max_error=0.1, name="r", storage=workspace)
    decisions = system.ask_many(refunds.examples(300, first=9_000))
    workspace.outcomes.attach(decisions[0].id, "refund", by="Bob", sample="random")
    while workspace.relearn("r").waiting:
        for claim in workspace.reviews.claim("Bob", 1_000):
            workspace.reviews.answer(claim, claim.input["decision"])
    done = workspace.knowledge.retract_teller("Bob", **STAFF)
    assert done.learned[0].startswith("“r” version 2")
    assert workspace.knowledge.retracted(done.id).lines() == done.lines()
    assert (workspace.reviews.backlog().waiting, workspace.status("r").checked.count) == (done.labels - 1, 0)
    workspace.knowledge.undo(done.id, **STAFF)
    assert workspace.reviews.backlog().waiting == 0
    assert workspace.status("r").checked.count > 0


def test_a_built_system_looks_facts_up_for_its_head_and_its_conditions(workspace):
    tiers = {f"C-{n:04}": ["vip", "basic"][n % 2] for n in range(400)}
    told = workspace.knowledge.tell_many([(c, "tier", tier) for c, tier in tiers.items()], source="person", by="crm")
    frame = pd.DataFrame({"customer_id": list(tiers), "lane": [["priority", "standard"][n % 2] for n in range(400)]})
    system = sv.build("lane", frame, max_error=0.05, storage=workspace, lookups=[sv.Lookup("customer_id", "tier")])
    blocked = {"when": [{"column": "blocked", "op": "not_blank"}], "then": "standard"}
    system.revise(lookups=[*system.lookups, sv.Lookup("customer_id", "blocked")], conditions=[blocked])
    block = tell(workspace, "C-0002", "fraud", relation="blocked")
    with sv.Workspace(workspace.folder) as restarted:
        decisions = restarted.system("lane").ask_many({"customer_id": c} for c in ("C-0000", "C-0002", "new"))
        assert [(d.answer, d.by) for d in decisions] == [("priority", "s1"), ("standard", "check"), (None, "human")]
        assert (
            restarted.knowledge.correct(told[0], "basic", preview=True).answer_changes[0].after["lane"].answer
            == "standard"
        )
        assert restarted.knowledge.retract(block, preview=True).answer_changes[0].after["lane"].answer == "priority"
        assert restarted.replay().ok


def test_nothing_is_known_about_half_a_character(workspace):
    assert workspace.knowledge.value("c\ud83d", "tier", "unknown") == "unknown"
