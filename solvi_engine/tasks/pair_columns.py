"""Finds the two records of a row by the names of the columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import BuildError
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.settings import Pairs

_PLAIN_MARKS = (("left", "right"), ("ltable", "rtable"))
_LOOSE_MARKS = (("a", "b"), ("1", "2"), ("l", "r"), ("x", "y"))  # only where every column has one


def find_pairs(columns: Sequence[Column], marks: object, classes: int, **choices: bool) -> Pairs | None:
    """`marks` is the two sides' prefixes or suffixes, True to insist on the usual ones, or None to look for them."""
    if marks is False and not any(choices.values()):
        return None
    named = isinstance(marks, list | tuple) and len(marks) == 2 and all(isinstance(m, str) and m for m in marks)
    if not named and not isinstance(marks, bool | None):
        raise BuildError(
            f'pairs is True, False or the marks of the two sides, as in ("left", "right"); got {shown(marks)}.'
        )
    kinds = {column.name: column.kind for column in columns}
    tried: Any = [marks] if named else () if marks is False else (*_PLAIN_MARKS, *_LOOSE_MARKS)
    for left, right in tried:
        fields = _fields(list(kinds), left, right)
        rest = [name for name, kind in kinds.items() if kind != "id" and not any(name in f[1:] for f in fields)]
        worded = any(kinds[name] in ("text", "id") for field in fields if not _is_key(field[0]) for name in field[1:])
        plain = (left, right) in _PLAIN_MARKS and len(rest) <= len(fields)
        if fields and classes == 2 and (marks or any(choices.values()) or (worded and (plain or not rest))):
            return Pairs(tuple(fields), **choices)
    if marks or any(choices.values()):
        raise BuildError(
            "Pairs need a label with two answers, and columns for both sides, such as left_name and right_name. "
            f"This label has {classes} answers, and the columns are: {listed(kinds, 20)}."
        )
    return None


def _fields(names: Sequence[str], left: str, right: str) -> list[tuple[str, str, str]]:
    def stems(mark: str) -> dict[str, str]:
        mark = re.escape(mark.strip("_. -") or mark)
        gap = r"[_. -]*" if mark.isdigit() else r"[_. -]+"
        found = (re.fullmatch(rf"{mark}(?:[_. -]+(.+))?|(.+?){gap}{mark}", name, re.I) for name in names)
        return {(match[1] or match[2] or "record").casefold(): match[0] for match in found if match}

    rights = stems(right)
    return [(stem, name, rights[stem]) for stem, name in stems(left).items() if rights.get(stem, name) != name]


def _is_key(field: str) -> bool:
    return re.fullmatch(r"(?:.*[_. -])?id", field) is not None


def as_pairs(examples: Examples, pairs: Pairs) -> Examples:
    """Names and codes repeat in such a table, which makes them look like categories or ids. They are text."""
    kinds = {column.name: column.kind for column in examples.columns}
    for field, left, right in pairs.fields:
        if _is_key(field):
            kinds[left] = kinds[right] = "id"
        elif kinds[left] != kinds[right] or kinds[left] not in ("number", "date"):
            kinds[left] = kinds[right] = "text"
    return replace(examples, columns=[replace(column, kind=kinds[column.name]) for column in examples.columns])
