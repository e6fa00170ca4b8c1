"""From a policy's text to rules in force, in Python."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from layer.mock_llm import completion, refusal
from policy import bookings
from policy.drafters import CARELESS, CHEAPER, DAMAGED, FAITHFUL, LARGE, LATE, rule, scripted
from refunding import cases, relearned

import solvi_engine as sv
from solvi_engine.errors import BackendError, Conflict, DefinitionError, InputError, NotFound
from solvi_workbench.data import refunds

NINETY = "A request that is made more than ninety days after delivery is refused."
OLD_CASE = cases(1)[0] | {"days_since_delivery": 100, "amount": 20, "reason": "damaged"}
on_both_stores = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])


@pytest.fixture
def policy(workspace):
    policy = workspace.policy("refunds")
    policy.prepare_edition(refunds.POLICY).apply(by="Ann")
    return policy


def model(server):
    return sv.LLM("mock", base_url=server.url, retries=0)


def concerns(policy):
    return {each.number: {concern.kind for concern in each.trial.concerns} for each in policy.rules() if each.trial}


def trial(policy, number):
    return next(each.trial for each in policy.rules() if each.number == number)


def in_force(workspace):
    return [row.sentence for row in workspace.system("refunds").conditions]


@on_both_stores
def test_an_accepted_draft_decides_and_quotes_its_sentence(workspace, workspace_location, policy, llm):
    llm.usual = scripted(FAITHFUL)
    assert policy.draft(model(llm), by="Ann") == (10, 4, 0)
    assert policy.draft(model(llm)) == (0, 0, 0) and len(llm.requests) == 10
    assert [each.sentence.number for each in policy.not_covered()] == [1, 3, 4, 7, 9, 10]
    late, examples = trial(policy, 1), refunds.examples(800)
    assert (late.cases, late.contradicts, late.concerns) == (1_000, 0, ())
    assert late.agrees == (examples.days_since_delivery > 90).sum() < late.decides
    assert in_force(workspace) == []

    change = policy.prepare_acceptance(1)
    assert "Forced, and so outside the promise" in str(change.differences[-1])
    count = change.apply(by="Ann") and workspace.records.count()
    assert change.apply(by="Ann") == policy.accept(1) and workspace.records.count() == count
    with sv.Workspace(workspace_location) as restarted:
        decision = restarted.system("refunds").ask(OLD_CASE)
        assert (decision.answer, decision.by) == ("refuse", "check") and f"“{NINETY}”" in decision.why
        assert [each.state for each in restarted.policy("refunds").rules()] == ["in force", "draft", "draft", "draft"]
    assert workspace.verify().ok and workspace.replay().ok


def test_a_careless_drafter_gets_nothing_past_the_checks_unflagged(policy, llm):
    llm.usual = scripted(CARELESS)
    assert policy.draft(model(llm)) == (10, 10, 7)
    refused = " ".join(why for each in policy.refusals() for why in each.refused)
    for words in (
        "number 60",
        "number 5000",
        "only a part",
        "not a sentence",
        "no column",
        "“pay double”",
        "no object",
    ):
        assert words in refused
    found = concerns(policy)
    assert found.pop(1) == {"disagrees"}
    wanted = ["contradicted"] * 2 + ["limit", "never"] + ["contradicted"] * 2 + ["untested", "contradicted", "most"]
    for (number, kinds), kind in zip(found.items(), wanted, strict=True):
        assert kind in kinds
        with pytest.raises(InputError, match="accepted"):
            policy.accept(number)
        policy.reject(number)
    assert concerns(policy) == {1: set()}


def test_drafting_can_be_stopped_or_fail_and_goes_on_from_there(policy, llm):
    def stop(doing, done):
        if done > 0.25:
            raise KeyboardInterrupt

    llm.usual = scripted(FAITHFUL)
    with pytest.raises(KeyboardInterrupt):
        policy.draft(model(llm), progress=stop)
    assert len(policy.rules()) == 1
    llm.script = [completion("No idea."), refusal(400, "too long")]
    with pytest.raises(BackendError, match=r"read 6 of 7 sentences.*too long"):
        policy.draft(model(llm))
    assert policy.draft(model(llm)) == (1, 1, 0) and len(policy.rules()) == 4


def test_a_written_rule_meets_the_same_checks(workspace, policy):
    faults = {
        "number 9 is not": (2, rule("refuse", ("days_since_delivery", "gt", 9))),
        "number 2 is not": (2, rule("refuse", ("customer_tier", "eq", "tier 2"))),
        "date 2026-01-01 is not": (2, rule("refuse", ("received", "lt", "2026-01-01"))),
        "only a part of sentence 6": ("an item that the customer found cheaper elsewhere", CHEAPER),
        "is not a number": (2, rule("refuse", ("amount", "gt", "much"))),
        "nothing to test": (2, rule("refuse")),
    }
    for words, (sentence, draft) in faults.items():
        with pytest.raises(InputError, match=words):
            policy.write(sentence, **draft)
    with pytest.raises(NotFound):
        policy.write(11, **LATE)
    assert policy.write(NINETY.lower(), [sv.Clause("days_since_delivery", "gt", "90")], "Refuse") == 1
    policy.reject(1)
    assert policy.write(2, **LATE) == 1 and policy.rules()[0].state == "draft"
    policy.accept(1)
    narrower = policy.write(2, **rule("refund", ("days_since_delivery", "gt", 90), ("reason", "eq", "damaged")))
    with pytest.raises(InputError, match="never fire: rule 1 comes first"):
        policy.accept(narrower, despite_concerns=True)


def test_no_other_way_in_gives_a_condition_a_sentence(workspace, policy):
    policy.accept(policy.write(2, **LATE))
    system = workspace.system("refunds")
    (row,) = msgspec.to_builtins(system.conditions)
    for forged in (row | {"then": "refund"}, row | {"sentence": "We refuse after 90 days."}):
        ways = (
            lambda rows: system.revise(conditions=rows),
            lambda rows: sv.build(
                "decision", refunds.examples(300), name="refunds", storage=workspace, conditions=rows
            ),
            lambda rows: sv.System(None, system.questions, conditions=rows),
        )
        for way in ways:
            with pytest.raises(DefinitionError, match="no accepted rule"):
                way([forged])
    system.revise(conditions=[LARGE, row])
    assert in_force(workspace) == [None, NINETY] and trial(policy, 1).place == 2


def test_a_settlement_counts_and_orders_the_rules(workspace, policy):
    damaged = policy.write(5, **rule("refund", ("reason", "eq", "damaged")))
    late = policy.write(2, **LATE)
    before = trial(policy, damaged)
    case, rivals = before.disputed[0]
    assert (case.source, case.answer, rivals) == ("example", "refuse", {"rule 2": "refuse"})
    policy.settle(case.id, "refund", by="Ann")
    assert trial(policy, damaged).contradicts == before.contradicts - 1 and trial(policy, late).blocked
    with pytest.raises(Conflict, match="Ann has settled"):
        policy.settle(case.id, "refuse", by="Bob")
    with pytest.raises(InputError, match="against the settlement"):
        policy.accept(late, despite_concerns=True)

    policy.accept(damaged, despite_concerns=True)
    assert (trial(policy, late).place, trial(policy, late).blocked) == (2, False)
    stale = policy.prepare_acceptance(late)
    policy.settle(case.id, "refuse", by="Bob", overrule=True)
    with pytest.raises(Conflict, match="settled a case"):
        stale.apply()
    policy.accept(late, despite_concerns=True)
    assert in_force(workspace)[0] == NINETY and [each.settled_by for each in policy.settled()] == ["Bob"]


def test_a_refused_acceptance_hides_no_later_record(workspace, policy):
    colleague, stale = workspace.policy("refunds"), policy.prepare_acceptance(policy.write(2, **LATE))
    colleague.reject(1)
    with pytest.raises(Conflict, match="rejected rule 1"):
        stale.apply()
    colleague.reject(1, undo=True)
    for _ in range(20):  # The ledger grows past where the refused write had got.
        workspace.system("refunds").ask(cases(1)[0])
    assert policy.rules()[0].state == "draft"


def test_an_exception_gets_before_its_rule_and_is_not_removed_unwarned(policy):
    policy.accept(policy.write(2, **LATE))
    when = [*LATE["when"], {"column": "reason", "op": "eq", "value": "damaged"}]
    exception = policy.write(2, when, "refund")
    before = trial(policy, exception)
    assert before.blocked and "settle one of its cases as “refund”" in before.concerns[0].words
    policy.settle(before.disputed[0].case.id, "refund", by="Ann")
    policy.accept(exception, despite_concerns=True)
    assert [each.kind for each in policy.prepare_removal(exception).concerns] == ["overruled"]
    assert not policy.prepare_removal(1).concerns


def test_an_edition_names_its_sentences_and_the_drafts_that_go(policy):
    policy.write(8, **LARGE)
    policy.write(2, **LATE)
    change = policy.prepare_edition(refunds.POLICY.replace("$500", "$900").replace(NINETY, f"{NINETY[:-1]};\n\n"))
    assert change.new_sentences == ("A manager decides on any request of more than $900.",)
    assert [row.sentence for row in change.dropped_drafts] == list(change.gone_sentences) != []


def test_an_answer_of_the_system_can_be_settled_and_that_ends_with_its_erasure(workspace, policy):
    number = policy.write(6, **rule("refund", ("reason", "eq", "found cheaper")))
    (before,) = (each.trial for each in policy.rules(disputed=1_000))
    case = before.disputed[-1].case
    assert case.source == "system"
    policy.settle(case.id, "refund", by="Ann")
    assert (trial(policy, number).agrees, trial(policy, number).changes) == (before.agrees + 1, before.changes - 1)
    workspace.erase([case.id], by="Ann", why="asked")
    assert policy.settled() == [] and trial(policy, number).agrees == before.agrees and workspace.verify().ok


@on_both_stores
def test_colleagues_who_accept_at_once_lose_nothing(workspace, workspace_location, policy):
    numbers = [policy.write(sentence, **draft) for sentence, draft in ((2, LATE), (5, DAMAGED), (8, LARGE))]

    def accept(number):
        with sv.Workspace(workspace_location) as own:
            own.policy("refunds").accept(number, despite_concerns=True)

    with ThreadPoolExecutor() as pool:
        list(pool.map(accept, numbers))
    assert [each.state for each in policy.rules()] == ["in force"] * 3
    first, second = (policy.prepare_edition(f"{refunds.POLICY}\n{words}") for words in ("Smile.", "Wave."))
    first.apply()
    with pytest.raises(Conflict, match="another edition"):
        second.apply()


def test_a_new_edition_shows_what_is_lost_before_it_is_applied(workspace, policy):
    policy.accept(policy.write(8, **LARGE))
    policy.accept(policy.write(6, **CHEAPER), despite_concerns=True)
    system = workspace.system("refunds")
    decided, count = system.ask_many(cases(200, 6_000)), workspace.records.count()
    change = policy.prepare_edition(refunds.POLICY.replace("$500", "$900").replace("We do not", "We  do **not**"))
    assert [row.sentence for row in change.lost] == ["A manager decides on any request of more than $500."]
    assert workspace.records.count() == count and change.compared == 400
    change.apply(by="Ann")
    live = workspace.system("refunds")
    moved = {each.id for each in decided if each.input["amount"] > 500 and live.preview(each.input).answer}
    assert moved and moved == {each.id for each in change.changed} & {each.id for each in decided}
    assert [each.number for each in policy.rules()] == [2] and len(policy.editions()) == 2

    workspace.promote("refunds", 3, restore_terms=True)
    assert [each.state for each in policy.rules()] == ["lost", "in force"]
    policy.prepare_removal(1).apply()
    assert len(in_force(workspace)) == 1 and workspace.replay().ok


def test_a_rule_that_takes_every_case_of_an_answer_leaves_the_promise_standing(workspace):
    sv.build("decision", bookings.examples(1_000), max_error=0.1, name="airline", storage=workspace)
    policy = workspace.policy("airline")
    policy.prepare_edition("Transfer a cancellation if any segment was flown.").apply()
    policy.accept(policy.write(1, **bookings.RULES["already used"][0]), despite_concerns=True)
    system = workspace.system("airline")
    assert system.report.promised and {each.limit.answer for each in system.report.limits} == {"allow", "deny"}
    assert "that no check answers, nothing limits how often “transfer” is missed" in system.explain()


def test_a_rule_outlasts_relearning_rollback_and_renaming(workspace, policy):
    policy.accept(policy.write(2, **LATE))
    policy.settle(trial(policy, policy.write(6, **CHEAPER)).disputed[0].case.id, "refuse", by="Ann")
    for version in (relearned(workspace), 1):
        workspace.promote("refunds", version)
        assert in_force(workspace) == [NINETY] and len(policy.settled()) == 1
    workspace.rename("refunds", "returns", by="Ann")
    assert [each.state for each in workspace.policy("returns").rules()] == ["in force", "draft"]
    with pytest.raises(sv.SolviError, match="renamed"):
        policy.write(8, **LARGE)


@on_both_stores
def test_an_erased_name_leaves_the_policy_and_its_rule_stays(workspace, policy, llm, tmp_path):
    policy.prepare_edition("Refuse after 90 days, says Mira Okonkwo. Never pay Mira Okonkwo.").apply(by="Ann")
    llm.usual = scripted({"90": [LATE], "Never": [rule("refuse", ("request_id", "eq", "Mira Okonkwo"))]})
    policy.draft(model(llm))
    for number in (1, 2):
        policy.accept(number, despite_concerns=True)
    workspace.system("refunds").ask(OLD_CASE)
    workspace.erase_value("Mira Okonkwo", by="Ann", why="asked")
    workspace.export_ledger(tmp_path / "all.jsonl")
    assert "okonkwo" not in (tmp_path / "all.jsonl").read_text().lower()
    assert [each.state for each in policy.rules()] == ["in force"] * 2
    assert "says [erased]." in workspace.system("refunds").ask(OLD_CASE).why
    assert workspace.verify().ok and workspace.replay().ok
