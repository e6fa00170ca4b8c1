import json
from typing import Any, Literal

import pytest
from audit import sample

import solvi_engine as sv
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.kinds import RECORD_KINDS, Trait
from solvi_engine.ledger.records import Body

WHO = {"by": "Bo", "why": "Asked"}


def on_disk(workspace):
    """The folder's files. With PostgreSQL, also those of the schema's tables and indexes."""
    database = workspace.ledger.database
    if database.shared:  # The transactions of other tests can hold the last step up.
        assert workspace.finish_erasures(wait=120) is None
    files = [file.read_bytes() for file in database.home.rglob("*") if file.is_file()]
    if database.shared:
        with database.read() as connection:
            connection.execute("CHECKPOINT")
        sql = (
            "SELECT pg_read_binary_file(pg_relation_filepath(id)) FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) id "
            "WHERE relnamespace = current_schema()::regnamespace AND id != 0"
        )
        files += [content for (content,) in database.rows(sql)]
    return b"".join(files).lower()


def test_a_decision_goes_with_its_reviews(filled):
    (claim,) = filled.reviews.claim("Ann")
    review = filled.reviews.answer(claim, "pay", note="She lives in Quedlinburg.")
    outcome = filled.outcomes.attach(claim.decision_id, "pay", by="Cy")
    salt, kept, receipt = filled.records.get(claim.decision_id).salt, filled.checkpoint(), filled.receipt(review)

    assert filled.erase(claim.decision_id, preview=True).records.keys() >= {claim.decision_id, review, outcome}
    assert b"quedlinburg" in on_disk(filled)
    erasure = filled.erase(claim.decision_id, **WHO)

    for trace in (b"quedlinburg", claim.input["email"].encode(), salt.lower()):
        assert trace not in on_disk(filled)
    assert json.loads(filled.records.get(erasure.id).body).items() >= WHO.items()
    assert filled.erasure_of(review) == erasure.id
    assert filled.verify(kept).ok
    assert filled.replay(sample.claims()).problems == []
    assert not filled.records.search(sv.Query(claim.input["email"]))
    assert claim.decision_id not in set(filled.records.export("claims")["decision_id"])
    assert json.loads(receipt)["record"]["hash"] == filled.records.get(review).hash.hex()
    assert filled.erase(claim.decision_id, **WHO).id is None


def test_a_waiting_case_leaves_the_queue(filled):
    (claim,), waiting = filled.reviews.claim("Ann"), filled.reviews.backlog().waiting
    filled.erase(claim.decision_id, **WHO)
    assert filled.reviews.backlog().waiting == waiting - 1
    with pytest.raises(sv.SolviError, match="has been erased"):
        filled.reviews.answer(claim, "pay")


@pytest.mark.parametrize(
    ("value", "goes", "stays"),
    [
        ("c17", ["C17", "order for c17.", ["x", {"who": "c17"}]], ["c170", "ac17", {"c17": 1}]),
        (
            "ann@x.org",
            ["Mail <ANN@X.ORG>.", "to\nann@x.org"],
            ["joann@x.org", "mary.ann@x.org", "jo_ann@x.org", "ann@x.org.uk"],
        ),
        ("Zoë Straße", ["ZOE\u0308  STRASSE", "zoë\nstraße"], ["Zoë Straßer", "Zoë"]),
        ("Ann Lee", ["crm_Ann_Lee_2026.csv", "ann-lee.pdf", "ann.lee@x.org"], ["Ask Ann. Lee is out", "joann_lee"]),
        ("Ann Lee", ["Lee, Ann", "LEE,ANN.csv"], ["Bo Lee, Ann", "Lee, Ann Ito", "Lee, Ann, Bo", "Lee Ann"]),
        ("C-17", ["orders_C-17_may.csv"], ["C-170_may"]),
        ("user_1", ["(user_1)"], ["user_1_2", "old_user_1"]),
        (4711, [4711, 4711.0, "no. 4711"], [47110, 4711.5, "12.4711"]),
        ('O"Neil', ['o"neil'], ["o neil"]),
        ("田中", ["田中さんです"], ["中田"]),
        ("human", ["a human"], ["humane"]),
        ("passed", ["Passed"], [{"passed": 1}]),
        ("claims", ["claims"], [""]),
        ("rule", ["Mr Rule"], [""]),
        ("check", ["check"], [""]),
    ],
)
def test_a_value_is_found_whole_and_only_in_users_data(workspace, value, goes, stays):
    cases = [{"amount": amount, "about": about} for about in goes + stays for amount in (20, 950)]
    ids = [decision.id for decision in sample.claims(workspace).ask_many(cases)]
    assert list(workspace.erase_value(value, preview=True).records) == ids[: 2 * len(goes)]


def test_the_erasure_does_not_hold_the_value(filled):
    erasure = filled.erase_value("person7@example.org", by="Bo", why="Mail from Person7@example.org")
    assert list(erasure.records.values()) == ["decision"]
    assert b"person7@example.org" not in on_disk(filled)
    assert json.loads(filled.records.get(erasure.id).body)["why"] == "Mail from [erased]"


def test_facts_go_with_the_decisions_that_read_them(workspace):
    knowledge, catalog = sv.Knowledge(storage=workspace), sv.Catalog()
    knowledge.tell_many([("ann", "city", "Quedlinburg"), ("ben", "city", "Ulm")], source="person", by="Bo")

    @catalog.rule("local")
    def local(customer, knowledge):
        return "yes" if knowledge.value(customer, "city") == "Ulm" else "no"

    question = sv.Question("local", "Local?", sv.Answer.yes_no())
    system = sv.System(catalog, [question], storage=workspace, knowledge=knowledge)
    system.ask_many([{"customer": "ann"}, {"customer": "ben"}])
    assert not workspace.erase_value("city", preview=True).records
    assert sorted(workspace.erase_value("Ann", **WHO).records.values()) == ["decision", "fact"]
    assert b"quedlinburg" not in on_disk(workspace)
    assert (knowledge.value("ann", "city"), knowledge.value("ben", "city")) == (None, "Ulm")
    assert workspace.verify().ok
    assert workspace.replay().problems == []


def test_the_words_of_our_own_reasons_are_nobodys_value(workspace):
    assert "rule" in sample.claims(workspace).ask(sample.claim(1)).why.casefold().split()
    assert not workspace.erase_value("rule", preview=True).records


def test_kinds_that_come_later_are_reached(workspace, monkeypatch):
    monkeypatch.setitem(RECORD_KINDS, "letter", Trait.NONE)

    class Letter(Body):
        kind = "letter"
        tone: Literal["warm", "cold"]
        pages: int
        to: Any

    ids = [workspace.ledger.add(Letter("warm", 17, to)) for to in ("warm", 17, "Ann")]
    assert list(workspace.erase_value("warm", preview=True).records) == ids[:1]
    assert list(workspace.erase_value(17, **WHO).records) == ids[1:2]
    assert workspace.verify().ok


def test_examples_go_one_by_one_and_their_versions_are_named(filled):
    system = filled.system("loans")
    for number, left in ((7, 698), (8, 697)):
        erasure = filled.erase_value(f"borrower{number}@example.org", **WHO)
        assert (erasure.rows, list(erasure.learned.values())) == (1, ["“loans” version 1"])
        assert len(system.examples().rows) == left
        assert f"borrower{number}@".encode() not in on_disk(filled)
    assert [example.number for example in system.examples({7, 8, 9, 10}).rows] == [7, 10]
    assert system.revise(max_error=0.2).ask(sample.loan(2000)[0]).id
    assert len(filled.erase_value("example.org", **WHO).learned) == 2
    assert system.examples().rows == []
    assert filled.verify().ok


def test_an_example_that_came_from_a_decision_goes_with_it(workspace):
    system = sample.loans(workspace)

    def decide_and_relearn(first):
        labels = dict(zip(range(first, first + 400), map(sample.loan, range(first, first + 400)), strict=True))
        decisions = workspace.system("loans").ask_many([case for case, _ in labels.values()])
        truths = [(decision.id, label) for decision, (_, label) in zip(decisions, labels.values(), strict=True)]
        workspace.outcomes.attach_many(truths, by="Cy")
        relearned = workspace.relearn("loans")
        workspace.promote("loans", relearned.version)
        return decisions, relearned.system

    decisions, second = decide_and_relearn(1000)
    erasure = workspace.erase(decisions[0].id, **WHO)
    assert list(erasure.learned.values()) == ["“loans” version 2"]
    assert len(second.examples().rows) == len(system.examples().rows) + 399
    assert b"borrower1000@" not in on_disk(workspace)
    assert len(decide_and_relearn(2000)[1].examples().rows) == 700 + 799
    assert workspace.verify().ok
    assert workspace.replay().problems == []


def test_what_must_stay_is_named(workspace):
    system = sample.loans(workspace)
    workspace.accounts.add("Ann Lee", "admin")
    assert list(workspace.erase_value(["loans", "region", "Lee"], **WHO).kept) == ["loans", "region", "Ann Lee"]
    assert workspace.system("loans").ask(sample.loan(1)[0]).answer
    with pytest.raises(sv.SolviError, match="never erased"):
        workspace.erase(system.version, **WHO)


def test_erasing_does_not_hide_that_a_record_was_changed(filled, tamper):
    (record,) = filled.records.search(sv.Query("person12@"))
    tamper("UPDATE records SET body = ? WHERE seq = ?", record.body[:-9], record.seq)
    assert list(filled.erase_value("person12@example.org", **WHO).records) == [record.id]
    assert f"changed before they were erased: {record.seq}." in filled.verify().notes[1]


def test_erased_content_cannot_be_put_back(filled, tamper):
    (record,) = filled.records.search(sv.Query("person12@"))
    filled.erase(record.id, **WHO)
    tamper("UPDATE records SET body = ?, salt = ? WHERE seq = ?", record.body, record.salt, record.seq)
    assert "its content is there again" in filled.verify().problems[0].message


@pytest.mark.parametrize(
    ("value", "who", "message"),
    [("", WHO, "a letter or a digit"), (None, WHO, "a letter or a digit"), ("c1", {"by": "Bo"}, "Why it is erased")],
)
@pytest.mark.only_on("sqlite")  # the store plays no part
def test_a_careless_erasure_is_refused(filled, value, who, message):
    count = filled.records.count()
    with pytest.raises(sv.SolviError, match=message):
        filled.erase_value(value, **who)
    assert filled.records.count() == count


def hide(workspace, record_id, **signed):
    """Does what an erasure does, as someone could who can write the database but has no key."""
    seq = workspace.records.get(record_id).seq
    with workspace.ledger.database.write() as connection:
        connection.execute("UPDATE records SET salt = NULL, body = NULL WHERE seq = ?", (seq,))
        (forged,) = workspace.ledger.append(connection, [ErasureBody((seq,), "Bo", "Asked", **signed)])
    workspace.rebuild_views()
    return forged


def test_a_forged_erasure_is_named_before_and_after_the_next_checkpoint(workspace):
    forged = hide(workspace, sample.claims(workspace).ask(sample.claim(1)).id)
    for _ in range(2):
        (problem,) = workspace.verify().problems
        assert (problem.record, "is not signed" in problem.message) == (forged, True)
        workspace.checkpoint()


@pytest.mark.only_on("sqlite")  # the store plays no part
def test_a_kept_checkpoint_tells_real_erasures_from_forged_ones_in_a_copy(filled, tmp_path):
    kept, (one, other) = filled.checkpoint(), sample.claims(filled).ask_many(map(sample.claim, (1, 2)))
    filled.rotate_key(by="Bo")
    real = filled.records.get(filled.erase(one.id, **WHO).id).read(ErasureBody)
    forged = hide(filled, other.id, key=real.key, signature=real.signature, earlier=real.earlier)
    filled.export_ledger(tmp_path / "export.jsonl")
    with sv.Workspace.open_copy(tmp_path / "export.jsonl") as copy:
        assert [problem.record for problem in copy.verify(kept).problems] == [forged]


@pytest.mark.parametrize("meanwhile", ["writing", "erasing"])
def test_what_is_written_during_an_erasure_is_reached(filled, meanwhile):
    system, (claim,), later = sample.claims(filled), filled.reviews.claim("Ann"), []
    email = claim.input["email"]

    def work(doing, done):
        if doing == "Erasing" and not later:  # this would hang if the erasure held the writers' lock
            later.append(filled.reviews.answer(claim, "pay", note="She lives in Quedlinburg."))
            later.append(system.ask_many([{"amount": 1, "email": email}, *map(sample.claim, range(600, 1200))])[0].id)
            if meanwhile == "erasing":
                filled.erase_value(["borrower9@example.org", claim.input["customer"]], **WHO)

    erasure = filled.erase_value(email, progress=work, **WHO)
    assert erasure.records.keys() >= ({claim.decision_id, *later} if meanwhile == "writing" else {later[1]})
    assert email.encode() not in on_disk(filled)
    assert b"quedlinburg" not in on_disk(filled)
    assert filled.verify().problems == []


@pytest.mark.only_on("sqlite")
def test_no_byte_stays_in_a_file_that_is_too_large_to_write_afresh(filled, monkeypatch):
    monkeypatch.setattr("solvi_engine.ledger.sqlite.VACUUM_BELOW", 0)
    names = [f"tenant-{number * 7919 % 3000}-x" for number in range(3000)]  # in no order, so that pages split
    sample.claims(filled).ask_many({"amount": 1, "who": name, "more": "word " * 20 * len(name)} for name in names[:200])
    filled.knowledge.tell_many([(name, "floor", 1) for name in names], source="person", by="Bo")
    for name in names[:8]:
        assert name.encode() in on_disk(filled)
        filled.erase_value(name, **WHO)
        assert name.encode() not in on_disk(filled)
