"""The same path and the same checks on the command line and over HTTP."""

import json

from fastapi.encoders import jsonable_encoder
from policy.drafters import CHEAPER, FAITHFUL, LATE, rule, scripted
from refunding import cases
from team.test_idempotency import client_of
from texts.papers import word

from solvi_workbench.data import refunds

OLD_CASE = jsonable_encoder(cases(1)[0] | {"days_since_delivery": 100, "amount": 20})
QUOTED = "The policy says: “A request that is made more than ninety days after delivery is refused.”"


def test_on_the_command_line(cli, workspace, llm, tmp_path):
    (tmp_path / "first.md").write_text(refunds.POLICY)
    (tmp_path / "second.docx").write_bytes(word("Be kind."))
    assert "no policy yet" in cli("policy", "write", "refunds", "2", "--when", "amount", "gt", "9", status=2)
    assert "The edition is in force." in cli("policy", "add", "refunds", "first.md")
    assert "number 9 is not" in cli("policy", "write", "refunds", "2", "--when", "amount", "gt", "9", status=2)
    llm.usual = scripted(FAITHFUL)
    assert "4 new drafts" in cli("policy", "draft", "refunds", env=llm.environment)
    shown = cli("policy", "show", "refunds")
    assert "! It contradicts" in shown and "Not covered\n  1. This policy is synthetic" in shown
    assert "--despite-concerns" in cli("policy", "accept", "refunds", "3", status=2)
    assert "Version 2 is live" in cli("policy", "accept", "refunds", "1")
    assert QUOTED in cli("ask", "refunds", json.dumps(OLD_CASE))

    preview = cli("policy", "add", "refunds", "second.docx")
    assert "Leaves the table: If days_since_delivery" in preview and "Nothing was saved" in preview
    assert json.loads(cli("policy", "add", "refunds", "second.docx", "--confirm", "--json"))["applied"]
    assert workspace.system("refunds").conditions == ()


def test_over_http(workspace):
    with client_of(workspace) as api:

        def post(path, status=200, **body):
            reply = api.post(f"/systems/refunds/{path}", json=body)
            assert reply.status_code == status, reply.text
            return reply.json()

        assert post("policy/edition", text=refunds.POLICY, based_on=1)["edition"] == 0
        post("policy/edition", text=refunds.POLICY, based_on=1, confirm=True)
        post("policy/edition", 409, text="Another one.", based_on=1, confirm=True)
        assert "only a part" in post("policy/rules", 400, sentence="gift cards", **CHEAPER)["detail"]
        post("policy/rules", sentence=2, **LATE)
        post("policy/rules", sentence=2, **rule("refund", ("days_since_delivery", "lte", 90)))
        found = api.get("/systems/refunds/policy").json()
        trial = found["rules"][1]["trial"]
        assert trial["concerns"][0]["kind"] == "contradicted" and 2 not in found["not_covered"]
        post("policy/rules/2/accept", 400, confirm=True)
        post("policy/settlements", case=trial["disputed"][0]["case"]["id"], answer="refuse")
        assert "settlement" in post("policy/rules/2/accept", 400, confirm=True, despite_concerns=True)["detail"]

        assert not post("policy/rules/1/accept")["changed"] and post("policy/rules/1/accept", confirm=True)["changed"]
        assert QUOTED in post("ask", input=OLD_CASE)["answers"]["decision"]["why"]
        row = found["rules"][0]["condition"] | {"then": "refund"}
        assert "no accepted rule" in post("terms", 400, based_on=2, conditions=[row], confirm=True)["detail"]
        preview = post("policy/edition", text="Be kind.", based_on=2, replaces=1)
        assert len(preview["lost"]) == 1 and preview["decisions"]["compared"] == 201 and preview["edition"] == 1
