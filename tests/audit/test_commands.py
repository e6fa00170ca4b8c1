import json
import shutil
from pathlib import Path

import solvi_engine as sv


def test_an_audit_from_the_command_line(filled, cli, tamper, tmp_path):
    (tmp_path / "kept.json").write_text(cli("checkpoint"))
    key = cli("key").strip()
    assert cli("key", "--rotate", "--by", "Bo").strip() != key
    assert "It matches the checkpoint" in cli("verify", "--checkpoint", "kept.json", "--key", key)
    assert "could not be read" in cli("verify", "--checkpoint", "nowhere.json", status=2)

    (record,) = filled.records.search(sv.Query("person12@"))
    assert cli("search", "person12@example.org", "c12").startswith(f"{record.id}  decision")
    cli("receipt", record.id, "--out", "receipt.html")
    assert "person12@example.org" in cli("verify-receipt", "receipt.html", "--key", key)
    page = tmp_path / "receipt.html"
    page.write_text(page.read_text().replace("person12@", "person13@"))
    assert "changed after it was stored" in cli("verify-receipt", "receipt.html", status=1)

    tamper("DELETE FROM answers WHERE seq = ?", record.seq)
    assert json.loads(cli("verify", "--json", status=1))["problems"][0]["record"] == record.id
    cli("rebuild-views")
    assert filled.verify().ok


def test_erasing_takes_a_second_step(filled, cli):
    assert "This would erase 1 record" in cli("erase", "--value", "c12")
    assert filled.records.search(sv.Query("person12@"))
    assert "Who erases (by)" in cli("erase", "--value", "c12", "--yes", status=2)
    assert "Erased 1 record" in cli("erase", "--value", "c12", "--by", "Bo", "--why", "Asked", "--yes")
    assert not filled.records.search(sv.Query("person12@"))


def test_copies_are_checked_without_a_workspace(filled, cli, tmp_path):
    cli("export-ledger", "ledger.jsonl")
    cli("backup", "backup.db")
    shutil.copy(Path(__file__).with_name("sample.py"), tmp_path)
    (tmp_path / "code.py").write_text("import sample\nsystem = sample.claims()")
    elsewhere = {"SOLVI_WORKSPACE": str(tmp_path / "none")}
    assert "all intact" in cli("verify", "--file", "ledger.jsonl", env=elsewhere)
    assert "came out the same" in cli("replay", "--file", "ledger.jsonl", "--system", "code.py:system", env=elsewhere)
    assert not (tmp_path / "none").exists()
    assert f"Restored {filled.records.count()} records" in cli("restore", "backup.db", env=elsewhere)
