"""Receipts, exports and backups."""

import json
import threading

import pytest
from audit import sample

import solvi_engine as sv
from solvi_engine.audit.receipts import verify_receipt


@pytest.fixture
def decision(filled):
    return filled.records.search(sv.Query("person12@example.org"))[0]


def test_a_receipt_holds_one_record_and_no_other(filled, decision):
    receipt = filled.receipt(decision.id)
    assert verify_receipt(receipt, filled.public_key()).ok
    assert receipt.count("@example.org") == 1
    assert not verify_receipt(receipt, "00" * 32).ok
    assert verify_receipt(json.dumps(json.loads(receipt), sort_keys=True).encode("utf-16")).ok


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r["record"].update(body=r["record"]["body"].replace("pay", "win")),
        lambda r: r["record"].update(body=None, salt=None),
        lambda r: r["record"].update(time="2020-01-01T00:00:00.000000Z"),
        lambda r: r["record"].update(seq=r["record"]["seq"] + 1),
        lambda r: r.update(previous="00" * 32),
        lambda r: r["proof"].pop(),
        lambda r: r["proof"].append("00" * 32),
        lambda r: r["proof"].reverse(),
        lambda r: r["checkpoint"].update(size=r["checkpoint"]["size"] + 1),
    ],
)
@pytest.mark.only_on("sqlite")  # the store plays no part
def test_a_changed_receipt_fails(filled, decision, change):
    receipt = json.loads(filled.receipt(decision.id))
    change(receipt)
    assert not verify_receipt(json.dumps(receipt)).ok


def test_no_receipt_for_a_changed_or_erased_record(filled, decision, tamper):
    tamper("UPDATE records SET body = ? WHERE seq = ?", decision.body + b" ", decision.seq)
    with pytest.raises(sv.SolviError, match="No receipt was given"):
        filled.receipt(decision.id)
    filled.erase(decision.id, by="Bo", why="Asked")
    with pytest.raises(sv.SolviError, match="was erased"):
        filled.receipt(decision.id)


@pytest.mark.parametrize("write", [sv.Workspace.export_ledger, sv.Workspace.backup])
def test_a_copy_comes_back_whole(filled, tmp_path, write):
    kept, file = filled.checkpoint(), tmp_path / "copy"
    write(filled, file)
    with pytest.raises(sv.SolviError, match="is not overwritten"):
        write(filled, file)
    with sv.Workspace.open_copy(file) as copy:
        assert copy.verify(kept).ok
        assert copy.replay(sample.claims()).problems == []
    assert not copy.folder.exists()
    with sv.Workspace.restore(file, tmp_path / "new", checkpoint=kept) as restored:
        assert restored.records.search(limit=999) == filled.records.search(limit=999)
        assert restored.reviews.backlog().waiting == filled.reviews.backlog().waiting
        restored.system("loans").ask(sample.loan(2000)[0])
        assert restored.verify(kept).ok
    with pytest.raises(sv.SolviError, match="holds a workspace already"):
        sv.Workspace.restore(file, tmp_path / "new")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:1], "came off the ledger's end"),
        (lambda lines: lines[:-1], "2 problems"),  # the last record is an erasure, which is missed too
        (lambda lines: lines[:20] + lines[21:], "Record 20: it is missing"),
        (lambda lines: [*lines[:20], lines[21], lines[20], *lines[22:]], "out of order"),
        (lambda lines: [*lines, lines[-1]], "out of order"),
        (lambda lines: [*lines[:-1], lines[-1][:50]], "of the export is not a record"),
        (lambda lines: [line.replace("person12@", "person13@") for line in lines], "changed after it was stored"),
    ],
)
@pytest.mark.only_on("sqlite")  # the store plays no part
def test_a_damaged_export_is_named_and_not_restored(filled, tmp_path, change, message):
    file = tmp_path / "ledger.jsonl"
    filled.export_ledger(file)
    file.write_text("\n".join(change(file.read_text().splitlines())))
    with pytest.raises(sv.SolviError, match=f"Nothing was restored.*{message}"):
        sv.Workspace.restore(file, tmp_path / "new")
    assert not list((tmp_path / "new").iterdir())


def test_a_damaged_backup_is_restored_only_on_request(filled, decision, tamper, tmp_path):
    tamper("DELETE FROM records WHERE seq = ?", decision.seq)
    filled.backup(tmp_path / "backup.db")
    with pytest.raises(sv.SolviError, match="--even-if-damaged"):
        sv.Workspace.restore(tmp_path / "backup.db", tmp_path / "new")
    with sv.Workspace.restore(tmp_path / "backup.db", tmp_path / "new", even_if_damaged=True) as restored:
        assert restored.verify().problems[0].record == str(decision.seq)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a whole solvi-workbench export"),
        (b"a,b\n1,2\n", "not a whole solvi-workbench export"),
        (b'{"export": 9}\n', "newer solvi-workbench"),
        (b"SQLite format 3\0" + bytes(200), "not a database"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(sv.SolviError, match=message):
        sv.Workspace.restore(tmp_path / "file", tmp_path / "new")


def test_copies_made_during_writes_hold_all_that_was_acknowledged(workspace, tmp_path):
    system, done = sample.claims(workspace), threading.Event()
    acknowledged = [system.ask(sample.claim(0)).id]

    def write():
        while not done.is_set():
            acknowledged.append(system.ask_many(map(sample.claim, range(3)))[-1].id)

    writer = threading.Thread(target=write)
    writer.start()
    copies = {}
    try:
        for number, copy in enumerate([workspace.backup, workspace.export_ledger] * 3):
            copies[tmp_path / str(number)] = acknowledged[-1]
            copy(tmp_path / str(number))
    finally:
        done.set()
        writer.join()
    for file, last in copies.items():
        with sv.Workspace.open_copy(file) as copy:
            assert copy.verify().ok
            assert copy.records.get(last).body
