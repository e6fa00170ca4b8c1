import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from solvi_engine.errors import UnreadableValue
from solvi_engine.tables.columns import Column
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.values import (
    category_key,
    is_blank,
    read_bool,
    read_category,
    read_date,
    read_number,
    reader,
)

KINDS = ["number", "category", "text", "date", "id"]
examples = settings(derandomize=True, deadline=None, database=None, max_examples=200)

NUMBERS = {
    42: ["42", " 42 ", "+42", "42.0", "42,00", "４２", "٤٢", "0042", "4.2e1", "42,-", 42.0, np.int8(42), Decimal(42)],
    1000.5: ["1,000.50", "1.000,50", "1 000,50", "1\u202f000,5", "1'000.5", "1’000.50", "1000,5", "€ 1.000,50"],
    250: ["250EUR", "$250.00", "usd 250", "250 zł", "R$ 250,00"],
    -5.5: ["-5.5", "−5,5", "(5.50)", "($5.50)", "-$5.50", "$-5.50", "5.5-", "- 5,50 €"],
    0.125: ["0.125", "0,125", ".125", "12.5%", "12,5 %", "1.25E-1", np.float32(0.125)],
    0.07: ["7%", np.float32(0.07), Decimal("0.07")],
    1000: ["$1,000", "1 000", "1e3", "1.000e3"],
    1234567: ["1,234,567", "1.234.567", "12,34,567"],
    1234567890123456789: ["1234567890123456789", "1,234,567,890,123,456,789"],
}


@pytest.mark.parametrize("number", NUMBERS)
def test_numbers_as_people_type_them(number):
    for typed in NUMBERS[number]:
        for read in (read_number, reader(Column("n", "number")), reader(Column("n", "number", decimal=","))):
            assert (read(typed), type(read(typed))) == (number, type(number)), typed


@pytest.mark.parametrize(
    "value",
    [
        *["inf", "1e999", "1,2,3", "1.2.3", "INV-250", "1_000", "--5", "(5", "(-5)", "5%%", "10²", "5k", "1-2"],
        *["12,34,56", "1 2", "1,000 000", "", [1], float("inf"), Decimal("Infinity"), date(2024, 1, 1)],
        pytest.param(10**400, id="huge"),
    ],
)
def test_what_is_not_a_number(value):
    with pytest.raises(UnreadableValue):
        read_number(value)


def test_a_hint_settles_an_ambiguous_number():
    with pytest.raises(UnreadableValue, match="'1,000' is ambiguous: it is 1000 with a decimal point and 1 with"):
        read_number("1,000")
    assert [read_number("1,250", "."), read_number("1,250", ",")] == [1250, 1.25]
    assert [read_number("1.250", "."), read_number("1.250", ",")] == [1.25, 1250]


@examples
@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**30), 10**30))
def test_a_number_and_its_text_read_the_same(number):
    read = reader(Column("n", "number", decimal="."))
    assert read(str(number)) == read(number) == number


@examples
@given(st.text(max_size=12) | st.text("0123456789.,-/: e%()TZ+", max_size=24), st.sampled_from(KINDS))
def test_any_text_is_read_or_refused_and_reading_twice_changes_nothing(text, kind):
    read = reader(Column("c", kind))
    try:
        value = read(text)
    except UnreadableValue:
        return
    assert read(value) == value


DATES = {
    date(2024, 3, 15): [
        *["2024-03-15", "2024/3/15", "15/03/2024", "3/15/24", "15.03.2024", "15. 3. 2024", "15-Mar-24", "20240315"],
        *["15th of March, 2024", "Friday, March 15, 2024", "15. März 2024", "2024-03-15 00:00:00", "2024年3月15日"],
        *[45366, pd.Timestamp("2024-03-15"), np.datetime64("2024-03-15T00:00:00.000000000")],
    ],
    datetime(2024, 3, 15, 14, 30): ["2024-03-15T14:30", "3/15/2024 2:30 PM", "15.03.2024, 14:30:00"],
    datetime(2024, 3, 15, 0, 5): ["3/15/2024 12:05 am"],
    datetime(2024, 3, 15, tzinfo=UTC): ["2024-03-15T00:00:00Z", "Fri, 15 Mar 2024 00:00:00 GMT"],
    datetime(2024, 3, 15, 9, tzinfo=timezone(timedelta(hours=-5))): ["2024/03/15 09:00 -0500"],
}


@pytest.mark.parametrize("day", DATES, ids=str)
def test_dates_as_people_type_them(day):
    for typed in DATES[day]:
        for read in (read_date, reader(Column("d", "date", day_first=False))):
            assert (read(typed), type(read(typed))) == (day, type(day)), typed


@pytest.mark.parametrize("value", ["2024-02-30", "13/13/2024", "March", "1.2.10", "1/1/2024 13:00 pm", 42, True, None])
def test_what_is_not_a_date(value):
    with pytest.raises(UnreadableValue, match="is not a date"):
        read_date(value, day_first=True)


def test_a_hint_settles_an_ambiguous_date():
    with pytest.raises(UnreadableValue, match="'01/02/2024' is ambiguous: it could be 1 February or 2 January"):
        read_date("01/02/2024")
    assert read_date("01/02/2024", day_first=True) == date(2024, 2, 1)
    assert read_date("01/02/2024", day_first=False) == date(2024, 1, 2)
    assert read_date("02/02/2024") == date(2024, 2, 2)


def test_a_category_has_one_spelling():
    assert set(map(read_category, [42, 42.0, "42", " 42 ", "42.0", np.int64(42), Decimal("42.00")])) == {"42"}
    assert set(map(read_category, [True, "TRUE", "true", np.True_])) == {"True"}
    assert [read_category(text) for text in ["00123", "1.10", "NA", "Cafe\u0301 "]] == ["00123", "1.10", "NA", "Café"]
    assert category_key(" Lost\u00a0 CARD") == category_key("lost card") != category_key("lostcard")


def test_yes_and_no():
    assert all(map(read_bool, [True, 1, 1.0, "Yes", " TRUE "]))
    assert not any(map(read_bool, [False, 0, "no", "False"]))
    with pytest.raises(UnreadableValue, match="'maybe'"):
        read_bool("maybe")


@pytest.mark.parametrize("kind", KINDS)
def test_blanks_and_markers(kind):
    read = reader(Column("c", kind))
    for blank in [None, float("nan"), np.float32("nan"), pd.NaT, pd.NA, np.datetime64("NaT"), "", " \u00a0\t"]:
        assert is_blank(blank)
        assert read(blank) is None
    for marker in ["?", "NA", "n/a", "-", "null", "None", "#N/A"]:
        assert not is_blank(marker)
        assert read(marker) == (None if kind in ("number", "date") else marker)


def test_reading_values_needs_only_the_standard_library():
    code = "import sys, solvi_engine.tables.values; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_labels_merge_into_the_commonest_spelling():
    labels, notes = clean_labels(["Refund", "refund", " refund ", "NA", "None", "", None, float("nan"), "01", "1"])
    assert labels == ["refund", "refund", "refund", "NA", "None", None, None, None, "01", "1"]
    assert notes == ["Merged labels that differ only in case or spaces: 'Refund', ' refund ' into 'refund'."]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([np.True_, False, None], [True, False, None]),
        ([1.0, np.int64(0), float("nan")], [1, 0, None]),
        ([1, "1", "NA", True], ["1", "1", "NA", "True"]),
        ([None], [None]),
    ],
)
def test_labels_keep_their_type(values, expected):
    assert repr(clean_labels(values)) == repr((expected, []))
