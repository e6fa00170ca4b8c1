"""Turning a file's bytes into text."""

import re

from solvi_engine.errors import TableError
from solvi_engine.tables.values import shown

_NOT_ASCII = re.compile(rb"[\x00\x80-\xff]")


def decoded(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text and the name of its encoding, which chardet finds unless it is given."""
    encoding = encoding or _detected(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise TableError(f"There is no encoding {shown(encoding)}. Name one such as utf-8 or cp1250.") from None
    except ValueError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise TableError(f"Line {line} is not {encoding} text. Set the encoding (encoding).") from None


def _detected(content: bytes) -> str:
    import chardet

    # It judges by the first 16 KB that it is shown, and plain ASCII tells it nothing.
    first = _NOT_ASCII.search(content)
    telling = content[max(first.start() - 4_000, 0) :] if first else content
    found = chardet.detect(
        telling, max_bytes=len(telling) + 1, prefer_superset=True, exclude_encodings=["utf-7", "hz-gb-2312"]
    )
    if found["encoding"] is None:
        raise TableError(
            "The file is not CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite. "
            "If it is text, set its encoding (encoding)."
        )
    return found["encoding"]
