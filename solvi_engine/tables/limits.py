"""How much a file may hold. Past these a table no longer fits the memory of an ordinary machine."""

from solvi_engine.errors import TableError

FILE_BYTES = 500_000_000
UNPACKED_BYTES = 1_000_000_000
ROWS = 2_000_000
COLUMNS = 2_000
CELLS = 50_000_000
LIST_ITEMS = 10_000_000
CELL_CHARACTERS = 1_000_000
NAME_CHARACTERS = 1_000
JSON_DEPTH = 20


def check_shape(rows: int, columns: int) -> None:
    _at_most(ROWS, rows, "rows")
    _at_most(COLUMNS, columns, "columns")
    _at_most(CELLS, rows * columns, "cells")


def check_name(name: str) -> None:
    if len(name) > NAME_CHARACTERS:
        raise TableError(
            f"The column {name[:40]!r}... has a name of more than {NAME_CHARACTERS:,} characters, which is the limit."
        )


def check_file(size: int) -> None:
    if size > FILE_BYTES:
        raise TableError(f"The file is larger than {FILE_BYTES // 10**6} MB, which is the limit.")


def check_unpacked(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise TableError(f"The file unpacks to more than {UNPACKED_BYTES // 10**6:,} MB, which is the limit.")


def _at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise TableError(f"The table has more than {limit:,} {what}, which is the limit. Use a part of it.")
