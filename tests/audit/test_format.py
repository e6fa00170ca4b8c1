"""The format as docs/ledger.md gives it. The verifier here uses the standard library alone, and none of our code."""

import json
import shutil
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from hashlib import sha256
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from audit import sample
from hypothesis import HealthCheck, example, given, settings, strategies as st

import solvi_engine as sv
from solvi_engine.audit.receipts import verify_receipt


def leaf(previous, record):
    if record["body"] is not None:
        assert sha256(bytes.fromhex(record["salt"]) + record["body"].encode()).hexdigest() == record["digest"]
    header = f"{record['seq']} {record['time']} {record['kind']}".encode()
    hash = sha256(b"\x00" + previous + bytes.fromhex(record["digest"]) + header).digest()
    assert hash.hex() == record["hash"]
    return hash


def tree(leaves):
    """RFC 9162, 2.1.1."""
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + tree(leaves[:split]) + tree(leaves[split:])).digest()


def included(hash, index, size, proof):
    """RFC 9162, 2.1.3.2."""
    last = size - 1
    for node in proof:
        assert last
        if index & 1 or index == last:
            hash = sha256(b"\x01" + node + hash).digest()
            while index and not index & 1:
                index, last = index >> 1, last >> 1
        else:
            hash = sha256(b"\x01" + hash + node).digest()
        index, last = index >> 1, last >> 1
    assert last == 0
    return hash


def check_export(path):
    header, *records = map(json.loads, path.read_bytes().splitlines())
    leaves, emptied, erased = [], set(), set()
    for seq, record in enumerate(records, 1):
        assert record["seq"] == seq
        leaves.append(leaf(leaves[-1] if leaves else bytes(32), record))
        if record["body"] is None:
            emptied.add(seq)
        elif record["kind"] == "erasure":
            erased.update(json.loads(record["body"])["records"])
    assert emptied == erased
    checkpoint = header["checkpoint"]
    assert (checkpoint["size"], checkpoint["root"]) == (len(leaves), tree(leaves).hex())
    assert checkpoint["ledger"] == json.loads(records[0]["body"])["identity"]
    return records


def check_receipt(text):
    receipt = json.loads(text)
    record, checkpoint = receipt["record"], receipt["checkpoint"]
    hash = leaf(bytes.fromhex(receipt["previous"]), record)
    root = included(hash, record["seq"] - 1, checkpoint["size"], map(bytes.fromhex, receipt["proof"]))
    assert root.hex() == checkpoint["root"]


def test_the_chain_and_the_proofs_verify_without_our_code(filled, tmp_path):
    system = sample.claims(filled)
    for size in (filled.records.count() + 3, 1023, 1024, 1025, 1600):  # around the edge of a block
        while (lacking := size - filled.records.count()) > 0:
            system.ask_many(map(sample.claim, range(lacking - 1))) if lacking > 1 else system.ask(sample.claim(0))
        filled.export_ledger(tmp_path / f"{size}.jsonl")
        records = check_export(tmp_path / f"{size}.jsonl")
        assert len(records) == size
        for record in (records[0], records[511], records[512], records[300], records[-2], records[-1]):
            receipt = filled.receipt(f"{record['seq']}-{record['hash'][:8]}")
            check_receipt(receipt)
            assert verify_receipt(receipt).ok


def test_the_signatures_are_as_described(filled):
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    signed = json.loads(filled.checkpoint())
    (handover,) = signed["earlier"]
    for signer, message in (
        (signed, "solvi checkpoint 1\n{ledger}\n{size}\n{root}\n{time}\n"),
        (handover, "solvi key 1\n{key}\n"),
    ):
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer["key"]))
        assert key.verify(bytes.fromhex(signer["signature"]), message.format(**signed).encode()) is None


def test_the_stored_workspace_still_opens(tmp_path):
    assert sum(file.stat().st_size for file in sample.STORED.iterdir()) < 300_000
    shutil.copyfile(sample.STORED / "workspace.db", tmp_path / "workspace.db")
    with sv.Workspace(tmp_path) as workspace:
        assert workspace.verify(sample.STORED / "kept.json").problems == []
        replayed = workspace.replay(sample.claims())
        assert (replayed.count, replayed.problems) == (61, [])
        assert len(workspace.system("loans").examples().rows) == 699
        assert workspace.system("loans").ask({"income": 95, "region": "N"}).answer == "lend"
        assert workspace.reviews.backlog().waiting
        assert workspace.verify(sample.STORED / "kept.json").ok
    assert verify_receipt(sample.STORED / "receipt.json").ok
    check_receipt((sample.STORED / "receipt.json").read_text())


ZONES = st.sampled_from([None, UTC, ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Kolkata")])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**200), 2**200),
    st.floats(),
    st.text(),
    st.binary(),
    st.decimals(allow_nan=False),
    st.dates(),
    st.datetimes(datetime(1950, 1, 1), datetime(2200, 1, 1), timezones=ZONES).filter(lambda moment: not moment.fold),
    st.timedeltas(),
    st.uuids(),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.sampled_from(["$date", 1, None]), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(value=VALUES)
@example(value=[float("nan"), -0.0, 2**64, Decimal("1.10"), Decimal("NaN"), {"$date": "no date"}, {3}, UUID(int=1)])
@example(value=[datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")), time(1, 2), date.max])
@example(value=[timedelta.min, frozenset({1}), time(3, tzinfo=UTC), "\0\u2028"])
def test_values_come_back_as_they_went_in(workspace, value):
    decision = sample.claims(workspace).ask({"amount": 1, "extra": [value]})
    assert repr(workspace.records.decision(decision.id).trace.input["extra"]) == repr([value])


@pytest.mark.parametrize(
    ("value", "message"),
    [(object(), "would not come back"), ("\ud800", "half of a character"), ("x" * 2**24, "16 MB")],
    ids=["object", "surrogate", "large"],
)
def test_what_cannot_be_recorded_leaves_nothing_behind(workspace, value, message):
    system = sample.claims(workspace)
    system.save()
    count = workspace.records.count()
    with pytest.raises(sv.SolviError, match=message):
        system.ask_many([*map(sample.claim, range(600)), {"amount": 1, "extra": value}])
    assert workspace.records.count() == count
    assert workspace.verify().ok
