import csv
import io
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st
from python_calamine import CalamineWorkbook

from solvi_engine.errors import TableError
from solvi_engine.tables.reading import load_table, read_table
from solvi_engine.tables.writing import check_writable, table_bytes, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " =1+1"]
HARMLESS = ["-5", "-1.234,50", "+5", "-5%", "-", "a=b", "00123", "{=1+1}", "https://example.com"]


def cells_of(frame):
    return list(openpyxl.load_workbook(io.BytesIO(table_bytes(frame, ".xlsx"))).active["A"])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet"])
def test_what_is_written_reads_back_the_same(suffix, tmp_path):
    frame = read_table(
        "id,n,x,day,at,paid,text\n"
        '00123,-5,0.1,2024-01-15,2024-01-15T09:30:00+01:00,true,"Café said ""no"",\nand\u2028left"\n'
        "1234567890123456789,,-2.5,,,,Where is my card\n".encode()
    )
    path = tmp_path / f"answers{suffix.upper()}"
    write_table(frame, path)
    pd.testing.assert_frame_equal(read_table(path), frame)
    assert list(tmp_path.iterdir()) == [path]


def test_csv_disarms_formulas_and_leaves_numbers_alone():
    content = table_bytes(pd.DataFrame({"=name": [*FORMULAS, *HARMLESS, -5]}), ".csv")
    written = [cell for (cell,) in csv.reader(io.StringIO(content.decode()))]
    assert written == ["'=name", *("'" + text for text in FORMULAS), *HARMLESS, "-5"]


def test_excel_keeps_text_as_text():
    cells = cells_of(pd.DataFrame({"=name": FORMULAS + HARMLESS}))
    assert [cell.value for cell in cells] == ["=name", *FORMULAS, *HARMLESS]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_excel_gets_text_for_what_it_cannot_hold():
    values = [-5, True, 10**18 + 1, float("inf"), datetime(2024, 1, 2, 3, tzinfo=UTC), date(1850, 1, 2)]
    expected = ["v", -5, True, "1000000000000000001", "inf", "2024-01-02 03:00:00+00:00", "1850-01-02"]
    assert [cell.value for cell in cells_of(pd.DataFrame({"v": values}))] == expected


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.lists(st.text(st.characters(max_codepoint=0xD7FF), min_size=1), min_size=1))
@example(["<r>a & b</r>", "bell\a", "a\r\nb", "_x000D_", " padded "])
def test_any_text_survives_excel(texts):
    content = table_bytes(pd.DataFrame({"t": texts}), ".xlsx")
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_index(0, load_merged_cells=False)
    assert [cell for (cell,) in sheet.to_python()[1:]] == texts


def test_a_table_too_large_for_excel_is_refused_and_the_old_file_stays(tmp_path):
    path = tmp_path / "answers.xlsx"
    path.write_text("old")
    with pytest.raises(TableError, match="'t', row 3: an Excel cell holds 32,767 characters"):
        write_table(pd.DataFrame({"t": ["a", "x" * 32_768]}), path)
    with pytest.raises(TableError, match="1,048,575 rows"):
        write_table(pd.DataFrame({"n": range(1_048_576)}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_mixed_column_goes_to_parquet_as_text():
    assert load_table(table_bytes(pd.DataFrame({"v": [1, "a", 10**30]}), ".parquet")).raw["v"].tolist() == [
        "1",
        "a",
        str(10**30),
    ]


def test_a_bad_path_is_refused_before_any_work(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in [("a.pdf", "Use one of .csv"), ("none/a.csv", "does not exist"), ("folder.csv", "a folder")]:
        with pytest.raises(TableError, match=message):
            check_writable(tmp_path / name)
