"""A receipt's page shows what it proves, and a workspace knows its own receipts."""

import json
import lzma
from pathlib import Path

import httpx
import pytest
from audit import sample

import solvi_engine as sv

TESTS = Path(__file__).parents[1]
# Pages as each layout gave them, for the records of the released workspace. Never make them again.
STORED = {1: TESTS / "released" / "stored", 2: TESTS / "audit" / "stored"}


@pytest.fixture
def decision(workspace):
    return sample.claims(workspace).ask({"amount": 20, "customer": "Zoë <b>Quill</b>"})


def problems(receipt):
    return " ".join(map(str, sv.verify_receipt(receipt).problems))


@pytest.mark.parametrize("layout", STORED)
def test_a_page_that_was_given_holds_until_it_is_edited(layout):
    pages = json.loads(lzma.decompress((STORED[layout] / "receipt_pages.json.xz").read_bytes()))
    assert len(pages) > 25
    for page in pages:
        assert problems(page) == ""
        assert "it shows “Order for" in problems(page.replace("<h1>Receipt", "<h1>Order"))
    assert problems(pages[0].replace("\n", "\r\n").encode("utf-16")) == ""
    for old, new in (
        ("</style>", "h1::after { content: 'void' }</style>"),
        ("<h1>", "<h1 hidden>"),
        ("</html>", "</html><p>Approved</p>"),
        (' data-layout="2"', "") if layout == 2 else ('<html lang="en"', '<html lang="en" data-layout="2"><html'),
    ):
        assert "The page was edited" in problems(pages[0].replace(old, new))


def test_an_edited_answer_is_named(workspace, decision, cli, tmp_path):
    page = workspace.receipt(decision.id, html=True)
    assert problems(page) == ""
    (tmp_path / "edited.html").write_text(page.replace(">pay<", ">refuse<"), encoding="utf-8")
    assert "it shows “refuse” where the proof gives “pay”" in cli("verify-receipt", "edited.html", status=1)
    with pytest.raises(sv.SolviError, match="Upgrade"):
        sv.verify_receipt(page.replace('data-layout="2"', 'data-layout="3"'))


@pytest.mark.parametrize("field", ['"answer": "refuse"', '"kind": "refusal"'])
def test_a_field_that_was_added_to_the_json_is_noticed(workspace, decision, field):
    assert "does not cover" in problems(workspace.receipt(decision.id).replace('"record": {', f'"record": {{{field},'))


def test_a_workspace_knows_its_receipts_after_a_rotation_and_a_restore(workspace, decision, cli, tmp_path):
    receipt = workspace.receipt(decision.id)
    workspace.rotate_key(by="Bo")
    assert workspace.check_receipt(receipt)[1].notes == ["This workspace signed it."]
    workspace.backup(tmp_path / "backup.db")
    later = workspace.receipt(sample.claims(workspace).ask({"amount": 30}).id)

    said = cli("restore", "backup.db", "-w", "restored")
    with sv.Workspace(tmp_path / "restored") as restored, sv.Workspace(tmp_path / "other") as other:
        assert "will make a new one" in said
        assert str(restored.key_file.relative_to(tmp_path)) in said
        restored.checkpoint()
        record, found = restored.check_receipt(receipt)
        assert (record.id, found.ok) == (decision.id, True)
        assert "after a restore" in found.notes[0]
        assert "later records" in restored.check_receipt(workspace.receipt(decision.id))[1].notes[1]
        assert "does not have the record" in restored.check_receipt(later)[1].problems[0].message
        assert "another workspace" in other.check_receipt(receipt)[1].problems[0].message
    (tmp_path / "receipt.json").write_text(receipt)
    assert "it holds" in cli("verify-receipt", "receipt.json", "-w", "restored")


def test_over_http(workspace, decision, serve):
    with httpx.Client(base_url=f"{serve().url}/api/v1") as api:
        page = api.get(f"/records/{decision.id}/receipt?format=html").text
        assert api.post("/verify-receipt", json={"receipt": page}).json()["record"] == decision.id
        assert not api.post("/verify-receipt", json={"receipt": page.replace(">pay<", ">refuse<")}).json()["ok"]
        assert api.post("/verify-receipt", json={"receipt": "<p>"}).status_code == 400

        workspace.outcomes.attach(decision.id, "refuse", by="Bo")
        (item,) = api.get("/records", params={"text": "quill zoë"}).json()["items"]
        assert (item["id"], item["answer"]) == (decision.id, "refuse")
        first = api.get("/records?limit=1").json()
        assert api.get(f"/records?limit=1&before={first['before']}").json()["items"] == [item]
        assert api.get("/records?kind=decisions").status_code == 400
