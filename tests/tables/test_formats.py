import bz2
import gzip
import io
import json
import lzma
import sqlite3
import tarfile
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


def archive(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return stream.getvalue()


def tape(name, content):
    stream, about = io.BytesIO(), tarfile.TarInfo(name)
    about.size = len(content)
    with tarfile.open(fileobj=stream, mode="w:gz") as packed:
        packed.addfile(about, io.BytesIO(content))
    return stream.getvalue()


def marked_up(row, cell):
    return "".join(row.format("".join(map(cell.format, line.split(",")))) for line in CLEAN.splitlines())


WEB_TABLE = f"<table>{marked_up('<tr>{}</tr>', '<td> <b>{}</b>&nbsp;</td>')}</table>"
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
    "excel with a cover": saved(workbook(Readme=[["About"], ["Claims"]], claims=[list(TYPED), *ROWS])),
    "parquet": parquet(pa.table(TYPED)),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode("utf-16")),
    "xz": lzma.compress(json.dumps(RECORDS).encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "tar": tape("export/claims.csv", CLEAN.encode()),
    "zip": archive(**{"a/claims.csv": CLEAN, "__MACOSX/a/._claims.csv": "x", "README.txt": "Read me"}),
    "zipped workbook": archive(**{"claims.xlsx": saved(workbook(claims=[list(TYPED), *ROWS]))}),
    "web table": WEB_TABLE,
    "web page": f"<html><table><tr><td>Claims</td></tr></table><table><tr><td>{WEB_TABLE}<tr><td>Help</table>",
    "excel 2003": '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet>'
    f"<Table>{marked_up('<Row>{}</Row>', '<Cell><Data>{}</Data></Cell>')}</Table></Worksheet></Workbook>",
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
        ('[{"u": {"age": 3}, "tags": ["a"]}, {"u": null}]', {"u.age": [3, None], "tags": ["a", None]}),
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
        ('[{"a": 1, "a": 2}]', "Duplicate key"),
        ('[{"a": {"b": 1}, "a.b": 2}]', "Duplicate key"),
        ("t,l\nfine,a\nno, quotes,b\n", "Row 3 has 3 cells, but the header"),
        ('t,l\nfine,a\n"open,b\nnext,c\n', "Row 3 has a double quote that is not closed"),
        (gzip.compress(CLEAN.encode())[:60], "cannot be unpacked"),
        (archive(**{"a.exe": "", "b.dll": ""}), "holds no table"),
        ('{"a": 1}\n{"a": }\n', "Line 2, column 7 is not valid JSON"),
        ('{"a": 1}\n[2]\n', "Row 2 is .* must be an object"),
        ('[{"a": "\\ud83d"}]', "row 1: the cell holds half of a Unicode character"),
        ('{"train": [{"a": 1}], "test": [{"a": 2}]}', "several lists of rows: 'train', 'test'"),
        ("<html><p>Hello", "web page"),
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
    ("text", "encoding"),
    [
        ("Моя карта ещё не пришла", "cp1251"),
        ("Zboží přišlo poškozené", "cp1250"),
        ("Przesyłka dotarła uszkodzona, proszę o zwrot", "iso8859-2"),
        ("Η κάρτα μου δεν ήρθε", "cp1253"),
        ("Kartım hâlâ gelmedi, teşekkür ederim", "cp1254"),
        ("لم تصل بطاقتي بعد", "cp1256"),
        ("我的卡还没有到，请帮忙", "gb18030"),
        ("カードがまだ届きません", "cp932"),
        ("카드가 아직 오지 않았습니다", "cp949"),
        ("No byte-order mark", "utf-16-le"),
    ],
    ids=range(10),
)
def test_text_is_read_as_typed_in_any_encoding_however_late_its_letters_come(text, encoding):
    content = ("t,l\n" + "fine,a\n" * 3_000 + f'"{text}",b\n' * 5).encode(encoding)
    assert read(content)["t"][-1] == text


def test_an_encoding_that_is_given_is_used_or_refused():
    content = "t,l\nfine,a\nMichał,b\n".encode("cp1250")
    assert read(content, encoding="cp1252")["t"][1] == "Micha³"
    for encoding, message in (("utf-8", "Line 3 is not utf-8 text"), ("zip", "no encoding 'zip'")):
        with pytest.raises(TableError, match=message):
            read(content, encoding=encoding)


@pytest.mark.parametrize(("amount", "currency"), [("£{}", "GBP"), ("{} €", "EUR")])
def test_a_currency_sign_may_be_all_that_shows_the_encoding(amount, currency):
    lines = "".join(f"{amount.format(n)},My card has not arrived yet {n}\n" for n in range(30))
    table = load_table(f"paid,text\n{lines}".encode("cp1252"))
    assert (table.values("paid"), table.columns[0].currency) == (list(range(30)), currency)
    assert f"which gives {amount.strip('{} ')}." in table.notes[0]


@pytest.mark.parametrize("text", ["1+AGE-2 and +AOk-", "~{<:Ky2;S{#,NpJ)l6HK!#~}"])
def test_plain_ascii_is_never_taken_for_an_encoding_with_escapes(text):
    assert read(f"t,l\n{text.replace(',', '')},x\n")["t"] == [text.replace(",", "")]


def test_label_studio_questions_that_look_the_same_are_one_column():
    def task(name):
        answer = {"from_name": name, "type": "choices", "value": {"choices": ["a"]}}
        return {"data": {"text": "Hello"}, "annotations": [{"result": [answer]}]}

    names = ["thème", " thème ", "the\u0300me", "THÈME", "ｔhème"]
    assert read(json.dumps(list(map(task, names)))) == {"text": ["Hello"] * 5, "thème": ["a"] * 5}


def test_an_archive_or_a_page_with_several_tables_asks_for_one():
    book = saved(workbook(old=[["n"], [1]], new=[["n"], [2]]))
    content = archive(**{"train.csv": CLEAN, "more.xlsx": book})
    assert list_sheets(content) == ["train.csv", "more.xlsx/old", "more.xlsx/new"]
    assert (read(content, sheet="train.csv"), read(content, sheet="more.xlsx/new")) == (EXPECTED, {"n": [2]})
    page = "<table><tr><th>t<th>l<tr><td>a<br>b<td rowspan=2>x<tr><td>c &amp; d</table>" + WEB_TABLE
    assert read(page, sheet="table 1") == {"t": ["a\nb", "c & d"], "l": ["x", "x"]}
    assert read(page, needed=["label"]) == EXPECTED
    for several in (content, page):
        with pytest.raises(TableError, match="several tables"):
            read(several)


def test_label_studio_gives_a_column_for_each_question():
    def said(*choices, **more):
        return {"result": [{"from_name": "topic", "type": "choices", "value": {"choices": choices}}], **more}

    annotated = [
        [said("a"), said("b", was_cancelled=True)],
        [said("b", "a")],
        [said("a"), said("b"), said("b")],
        [said("a"), said("b")],
        [said("a"), said("a"), said("b", ground_truth=True)],
        [],
    ]
    tasks = [{"id": n, "data": {"text": "Hello"}, "annotations": each} for n, each in enumerate(annotated)]
    short = [{"topic": topic, "annotator": 1} for topic in ("a", {"choices": ["a", "b"]})]
    assert read(json.dumps(short))["topic"] == ["a", "a; b"]
    assert read(json.dumps(tasks)) == {"text": ["Hello"] * 6, "topic": ["a", "a; b", "b", None, "b", None]}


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
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    large = b"t\n" * 1_000_000
    packed = (gzip.compress(large), archive(**{"a.csv": large}), tape("a.csv", large))
    for content in (stream.getvalue(), parquet(pa.table({"t": ["x" * 1000] * 2000})), *packed):
        with pytest.raises(TableError, match="unpacks to more than 1 MB"):
            read(content)


def test_columns_that_are_asked_for_find_their_sheet_and_their_header():
    content = saved(workbook(cover=[["Label"], ["Read me"]], data=[["Claim Id", "LABEL"], ["007", "a"]]))
    assert read(content, kinds={"claim_id": "id", "label": "category"}) == {"claim_id": ["007"], "label": ["a"]}
