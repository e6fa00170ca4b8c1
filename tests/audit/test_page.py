from audit import sample
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_engine.audit.receipts import verify_receipt

HOSTILE = "</script><img src=x onerror=alert(1)> ![a](http://127.0.0.1:9/a)"


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def download(page, name, path):
    with page.expect_download() as started:
        press(page, name)
    started.value.save_as(path)
    return path


def shows(page, words):
    expect(page.get_by_text(words).first).to_be_visible()


def test_an_auditor_works_the_records_page(filled, serve, visit, tamper, tmp_path):
    decision = sample.claims(filled).ask({"amount": 20, "customer": "Zed Quill", "note": HOSTILE})
    url = serve().url
    page = visit(f"{url}/records")

    def tab(name):
        page.get_by_role("tab", name=name).click()

    tab("Checkpoints and receipts")
    press(page, "Sign a checkpoint now")
    shows(page, "Up to date")
    kept = download(page, "Download the checkpoint", tmp_path / "kept.json")
    page.locator("input[type=file]").first.set_input_files(kept)
    shows(page, "It matches the checkpoint")

    tab("Export and backup")
    for noun in ("export", "backup"):
        press(page, f"Make the {noun}")
        with sv.Workspace.open_copy(download(page, f"Download the {noun}", tmp_path / noun)) as copy:
            assert copy.verify(kept).ok

    tab("Try to tamper")
    shows(page, "All intact")
    page.get_by_label("Its content").fill('{"forged": true}')
    press(page, "Save the change")
    shows(page, "its content was changed")
    press(page, "Cover my tracks")
    shows(page, "Fooled")
    shows(page, "the ledger was rewritten")
    press(page, "Start again")
    shows(page, "All intact")
    press(page, "Move it up")
    shows(page, "it was moved")
    press(page, "Delete it")
    shows(page, "it is missing")
    assert filled.verify(kept).ok

    tamper("UPDATE queue SET cause = 'unsure'")
    press(page, "Verify")
    shows(page, "the view “queue” has cause")
    press(page, "Rebuild the views")
    shows(page, "checked: all intact")

    page.goto(f"{url}/records?id={decision.id}")
    press(page, "Get a receipt")
    receipt = download(page, "Receipt to read", tmp_path / "receipt.html")
    assert verify_receipt(receipt, filled.public_key()).ok
    shows(visit(receipt.as_uri()), HOSTILE)
    press(page, "Erase…")
    shows(page, "This would erase 1 record")

    page.goto(f"{url}/records")
    tab("Erase a person")
    page.get_by_label("A name, an e-mail address").fill("zed quill")
    press(page, "Show what would go")
    shows(page, "This would erase 1 record")
    assert filled.records.get(decision.id).body
    page.get_by_label("Why", exact=True).fill("Request 3")
    press(page, "Erase for good")
    shows(page, "Erased 1 record")
    assert b'"by":"Ann"' in filled.records.get(filled.erasure_of(decision.id)).body
