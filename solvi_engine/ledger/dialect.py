"""Our SQL as PostgreSQL takes it, and its values as SQLite would give them.

Adapted: the placeholders ? and :name, the types INTEGER, REAL, TEXT and BLOB, COLLATE RTRIM, WITHOUT ROWID,
CROSS JOIN ... ON, and a negative parameter of LIMIT. Anything else has to mean the same to both. So sort only on
columns without NULL, and use LIKE only on folded text.
"""

import re
from functools import lru_cache

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader

TYPES = {"INTEGER": "bigint", "REAL": "double precision", "TEXT": "text", "BLOB": "bytea"}
_TOKEN = re.compile(
    r"'[^']*'|\?|(?<![:\w]):\w+|\b(?:INTEGER|REAL|TEXT COLLATE RTRIM|TEXT|BLOB|WITHOUT ROWID)\b"
    r"|\bCROSS (?=JOIN \w+(?: \w+)? ON\b)"
)


@lru_cache(1_024)  # This is more than the number of distinct statements that the engine uses.
def translated(sql: str) -> tuple[str, tuple[str, ...]]:
    """The statement with $1, $2..., and the name of each parameter."""
    names: list[str] = []
    words = TYPES | {"WITHOUT ROWID": "", "CROSS ": "", "TEXT COLLATE RTRIM": 'bpchar COLLATE "C"'}
    if sql.startswith("CREATE"):
        words["TEXT"] = 'text COLLATE "C"'  # Sort by bytes, as SQLite does, whatever the database's locale.

    def replace(found: re.Match[str]) -> str:
        if found[0][0] not in "?:":
            return words.get(found[0], found[0])
        names.append(found[0][1:])
        mark = f"${len(names)}"
        return f"nullif(greatest({mark}, -1), -1)" if sql.endswith("LIMIT ", 0, found.start()) else mark

    return _TOKEN.sub(replace, sql), tuple(names)


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold NUL. This escape keeps equality and order."""

    def dump(self, text: str) -> bytes:
        return text.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8", "replace").replace("\1\1", "\0").replace("\1\2", "\1")


class _BoolDumper(Dumper):
    oid = psycopg.adapters.types["int2"].oid

    def dump(self, value: bool) -> bytes:
        return b"1" if value else b"0"


class _BoolLoader(Loader):
    def load(self, data: Buffer) -> int:
        return int(data == b"t")


class _NumericLoader(Loader):
    """PostgreSQL gives `numeric` for sum() and avg() of integers, where SQLite gives an int or a float."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_dumper(bool, _BoolDumper)
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_loader("bool", _BoolLoader)
ADAPTERS.register_loader("numeric", _NumericLoader)
