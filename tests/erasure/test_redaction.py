"""What an erasure follows, what it redacts, and the models that it retires."""

import pytest
from audit import sample
from audit.test_erasure import on_disk
from erasure import people
from erasure.people import ID, NAME, WHO, traces_in

import solvi_engine as sv
from solvi_engine.errors import Conflict, ModelErased
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.versions import LiveBody

only_sqlite = pytest.mark.only_on("sqlite")  # the store plays no part


def tell(workspace, *facts):
    return workspace.knowledge.tell_many(facts, source="person", by="CRM")


@only_sqlite
@pytest.mark.parametrize(
    ("facts", "followed", "leads"),
    [
        ([("C-1", "naam", "Jo Example")], ["C-1"], []),
        ([("C-1", "Full name", "Dr Jo Example"), ("C-2", "referred by", "Jo Example")], ["C-1"], ["C-2"]),
        ([("C-1", "manager", "Jo Example"), ("C-2", "manager", "Jo Example")], [], ["C-1", "C-2"]),
        ([("C-1", "name", "Jo Example"), ("C-2", "name", "Jo Example")], [], ["C-1", "C-2"]),
        ([("C-1", "remark", "Ask Jo Example")], [], ["C-1"]),
    ],
)
def test_only_a_lead_that_is_nobody_elses_is_followed(workspace, facts, followed, leads):
    tell(workspace, *facts, ("C-1", "tier", "gold"), ("C-2", "tier", "gold"))
    chosen = workspace.erase_value("Jo Example", follow=["C-1"], preview=True)
    assert (list(chosen.followed), workspace.erase_value("Jo Example", follow=False, preview=True).followed) == (
        ["C-1"],
        {},
    )
    erasure = workspace.erase_value("Jo Example", **WHO)
    assert (list(erasure.followed), list(erasure.leads)) == (followed, leads)
    assert [each for each in ("C-1", "C-2") if not workspace.knowledge.value(each, "tier")] == followed


@only_sqlite
def test_a_name_leads_on_to_the_address_and_follow_adds_to_the_usual_leads(workspace, cli):
    tell(workspace, ("C-1", "name", "Jo Example"), ("C-1", "email", "j77@x.org"), ("C-1", "tier", "gold"))
    mail = sample.claims(workspace).ask({"amount": 5, "from": "j77@x.org"})
    assert workspace.erase_value("Jo Example", preview=True).leads == {"j77@x.org": "the “email” of C-1"}
    erase = ["erase", "--value", "Jo Example", "--by", "Bo", "--why", "Asked", "--yes", "--follow"]
    assert "does not lead to “j7@x.org”" in cli(*erase, "j7@x.org", status=2)
    assert workspace.knowledge.value("C-1", "name")
    cli(*erase, "j77@x.org")
    assert workspace.erasure_of(mail.id) and workspace.knowledge.value("C-1", "tier") is None


@only_sqlite
def test_a_key_that_is_left_out_keeps_its_other_decisions(workspace):
    question = sv.Question("route", "Who?", sv.Answer.choice(["pay", "refuse"]))
    system = sv.System(sample.catalog, [question], storage=workspace, key="ticket")
    cases = [{"ticket": key, "amount": 5, "text": text} for key in ("T1", "T2") for text in ("hi", "Jo Example")]
    ids = [system.ask(case).id for case in cases]
    assert "“T1”, “T2” (the key of a case" in " ".join(workspace.erase_value("Jo Example", preview=True).lines())
    assert list(workspace.erase_value("Jo Example", follow=["T2"], preview=True).records) == ids[1:]


@only_sqlite
def test_every_name_that_stays_is_reported(workspace):
    system = sample.claims(workspace)
    decision = system.ask({"amount": 5, "phones": {"Jo Example": "123"}})
    tell(workspace, ("C-1", "seen by Jo Example", "yes"))
    workspace.rename(system.name, "Jo Example's claims", by="Bo")
    kept = workspace.erase_value("Jo Example", **WHO).kept
    assert list(kept) == ["Jo Example", "Jo Example's claims", "seen by Jo Example"]
    assert kept["Jo Example"].endswith(decision.id)


@only_sqlite
def test_a_clerk_who_is_an_answer_takes_only_the_cases_that_had_that_answer(workspace):
    clerks = [NAME, "Bo Example", "Cy Example"]
    examples = [({"ticket": f"T{n}", "amount": n % 90}, clerks[n % 90 // 30]) for n in range(600)]
    large = [{"when": [{"column": "ticket", "op": "eq", "value": "waits"}]}]
    system = sv.build("owner", examples, max_error=0.1, storage=workspace, key="ticket", conditions=large)
    cases = [("T-1", 80), ("T-1", 5), ("T-2", 45), ("waits", 5), ("T-3", "a lot")]
    decisions = [system.ask({"ticket": ticket, "amount": amount}) for ticket, amount in cases]
    erasure = workspace.erase_value(NAME, **WHO)
    assert ([each.id for each in decisions if each.id in erasure.records], erasure.followed) == ([decisions[1].id], {})
    assert (traces_in(on_disk(workspace)), workspace.verify().problems, workspace.replay().problems) == ([], [], [])


def test_a_plain_number_is_followed_only_as_an_id_and_a_key_to_its_case(workspace):
    tell(workspace, (17, "name", "Jo Example"), (17, "tier", "gold"), (18, "floor", 17))
    question = sv.Question("route", "Who?", sv.Answer.choice(["pay", "refuse"]))
    system = sv.System(sample.catalog, [question], storage=workspace, key="ticket", lookups=people.LOOKUPS)
    cases = [(1, 17, 5, ""), (2, 18, 17, ""), (3, 18, 5, "first"), (3, 18, 5, "from Jo Example"), (17, 18, 3, "")]
    ids = [system.ask(dict(zip(["ticket", "customer", "amount", "text"], case, strict=True))).id for case in cases]
    erasure = workspace.erase_value("Jo Example", **WHO)
    assert [id in erasure.records for id in ids] == [True, False, True, True, False]
    assert (workspace.knowledge.value(17, "tier"), workspace.knowledge.value(18, "floor")) == (None, 17)
    assert workspace.verify().ok


def test_a_redacted_version_decides_everyone_else_as_before_and_can_be_redacted_again(workspace):
    blocked = {"when": [{"column": "customer", "op": "in", "value": [ID, "KX-1", "KX-2"]}], "then": "refuse"}
    system, kept = people.build(workspace, conditions=[blocked]), workspace.checkpoint()
    receipt, decisions = workspace.receipt(system.version), people.decide_and_label(workspace, 1_000, 100)
    prepared = workspace.prepare("refunds", max_error=0.2)
    first = workspace.erase_value([ID, NAME], **WHO)
    assert {"version", "model", "decision"} <= set(first.redacted.values())
    with pytest.raises(Conflict, match="erased while"):
        prepared.apply()
    second = workspace.erase_value(["KX-1", "Lead"], by="Bo", why="Asked")
    assert {system.version, first.id} <= second.redacted.keys()

    assert str(workspace.system("refunds").conditions[0]) == "customer is one of “[erased]”, “[erased]”, “KX-2”"
    refused = next(each for each in decisions if each.input["customer"] == "KX-2")
    assert workspace.records.decision(refused.id).verdicts["refund"].why.endswith("“[erased]”, “[erased]”, “KX-2”.")
    assert "KX-1”" not in system.ask({**people.order(1)[0], "order": "new", "customer": "KX-2"}).why
    assert traces_in(on_disk(workspace)) == []
    assert (workspace.verify(kept).problems, workspace.replay().problems) == ([], [])
    assert sv.verify_receipt(receipt).ok
    with pytest.raises(sv.SolviError, match="was redacted"):
        workspace.receipt(system.version)
    assert refused.id in workspace.erase(refused.id, **WHO).records
    assert (workspace.records.get(refused.id).body, workspace.verify().problems) == (None, [])


@only_sqlite
def test_an_erased_answer_is_never_given_alone(workspace):
    agents = ["Al Example", NAME, "Jo Quedlinburg"]
    examples = [({"floor": number % 3 * 10 + number % 7 / 7}, agents[number % 3]) for number in range(600)]
    forced = {"when": [{"column": "floor", "op": "gt", "value": 20.8}], "then": NAME}
    sv.build("agent", examples, max_error=0.1, storage=workspace, conditions=[forced]).ask({"floor": 10.1})
    workspace.erase_value([NAME, "Jo Quedlinburg"], **WHO)
    decisions = workspace.system("agent").ask_many([{"floor": floor} for floor in (0.1, 10.1, 20.1, 20.85)])
    assert [each.answer for each in decisions] == ["Al Example", None, None, None]
    assert (traces_in(on_disk(workspace)), workspace.verify().problems) == ([], [])


@only_sqlite
def test_a_redaction_cannot_be_forged_or_changed(workspace, tamper):
    system = people.build(workspace)
    copies = workspace.records.get(workspace.erase_value(ID, **WHO).id).read(ErasureBody).copies
    version = workspace.records.get(system.version)
    tamper("UPDATE records SET body = ? WHERE seq = ?", version.body.replace(b"KX-2", b"KX-9"), copies[version.seq])
    assert "its content was changed" in workspace.verify().problems[0].message
    with sv.Workspace(workspace.folder) as other, pytest.raises(sv.SolviError, match="was changed after"):
        other.system("refunds")

    live = workspace.records.search(sv.Query(kind="live"))[0]
    with workspace.ledger.database.write() as connection:
        connection.execute("UPDATE records SET salt = NULL, body = NULL WHERE seq = ?", (live.seq,))
        (copy,) = workspace.ledger.append(connection, [live.read(LiveBody)], copies=True)
        said = ErasureBody((live.seq,), "Bo", "Asked", copies={live.seq: int(copy.partition("-")[0])})
        (forged,) = workspace.ledger.append(connection, [said])
    assert any(each.record == forged and "not signed" in each.message for each in workspace.verify().problems)


def test_models_that_learned_from_an_erased_example_are_fitted_again_and_erased(workspace, cli):
    first = people.build(workspace)
    second = first.revise(max_error=0.2)
    people.decide_and_label(workspace, 1_000, 30)
    assert workspace.erase_models(preview=True).retired == {}
    assert list(workspace.erase_value(NAME, **WHO).learned) == [first.version, second.version]
    assert list(workspace.erase_models(preview=True).retired) == [first.version, second.version]

    erasure = workspace.erase_models(by="Lead", why="Asked")
    assert (set(erasure.records.values()), erasure.kept) == ({"model"}, {})
    assert [(each.retired, each.live) for each in workspace.versions.of("refunds")] == [(1, 0), (1, 0), (0, 1)]
    assert workspace.built("refunds").report.promise.level == 0.2
    assert "At most 10 in 100" in cli("report", "refunds", "--version", 1)
    workspace.system("refunds").ask(people.order(1)[0])
    replayed = workspace.replay()
    assert (replayed.ok, replayed.count, "version 2: model erased" in replayed.notes[0]) == (True, 1, True)
    for refused in (lambda: workspace.promote("refunds", 1), lambda: second.ask(people.order(2)[0])):
        with pytest.raises(ModelErased):
            refused()
    assert (workspace.erase_models(by="Lead", why="Asked").id, workspace.verify().ok) == (None, True)
    assert list(workspace.erase_value("KX-1", preview=True).learned.values()) == ["“refunds” version 3"]


@only_sqlite
def test_a_live_model_that_cannot_be_fitted_again_stays_until_its_system_is_archived(workspace):
    sample.loans(workspace)
    erasure = workspace.erase_value("example.org", models=True, **WHO)
    assert (erasure.retired, "could not be fitted again" in erasure.lines()[-1]) == ({}, True)
    workspace.archive("loans", by="Lead")
    assert workspace.erase_models(**WHO).retired
    with pytest.raises(ModelErased):
        workspace.unarchive("loans", by="Lead")


@only_sqlite
def test_a_decision_erased_during_a_relearn_is_not_stored_again(workspace):
    people.build(workspace)
    decision, erased = people.decide_and_label(workspace, 1_000)[1], []

    def erase(doing, done):
        if done > 0.1 and not erased:
            erased.append(workspace.erase(decision.id, **WHO))

    assert len(workspace.relearn("refunds", progress=erase).system.examples().rows) == 500 + 199
    assert b'"o1001"' not in on_disk(workspace)


@only_sqlite
def test_the_command_takes_a_list_of_people(workspace, cli, tmp_path):
    people.build(workspace)
    tell(workspace, (ID, "name", NAME), ("KX-1", "name", "Al Example"), ("KX-2", "name", "Di Example"))
    (tmp_path / "people.csv").write_text(f"Request;Name\n1;{NAME}\n2;\n3;Al Example\n", encoding="utf-8-sig")
    preview = cli("erase", "--values-from", "people.csv", "Name")
    assert f"everything about “{ID}”, “KX-1” (its “name” holds the value)" in preview
    done = cli("erase", "--values-from", "people.csv", "Name", "--models", "--by", "Bo", "--why", "Asked", "--yes")
    assert "Erased the models of “refunds” version 1" in done
    assert [workspace.knowledge.value(each, "name") for each in (ID, "KX-1", "KX-2")] == [None, None, "Di Example"]


@only_sqlite
def test_a_systems_name_goes_once_it_is_renamed_and_an_erased_reviewers_cases_are_anyones(workspace):
    system = people.build(workspace, "zoë_quedlinburg orders")
    system.ask_many([people.order(number)[0] for number in range(1_000, 1_040)], source="today.csv")
    workspace.teamwork.assign(sv.Filter(), by="Lead", to=NAME)
    assert "rename the system" in workspace.erase_value(NAME, **WHO).lines()[-1]
    workspace.rename(system.name, "orders", by="Lead")
    count = len(workspace.records.export("orders"))
    assert workspace.erase_value(NAME, **WHO).kept == {}
    assert b"quedlinburg" not in on_disk(workspace)
    assert (len(workspace.records.export("orders")), workspace.systems()) == (count, ["orders"])
    assert workspace.reviews.claim("Bo")
    assert workspace.system("orders").ask(people.order(1)[0]).id
    assert (workspace.verify().problems, workspace.replay().problems) == ([], [])
