"""How much a file may hold. Past these a table no longer fits the memory of an ordinary machine."""

from solvi_engine.errors import TableError

FILE_BYTES = 500_000_000
UNPACKED_BYTES = 1_000_000_000
ROWS = 2_000_000
COLUMNS = 2_000
CELLS = 50_000_000
CELL_CHARACTERS = 1_000_000
JSON_DEPTH = 20


def check_shape(rows: int, columns: int) -> None:
    for what, count, limit in (("rows", rows, ROWS), ("columns", columns, COLUMNS), ("cells", rows * columns, CELLS)):
        if count > limit:
            raise TableError(f"The table has more than {limit:,} {what}, which is the limit. Use a part of it.")


def check_unpacked(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise TableError(f"The file unpacks to more than {UNPACKED_BYTES // 10**6:,} MB, which is the limit.")
