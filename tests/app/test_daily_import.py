"""A daily table of facts on the page, at the command line and over HTTP."""

import json

import httpx
import pandas as pd
import pytest
from browsing import choose, download, press, sees, settle, type_in, upload

import solvi_engine as sv

LANE = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
VIP = {"when": [{"column": "tier", "op": "eq", "value": "vip"}], "then": "priority"}
TODAY = {"customer": ["C-1", "C-3", "C-4"], "tier": ["basic", "vip", "vip"]}


@pytest.fixture
def knowledge(workspace, tmp_path):
    """Today, C-1 changes, C-2 is gone, C-3 was retracted, and C-4, whose case waits, is new."""
    lookups, knowledge = [sv.Lookup("customer", "tier")], workspace.knowledge
    system = sv.System(None, [LANE], name="lanes", storage=workspace, conditions=[VIP], lookups=lookups)
    yesterday = pd.DataFrame({"customer": ["C-1", "C-2", "C-3"], "tier": "vip"})
    knowledge.import_table(yesterday, "customer", source="person", by="CRM (via Ann)")
    knowledge.retract(knowledge.search("C-3")[0].id, by="Ann", why="a namesake")
    system.ask_many({"customer": f"C-{n}", "order": f"O-{n}"} for n in (1, 2, 4))
    pd.DataFrame(TODAY).to_csv(tmp_path / "today.csv", index=False)
    return knowledge


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def test_on_the_page(serve, visit, knowledge, tmp_path):
    url = serve().url
    page = visit(f"{url}/knowledge")
    tab(page, "Import")
    upload(page, tmp_path / "today.csv")
    type_in(page, "Said by", "CRM")
    sees(page, "1 new fact, 1 changed, 0 unchanged, 0 in dispute with someone else's, 1 gone (kept), 1 held out.")
    sees(page, "If the old values were wrong, 1 finished decision would go to review.")
    page.get_by_text("They no longer hold").click()
    sees(page, "If the old values were wrong, 2 finished decisions")
    page.get_by_text("Wrong: finished decisions go to review").click()
    type_in(page, "Why were they wrong?", "a bad export")
    page.reload()
    sees(page, "This is a preview of today.csv.")
    sees(page, "The old values count as wrong from the start.")
    knowledge.tell(("C-4", "tier", "basic"), source="person", by="CRM (via Bob)")
    press(page, "Import", exact=True)
    sees(page, "Nothing was imported, because these facts changed meanwhile.")
    press(page, "Import", exact=True)
    sees(page, "Imported: 0 new facts, 2 changed")
    page.reload()
    sees(page, "The answer changes in 1 waiting case and 2 finished decisions")
    facts = pd.read_csv(download(page, "Download CSV", tmp_path / "facts.csv"))
    assert list(facts["change"]) == ["held out: retracted", "changed", "changed", "gone: ended"]
    tab(page, "Decisions that change (3)")
    assert list(pd.read_csv(download(page, "Download CSV", tmp_path / "cases.csv"))["order"]) == ["O-1", "O-2", "O-4"]

    assert knowledge.retractions()[0].why == "a bad export"

    for by in "XY":
        knowledge.tell_many([(f"D-{n}", "zip", f"{by}{n}") for n in range(60)], source="person", by=by)
    page = visit(f"{url}/knowledge")
    sees(page, "Showing 50 of 127.")
    tab(page, "Disputes (60)")
    press(page, "Show more")
    sees(page, "D-59")
    tab(page, "Import")
    (tmp_path / "limits.csv").write_text(
        "customer,limit\n" + "".join(f"C-{n},{n}00\n" for n in range(1, 40)) + "C-0,ask\n"
    )
    upload(page, tmp_path / "limits.csv")
    sees(page, "row 41: 'ask' is not a number")
    page.get_by_text("Kinds of the columns").click()
    sees(page, "This would add: 39 new facts")
    choose(page, "Kind of limit", "category")
    sees(page, "This would add: 40 new facts")
    tab(page, "Add one")
    for label, text in (("Subject", "C-9"), ("Fact", "zip"), ("Value", "10115")):
        type_in(page, label, text)
    press(page, "Add the fact")
    sees(page, "C-9: zip = 10115")
    assert knowledge.value("C-9", "zip") == "10115"


def test_at_the_command_line(cli, knowledge, tmp_path):
    load = ["knowledge", "import", "today.csv", "--key", "customer", "--by", "CRM"]
    assert "C-1: tier = vip → basic  [changed]" in (preview := cli(*load, "--preview"))
    assert "Held out, because they were taken back before: 1 fact." in preview
    done = json.loads(cli(*load, "--gone", "end", "--old", "wrong", "--kind", "tier=category", "--json"))
    assert "1 gone (ended)" in cli("knowledge", "imported", done["id"], "--out-decisions", "cases.csv")
    assert list(pd.read_csv(tmp_path / "cases.csv")["order"]) == ["O-1", "O-2", "O-4"]
    assert "nothing to record" in cli(*load)
    assert "Items: 6, disputes: 0, imports: 2" in cli("knowledge", "status", "--limit", "1")
    assert "1 item taken back" in cli("knowledge", "retracted", knowledge.retractions()[-1].id)
    assert json.loads(cli("knowledge", "tell", "C-1", "tier", "2", "--by", "CRM", "--json"))["value"] == "2"


def test_over_http_a_feed_updates_a_source_but_sees_no_case_and_retracts_nothing(serve, knowledge, workspace):
    workspace.accounts.add("Bob", "admin")
    feed, admin = (
        {"Authorization": f"Bearer {workspace.accounts.add_token('Bob', scopes[-1], scopes)}"}
        for scopes in (["knowledge"], ["read", "knowledge", "admin"])
    )
    body = {"rows": pd.DataFrame(TODAY).to_dict("records"), "key": "customer", "source": "person", "by": "CRM"}
    with httpx.Client(base_url=f"{serve().url}/api/v1/knowledge", trust_env=False, timeout=60) as api:
        preview = api.post("/imports", json=body, headers=feed).json()
        assert preview["counts"] == {"new": 1, "unchanged": 0, "changed": 1, "disputed": 0, "gone": 1, "held_out": 1}
        assert ("effects" in preview, knowledge.value("C-1", "tier")) == (False, "vip")
        assert api.post("/imports", json=body | {"old": "wrong"}, headers=feed).status_code == 403
        for bad in ({"key": "id"}, {"kinds": {"tier": ["x"]}}, {"columns": ["level"]}, {"rows": [{}]}):
            assert api.post("/imports", json=body | bad, headers=feed).status_code in (400, 422)
        done = api.post("/imports", json=body | {"confirm": True}, headers=feed).json()
        listed = {"facts": [{"subject": "C-3", "relation": "tier", "value": "vip"}], "source": "person", "by": "CRM"}
        assert api.post("/facts", json=listed, headers=feed).json()["held_out"][0]["why"] == "retracted"
        assert api.post("/facts", json=listed | {"bring_back": "all"}, headers=feed).status_code == 403
        assert api.get(f"/retractions/{knowledge.retractions()[0].id}", headers=admin).json()["count"] == 1
        stored = api.get(f"/imports/{done['id']}", headers=admin).json()
    assert [one["input"]["order"] for one in stored["effects"]["answer_changes"]] == ["O-4"]
    assert (stored["counts"], knowledge.history("C-1", "tier")[-1].by) == (preview["counts"], "CRM (via Bob)")
