"""Excel and OpenDocument workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetVisibleEnum

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, chosen, grid_of_rows
from solvi_engine.tables.header import HEAD_ROWS, has_names
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.likeness import Row
from solvi_engine.tables.numerals import whole_if_exact
from solvi_engine.tables.values import shown

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the first bytes of .xlsx and .ods, and of .xls
LEGEND_SHEET = "What the columns mean"  # Downloads have it beside their table, so it is not taken for one.
# These find the filled cells beyond column Z, and beyond row 9,999, which could make a sheet too large.
_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^<>/]*>')
_FAR_ROW = re.compile(rb'<c r="[A-Z]{1,3}(\d{5,10})"[^<>/]*>')
_SHARED_TEXT = re.compile(rb' t="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<')
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)
_ABOUT = re.compile(r"read ?me|about|cover(?: page)?|instructions|legend|codebook|data dictionary", re.IGNORECASE)
_CODE_FORMAT = r"0(?:\\?[- ]?0)+"  # such as 00000 for a postcode, or 000-00-0000


def list_worksheets(content: bytes) -> list[str]:
    with _workbook(content) as workbook:
        return _filled_sheets(workbook)


def read_worksheet(content: bytes, layout: Layout) -> Grid:
    wanted, known = layout.sheet, layout.known
    with _workbook(content) as workbook:
        name = chosen(wanted, _likely_sheets(workbook, known) if wanted is None else workbook.sheet_names, "sheet")
        has_cover = wanted is None and any(map(_ABOUT.fullmatch, set(workbook.sheet_names) - {name}))
        has_merges = b"opendocument" not in content[:100]
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
        limits.check_shape(sheet.total_height, sheet.total_width)
        rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
        if _has_code_formats(content):
            _show_codes(rows, content, name)
        filled_to: dict[int, int] = {}
        for (top, left), (bottom, right) in sorted(sheet.merged_cell_ranges if has_merges else []):
            if left == right and filled_to.get(left, -1) < top < len(rows) and left < len(rows[top]):
                filled_to[left] = bottom
                for row in rows[top + 1 : bottom + 1]:  # one value shown for several rows
                    row[left] = rows[top][left]
    grid = grid_of_rows(rows, Layout(name, layout.header_row, keep_rows=layout.keep_rows, known=known), all_text=False)
    grid.notes[:0] = [f"Read the sheet {shown(name)}."] * has_cover
    return grid


@contextmanager
def _workbook(content: bytes) -> Iterator[CalamineWorkbook]:
    try:
        if content.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(archive)
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            yield workbook
    except PasswordError as error:
        raise TableError("The workbook is protected by a password. Save a copy without one.") from error
    except _DAMAGE as error:
        raise TableError(f"The file cannot be read as an Excel workbook: {error}.") from error


def _check_size(archive: zipfile.ZipFile) -> None:
    """Check before reading: calamine allocates all cells up to the farthest, and copies shared text into each use."""
    limits.check_unpacked(size := sum(member.file_size for member in archive.infolist()))
    members = {member.filename.lower(): member for member in archive.infolist()}
    shared = archive.read(members["xl/sharedstrings.xml"]) if "xl/sharedstrings.xml" in members else b""
    lengths = dict(enumerate(map(len, re.split(rb"</(?:\w+:)?si>", shared))))
    has_long_texts = max(lengths.values()) > 300
    for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, members):
        width = 1
        with archive.open(members[name]) as sheet:
            while part := sheet.read(2**22):
                width = max([width, *map(_column_number, set(_FAR_COLUMN.findall(part)))])
                limits.check_shape(max(map(int, _FAR_ROW.findall(part) if width > 1 else ()), default=1) - 1, width)
                if has_long_texts:
                    size += sum(filter(None, map(lengths.get, map(int, _SHARED_TEXT.findall(part)))))
                    limits.check_unpacked(size)


def _column_number(name: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(name)))


def _filled_sheets(workbook: CalamineWorkbook) -> list[str]:
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    visible = [name for name in visible if name != LEGEND_SHEET] or visible
    if len(visible) == 1:
        return visible
    return [name for name in visible if workbook.get_sheet_by_name(name, load_merged_cells=False).height]


def _likely_sheets(workbook: CalamineWorkbook, known: Collection[str]) -> list[str]:
    """The sheets that have the expected columns, which rules out a cover page. Else all that are not named as one."""

    def has_columns(name: str) -> bool:
        rows = islice(workbook.get_sheet_by_name(name, load_merged_cells=False).iter_rows(), HEAD_ROWS)
        return any(has_names(row, known) for row in rows)

    names = _filled_sheets(workbook)
    fitting = list(filter(has_columns, names)) if known and len(names) > 1 else []
    return fitting or [name for name in names if not _ABOUT.fullmatch(name)] or names


def _cell(cell: object) -> object:
    if type(cell) is float:
        return whole_if_exact(cell)
    return cell.value if isinstance(cell, CellError) else cell


def _has_code_formats(content: bytes) -> bool:
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return re.search(f'formatCode="{_CODE_FORMAT}"'.encode(), archive.read("xl/styles.xml")) is not None
    return False


def _show_codes(rows: list[Row], content: bytes, name: str) -> None:
    """123 formatted as 00000 is the code 00123. Only openpyxl, which is slower, reads number formats."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about parts of the workbook that it would not save again
            sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)[name]
            sheet.reset_dimensions()
            for row, cells in zip(rows, sheet.iter_rows(), strict=False):
                for place, (value, cell) in enumerate(zip(row, cells, strict=False)):
                    if type(value) is int and value >= 0 and re.fullmatch(_CODE_FORMAT, cell.number_format or ""):
                        row[place] = _code(value, cell.number_format.replace("\\", ""))
    except Exception as error:  # openpyxl has no common base class for its errors.
        raise TableError(f"The workbook's number formats cannot be read: {error}.") from error


def _code(number: int, form: str) -> str:
    digits = list(str(number).zfill(form.count("0")))
    marks = [digits.pop() if mark == "0" else mark for mark in reversed(form)]
    return "".join([*digits, *reversed(marks)])
