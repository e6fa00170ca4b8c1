import json
import random

from audit import sample

import solvi_engine as sv

PIECES = ["Ann", "Straße", "zoe\u0308", "田中", '"', "\\", ":", '":', ",", "{", "]", " ", " ", "\n", "%", "_", "!", "7"]


def test_the_index_never_hides_a_match(workspace):
    import unicodedata

    def fold(text):
        return unicodedata.normalize("NFC", text).casefold()

    draw = random.Random(3)
    texts = ["".join(draw.choices(PIECES, k=8)) if draw.random() < 0.03 else "" for _ in range(2_200)]
    decisions = sample.claims(workspace).ask_many([{"amount": 20, "a key": [text]} for text in texts])
    for text in filter(None, texts):
        start = draw.randrange(len(fold(text)))
        wanted = fold(text)[start : start + draw.randrange(4, 14)].strip()
        wanted = max(wanted.split(), key=len, default="").strip('"')
        if len(wanted) > 3:
            found = workspace.records.search(sv.Query(f"*{wanted.upper()}*", kind="decision"), limit=9_999)
            due = [decision.id for decision, other in zip(decisions, texts, strict=True) if wanted in fold(other)]
            assert [record.id for record in found] == due[::-1], wanted
    assert not workspace.records.search(sv.Query('"a key"'))


def test_words_are_whole_unless_a_star_opens_them(workspace):
    texts = [
        "C-17",
        "C-170",
        "ABC-17 late",
        "paid\nC-17, late",
        "late\x01c-17",
        "late  fee",
        "田中さん",
        "東京C-17号",
        "0.17",
    ]
    cases = [{"amount": 20, "text": text, "town": "Ulm" if place % 2 else "Ulmen"} for place, text in enumerate(texts)]
    system = sample.claims(workspace)
    ids = [decision.id for decision in system.ask_many(cases)]
    for _ in ("in the newest records", "through the index"):
        for query, due in {
            "c-17": [0, 3, 4, 7],
            "C-17*": [0, 1, 3, 4, 7],
            "*C-17": [0, 2, 3, 4, 7],
            "17": [0, 2, 3, 4, 7],
            "late C-17": [3, 4],
            "ulm C-17": [3, 7],
            '"LATE fee"': [5],
            "“fee late”": [],
            '"late f"*': [5],
            "田中": [6],
            "lat": [],
            "*": [],
            '"': [],
        }.items():
            found = workspace.records.search(sv.Query(query, kind="decision"))
            assert [record.id for record in found] == [ids[place] for place in reversed(due)], query
        system.ask_many([{"amount": 20}] * 512)


def test_filters_and_pages_cross_blocks(filled):
    sample.claims(filled).ask_many(map(sample.claim, range(1_100)))
    everything = filled.records.search(limit=9_999)
    bodies = {record.seq: json.loads(record.body or "{}") for record in everything}
    today = everything[0].time[:10]
    for query, fits in (
        (sv.Query(kind="review"), lambda record: record.kind == "review"),
        (sv.Query(system="loans"), lambda r: r.kind == "decision" and bodies[r.seq].get("system") == "loans"),
        (sv.Query(system="claims", by="human"), lambda r: bodies[r.seq].get("facts", {}).get("net", 0) >= 900),
        (sv.Query("person50*", since=today, until=today), lambda r: b"person50" in (r.body or b"") and r.time > today),
        (sv.Query(until="2020-01-01"), lambda record: False),
    ):
        found = []
        while page := filled.records.search(query, before=found[-1].seq if found else None, limit=7):
            found += page
        assert found == list(filter(fits, everything))
    assert len(filled.records.search(sv.Query("borrower600@", kind="examples"))) == 1


def test_a_block_with_too_many_words_is_still_searched(workspace):
    draw = random.Random(4)
    texts = [draw.randbytes(3_000).hex() for _ in range(520)]
    sample.claims(workspace).ask_many([{"amount": 1, "text": text} for text in texts])
    assert len(workspace.records.search(sv.Query(texts[5][:30] + "*"))) == 1
    assert workspace.verify().ok
