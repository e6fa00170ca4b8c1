"""Tables in a web page or in Excel 2003's XML. Old systems save both under the name `.xls`."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, chosen, grid_of_rows
from solvi_engine.tables.header import HEAD_ROWS, has_names
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.likeness import Row

_PAGE = re.compile(r"\s*<(?:\?xml|!doctype|!--|html|head|body|meta|style|table)\b", re.IGNORECASE)
_WRAPPED = re.compile(r"\s*<(?:div|p|h[1-6]|br|b|center|font|span|link|title|form)\b", re.IGNORECASE)
_SPREADSHEET = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{_SPREADSHEET}}}"
_SPACES = re.compile(r"[ \t\r\n\xa0]+")
_BREAK = "\u2029"  # stands for a line break while the page's own line ends are turned into spaces

Cell = tuple[str, int, int, int]  # its text, the column where it starts (or 0), and how many columns and rows it spans


def is_markup(text: str) -> bool:
    return bool(_PAGE.match(text) or (_WRAPPED.match(text) and "<table" in text[:10_000].lower()))


def list_markup_tables(text: str) -> list[str]:
    return list(_tables(text))


def read_markup(text: str, layout: Layout) -> Grid:
    tables = _tables(text)
    if not tables:
        raise TableError("The file is a web page or an XML document with no table in it.")
    names = list(tables)
    if layout.sheet is None and layout.known and len(names) > 1:
        heads = {name: zip(range(HEAD_ROWS), tables[name](), strict=False) for name in names}
        names = [name for name in names if any(has_names(row, layout.known) for _, row in heads[name])] or names
    name = chosen(layout.sheet, names, "table")
    return grid_of_rows(tables[name](), replace(layout, sheet=name, separator=None), all_text=True)


def _tables(text: str) -> dict[str, Callable[[], Iterator[Row]]]:
    from lxml import etree

    is_workbook = _SPREADSHEET in text[:5_000] and re.search(r"<(\w+:)?Workbook\b", text[:5_000])
    if is_workbook and "<html" not in text[:5_000].lower():
        try:
            root = etree.fromstring(text.lstrip().encode(), etree.XMLParser(encoding="utf-8", resolve_entities=False))
        except etree.XMLSyntaxError as error:
            raise TableError(f"The file cannot be read as an Excel workbook: {error}.") from error
        sheets = [sheet for sheet in root.iter(f"{_SS}Worksheet") if sheet.find(f".//{_SS}Data") is not None]
        return {sheet.get(f"{_SS}Name", ""): partial(_laid_out, _sheet_rows, sheet) for sheet in sheets}
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    if (root := etree.fromstring(text.encode(), parser)) is None:
        return {}
    if any(error.level_name == "FATAL" for error in parser.error_log):  # the parser has dropped the rest
        raise TableError("The web page is nested too deeply to be read whole. Save its table as CSV.")
    etree.strip_elements(root, "script", "style", with_tail=False)
    for element in root.iter("br", "p", "div", "li"):
        element.tail = _BREAK + (element.tail or "")
    # A table that holds another, or has one row, only lays out the page.
    found = [table for table in root.iter("table") if table.find(".//table") is None]
    found = [table for table in found if len(table.findall(".//tr")) > 1] or found
    return {f"table {number}": partial(_laid_out, _page_rows, table) for number, table in enumerate(found, 1)}


def _page_rows(table: Any) -> Iterator[list[Cell]]:
    def text_of(cell: Any) -> str:
        lines = _SPACES.sub(" ", "".join(cell.itertext())).split(_BREAK)
        return "\n".join(map(str.strip, lines)).strip()

    for row in table.iter("tr", "thead"):
        cells = list(row.iterchildren("td", "th"))
        if cells or row.tag == "tr":
            yield [(text_of(cell), 0, _count(cell, "colspan", 1), _count(cell, "rowspan", 1)) for cell in cells]


def _sheet_rows(sheet: Any) -> Iterator[list[Cell]]:
    def cell_of(cell: Any) -> Cell:
        text = "".join(piece for data in cell.iterchildren(f"{_SS}Data") for piece in data.itertext())
        start, across, down = (_count(cell, _SS + name, 0) for name in ("Index", "MergeAcross", "MergeDown"))
        return text, start, across + 1, down + 1

    number = 0
    for row in sheet.iter(f"{_SS}Row"):
        skipped = max(_count(row, f"{_SS}Index", 0) - number - 1, 0)
        limits.check_shape(number := number + skipped + 1, 1)
        yield from ([] for _ in range(skipped))
        yield list(map(cell_of, row.iterchildren(f"{_SS}Cell")))


def _count(element: Any, attribute: str, least: int) -> int:
    value = element.get(attribute, "")
    return max(int(value), least) if value.isdecimal() and len(value) < 10 else least


def _laid_out(rows_of: Callable[[Any], Iterable[list[Cell]]], table: Any) -> Iterator[Row]:
    """As in a workbook, a cell that is merged down counts for each of its rows."""
    held: dict[int, tuple[str, int]] = {}  # for a column, the text from above and the last row that it covers
    size = 0
    for number, cells in enumerate(rows_of(table)):
        held = {place: each for place, each in held.items() if each[1] >= number}
        texts, place = {place: text for place, (text, _) in held.items()}, 0
        for text, start, across, down in cells:
            place = max(place, start - 1)
            while place in texts:
                place += 1
            limits.check_shape(0, place + across)
            texts[place] = text
            if down > 1:
                held |= {place + i: ("" if across > 1 else text, number + down - 1) for i in range(across)}
            place += across
        width = max(place, max(texts, default=-1) + 1)
        limits.check_unpacked(size := size + width + sum(map(len, texts.values())))
        yield [texts.get(place, "") for place in range(width)]
