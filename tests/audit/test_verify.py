import json

import pytest
from audit import sample

import solvi_engine as sv


def of_kind(workspace, kind):
    return [record for record in workspace.records.search(sv.Query(kind=kind), limit=999)[::-1] if record.body]


def said(findings):
    return [str(problem) for problem in findings.problems]


def test_each_damaged_record_is_named_once(filled, tamper):
    one, two, three, four = of_kind(filled, "decision")[10:50:10]
    (model, *_), (review, *_) = of_kind(filled, "model"), of_kind(filled, "review")
    for record in (one, model, review):
        tamper("UPDATE records SET body = ? WHERE seq = ?", record.body[:-2] + b"!}", record.seq)
    tamper("DELETE FROM records WHERE seq = ?", two.seq)
    tamper("UPDATE records SET body = NULL, salt = NULL WHERE seq = ?", three.seq)
    tamper("UPDATE records SET hash = ? WHERE seq = ?", four.hash[:-1] + bytes([four.hash[-1] ^ 1]), four.seq)
    named = {problem.record: problem.message for problem in filled.verify().problems if problem.record}
    assert named.keys() == {one.id, model.id, review.id, str(two.seq), three.id, four.id}
    assert "changed after it was stored" in named[one.id]
    assert "missing" in named[str(two.seq)]
    assert "no erasure says so" in named[three.id]
    assert "does not follow" in named[four.id]


@pytest.mark.parametrize(
    "change", ["kind = CAST(kind AS BLOB)", "body = CAST(body AS TEXT)", "time = CAST(x'ff' AS TEXT)", "digest = 7"]
)
@pytest.mark.only_on("sqlite")
def test_a_field_of_another_type_is_named(filled, tamper, change):
    record = of_kind(filled, "decision")[7]
    tamper(f"UPDATE records SET {change} WHERE seq = ?", record.seq)
    findings = filled.verify()
    assert [problem.record for problem in findings.problems] == [record.id]
    assert findings.count == filled.records.count()


def test_a_changed_view_is_named_and_rebuilt(filled, tamper):
    record = of_kind(filled, "decision")[0]
    tamper("UPDATE answers SET answer = 'refuse' WHERE seq = ?", record.seq)
    assert said(filled.verify()) == [
        f"Record {record.id}: the view “answers” has answer “refuse” where the records give “pay”. "
        "Rebuild the views to mend it."
    ]
    assert filled.rebuild_views().ok
    assert filled.verify().ok


@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE queue",
        "DROP INDEX queue_waiting",
        "ALTER TABLE answers ADD COLUMN spare",
        "CREATE TRIGGER hide AFTER INSERT ON queue BEGIN DELETE FROM queue; END",
    ],
)
@pytest.mark.only_on("sqlite")
def test_a_changed_schema_is_named_and_rebuilt(filled, tamper, sql):
    tamper(sql)
    assert "is not defined in the database as it should be" in said(filled.verify())[0]
    filled.rebuild_views()
    assert filled.verify().ok


def test_a_rebuild_neither_stops_at_damage_nor_hides_it(filled, tamper):
    record = of_kind(filled, "decision")[0]
    waiting = filled.reviews.backlog().waiting
    tamper("UPDATE records SET body = ? WHERE seq = ?", record.body.replace(b'"pay"', b'"win"'), record.seq)
    assert [problem.record for problem in filled.rebuild_views().problems] == [record.id]
    assert filled.reviews.backlog().waiting == waiting
    assert not filled.records.search(sv.Query(answer="win"))
    assert [problem.record for problem in filled.verify().problems] == [record.id]


def test_a_record_that_no_view_can_read_is_named(filled):
    from solvi_engine.ledger.records import Body

    class Odd(Body):
        kind = "outcome"
        decision: int

    id = filled.ledger.add(Odd(7))
    sample.claims(filled).ask(sample.claim(1))
    assert [problem.record for problem in filled.verify().problems] == [id]


@pytest.mark.parametrize("name", ["queue_waiting", "answers", "records"])
@pytest.mark.only_on("sqlite")
def test_a_broken_page_of_the_file_is_a_problem(filled, tamper, name):
    ((page,),) = tamper("SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    filled.close()
    with (filled.folder / "workspace.db").open("rb+") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 16)
    with sv.Workspace(filled.folder) as workspace:
        assert "The file is damaged" in said(workspace.verify())[0]


def test_truncation_is_caught_after_later_appends(filled, tamper):
    kept = filled.checkpoint()
    system = sample.claims(filled)
    last = system.ask(sample.claim(1))
    later = filled.checkpoint()
    tamper("DELETE FROM records WHERE seq = ?", filled.records.get(last.id).seq)
    filled.rebuild_views()
    assert "came off the ledger's end" in said(filled.verify())[0]
    with pytest.raises(sv.SolviError, match="No checkpoint was signed"):
        filled.checkpoint()

    (filled.ledger.database.home / "checkpoint.json").unlink()  # whoever can write the folder can do this too
    system.ask_many(map(sample.claim, range(5)))
    assert filled.verify().ok
    assert filled.verify(kept).ok
    assert "the ledger was rewritten" in said(filled.verify(later))[0]


def test_a_checkpoint_of_another_ledger_does_not_fit(filled, tmp_path):
    with sv.Workspace(tmp_path / "other") as other:
        assert "another ledger" in said(filled.verify(other.checkpoint()))[0]


@pytest.mark.parametrize(("field", "value"), [("size", 3), ("root", "00" * 32), ("time", "2020"), ("ledger", "x")])
@pytest.mark.only_on("sqlite")  # the store plays no part
def test_a_changed_checkpoint_is_refused(filled, field, value):
    forged = json.dumps(json.loads(filled.checkpoint()) | {field: value})
    assert "changed or forged" in said(filled.verify(forged))[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not a whole"), ("[]", "lacks the key"), ('{"checkpoint": 1}', "missing"), ('{"checkpoint": 2}', "Upgrade")],
)
@pytest.mark.only_on("sqlite")  # the store plays no part
def test_what_is_no_checkpoint_is_refused(workspace, text, message):
    with pytest.raises(sv.SolviError, match=message):
        workspace.verify(text)


def test_closing_signs_what_was_written(tmp_path):
    with sv.Workspace(tmp_path) as workspace:
        sample.claims(workspace).ask(sample.claim(1))
        count = workspace.records.count()
    assert json.loads((tmp_path / "checkpoint.json").read_text())["size"] == count
    (tmp_path / "workspace.db").unlink()
    with sv.Workspace(tmp_path) as fresh:
        assert fresh.verify().ok
    assert len(list(tmp_path.glob("checkpoint-before-*.json"))) == 1


def test_an_open_workspace_signs_by_itself(workspace, monkeypatch):
    import threading

    monkeypatch.setattr("solvi_engine.audit.notary.DELAY_SECONDS", 0)
    before = set(threading.enumerate())
    sample.claims(workspace).save()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert workspace.latest_checkpoint().size == workspace.records.count()


def test_a_rotated_key_is_vouched_for(workspace, tmp_path):
    first, old = workspace.public_key(), workspace.checkpoint()
    second = workspace.rotate_key(by="Bo")
    workspace.rotate_key(by="Bo")
    new = workspace.checkpoint()
    assert workspace.verify(old, key=first).ok
    assert workspace.verify(new, key=first).ok
    assert "neither the one you trust" in said(workspace.verify(old, key=second))[0]
    with sv.Workspace(tmp_path / "other") as other:
        claimed = json.loads(other.checkpoint()) | {"earlier": json.loads(new)["earlier"]}
        assert not other.verify(json.dumps(claimed), key=first).ok


def test_the_key_is_private_and_in_no_copy(filled, tmp_path):
    path = filled.ledger.database.home / "private" / "signing.key"
    secret = json.loads(path.read_text())["secret"]
    filled.backup(tmp_path / "backup.db")
    filled.export_ledger(tmp_path / "export.jsonl")
    for copy in (tmp_path / "backup.db", tmp_path / "export.jsonl", path):
        assert copy.stat().st_mode & 0o777 == 0o600
        assert (secret.encode() in copy.read_bytes()) == (copy == path)
    path.chmod(0o644)
    with pytest.raises(sv.SolviError, match="Others can read the signing key"):
        filled.checkpoint()


def test_the_key_can_live_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("SOLVI_KEY_FILE", str(tmp_path / "vault" / "key"))
    with sv.Workspace(tmp_path / "one") as one, sv.Workspace(tmp_path / "two") as two:
        assert one.public_key() == two.public_key()
    assert not (tmp_path / "one" / "private").exists()


@pytest.mark.only_on("sqlite")
def test_a_newer_format_is_refused(filled, tamper):
    tamper("PRAGMA user_version = 3")
    with pytest.raises(sv.SolviError, match="format 3, from a newer solvi-workbench"):
        sv.Workspace(filled.folder)
