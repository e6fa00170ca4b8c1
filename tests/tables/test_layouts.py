"""Which rows of a file are its header, its cases and its footer."""

import random

import pytest

from solvi_engine.errors import TableError
from solvi_engine.tables.columns import Column
from solvi_engine.tables.reading import load_table

TEXTS = ["Printer on floor two jams again", "I cannot sign in after the reset", "Where is my refund?", "Thanks a lot"]
CELLS = {
    "text": lambda n: f"{TEXTS[n % 4]} {n}",
    "team": lambda n: ("hardware", "access", "billing")[n % 3],
    "spam": lambda n: ("ham", "spam")[n % 2],
    "flag": lambda n: n % 2,
    "amount": lambda n: f"{n * 37 % 101}.5",
    "year": lambda n: 1990 + n * 7 % 30,
    "day": lambda n: f"2024-03-{n % 28 + 1:02}",
    "ticket": lambda n: f"OPS-{n + 1}",
    "who": lambda n: f"{('Ann', 'Bo', 'Cy', 'Di', 'Ed', 'Flo')[n % 6]} {('Lee', 'Roy', 'Fox', 'Day', 'Orr')[n % 5]}",
}


def body(columns, separator=",", rows=range(30)):
    return "".join(separator.join(str(CELLS[name](n)) for name in columns.split()) + "\n" for n in rows)


def headed(columns, **options):
    return columns.replace(" ", ",") + "\n" + body(columns, **options)


def shape(content, **options):
    table = load_table(content.encode(), **options)
    return [column.name for column in table.columns], len(table.frame)


def positions(count):
    return [f"column {number + 1}" for number in range(count)]


def test_any_columns_are_told_from_their_names_and_lose_no_row():
    draw = random.Random(0)
    for _ in range(120):
        names, count = draw.sample(list(CELLS), draw.randint(2, 5)), draw.choice([8, 30, 130])
        rows = body(" ".join(names), separator := draw.choice(",;\t"), draw.sample(range(500), count))
        assert shape(separator.join(names) + "\n" + rows) == (names, count)
        if count > 8 and set(names) - {"who", "text"}:
            assert shape(rows) == (positions(len(names)), count), names


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Customer message,spam", "text spam"),
        ("What happened to your order this time?,Which team should take it?", "text team"),
        ("What went wrong with your order?,Please say what we should do:", "text text"),
        ("country,2021,2022,2023", "who amount amount amount"),
        ("country,2015,2020", "who amount amount"),
        ("shop,2024-01-01,2024-02-01", "who amount amount"),
        ("size,10,20,30", "who amount amount amount"),
        ("0,1,2", "flag flag amount"),
        ("0,1", "text team"),
        ("truth,0,1", "flag amount amount"),
        ("Q1,Q2", "ticket team"),
        ("Description of the problem", "text"),
        ("Name:,Team:", "who team"),
        ("#,Team", "flag team"),
    ],
)
def test_an_odd_header_is_still_a_header(header, columns):
    assert shape(f"{header}\n{body(columns)}") == (header.split(","), 30)


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("# Made on Monday\n" + body("amount team"), 2),
        (body("amount year flag", " "), 3),
        (body("year team amount", ", "), 3),
        ("?,1,access\n" + body("amount flag team", rows=range(29)), 3),
        ("Claims,\n,\n" + body("team text"), 2),
        ("about 0.5,1,1999\n" + body("amount flag year", rows=range(29)), 3),
        (body("who amount", rows=range(9)) + "Al Ng,ask\n" + body("who amount", rows=range(9, 29)), 2),
        (body("team text").replace("hardware", "HARDWARE", 1), 2),
        (body("team"), 1),
        (body("ticket"), 1),
        (body("text"), 1),
    ],
    ids=range(11),
)
def test_a_file_with_no_header_keeps_its_first_case(content, count):
    assert shape(content) == (positions(count), 30)


@pytest.mark.parametrize(
    "lines",
    [
        ["It jams, and soon", "No sign-in today", "Wrong amount", "Late, again, sadly"],
        ["Hi, the printer on floor two jams", "Sorry to say, I cannot sign in now", "Oh no, where is my refund"],
        ['"Never again" is what I say', 'It is 5" wide', '"Not closed', "I paid 1,200 for it; why"],
        ["打印机又卡纸了，请来看看", "重置之后我无法登录", "发票上的金额不对"],
    ],
    ids=range(4),
)
def test_one_text_a_line(lines):
    for header in ("", "text\n"):
        table = load_table((header + "\n".join(lines * 3)).encode(), name="texts.txt")
        assert table.raw.to_numpy().tolist() == [[line] for line in lines * 3]


@pytest.mark.parametrize(
    "rows",
    [
        ",kg,\n",
        ",metres,\n",
        "-,[m/s],-\n",
        "string,float,string\n",
        "---,---,---\n",
        "What happened to you that day?,Amount,Which team?\n",
        'What happened?,How much?,team\n"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"\n',
        "Open-Ended Response,,Response\n",
    ],
)
def test_rows_that_describe_the_columns_are_dropped(rows):
    table = load_table(f"text,amount,team\n{rows}{body('text amount team')}".encode())
    assert (len(table.frame), table.columns[1].kind) == (30, "number")
    assert "under the header: row 2" in table.notes[0]


@pytest.mark.parametrize(
    "row", ["Help,unknown,tbd,", "Help,ask,never,billing", "Help,about 20,soon,", ",,,", "Help,,,", ",n/a,n/a,"]
)
def test_an_odd_first_case_is_kept(row):
    content = f"text,amount,day,team\n{row}\n{body('text amount day team')}"
    assert shape(content) == (["text", "amount", "day", "team"], 30 + (row != ",,,"))


@pytest.mark.parametrize(
    ("columns", "footer"),
    [
        ("text amount team", "\n\nCases by team\nInternal use only\n"),
        ("text amount team", ",,\nAsk Ann about these,,\n"),
        ("text amount team", "Total,1500,\n\nSource: the ledger,,\n"),
        ("text amount team", "Grand Totals (30 records),,\n"),
        ("text amount team", "(30 rows affected)\n"),
        ("text team", "\nCopyright (c) 2000, Some Firm, Inc., all rights reserved\n"),
        ("text team", ",\nGenerated by Ann,\nDo not pass on,\n"),
        ("ticket day team", "Exported:,2024-03-01,\n"),
        ("amount team", "All amounts are in euros,\n"),
        ("ticket amount team", ",99999.5,\n"),
        ("text amount team", "\nRecords:,30.5\nUser:,ann\n"),
        ("day amount", "Total,1500\n"),
    ],
)
@pytest.mark.parametrize("count", [4, 150])
def test_a_footer_is_dropped_and_quoted(columns, footer, count):
    table = load_table((headed(columns, rows=range(count)) + footer).encode())
    assert len(table.frame) == count
    assert "below the table" in table.notes[0]


@pytest.mark.parametrize(
    ("columns", "last"),
    [
        ("text team", "It has no label yet,\n"),
        ("text team", "It has no label yet\n"),
        ("text team", ",\nIt was added later,\n"),
        ("text team", "Note: my card is lost,\n"),
        ("text team", "\nSource: my bank told me so,billing\n"),
        ("text amount team", "Only its text is known,,\n"),
        ("text amount team", "\nIt was added later,5,billing\n"),
        ("text amount team", "Created by mistake so close it,5,billing\n"),
        ("ticket text team", "\nOPS-99,,\n"),
        ("who amount", "Total Energies,1500\n"),
        ("ticket amount team", ",7.5,\n"),
        ("team amount flag", "Average,5,1\n"),
        ("amount team", "about 20,billing\n"),
        ("text", "\nNote: this is a text too\n"),
    ],
)
def test_an_odd_last_case_is_kept(columns, last):
    assert shape(headed(columns) + last) == (columns.split(), 31)


@pytest.mark.parametrize("separator", ", \t;")
@pytest.mark.parametrize("quote", ['"', ""])
def test_row_names_as_r_writes_them(separator, quote):
    lines = [["'level'", "'state'"], *([f"'{n}'", f"{n}.5", str(n % 2)] for n in range(1, 31))]
    content = "\n".join(map(separator.join, lines)).replace("'", quote)
    assert shape(content) == (["row", "level", "state"], 30)
    if separator != " ":
        assert shape("Levels\n\n" + (content + "\n").replace("\n", separator + "\n")) == (["row", "level", "state"], 30)


def test_a_quoted_title_is_no_header_above_row_names():
    content = '"Report","Draft"\n"ticket","amount","team"\n' + body("ticket amount team")
    assert shape(content) == (["ticket", "amount", "team"], 30)


def test_an_unquoted_comma_in_every_row_is_no_row_name():
    for content in ("id,amount\n1,12,50\n2,13,50\n3,9,99\n", "amount,team\n7,5,a\n2,5,b\n4,5,a\n"):
        with pytest.raises(TableError, match="Row 2 has 3 cells"):
            shape(content)


def test_the_header_row_and_the_separator_can_be_set():
    content = "a:b\n\nc:d\ne:f\ng:h\n"
    assert shape(content, separator=":", header_row=3) == (["c", "d"], 2)
    assert shape(content, separator="none", header_row=0) == (["column 1"], 4)
    assert shape(body("amount team"), header_row=1) == (["0.5", "hardware"], 29)
    for options in ({"header_row": 2}, {"header_row": 9}, {"header_row": -1}, {"separator": "::"}):
        with pytest.raises(TableError, match=r"header row|separator"):
            shape(content, **options)


def test_repeated_columns_are_kept_unless_one_must_be_chosen():
    twice, once = "text,tag,tag\n" + body("text team spam"), "text,tag\n" + body("text team")
    assert shape(twice) == (["text", "tag (1)", "tag (2)"], 30)
    assert shape(twice, like=[Column("tag", "category")])[0] == ["text", "tag", "tag (2)"]
    assert shape(once, like=[Column(f"tag ({n})", "category") for n in (1, 2)])[0] == ["text", "tag (1)", "tag (2)"]
    for options in ({"kinds": {"tag": "category"}}, {"key": "tag", "needed": ["tag"]}):
        with pytest.raises(TableError, match="several columns are named 'tag'"):
            shape(twice, **options)


def test_cases_with_no_header_go_to_a_system_only_where_their_order_is_clear():
    assert shape(body("text"), like=[Column("message", "text")])[0] == ["message"]
    like = [Column("column 2", "number"), Column("column 3", "date")]
    assert shape(body("amount day"), like=like)[0] == ["column 2", "column 3"]
    assert shape(body("amount day"), like=[Column("a", "number"), Column("b", "date")])[0] == positions(2)


@pytest.mark.parametrize("footer", ["Total,9000,,crm\n", "Toplam,9000,,crm\n", "\nInternal use,,,crm\nBy team,,,crm\n"])
def test_a_footer_is_found_in_any_language_and_beside_a_value_that_was_filled_down(footer):
    table = "ticket,amount,team,source\n" + body("ticket amount team").replace("\n", ",crm\n")
    assert shape(table + footer)[1] == 30
    assert shape(table + "Walk-in,90.5,,crm\n")[1] == shape(table + "OPS-31,9000,,crm\n")[1] == 31


def test_rows_that_were_dropped_can_be_kept():
    content = "ticket,amount,year\n,EUR,years\n" + body("ticket amount year") + "Total,9000,\n"
    assert sum("(keep_rows)" in note for note in load_table(content.encode()).notes) == 2
    assert (shape(content)[1], shape(content, keep_rows=True)[1]) == (30, 32)
