import io
import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.reading import list_sheets, load_table

CLEAN = """id,opened,amount,paid,message,label
00123,2024-01-15,1234.5,true,My card has not arrived,card
00124,2024-02-03,,false,Café charged me €5 twice,NA
1234567890123456789,2024-03-28,-5,true,I want a new card,card
"""
EXPECTED = {
    "id": ["00123", "00124", "1234567890123456789"],
    "opened": [date(2024, 1, 15), date(2024, 2, 3), date(2024, 3, 28)],
    "amount": [1234.5, None, -5],
    "paid": ["True", "False", "True"],
    "message": ["My card has not arrived", "Café charged me €5 twice", "I want a new card"],
    "label": ["card", "NA", "card"],
}
TYPED = {**EXPECTED, "paid": [True, False, True]}
ROWS = [list(row) for row in zip(*TYPED.values(), strict=True)]
RECORDS = json.loads(json.dumps([dict(zip(TYPED, row, strict=True)) for row in ROWS], default=str))
HEADER, BODY = CLEAN.split("\n", 1)


def read(content, **options):
    table = load_table(content.encode() if isinstance(content, str) else content, **options)
    return {column.name: table.values(column.name) for column in table.columns}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def parquet(table):
    stream = io.BytesIO()
    pq.write_table(table, stream)
    return stream.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-32", "cp1252"]},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "german": CLEAN.replace(",", ";").replace("1234.5", "1.234,50").replace("2024-01-15", "15.01.2024"),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("1234.5", '"1,234.50"'),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "trailing comma below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Claims\n" + CLEAN,
    "padded titles": "Claims,,,,,\nExported:,2024-05-01,,,,\n,,,,,\n" + CLEAN,
    "wide title": "Claims,Q1,Draft,Internal\n\n" + CLEAN,
    "title with commas above semicolons": "Claims, Q1, draft\n" + CLEAN.replace(",", ";"),
    "wide title with no gap": "Claims,Q1,Draft,Internal,,\n" + CLEAN,
    "comments": "# exported, by, the, help desk\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    "repeated header": CLEAN.replace("00124", HEADER + "\n00124"),
    "total": CLEAN + "Total,,1229.5,,,\n",
    "nul padding": CLEAN.replace("arrived", "arrived\0\0"),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "serial dates": CLEAN.replace("2024-01-15", "45306").replace("2024-02-03", "45325"),
    "json": json.dumps(RECORDS, indent=1),
    "json under a key": json.dumps({"count": 3, "items": RECORDS}),
    "json columns": json.dumps(TYPED, default=str),
    "json split": json.dumps({"columns": list(TYPED), "data": ROWS}, default=str),
    "json by index": json.dumps({name: dict(enumerate(cells)) for name, cells in TYPED.items()}, default=str),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "excel": saved(workbook(claims=[list(TYPED), *ROWS])),
    "excel with a title and a margin": saved(workbook(a=[["Claims"], [], *([None, *r] for r in [TYPED, *ROWS])])),
    "parquet": parquet(pa.table(TYPED)),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_the_same_table_however_it_was_saved(how):
    assert read(SAVED_AS[how]) == EXPECTED


def test_a_path_gives_a_typed_frame_the_cells_as_typed_and_notes(tmp_path):
    path = tmp_path / "claims.csv"
    path.write_text("Claims\nqty;price;paid\n1;1.200,50;TRUE\n\nn/a;3;false\n20;4;true\n35;5;true\n")
    table = load_table(path)
    assert table.frame.dtypes.astype(str).tolist() == ["Int64", "float64", "bool"]
    assert table.frame["price"].tolist() == [1200.5, 3, 4, 5]
    assert table.raw.iloc[:2].to_numpy().tolist() == [["1", "1.200,50", "TRUE"], ["n/a", "3", "false"]]
    assert table.notes[:3] == [
        "Skipped 1 title row above the header, which is row 2.",
        "Dropped 1 empty row.",
        "Column 'qty': read 'n/a' as blank in 1 row.",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('t,l\n"one\r\ntwo, ""x""",a\nb\u2028c,a\n', {"t": ['one\r\ntwo, "x"', "b\u2028c"], "l": ["a", "a"]}),
        ("t,l\n" + "抉咖勃疥" * 20 + ",a\n", {"t": ["抉咖勃疥" * 20], "l": ["a"]}),
        ('t\tl\n"Hi" he said\ta\n"open\tb\n', {"t": ['"Hi" he said', '"open'], "l": ["a", "b"]}),
        ('t\tl\n"say ""hi"""\ta\n', {"t": ['say "hi"'], "l": ["a"]}),
        ("t\nHello, where is it\nlost\nstolen\n", {"t": ["Hello, where is it", "lost", "stolen"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ('"a; b","c; d"\n"e; f","g; h"\n', {"a; b": ["e; f"], "c; d": ["g; h"]}),
        ("t,l\nlost\nstolen,a\n", {"t": ["lost", "stolen"], "l": [None, "a"]}),
        ("t,l\n\nlost,a\nstolen,b\n", {"t": ["lost", "stolen"], "l": ["a", "b"]}),
        ("Exported:,today\nt,l\nlost,a\n", {"t": ["lost"], "l": ["a"]}),
        (",l\n0,a\n1,b\n", {"column 1": ["0", "1"], "l": ["a", "b"]}),
        (
            "t,l,\nlost,a,see me\nstolen,a,ok\n",
            {"t": ["lost", "stolen"], "l": ["a", "a"], "column 3": ["see me", "ok"]},
        ),
        ("2023,2024,l\n5,6,a\n", {"2023": [5], "2024": [6], "l": ["a"]}),
        ('{"t": "a\u2028b"}\n{"t": "c"}', {"t": ["a\u2028b", "c"]}),
        ('[{"u": {"age": 3}, "tags": ["a"]}, {"u": null}]', {"u.age": [3, None], "tags": ['["a"]', None]}),
        ('[{"n": 1234567890123456789}, {"n": null}]', {"n": ["1234567890123456789", None]}),
        (parquet(pa.table({"u": [{"n": 2**62 + 1}, {"n": None}]})), {"u.n": [str(2**62 + 1), None]}),
    ],
    ids=range(17),
)
def test_awkward_files(content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b,a \n1,2,3\n", "Duplicate header: columns 1 and 3 are each named 'a'"),
        ('[{"a": 1, "a": 2}]', "Duplicate key"),
        ('[{"a": {"b": 1}, "a.b": 2}]', "Duplicate key"),
        ("t,l\nfine,a\nno, quotes,b\n", "Row 3 has 3 cells, but the header"),
        ('t,l\nfine,a\n"open,b\nnext,c\n', "Row 3 has a double quote that is not closed"),
        ("39,clerk,a\n50,manager,b\n", "no header: row 1 holds values such as '39'"),
        ('{"a": 1}\n{"a": }\n', "Line 2, column 7 is not valid JSON"),
        ('{"a": 1}\n[2]\n', "Row 2 is .* must be an object"),
        ('[{"a": "\\ud83d"}]', "row 1: the cell holds half of a Unicode character"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists of rows: 'train', 'test'"),
        ("<html><table>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not CSV"),
        (SAVED_AS["excel"][:500], "cannot be read as an Excel workbook"),
        (SAVED_AS["parquet"][:500], "Parquet file is damaged"),
        (b"SQLite format 3\0" + b"x" * 200, "SQLite file cannot be read"),
    ],
    ids=range(17),
)
def test_a_refusal_names_the_cause(content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(TableError, match=r"Cannot read .*none\.csv"):
        load_table(tmp_path / "none.csv")


def test_excel_cells():
    book = workbook(a=[["team", "at", "n"], ["red", datetime(2024, 1, 2, 9, 30), 1], [None, date(2024, 1, 3), "#N/A"]])
    book["a"].merge_cells("A2:A3")
    assert read(saved(book)) == {
        "team": ["red", "red"],
        "at": [datetime(2024, 1, 2, 9, 30), date(2024, 1, 3)],
        "n": [1, None],
    }


def test_a_number_formatted_as_a_code_is_read_as_shown():
    book = workbook(a=[["Shops"], [], [None, "area", "tax", "share"], [None, 1067, 12345, 0.125], [None, 10115, 7, 1]])
    for row in (4, 5):
        for column, form in zip("BCD", ("00000", "000\\-000", "0%"), strict=True):
            book["a"][f"{column}{row}"].number_format = form
    assert read(saved(book)) == {"area": ["01067", "10115"], "tax": ["012-345", "000-007"], "share": [0.125, 1]}


@pytest.mark.parametrize(
    ("text", "encoding"), [("Моя карта", "cp1251"), ("Wałęsa", "cp1250"), ("Michał", "cp1250"), ("κάρτα", "cp1253")]
)
def test_another_code_page_is_asked_for(text, encoding):
    content = f"t,l\nfine,a\n{text},b\n".encode(encoding)
    with pytest.raises(TableError, match=r"line 3 reads .* name its encoding"):
        read(content)
    assert read(content, encoding=encoding)["t"] == ["fine", text]


def test_western_text_needs_no_option():
    texts = ["£25 for 3 m³", "¿Qué año?", "Hélène a créée", "Søren Kjærgaard", "AÇÃO ações", "Größe ½", "sœur"]
    assert read("\n".join(["t", *texts]).encode("cp1252"))["t"] == texts


def test_choosing_a_sheet():
    content = saved(workbook(old=[["n"], [1]], new=[["n"], [2]]))
    assert list_sheets(content) == ["old", "new"]
    assert list_sheets(CLEAN.encode(), "claims.csv") == []
    assert read(content, sheet="new") == {"n": [2]}
    with pytest.raises(TableError, match="several sheets: 'old', 'new'"):
        read(content)
    with pytest.raises(TableError, match="no sheet 'newer'"):
        read(content, sheet="newer")


def test_sqlite_from_a_path_and_from_an_upload(tmp_path):
    path = tmp_path / "help desk #1.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma journal_mode = wal")
        database.execute(f'create table "my ""claims""" ({HEADER})')
        database.executemany('insert into "my ""claims""" values (?,?,?,?,?,?)', [list(r.values()) for r in RECORDS])
        database.execute("create table unused (a)")
        database.commit()
    before = path.read_bytes()
    assert list_sheets(path) == ['my "claims"']
    assert read(path) == read(before) == {**EXPECTED, "paid": [1, 0, 1]}
    assert path.read_bytes() == before


@pytest.mark.parametrize("how", ["clean", "json", "excel", "parquet"])
@pytest.mark.parametrize(
    ("limit", "message"), [("ROWS", "2 rows"), ("COLUMNS", "2 columns"), ("FILE_BYTES", "larger than")]
)
def test_size_limits(how, limit, message, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(TableError, match=message):
        read(SAVED_AS[how])


@pytest.mark.parametrize("depth", [21, 5000])
def test_deep_json(depth):
    with pytest.raises(TableError, match="nested more than 20 levels"):
        read('{"a":' * depth + "1" + "}" * depth)


@pytest.mark.parametrize("form", ["t,l\nx,a\n{},b\n", '[{{"t": "x"}}, {{"t": "{}"}}]'])
def test_long_cells(form):
    assert len(read(form.format("x" * 1_000_000))["t"][1]) == 1_000_000
    with pytest.raises(TableError, match="more than 1,000,000 characters"):
        read(form.format("x" * 1_000_001))


def test_files_that_unpack_to_too_much(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000_000)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    for content in (stream.getvalue(), parquet(pa.table({"t": ["x" * 1000] * 2000}))):
        with pytest.raises(TableError, match="unpacks to more than 1 MB"):
            read(content)


def test_columns_that_are_asked_for_find_their_sheet_and_their_header():
    content = saved(workbook(cover=[["Label"], ["Read me"]], data=[["Claim Id", "LABEL"], ["007", "a"]]))
    assert read(content, kinds={"claim_id": "id", "label": "category"}) == {"claim_id": ["007"], "label": ["a"]}
