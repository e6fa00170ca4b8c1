"""Cases in and out, by the page, the commands and HTTP."""

import json

import httpx
import pandas as pd
from browsing import choose, download, press, sees, type_in, upload
from playwright.sync_api import expect

import solvi_engine as sv

QUESTION = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
LARGE = {"when": [{"column": "amount", "op": "gt", "value": 100}], "then": "priority"}


def lanes(workspace, tmp_path, key=None):
    (tmp_path / "today.csv").write_text("id,amount\n007,12.50\n7,200\n12E3,30\n")
    sv.System(None, [QUESTION], name="lanes", storage=workspace, conditions=[LARGE], key=key).save()


def waiting(workspace):
    return workspace.reviews.backlog().waiting


def test_two_people_decide_one_file_and_one_withdraws_it(workspace, serve, visit, tmp_path):
    lanes(workspace, tmp_path)
    url = serve().url
    ann, bob = visit(f"{url}/decide"), visit(f"{url}/decide", "Bob")
    for page in (ann, bob):
        upload(page, tmp_path / "today.csv")
    ann.get_by_role("button", name="Decide 3 rows").dblclick(delay=150)
    sees(ann, "3 rows of today.csv")
    press(bob, "Decide 3 rows")
    sees(bob, "3 rows: 3 already decided on")
    assert (len(workspace.records.batches()), waiting(workspace)) == (1, 2)

    workspace.reviews.answer(workspace.reviews.claim("Zoë")[0], "standard")
    bob.reload()
    rows = pd.read_csv(download(bob, "Download CSV", tmp_path / "out.csv"), dtype=str, keep_default_na=False)
    assert rows[["amount", "final_answer"]].to_numpy().tolist() == [
        ["12.50", "standard"],
        ["200", "priority"],
        ["30", ""],
    ]
    press(bob, "Decide it again")
    sees(bob, "3 decided again")
    assert waiting(workspace) == 2

    ann.get_by_role("link", name="Decide another file").click()
    ann.get_by_role("tab", name="Batches").click()
    choose(ann, "Withdraw a wrong batch", f"today.csv ({workspace.records.batches()[0].id})")
    sees(ann, "2 waiting cases will leave the review queue.")
    sees(ann, "3 earlier decisions that it replaced will stand again")
    press(ann, "Withdraw 3 decisions")
    sees(ann, "Give a reason first")
    type_in(ann, "Why is it withdrawn?", "decided twice")
    press(ann, "Withdraw 3 decisions")
    sees(ann, "Withdrew 3 decisions")
    assert waiting(workspace) == 1
    bob.reload()
    sees(bob, "This batch has been withdrawn since")

    ann.get_by_role("tab", name="One case").click()
    type_in(ann, "amount", "5")
    press(ann, "Decide and record")
    sees(ann, "Recorded as")
    press(ann, "Decide and record")  # a very slow double click
    sees(ann, "This case was already decided")
    assert waiting(workspace) == 2
    press(ann, "Record it as another case")
    expect(ann.get_by_text("This case was already decided")).to_have_count(0)
    assert waiting(workspace) == 3
    type_in(ann, "amount", "6")
    ann.get_by_role("button", name="Decide and record").dblclick(delay=100)
    press(ann, "Decide and record")
    sees(ann, "This case was already decided")
    assert waiting(workspace) == 4

    workspace.archive("lanes", by="Lead")
    bob.reload()
    sees(bob, "“lanes” is archived, so it takes no cases.")


def test_the_commands_and_the_feed_over_http(workspace, cli, serve, tmp_path):
    lanes(workspace, tmp_path, key="id")
    decide = ("decide", "lanes", "today.csv", "--out", "out.csv")
    batch = json.loads(cli(*decide, "--priority", "high", "--json"))["batch"]
    assert "3 already decided on" in cli(*decide)
    assert batch in cli("batches")
    assert "2 waiting cases will leave" in cli("withdraw", batch) and waiting(workspace) == 2

    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as api:
        first = api.get("/decisions", params={"system": "lanes", "limit": 2, "changed_since": "2020-01-01"}).json()
        rest = api.get("/decisions", params={"cursor": first["cursor"]}).json()
        assert [item["key"] for item in first["items"] + rest["items"]] == ["007", "7", "12E3"]
        assert (first["more"], rest["more"], rest["items"][0]["waiting"]) == (True, False, True)
        (item,) = api.get("/decisions", params={"key": "7"}).json()["items"]
        assert item["final"]["lane"]["answer"] == "priority"
        wrong = [{"system": "none"}, {"cursor": "x"}, {"limit": 0}, {"sytem": "lanes"}]
        assert [api.get("/decisions", params=each).status_code for each in wrong] == [404, 400, 422, 422]

    assert "Withdrew 3 decisions" in cli("withdraw", batch, "--confirm", "--by", "Ann", "--why", "the wrong file")
    result = json.loads(cli("export", "lanes", "--since", rest["cursor"], "--out", "changed.csv", "--json"))
    assert list(pd.read_csv(tmp_path / "changed.csv")["closed"]) == ["withdrawn"] * 3
    assert workspace.records.changes(since=result["cursor"]).decisions == []
