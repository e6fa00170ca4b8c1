"""A daily table of facts: what is new, changed, gone or held out, and what that means for decisions."""

import msgspec
import pandas as pd
import pytest

import solvi_engine as sv

STAFF = {"why": "wrong", "by": "Lead"}
LANE = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))


@pytest.fixture(autouse=True)
def _views_follow_from_the_records(workspace):
    yield
    assert (workspace.verify().problems, workspace.replay().problems) == ([], [])


@pytest.fixture
def load(workspace):
    def load(tiers, by="CRM", **options):
        table = pd.DataFrame({"id": list(tiers), "tier": list(tiers.values())})
        return workspace.knowledge.import_table(table, "id", source="person", by=by, **options)

    return load


@pytest.fixture
def router(workspace):
    catalog = sv.Catalog()

    @catalog.rule("lane")
    def lane(knowledge, customer):
        return {"vip": "priority", "basic": "standard"}.get(knowledge.value(customer, "tier"))

    return sv.System(catalog, [LANE], storage=workspace)


def tiers(workspace, subjects="abc"):
    return [workspace.knowledge.value(subject, "tier") for subject in subjects]


def test_gone_facts_stay_unless_they_are_ended_and_then_nothing_older_comes_back(workspace, load):
    load({"a": "vip", "b": "vip", "c": "vip"})
    load({"z": "vip"}, by="Shop")
    part = load({"a": "vip", "b": "basic", "c": None})
    assert ([row.subject for row in part.gone], tiers(workspace)) == (["c"], ["vip", "basic", "vip"])
    whole = load({"a": "vip"}, gone="end")
    assert (str(whole).endswith("2 gone (ended)."), tiers(workspace, "abcz")) == (True, ["vip", None, None, "vip"])
    assert [fact.state for fact in workspace.knowledge.history("c", "tier")] == ["superseded", "ended"]
    assert load({"a": "vip"}, gone="end").repeats == whole.id
    assert load({"a": "vip", "c": "vip"}, preview=True).new == 1
    workspace.knowledge.retract(whole.id, **STAFF)
    assert tiers(workspace) == ["vip", "basic", "vip"]


def test_a_newer_value_reaches_waiting_cases_and_only_a_wrong_one_finished_decisions(workspace, load, router):
    load({"a": "vip"})
    finished, waiting = router.ask_many([{"customer": "a", "amount": 5}, {"customer": "b", "amount": 6}])
    count, preview = workspace.records.count(), load({"a": "basic", "b": "vip"}, preview=True)
    assert [one.decision_id for one in preview.effects.answer_changes] == [waiting.id]
    assert [one.decision_id for one in preview.if_wrong.answer_changes] == [finished.id, waiting.id]
    assert (workspace.records.count(), preview.id, preview.effects.id) == (count, None, None)
    done = load({"a": "basic", "b": "vip"})
    assert done.effects.table().equals(preview.effects.table())
    (claim,) = workspace.reviews.peek()
    assert (claim.decision_id, claim.revisions[0].how, claim.revisions[0].by) == (waiting.id, "update", "CRM")
    assert b"_added" not in msgspec.json.encode(done, enc_hook=str)


def test_wrong_values_are_retracted_for_as_long_as_the_import_stands(workspace, load, router):
    knowledge, first = workspace.knowledge, {"a": "vip", "b": "vip"}
    load(first)
    knowledge.tell(("a", "discount", 5), source="spec", by="Prices", derived_from=[knowledge.search("a")[0].id])
    before = knowledge.fingerprint()
    decisions = router.ask_many([{"customer": "a", "amount": 5}, {"customer": "b", "amount": 6}])
    done = load({"a": "basic", "c": "vip"}, old="wrong", gone="end", why="a bad export")
    assert (tiers(workspace), knowledge.value("a", "discount")) == (["basic", None, "vip"], None)
    assert [claim.decision_id for claim in workspace.reviews.peek(limit=5)] == [each.id for each in decisions]
    assert [(r.how, r.why) for r in knowledge.revisions(decisions[0].id)] == [("correction", "a bad export")]
    assert len(load(first, preview=True).held_out) == 2

    stored, columns = knowledge.imported(done.id), ["decision_id", "effect", "before", "after", "waiting", "amount"]
    assert (str(stored), stored.lines()) == (str(done), done.lines())
    assert stored.table().equals(done.table())
    assert stored.effects.table()[columns].equals(done.effects.table()[columns])

    with pytest.raises(sv.SolviError, match="part of an import"):
        knowledge.undo(knowledge.retractions()[0].id, **STAFF)
    retraction = knowledge.retract(done.id, **STAFF)
    assert (knowledge.fingerprint(), workspace.reviews.backlog().waiting) == (before, 0)
    stored = knowledge.retracted(retraction.id)
    assert (stored.taken_back, stored.restored) == (retraction.taken_back, retraction.restored)
    assert stored.table()[columns].equals(retraction.table()[columns])
    knowledge.undo(retraction.id, **STAFF)
    assert (tiers(workspace), workspace.reviews.backlog().waiting) == (["basic", None, "vip"], 2)


def test_what_was_taken_back_is_held_out_until_someone_asks_for_it(workspace, load):
    knowledge, table = workspace.knowledge, {"a": "vip", "b": "vip", "c": "vip", "d": "vip"}
    load({"a": "vip", "b": "vip", "c": "vip"})
    knowledge.retract(knowledge.search("a")[0].id, **STAFF)
    knowledge.correct(knowledge.search("b")[0].id, "basic", **STAFF)
    knowledge.tell(("c", "tier", "basic"), source="person", by="Ann", supersede=True)
    knowledge.retract(load({"d": "vip"}, by="Shop").id, **STAFF)
    again = load(table)
    assert [row.why for row in again.held_out] == ["retracted", "retracted", "overruled", "its import was retracted"]
    assert (tiers(workspace, "abcd"), knowledge.disputes()) == ([None, "basic", "basic", None], [])
    assert knowledge.imported(again.id).held_out == again.held_out
    assert len(load(table, bring_back="imports").held_out) == 3
    assert str(load(table, bring_back="all", preview=True)).startswith("1 new fact, 0 changed, 1 unchanged, 2 in")
    load({"a": "basic"})
    assert len(load({"a": "vip"}).changed) == 1  # its teller has moved on since, so this is news


def test_importing_twice_is_importing_once_and_a_retraction_names_what_upholds_its_facts(workspace, load):
    first, count = load({"a": "vip", "b": "vip"}), workspace.records.count()
    assert (load({"a": "vip", "b": "vip"}).id, workspace.records.count()) == (first.id, count)
    assert workspace.knowledge.retract(first.id, preview=True).count == 2
    part = load({"a": "vip"})
    done = workspace.knowledge.retract(first.id, **STAFF)
    assert (done.count, done.upheld, done.upheld_by) == (1, 1, [part.id])
    assert "1 of its facts stays" in done.lines()[1]


def test_a_source_is_one_teller_whoever_passes_it_on(workspace, load):
    load({"a": "vip", "b": "vip"}, by="CRM (via Ann)")
    newer = load({"a": "basic", "b": "vip"}, by="CRM (via Bob)")
    assert (len(newer.changed), newer.unchanged, workspace.knowledge.totals()) == (1, 1, (3, 0, 2, 0))
    assert workspace.knowledge.tellers() == ["CRM", "CRM (via Ann)", "CRM (via Bob)"]
    assert [workspace.knowledge.retract_teller(by, preview=True).count for by in ("CRM", "CRM (via Bob)")] == [3, 1]


def test_an_odd_cell_changes_no_other_fact_but_a_chosen_kind_does(workspace, load):
    load({"a": "900", "b": "800"})
    odd = load({"a": "900", "b": "ask Ann"}, preview=True)
    assert (odd.unchanged, len(odd.changed)) == (1, 1)
    assert (len(load({"a": "900"}, kinds={"tier": "text"}).changed), tiers(workspace, "a")) == (1, ["900"])
    with pytest.raises(sv.SolviError, match="gone is one of"):
        load({"a": "vip"}, gone="delete")


def test_a_table_that_another_program_saved_is_the_same_table(workspace):
    def load(columns, **options):
        return workspace.knowledge.import_table(pd.DataFrame(columns), "id", source="person", by="CRM", **options)

    first = load({"id": ["M\u00fcller"], "signed_up": ["2024-01-15"]})
    assert load({"id": ["Mu\u0308ller"], "Signed up": ["2024-01-15"]}).repeats == first.id
    with pytest.raises(sv.SolviError, match="was a date"):
        load({"id": ["M\u00fcller"], "signed_up": [45306]})
    assert load({"id": ["M\u00fcller"], "signed_up": [45306]}, kinds={"signed_up": "date"}).unchanged == 1
    with pytest.raises(sv.SolviError, match="blank in every row"):
        load({"id": [None], "signed_up": ["2024-01-15"]}, gone="end")


def test_a_daily_list_records_a_value_that_was_taken_back_and_does_not_count_it(workspace):
    knowledge = workspace.knowledge

    def feed(**options):
        return knowledge.tell_many(
            [(subject, "tier", "vip") for subject in "abc"], source="person", by="CRM", **options
        )

    a, b, _ = feed()
    retraction = knowledge.retract(a, **STAFF)
    knowledge.correct(b, "basic", **STAFF)
    told = feed()
    assert [knowledge.item(id).state for id in told] == ["held out", "held out", "stands"]
    assert ([row.subject for row in told.held_out], tiers(workspace)) == (["a", "b"], [None, "basic", "vip"])
    stored = knowledge.imported(knowledge.item(told[0]).import_id)
    assert (stored.held_out, stored.new) == (told.held_out, 1)

    again = knowledge.retract(stored.id, **STAFF)
    assert "1 value still holds, because other items say the same: c: tier = vip (CRM" in again.lines()[1]
    knowledge.undo(again.id, **STAFF)
    assert tiers(workspace) == [None, "basic", "vip"]
    knowledge.undo(retraction.id, **STAFF)
    assert [row.subject for row in feed().held_out] == ["b"]
    assert [row.subject for row in feed(bring_back="all").brought_back] == ["b"]
    with pytest.raises(sv.SolviError, match="bring_back is one of"):
        feed(bring_back="some")


@pytest.mark.parametrize(("options", "value"), [({}, "vip"), ({"bring_back": "none"}, None)])
def test_a_list_says_which_values_of_a_retracted_import_it_brings_back(workspace, load, options, value):
    workspace.knowledge.retract(load({"a": "vip"}).id, **STAFF)
    told = workspace.knowledge.tell_many([("a", "tier", "vip")], source="person", by="CRM", **options)
    assert (told.brought_back if value else told.held_out) == [("a", "tier", "vip", "its import was retracted")]
    assert tiers(workspace, "a") == [value]
