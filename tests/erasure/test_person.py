"""After one erasure by name, nothing of a person is left, wherever they were spread and whatever was running."""

import os
import random
import re
from contextlib import suppress

import pytest
from audit.test_erasure import on_disk
from browsing import go_to, settle
from erasure import people
from erasure.people import ID, NAME, WHO, traces_in

import solvi_engine as sv
from solvi_engine.errors import Conflict

SEEDS = int(os.environ.get("SOLVI_TEST_SEEDS", "3"))


def spread(workspace, draw):
    knowledge, teamwork, guard = workspace.knowledge, workspace.teamwork, sv.Guard(workspace)

    def said():
        return draw.choice(["About {}.", "{} called", "see\n{}", "“{}”"]).format(
            draw.choice([NAME, NAME.upper(), "Zoe\u0308  Quedlinburg", ID])
        )

    @guard.tool(ground={"to": "token"}, once=True)
    def mail(to: str) -> str:
        return f"sent to {to}"

    def notes():
        answered, skipped = workspace.reviews.claim("Ann", 2)
        workspace.reviews.answer(answered, "grant", note=said())
        workspace.reviews.skip(skipped, note=said())

    def calls():
        for to in (ID, "KX-1"):
            guard.call({"name": "mail", "arguments": {"to": to}}, [{"role": "user", "content": f"Mail {NAME}, {ID}"}])

    def retraction():
        fact = knowledge.tell(("KX-2", "tier", "gold"), source="person", by="Bo")
        workspace.proposals.add(fact, by="Ann", why=said())
        knowledge.retract(fact, by="Lead", why=said())

    def withdrawal():
        workspace.system("refunds").ask_many([people.order(9_001)[0]], source=f"{said()}.csv")
        workspace.withdraw(workspace.records.batches()[0].id, by="Lead", why=said())

    def archive():
        workspace.archive("refunds", by="Lead", why=said())
        workspace.unarchive("refunds", by=NAME)

    def earlier_erasure():
        workspace.erase(workspace.system("refunds").ask(people.order(9_002)[0]).id, by="Lead", why=said())

    def new_terms():
        blocked = {"when": [{"column": "contact", "op": "eq", "value": NAME}], "then": "refuse"}
        workspace.prepare("refunds", conditions=[watched, blocked]).apply(by="Lead", why=said())

    facts = [(ID, "name", NAME), (ID, "tier", "gold"), ("KX-1", "tier", "tin"), ("KX-1", "name", "Al Example")]
    knowledge.tell_many(facts, source="person", by="CRM", name=f"{said()}.csv")
    watched = {"when": [{"column": "customer", "op": "in", "value": ["KX-1", ID]}]}
    people.build(workspace, lookups=people.LOOKUPS, conditions=[watched])
    decisions = people.decide_and_label(workspace, 1_000, source=f"orders of {NAME}.csv")
    workspace.system("refunds").ask_many([people.order(number)[0] for number in range(2_000, 2_060)])
    places = [notes, notes, calls, retraction, withdrawal, archive, earlier_erasure, new_terms]
    places += [
        lambda: teamwork.set_policy("refunds", by="Lead", guidelines=f"Be kind. {said()}"),
        lambda: teamwork.reopen(decisions[5].id, by="Lead", why=said()),
        lambda: knowledge.tell((ID, "tier", "tin"), source="person", by="Bo"),
        lambda: workspace.rotate_key(by=NAME),
    ]
    for place in draw.sample(places, len(places)):
        with suppress(Conflict):
            place()
    people.decide_and_label(workspace, 3_000)
    while claims := workspace.reviews.claim("Bo", 50):
        for claim in claims:
            workspace.reviews.answer(claim, workspace.reviews.options_of(claim).options[0])
    return guard


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_byte_of_a_person_is_left(workspace, tmp_path, seed, monkeypatch, request):
    monkeypatch.setattr("solvi_engine.ledger.sqlite.VACUUM_BELOW", 0)  # as in a large workspace
    guard, erasures, held = spread(workspace, draw := random.Random(seed)), [], workspace.system("refunds")
    others = len(workspace.records.export("refunds").query("customer == 'KX-1'"))
    if seed == 0:
        page = request.getfixturevalue("visit")(f"{request.getfixturevalue('serve')().url}/decide")
        settle(page)  # The server has loaded the system before the erasure.
    assert traces_in(on_disk(workspace)) == traces_in(people.in_models(workspace)) == list(people.TRACES)

    moment = draw.uniform(0.01, 0.5)

    def erase_meanwhile(doing, done):
        if done >= moment and not erasures:
            with sv.Workspace(workspace.folder) as elsewhere:
                erasures.append(elsewhere.erase_value(NAME, models=seed % 3 == 2, **WHO))

    if seed % 3 == 1:
        with pytest.raises(Conflict, match="Something was erased while"):
            people.build(workspace, "returns", progress=erase_meanwhile)
    else:
        relearned = workspace.relearn("refunds", progress=erase_meanwhile) if seed % 3 == 0 else None
        erase_meanwhile("", 1)
        assert relearned is None or relearned.waiting or relearned.version
    (erasure,) = erasures
    assert (ID in erasure.followed, erasure.kept, erasure.pending) == (True, {}, None)

    (held if seed % 3 < 2 else workspace.system("refunds")).ask(
        {**people.order(1)[0], "order": "new", "customer": "KX-1"}
    )
    checkpoint = workspace.checkpoint()  # before the copies, because the server goes on writing
    workspace.backup(tmp_path / "backup.db")
    workspace.export_ledger(tmp_path / "export.jsonl")
    copies = [(tmp_path / name).read_bytes() for name in ("backup.db", "export.jsonl")]
    assert [traces_in(each) for each in (on_disk(workspace), people.in_models(workspace), *copies)] == [[]] * 4
    assert workspace.verify().problems == []
    assert workspace.replay(guard).problems == []
    with sv.Workspace.open_copy(tmp_path / "export.jsonl") as copy:
        assert copy.verify(checkpoint).problems == []
    assert len(workspace.records.export("refunds").query("customer == 'KX-1'")) >= others - 1  # two notes may go
    assert workspace.knowledge.value("KX-1", "name") == "Al Example"
    if seed == 0:
        for content in every_page(page, [*erasure.redacted][:1], erasure.id):
            assert not re.findall(b".{0,200}(?:%s)" % b"|".join(people.TRACES), content.lower()), page.url


def every_page(page, records, erasure):
    addresses = ["", "report", "decide", "review", "monitor", "knowledge", "records", "team"]
    for address in [*addresses, *(f"records?id={id}" for id in [*records, erasure])]:
        go_to(page, address)
        yield page.content().encode()
        for tab in page.get_by_role("tab", include_hidden=True).all()[1:]:
            tab.click()
            settle(page)
            yield page.content().encode()
