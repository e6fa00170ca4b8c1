"""Where a table lies in its file: what the user says of it, and what was found."""

from collections.abc import Collection
from dataclasses import dataclass

from solvi_engine.errors import TableError
from solvi_engine.tables.values import shown

# The csv module needs a delimiter even for one column, and text does not use the last one here.
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " ", "none": "\x1f"}


@dataclass(frozen=True)
class Layout:
    """None is what is left to be worked out, or what the format does not have."""

    sheet: str | None = None
    header_row: int | None = None  # counted from 1; 0 if there is no header
    separator: str | None = None  # a name in SEPARATORS, or one character
    encoding: str | None = None
    keep_rows: bool | None = None  # the rows that look like units or a footer; as found, False if any were dropped
    known: Collection[str] = ()  # the column names that the caller expects; they help to find the sheet and the header

    def __post_init__(self) -> None:
        row, separator = self.header_row, self.separator
        if row is not None and (type(row) is not int or row < 0):
            raise TableError(f"The header row must be a row's number, or 0 if there is none; not {shown(row)}.")
        if separator not in (None, *SEPARATORS) and (len(str(separator)) != 1 or str(separator) in '"\r\n'):
            names = ", ".join(SEPARATORS)
            raise TableError(f"The separator must be one character or one of {names}; not {shown(separator)}.")
