"""A changed fact on the desk and on the record, and a reviewer's proposals."""

import json

import httpx
from browsing import go_to, key, sees, shown_item
from playwright.sync_api import expect

import solvi_engine as sv

FACT = ("C-44", "blocked", "yes")


def blocked_cases(workspace, count):
    """Without code, so that a server can run them again."""
    fact = workspace.knowledge.tell(FACT, source="person", by="crm")
    question = sv.Question("decision", "Pay?", sv.Answer.choice(["pay", "refuse"]))
    paid = [
        {"when": [{"column": "blocked"} | test], "then": "pay"}
        for test in ({"op": "blank"}, {"op": "neq", "value": "yes"})
    ]
    system = sv.System(None, [question], storage=workspace, conditions=paid, lookups=[sv.Lookup("customer", "blocked")])
    return fact, [system.ask({"customer": "C-44", "number": number}).id for number in range(count)]


def test_the_desk_refuses_an_answer_to_an_outdated_case_and_shows_what_changed(serve, visit, workspace):
    fact, (decision,) = blocked_cases(workspace, 1)
    page = visit(f"{serve().url}/review")
    sees(page, "C-44: blocked = yes")
    workspace.knowledge.correct(fact, "<b>no</b>", by="Lead", why="the wrong customer")
    key(page, "2")
    sees(page, "has changed since you got it")
    expect(page.get_by_role("button", name="Send it again")).to_have_count(0)
    for words in (
        "blocked was yes and became <b>no</b>",
        "Corrected by Lead",
        "the wrong customer",
        "would now answer “pay”",
    ):
        expect(page.locator("[data-revisions]")).to_contain_text(words)
    expect(page.get_by_text("blocked = yes")).to_have_count(0)
    assert shown_item(page) == decision
    page.wait_for_timeout(300)
    page.get_by_role("option", name="pay").click()
    sees(page, "1 answered here")
    sees(page, "All saved")
    go_to(page, f"records?id={decision}")
    sees(page, "would now answer “pay”")
    go_to(page, f"knowledge?undo={workspace.knowledge.retractions()[0].id}")
    sees(page, "Undo: Lead corrected 1 fact")
    sees(page, "1 answer that a person gave")


def test_the_api_refuses_an_outdated_answer_and_names_the_answers_that_go_back(serve, workspace):
    _, (answered, held) = blocked_cases(workspace, 2)
    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False) as api:
        ann = {"reviewer": "Ann"}
        refusal = ann | {"question": "decision", "answer": "refuse"}
        api.post("/queue/claim", json=ann)
        assert api.post("/queue/answer", json=refusal | {"decision_id": answered}).is_success
        done = api.post("/knowledge/retract-teller", json={"teller": "crm", "why": "a test feed", "confirm": True})
        assert [list(one["answered"]) for one in done.json()["answer_changes"]] == [["decision"], []]
        assert api.post("/queue/answer", json=refusal | {"decision_id": held}).status_code == 409
        stored = api.get(f"/decisions/{answered}").json()
        assert (stored["waiting"], stored["revisions"][0]["facts"][0]["after"]) == (True, "not known")
        item = api.post("/queue/claim", json=ann).json()["items"][1]
        assert item["revisions"][0]["answers"]["decision"]["answer"] == "pay"
        assert api.post("/queue/answer", json=refusal | {"decision_id": held, "seen": item["seen"]}).is_success


def test_proposals_on_the_command_line(cli, workspace):
    fact = workspace.knowledge.tell(("C-1", "limit", 500), source="person", by="crm")
    signed = ("--by", "Ann", "--why", "see the contract")
    assert "already has" in cli("knowledge", "propose", fact, "--value", "500", *signed, status=2)
    for value in (["--value", "900"], ["--value", "900"], []):
        cli("knowledge", "propose", fact, *value, *signed)
    correction, retraction = json.loads(cli("knowledge", "proposals", "--json"))
    assert (correction["value"], retraction["value"]) == (900, None)
    cli("knowledge", "decline", retraction["id"], *signed)
    assert "No such proposal" in cli("knowledge", "decline", retraction["id"], *signed, status=2)
    assert "(C-1: limit = 500) to 900" in cli("knowledge", "proposals")
    cli("knowledge", "correct", fact, "900", "--confirm", *signed)
    assert "No proposal is open" in cli("knowledge", "proposals")
