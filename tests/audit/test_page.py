from audit import sample
from browsing import download, go_to, press, sees, settle

import solvi_engine as sv
from solvi_engine.audit.receipts import verify_receipt

HOSTILE = "</script><img src=x onerror=alert(1)> ![a](http://127.0.0.1:9/a)"


def test_an_auditor_works_the_records_page(filled, serve, visit, tamper, tmp_path):
    decision = sample.claims(filled).ask({"amount": 20, "customer": "Zed Quill", "note": HOSTILE})
    url = serve().url
    page = visit(f"{url}/records")

    def tab(name):
        page.get_by_role("tab", name=name).click()

    tab("Checkpoints and receipts")
    press(page, "Sign a checkpoint now")
    sees(page, "Up to date")
    kept = download(page, "Download the checkpoint", tmp_path / "kept.json")
    page.locator("input[type=file]").first.set_input_files(kept)
    sees(page, "It matches the checkpoint")

    tab("Export and backup")
    for noun in ("export", "backup"):
        press(page, f"Make the {noun}")
        with sv.Workspace.open_copy(download(page, f"Download the {noun}", tmp_path / noun)) as copy:
            assert copy.verify(kept).ok

    other = visit(f"{url}/monitor?job=export+after+{filled.latest_erasure()}")  # not that page's job
    sees(other, "Is it keeping its promise")
    settle(other)
    assert "Zed Quill" not in other.content()

    tab("Try to tamper")
    sees(page, "All intact")
    page.get_by_label("Its content").fill('{"forged": true}')
    press(page, "Save the change")
    sees(page, "its content was changed")
    press(page, "Cover my tracks")
    sees(page, "Fooled")
    sees(page, "the ledger was rewritten")
    press(page, "Start again")
    sees(page, "All intact")
    press(page, "Move it up")
    sees(page, "it was moved")
    press(page, "Delete it")
    sees(page, "it is missing")
    assert filled.verify(kept).ok

    tamper("UPDATE queue SET cause = 'unsure'")
    press(page, "Verify")
    sees(page, "the view “queue” has cause")
    press(page, "Rebuild the views")
    sees(page, "checked: all intact")

    page.goto(f"{url}/records?id={decision.id}")
    press(page, "Get a receipt")
    receipt = download(page, "Receipt to read", tmp_path / "receipt.html")
    assert verify_receipt(receipt, filled.public_key()).ok
    sees(visit(receipt.as_uri()), HOSTILE)
    press(page, "Erase…")
    sees(page, "This would erase 1 record")

    page.goto(f"{url}/records")
    tab("Erase a person")
    page.get_by_label("Names, e-mail addresses").fill("zed quill")
    press(page, "Show what would go")
    sees(page, "This would erase 1 record")
    assert filled.records.get(decision.id).body
    page.get_by_label("Why", exact=True).fill("Request 3")
    press(page, "Erase for good")
    sees(page, "Erased 1 record")
    assert b'"by":"Ann"' in filled.records.get(filled.erasure_of(decision.id)).body

    go_to(page, f"records?id={filled.erase_value('Request 3', by='Bo', why='Asked').id}")
    sees(page, "Bo erased 0 records and redacted 1")
    sees(page, "Redacted: these stay, without the value")

    loan = filled.records.search(sv.Query(kind="decision", system="loans"))[0]
    assert filled.erase_value("borrower7@example.org", models=True, by="Bo", why="Asked").retired
    go_to(page, f"records?id={loan.id}")
    press(page, "Replay this decision")
    sees(page, "model erased")
    assert "It comes out the same" not in page.content()
