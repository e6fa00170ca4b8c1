"""What counts as a whole sentence, and which numbers it states."""

import pytest
from texts.papers import pdf, word

from solvi_engine.errors import InputError
from solvi_engine.policy.editions import read_policy
from solvi_engine.policy.figures import dates_in, numbers_in
from solvi_engine.policy.sentences import sentences_of

LONG = "Where the customer has used the item or has removed its labels, the shop does not"


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("# Title\nOne is here. Two is **not** here!", ["One is here.", "Two is not here!"]),
        ("See No. 5, e.g. Gold. It costs $1.50 per day.", ["See No. 5, e.g. Gold.", "It costs $1.50 per day."]),
        (f"{LONG}\nRefund it.", [f"{LONG} Refund it."]),
        (f"{LONG}\n\nrefund it.", [f"{LONG} refund it."]),
        (f"Do not pay\nGold members.\n\n{LONG}.", ["Do not pay Gold members.", f"{LONG}."]),
        (f"Limits\n{LONG} pay.", ["Limits", f"{LONG} pay."]),
        (
            "Hi. We never pay:\n- Cards.\n- Toys\n\nWe pay.",
            ["Hi.", "We never pay: Cards.", "We never pay: Toys", "We pay."],
        ),
        (
            "Never pay:\n\nCards\n\nToys\n\nWe pay the rest.",
            ["Never pay: Cards", "Never pay: Toys", "We pay the rest."],
        ),
        ("1. Refuse:\n   a) old ones\n2. Pay the rest.", ["Refuse: old ones", "Pay the rest."]),
        ("## Not refunded\n- Cards\n## Refunded\n- Toys", ["Not refunded: Cards", "Toys"]),
        ("4.2 Pay in 3 days.\n\nPay in 3 days.", ["Pay in 3 days."]),
        ("不退款。三十天内退款。", ["不退款。", "三十天内退款。"]),
    ],
)
def test_no_sentence_loses_a_part(text, sentences):
    assert [each.text for each in sentences_of(text)] == sentences


@pytest.mark.parametrize(
    ("sentence", "numbers"),
    [
        ("over 1,000, or $500.", [1_000, 500]),
        ("thirty days, 24 hours or twenty-four (24)", [30, 24, 24, 24]),
        ("two thousand five hundred and ten, a hundred, $1.5 million or 5k", [2_510, 100, 1_500_000, 5_000]),
        ("a 30-day limit of 5-7 items, down to -3", [30, 5, 7, -3]),
        ("10% of 1 000", [10, 0.1, 1_000]),
        ("no more than 1,5, and no earlier refunds", [1.5, 0]),
        ("on 2024-05-15 at 15:00, someone is often absent", []),
    ],
)
def test_the_numbers_of_a_sentence(sentence, numbers):
    assert [each.value for each in numbers_in(sentence)] == numbers


def test_a_date_counts_only_where_it_is_certain():
    found = dates_in("from 1st March 2026, June 2, 2026, 2026-07-03, 13/08/2026 or 01/02/2026")
    assert list(map(str, found)) == ["2026-03-01", "2026-06-02", "2026-07-03", "2026-08-13"]


def test_files_are_read_and_limits_are_kept(tmp_path):
    for name, content in {
        "a.pdf": pdf("We pay all. We never lend."),
        "a.docx": word("We pay all. We never lend."),
    }.items():
        (tmp_path / name).write_bytes(content)
        text, source = read_policy(tmp_path / name, None)
        assert (source, len(sentences_of(text))) == (name, 2)
    many = " ".join(f"Pay {number}." for number in range(2_001))
    faults = {"x" * 200_001: "200,000 characters", many: "2,000 sentences", " - ": "has 0", b"%PDF-1": "damaged"}
    for given, words in (faults | {tmp_path / "none.md": "none.md cannot be read", 3: "got 3"}).items():
        with pytest.raises(InputError, match=words):
            read_policy(given, None)
