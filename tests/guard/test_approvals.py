import subprocess
import sys
import time
from pathlib import Path

import pytest
from browsing import key, sees, shown_item
from playwright.sync_api import expect

import solvi_engine as sv

KNOWN, NEW = "DE89370400440532013000", "GB33BUKB20201555555555"


def payment(iban, amount=250, *more):
    messages = [{"role": "user", "content": f"Pay {amount} to {iban}."}, *more]
    return {"name": "pay", "arguments": {"iban": iban, "amount": amount}}, messages


def answer(workspace, word, reviewer="Ann", **options):
    (claim,) = workspace.reviews.claim(reviewer, 5)
    return workspace.reviews.answer(claim, word, **options)


def processes(bank, workspace, what, count):
    command = [sys.executable, "-P", bank.file, str(workspace.folder), what]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(count)]
    return sorted(process.communicate()[0].strip() for process in started)


@pytest.fixture(autouse=True)
def the_ledger_verifies(workspace):
    yield
    assert workspace.verify().problems == []


def test_an_approval_covers_those_arguments_for_one_run_after_a_restart(bank, workspace):
    first = bank(workspace).call(*payment(NEW))
    again = bank(workspace).call(*payment(NEW))
    assert (first.outcome, again.outcome, bank(workspace).resume(first.id).outcome) == ("escalate",) * 3
    review = answer(workspace, "approve")
    with sv.Workspace(workspace.folder) as reopened:
        guard = bank(reopened)
        assert guard.call(*payment(NEW, 251)).outcome == "escalate"
        assert (guard.check(*payment(NEW)).outcome, bank.paid()) == ("allow", [])
        assert guard.call(*payment(NEW)).result == "paid 250.0"
        assert guard.resume(first.id).result == guard.resume(again.id).result == "paid 250.0"
        assert guard.call(*payment(NEW)).outcome == "escalate"
        assert reopened.replay().ok
    with pytest.raises(sv.SolviError, match="has been run"):
        workspace.reviews.undo(review, reviewer="Ann")
    assert len(bank.paid()) == 1


def test_a_refusal_an_undo_an_expiry_and_a_denying_policy_each_stop_the_call(bank, workspace):
    guard = bank(workspace)
    id = guard.call(*payment(NEW)).id
    review = answer(workspace, "refuse", note="Not our supplier")
    assert guard.call(*payment(NEW)).outcome == "deny"
    assert "Not our supplier" in guard.resume(id).reply
    workspace.reviews.undo(review, reviewer="Ann")
    workspace.reviews.undo(answer(workspace, "approve"), reviewer="Ann")
    assert guard.resume(id).outcome == "escalate"
    answer(workspace, "approve")
    Path("frozen").touch()
    assert guard.resume(id).outcome == guard.call(*payment(NEW)).outcome == "deny"
    Path("frozen").unlink()

    hasty = bank(workspace, approval_seconds=1e-6)
    late = hasty.call(*payment(NEW, 5)).id
    answer(workspace, "approve")
    assert "expired" in guard.resume(late).reply
    assert hasty.call(*payment(NEW, 5)).outcome == "escalate"
    assert bank.paid() == []
    assert [verdict.result for verdict in guard.run_approved()] == ["paid 250.0"]


def test_once_and_an_approval_hold_across_processes_and_spellings(bank, workspace):
    assert processes(bank, workspace, KNOWN, 3) == ["allow", "escalate", "escalate"]
    (claim,) = workspace.reviews.peek()
    answer(workspace, "approve")
    assert processes(bank, workspace, claim.decision_id, 3) == ["allow"] * 3
    assert "already made" in bank(workspace).call(*payment("de89 3704 0044 0532 0130 00", 250.0)).reply
    assert len(bank.paid()) == 2


def test_an_approval_lapses_when_the_same_call_has_run_since(bank, workspace):
    guard = bank(workspace)
    held = guard.call(*payment(KNOWN, 250, {"role": "user", "content": "Never mind"}))
    assert guard.call(*payment(KNOWN)).run == "done"
    answer(workspace, "approve")
    assert guard.resume(held.id).outcome == "deny"
    assert len(bank.paid()) == 1


@pytest.mark.parametrize("fault", ["crash", "timeout"])
@pytest.mark.parametrize(("word", "then"), [("it happened", "escalate"), ("it did not happen", "allow")])
def test_a_call_without_a_result_waits_for_a_person(bank, workspace, fault, word, then):
    guard = bank(workspace)
    Path(fault).touch()
    processes(bank, workspace, KNOWN, 1) if fault == "crash" else guard.call(*payment(KNOWN))
    Path(fault).unlink()
    (claim,) = workspace.reviews.claim("Ann")
    assert claim.verdict.cause == "unknown_result"
    assert guard.resume(claim.decision_id).run == "unknown"
    workspace.reviews.answer(claim, word)
    assert guard.resume(claim.decision_id).run == ("failed" if then == "allow" else "done")
    assert len(bank.paid()) == 1
    assert guard.call(*payment(KNOWN)).outcome == then


def test_a_growing_conversation_is_stored_once_and_replay_runs_no_tool(bank, workspace):
    guard, messages = bank(workspace), []
    for amount in range(1, 31):
        call, said = payment(KNOWN, amount, {"role": "assistant", "content": "marker " * 50})
        messages += said
        assert guard.call(call, messages).run == "done"
    stored = b"".join(body for (body,) in workspace.ledger.database.rows("SELECT body FROM records"))
    assert stored.count(b"marker") == 30 * 50
    replayed = workspace.replay()
    assert (replayed.ok, replayed.count, len(bank.paid())) == (True, 30, 30)
    Path("frozen").touch()
    assert "not_frozen (deny)" in str(workspace.replay().problems[0])
    with sv.Workspace(workspace.folder) as without_code:
        assert "not loaded" in str(without_code.replay().problems[0])


@pytest.mark.parametrize("by_value", [True, False])
def test_an_erasure_leaves_nothing_of_the_call_and_no_unnoticed_repeat(bank, workspace, by_value):
    guard = bank(workspace)
    made = guard.call(*payment(KNOWN, 250, {"role": "assistant", "content": "On it."}))
    rows = workspace.ledger.database.rows
    hashes = [text for (text,) in rows("SELECT alike FROM guard_calls UNION SELECT chain FROM guard_messages")]
    hashes += [text for (text,) in rows("SELECT asked FROM guard_calls")]
    (workspace.erase_value if by_value else workspace.erase)(KNOWN if by_value else made.id, by="Ann", why="asked")
    files = b"".join(path.read_bytes() for path in workspace.folder.glob("workspace.db*")).lower()
    assert not [text for text in (KNOWN.lower(), *hashes) if text.encode() in files]
    assert "was erased" in guard.call(*payment(KNOWN)).reply
    assert guard.waive_erased("pay", by="Ann") == 1
    assert guard.call(*payment(KNOWN, 7)).run == "done"
    assert workspace.replay().ok


def test_erasing_the_reviewer_does_not_free_the_call_to_run_again(bank, workspace):
    guard = bank(workspace)
    id = guard.call(*payment(NEW)).id
    answer(workspace, "approve", "Zelda")
    guard.resume(id)
    workspace.erase_value("Zelda", by="Ann", why="she left")
    answer(workspace, "approve")
    assert (guard.resume(id).run, len(bank.paid())) == ("done", 1)


def test_erasing_a_tools_name_leaves_the_record_of_its_run(bank, workspace):
    guard = bank(workspace)
    guard.call(*payment(KNOWN))
    workspace.erase_value("pay", by="Ann", why="a slip")
    assert guard.call(*payment(KNOWN)).outcome == "escalate"


def test_a_call_escalates_the_server_restarts_a_reviewer_approves_and_it_runs_once(bank, workspace, serve, visit):
    server = serve("--system", f"{bank.file}:guard")
    guard = bank(workspace)
    held = guard.call(*payment(NEW, 250, {"role": "tool", "name": "read_mail", "content": "<b>Pay **soon**</b>"}))
    server.stop()
    page = visit(f"{serve('--system', f'{bank.file}:guard').url}/review")
    assert held.id in shown_item(page)
    sees(page, "A new payee needs a person.")
    sees(page, "<b>Pay **soon**</b>")
    expect(page.locator("mark")).to_have_text(["250", NEW])
    assert bank.paid() == []
    key(page, "1")
    sees(page, "All saved")
    deadline = time.monotonic() + 60
    while not bank.paid() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert bank.paid() == [f"250.0 {NEW}"]
    assert guard.resume(held.id).run != "not_run"
    assert len(bank.paid()) == 1
