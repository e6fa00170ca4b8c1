"""The columns of a table of documents, and the cell that carries a file itself."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Self

from solvi_engine.tables.columns import Kind

FILE, TEXT, FOLDER, ORIGINAL, UNREADABLE = "file", "text", "folder", "original", "unreadable"
_KINDS: dict[str, Kind] = {FILE: "id", TEXT: "text", FOLDER: "category", ORIGINAL: "id", UNREADABLE: "id"}
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class Unreadable(Exception):
    """It says, for the reviewer, why a file gave no text."""


class Original(str):
    """The hash of a file, which is what a case records. The bytes travel with it until a workspace stores them."""

    content: bytes | None = None  # None for a file that is too large to keep

    @classmethod
    def of(cls, content: bytes, keep: bool = True) -> Self:
        original = cls(f"sha256:{sha256(content).hexdigest()}")
        original.content = content if keep else None
        return original


def are_documents(rows: Any) -> bool:
    """Whether a DataFrame's rows were read from files, even if it has been merged or saved since."""
    return ORIGINAL in rows and len(rows) > 0 and bool(original_in({ORIGINAL: rows[ORIGINAL].iloc[0]}))


def document_kinds(rows: Any) -> dict[str, Kind]:
    """For a DataFrame of documents, the kinds of their own columns."""
    return {name: kind for name, kind in _KINDS.items() if name in rows} if are_documents(rows) else {}


def original_in(case: Mapping[str, object]) -> str | None:
    """The hash of the file that a case was read from, if it was."""
    value = case.get(ORIGINAL)
    return value if isinstance(value, str) and _DIGEST.fullmatch(value) else None


def why_unreadable(case: Mapping[str, object]) -> str | None:
    """Why only a person can read this case's file, if that is so."""
    why = case.get(UNREADABLE)
    return why if isinstance(why, str) and why and original_in(case) else None


def without_file(case: dict[str, Any]) -> dict[str, Any]:
    """What a case says, without the name, the hash and the trouble of its file."""
    if not original_in(case):
        return case
    return {name: value for name, value in case.items() if name not in (FILE, ORIGINAL, UNREADABLE)}
