import json
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.errors import TableError
from solvi_engine.tables.columns import Column
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.reading import load_table, read_table, rows_of, type_frame
from solvi_engine.tables.values import reader

FORTY = range(40)
NOVEMBER = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
SCATTERED = random.Random(0).sample(range(20_000, 900_000), 40)


def csv_of(**columns):
    return pd.DataFrame(columns, dtype=object).to_csv(index=False, sep=";").encode()


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("fnlwgt", SCATTERED, "number"),
        ("amount", list(range(100, 140)), "number"),
        ("paid", [f"${n:,}.50" for n in SCATTERED], "number"),
        ("children", [0, 1, 2, "?"] * 10, "number"),
        ("fee", ["2.5", "2.50", "1.10", "3.99"] * 10, "number"),
        ("age", [*range(20, 59), "NA"], "number"),
        ("a", list(range(1, 41)), "id"),
        ("customerID", SCATTERED, "id"),
        ("invoice no", SCATTERED, "id"),
        ("a", [f"{n:08}" for n in SCATTERED], "id"),
        ("a", [10**18 + n for n in SCATTERED], "id"),
        ("a", [f"INV-{n}" for n in SCATTERED], "id"),
        ("a", [f"+49 30 {n}" for n in SCATTERED], "id"),
        ("a", [str(uuid.UUID(int=n**6)) for n in SCATTERED], "id"),
        ("a", [f"user{n % 30}@example.com" for n in FORTY], "id"),
        ("store_id", [1, 2, 3, 4] * 10, "category"),
        ("area", ["00123", "10115"] * 20, "category"),
        ("zip", SCATTERED, "category"),
        ("a", [0, 1, "NA", 1] * 10, "category"),
        ("a", ["01", "02"] * 20, "category"),
        ("a", ["A11", "A12", "A14", "A13"] * 10, "category"),
        ("a", ["Some college, no degree", "High school", "Master of science", "None"] * 10, "category"),
        ("a", [f"Where is order {n}?" for n in FORTY], "text"),
        ("a", ["My card has still not arrived", "I was charged twice for one coffee"] * 20, "text"),
        ("a", [f"我的卡还没有到{chr(0x4E00 + n)}" for n in FORTY], "text"),
        ("a", [f"送餐很快味道不错第{n}次" for n in FORTY], "text"),
        ("a", [f"{n % 28 + 1}/03/2024" for n in FORTY], "date"),
        ("order date", [20240301 + n % 28 for n in FORTY], "date"),
    ],
)
def test_detection_is_the_same_for_a_file_and_a_frame(name, values, kind):
    for table in (load_table(csv_of(**{name: values, "l": "x"})), type_frame(pd.DataFrame({name: values}))):
        column = table.columns[0]
        assert column.kind == kind
        assert table.values(name) == list(map(reader(column), values))
        assert table.values(name) == [reader(column)(row[name]) for row in rows_of(table.frame)]


def test_a_few_stray_cells_are_listed_blanks_unless_they_are_to_be_decided():
    content = csv_of(amount=[*SCATTERED[:5], "about 20", *SCATTERED[5:], "ask"], l="x")
    table = load_table(content)
    assert table.values("amount")[4:6] == [SCATTERED[4], None]
    assert table.notes == [
        "Column 'amount', row 7: 'about 20' is not a number. Read 2 such cells as blank. The others: row 43 ('ask')."
    ]
    assert load_table(content, kinds={"amount": "category"}).values("amount")[5] == "about 20"
    assert load_table(content, keep_strays=True).values("amount")[4:6] == [SCATTERED[4], "about 20"]
    assert load_table(csv_of(paid=["€9", *(f"${n}" for n in FORTY)], l="x")).values("paid")[:2] == [None, 0]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("a", ["00:10:05", "27:00:00", "59:10", "1 day, 0:00:01"], [605, 97_200, 3_550, 86_401]),
        ("a", ["1h 30m", "45 min", "2d 1h", "PT1M30S"], [5_400, 2_700, 176_400, 90]),
        ("wait", ["5m", "7m"], [300, 420]),
        ("depth", ["5m", "7m"] * 3, ["5m", "7m"] * 3),
        ("slot", ["10:05", "11:30"] * 3, ["10:05", "11:30"] * 3),
        ("delivery time", ["1 day", "3 days"] * 3, ["1 day", "3 days"] * 3),
        ("closedAt", [1_700_000_000, 1_700_000_000_000, "1700000000.0"], [NOVEMBER] * 3),
        ("revenue", [1_700_000_000, 1_700_000_000_000], [1_700_000_000, 1_700_000_000_000]),
        ("a", ["2023/11/14 11:13:20 PM GMT+1", "14 Nov 2023 17:13:20 EST"], [NOVEMBER] * 2),
        ("a", ["2023-11-15 03:43:20 UTC+5:30", "2023-11-14 23:13:20 Europe/Berlin"], [NOVEMBER] * 2),
        ("a", ["Tue Nov 14 22:13:20 +0000 2023", "Tue Nov 14 2023 23:13:20 GMT+0100 (CET)"], [NOVEMBER] * 2),
        ("a", ['["x"]', '["x", "y"]', "['y', 'z']", "[]", "x"], ["x", "x; y", "y; z", None, "x"]),
        ("a", ["[0.1, 0.9]", "[1, 0]"] * 3, ["[0.1, 0.9]", "[1, 0]"] * 3),
    ],
    ids=range(13),
)
def test_durations_moments_and_lists_are_read_alike_in_a_file_and_in_one_case(name, cells, values):
    table = load_table(csv_of(**{name: cells, "l": "x"}))
    assert table.values(name) == list(map(reader(table.columns[0]), cells)) == values
    assert type_frame(read_table(csv_of(**{name: cells, "l": "x"}))).values(name) == values


def test_a_system_reads_new_cases_in_the_notation_of_its_examples():
    old, new = Column("tags", "category"), Column("tags", "category", notation="list")
    assert [load_table(b'[{"tags": ["a"]}]', like=[each]).values("tags") for each in (old, new)] == [['["a"]'], ["a"]]
    assert reader(new)(["a", "b"]) == "a; b"


def test_amounts_in_two_currencies_are_not_taken_for_one():
    assert load_table(csv_of(paid=["$5", "7 USD", "9"], l="x")).values("paid") == [5, 7, 9]
    with pytest.raises(TableError, match=r"row 3: '¥700' is in another currency"):
        load_table(csv_of(paid=["$5", "¥700"], l="x"))


def test_a_scale_with_a_word_in_it_is_a_category_and_says_so():
    table = load_table(csv_of(rooms=[1, 2, 3, "4+"] * 10, l="x"))
    assert table.columns[0].kind == "category"
    assert "row 5 holds '4+'" in table.notes[0]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [({"x": "id"}, "no column 'x'"), ({"l": "words"}, "one of number, category"), ({"l": "date"}, "another kind")],
)
def test_kinds_that_cannot_be(kinds, message):
    with pytest.raises(TableError, match=message):
        load_table(b"l\na\n", kinds=kinds)


def test_ambiguous_dates_need_evidence_or_an_option():
    days = ["01/02/2024", "03/04/2024"]
    with pytest.raises(TableError, match=r"'d', row 2: '01/02/2024' is ambiguous.*date order \(day_first\)"):
        load_table(csv_of(d=days))
    assert load_table(csv_of(d=days), day_first=False).values("d")[0] == date(2024, 1, 2)
    assert load_table(csv_of(d=[*days, "13/04/2024"])).values("d")[0] == date(2024, 2, 1)
    assert load_table(csv_of(d=days, e="04/13/2024")).columns[0] == Column("d", "date", day_first=False)
    with pytest.raises(TableError, match="ambiguous"):
        load_table(csv_of(d=[*days, "13/04/2024", "04/13/2024"]))


def test_a_few_cells_that_are_written_the_other_way_do_not_unsettle_a_column():
    table = load_table(csv_of(d=["01/02/2024", "04/13/2024", *["13/04/2024"] * 20], n=["1.250", "2.5", *["7,5"] * 20]))
    assert (table.values("d")[:2], table.values("n")[:2]) == ([date(2024, 2, 1), date(2024, 4, 13)], [1250, 2.5])
    assert table.notes[0].endswith("1 cell can only be read with the month first: row 3 ('04/13/2024').")


def test_ambiguous_numbers_need_evidence_or_an_option():
    for content in (csv_of(n=["1.234", "950"], l="x"), b"n,l\n1.234,x\n950,x\n", b"n,l\n12.000,x\n45.000,x\n"):
        with pytest.raises(TableError, match=r"'n', row 2: .* is ambiguous.*decimal mark \(decimal\)"):
            load_table(content)
    assert load_table(csv_of(n=["1.234", "950"], l="x"), decimal=",").values("n") == [1234, 950]
    assert load_table(csv_of(n=["1.234", "950"], m="2,5")).values("n") == [1234, 950]
    assert load_table(csv_of(n=["1.234", "0.5"], m="2,5")).values("n") == [1.234, 0.5]
    assert load_table(b"n,l\n1.234,x\n2.125,x\n").values("n") == [1.234, 2.125]


LIKE = [Column("n", "number", decimal=","), Column("d", "date", day_first=True), Column("c", "category")]


def test_a_built_system_settles_what_the_file_does_not():
    table = load_table(csv_of(c=[7], d="01/02/2024", N="1.234"), like=LIKE)
    assert [table.values(name) for name in "ndc"] == [[1234], [date(2024, 2, 1)], ["7"]]
    table = load_table(csv_of(n=["1.234", "0.5"], d=["01/02/2024", "01/13/2024"]), like=LIKE)
    assert [table.values(name)[0] for name in "nd"] == [1.234, date(2024, 1, 2)]


def test_no_cell_fails_a_file_that_is_read_for_deciding():
    table = load_table(csv_of(n=["5", "five"], d=["soon", "2024-01-02"], other="01/02/2024"), like=LIKE)
    assert rows_of(table.frame) == [
        {"n": 5, "d": "soon", "other": "01/02/2024"},
        {"n": "five", "d": date(2024, 1, 2), "other": "01/02/2024"},
    ]
    assert table.notes[0] == "Column 'n', row 3: 'five' is not a number. Kept 1 unreadable cell as typed."


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        (["0", "1", "NA"], ["0", "1", "NA"]),
        (["0", "1", ""], [0, 1, None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["true", "false", "unsure"], ["true", "false", "unsure"]),
        (["01", "02", "None"], ["01", "02", "None"]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
    ],
)
def test_labels_survive_a_reader_that_does_not_know_them(typed, labels):
    frame = read_table(csv_of(t="x", label=typed))
    assert repr(clean_labels(frame["label"].tolist())[0]) == repr(labels)


def test_labels_that_are_one_number_stay_two():
    def built(labels, read):
        rows = [(number % 7 + 20 * (number % 2), labels[number % 2]) for number in range(300)]
        content = csv_of(**dict(zip(("size", "label"), zip(*rows, strict=True), strict=True)))
        return sv.build("label", read(content), max_error=0.2).questions[0].answer.options

    assert built(["1.1", "1.10"], read_table) == ("1.1", "1.10")
    assert built(["250.0", "250.00"], load_table) == ("250.0", "250.00")
    with pytest.raises(TableError, match=r"'250' and '250.00' became one number.*kinds="):
        built(["250.0", "250.00"], read_table)


def test_merged_spellings_are_reported():
    frame = read_table(csv_of(t="x", label=["refund", "refund "]))
    assert frame.attrs["notes"] == ["Column 'label': merged spellings of one value, such as 'refund' and 'refund '."]


def test_a_frame_remembers_its_kinds_until_a_column_is_replaced():
    frame = read_table(csv_of(code=[7, 8], n=["1,5", "2"], m=[1, 2], gone="x"), kinds={"code": "category"})
    json.dumps(frame.attrs)
    changed = frame.drop(columns="gone").assign(m=["low", "high"]).iloc[::-1]
    table = type_frame(changed)
    assert table.columns == [Column("code", "category"), Column("n", "number", ","), Column("m", "category")]
    assert table.values("code") == ["8", "7"]
    assert type_frame(changed, {"code": "number"}).values("code") == [8, 7]


def test_any_frame_can_be_typed():
    frame = pd.DataFrame(
        {0: ["42", None, 7.0], 1: [True, 1, "a"], 2: pd.Categorical(["a", None, "a"])}, index=[5, 5, 1]
    )
    table = type_frame(frame)
    assert [table.values(name) for name in "012"] == [[42, None, 7], ["True", "1", "a"], ["a", None, "a"]]
    assert str(table.frame["0"].dtype) == "Int64"
    assert list(frame.columns) == [0, 1, 2]
    assert type_frame(frame.iloc[:0]).values("0") == []
    with pytest.raises(TableError, match="Duplicate header"):
        type_frame(pd.DataFrame([[1, 2]], columns=[1, "1"]))


def test_a_fraction_written_as_text_reads_like_the_column_it_was_learnt_from():
    assert reader(type_frame(pd.DataFrame({"n": [0.5, 2.25]})).columns[0])("1.125") == 1.125


def test_time_zones_are_kept():
    for texts in (["2024-01-02T09:00:00+01:00"] * 2, ["2024-01-02T09:00:00+01:00", "2024-07-02T09:00:00+02:00"]):
        assert [row["at"].isoformat() for row in rows_of(read_table(csv_of(at=texts)))] == texts


def test_rows_are_plain_python():
    first = {
        "int": 2**62 + 1,
        "float": 0.1,
        "bool": True,
        "text": "a",
        "category": 3,
        "time": datetime(2024, 1, 2, 3),
        "zoned": datetime(2024, 1, 2, tzinfo=UTC),
        "object": 5,
        "money": Decimal("1.10"),
    }
    dtypes = ["Int64", "float32", "boolean", "str", "category", "datetime64[ns]", "datetime64[us, UTC]", object, object]
    cells = {**first, "object": np.int16(5)}
    frame = pd.DataFrame({n: pd.Series([cells[n], None], dtype=d) for n, d in zip(first, dtypes, strict=True)})
    assert repr(rows_of(frame)) == repr([first, dict.fromkeys(first)])


def test_a_typed_list_of_sentences_needs_no_quotes_for_deciding():
    table = load_table(b"text\nHello, where is it\nSorry, I lost it\n", like=[Column("text", "text")])
    assert table.values("text") == ["Hello, where is it", "Sorry, I lost it"]
