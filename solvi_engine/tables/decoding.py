"""Turning a file's bytes into text."""

import io
import re
from itertools import islice

from solvi_engine.errors import OptionNeeded, TableError
from solvi_engine.tables.values import shown

_NOT_ASCII = re.compile(rb"[\x00\x1b\x80-\xff]")


def decoded(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text and the name of its encoding, which chardet finds unless it is given."""
    encoding = encoding or _detected(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise TableError(f"There is no encoding {shown(encoding)}. Name one such as utf-8 or cp1250.") from None
    except ValueError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise OptionNeeded(f"Line {line} is not {encoding} text.", "Set the encoding (encoding).") from None


def encoding_note(text: str, encoding: str) -> str:
    """It shows the first characters that depend on the encoding, as they may lie far below the first rows."""
    found = dict.fromkeys(map(re.Match.group, islice(re.finditer(r"[^\x00-\xa0]", text), 100)))
    gives = f", which gives {' '.join(islice(found, 10))}" if found else ""
    return f"Read as {encoding}{gives}. If that is wrong, set the encoding (encoding)."


def _detected(content: bytes) -> str:
    import chardet

    # It judges by the first 16 KB that it is shown, so spare it most lines of plain ASCII, which tell it nothing.
    lines = io.BytesIO(content)
    sample = b"".join([*lines.readlines(300), *islice(filter(_NOT_ASCII.search, lines), 1_000)])
    in_use = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO | chardet.EncodingEra.LEGACY_MAC
    found = chardet.detect(sample, encoding_era=in_use, max_bytes=10**7, prefer_superset=True)
    if found["encoding"] is None:
        raise OptionNeeded(
            "The file is not CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite.",
            "If it is text, set its encoding (encoding).",
        )
    return found["encoding"]
