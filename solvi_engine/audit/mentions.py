"""Tells whether a record holds a person's value: whole, in any case, and only where users' data can stand."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from solvi_engine.core.decision import Verdict
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.ledger.blocks import folded
from solvi_engine.ledger.search import as_stored

MOST_CHARACTERS = 1_000  # longer than any name or address, and it keeps the pattern small
# Fields that hold names and codes, never a person's value.
OWN_FIELDS = frozenset({"system", "question", "columns", "relation", "cause"})  # and every Literal field
_WORDING = ("reason", "weighed", "nearest_labels")  # the fields that make up a verdict's `why`
RECORD_ID = re.compile(r"\d+-[0-9a-f]{8}")
_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"  # in scripts that join words without a space, a word may end anywhere


class Mention:
    def __init__(self, value: str | int) -> None:
        words = folded(str(value)).split() if type(value) in (str, int) else []
        text = " ".join(words)
        if not any(map(str.isalnum, text)) or len(text) > MOST_CHARACTERS:
            raise InputError(
                f"A value to erase has a letter or a digit, and at most {MOST_CHARACTERS:,} characters; "
                f"got {shown(value)}."
            )
        before = f"(?<!{_LETTER})" if re.match(_LETTER, text[0]) else ""
        after = f"(?!{_LETTER})" if re.match(_LETTER, text[-1]) else ""
        if "@" in text:  # not a part of a longer address
            before, after = before + r"(?<!\w[.+-])", after + r"(?![.-]\w)"
        elif text.isdigit():  # not a part of an amount, a date or a time
            before, after = before + r"(?<!\d[.,:/-])", after + r"(?![.,:/-]\d)"
        self._pattern = re.compile(before + r"\s+".join(map(re.escape, words)) + after)
        self._stored = as_stored(max(words, key=len))

    def may_be_in(self, body: bytes) -> bool:
        """A quick test on the stored bytes. It may say yes wrongly, but never no."""
        return self._stored in folded(body.decode(errors="replace"))

    def is_in(self, content: object) -> bool:
        """`content` is a body, a row of one, or plain data."""
        return any(not is_link and self._pattern.search(folded(text)) for text, is_link in texts_of(content))

    def hidden_in(self, text: str) -> str:
        return self._pattern.sub("[erased]", folded(text)) if self.is_in(text) else text


def texts_of(value: Any, free: bool = True) -> Iterator[tuple[str, bool]]:
    """Each text, and whether it is a link to a record. Numbers count only in `free` places, which take any value."""
    if isinstance(value, str):
        yield value, not free and bool(RECORD_ID.fullmatch(value))
    elif isinstance(value, int | float):
        if free and not isinstance(value, bool):
            yield str(value).removesuffix(".0"), False
    elif isinstance(value, msgspec.Raw):
        yield from texts_of(msgspec.json.decode(value), False)
    elif fields := _fields_of(value.__class__):
        for name, is_free in fields:
            # Our own reasons only repeat the input and the facts, among words of ours.
            if not (isinstance(value, Verdict) and name in _WORDING and value.by != "s2"):
                yield from texts_of(getattr(value, name), is_free)
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item, free)


@cache
def _fields_of(shape: type) -> list[tuple[str, bool]]:
    """The fields of a Struct, a NamedTuple or a dataclass that can hold users' data, and whether each is free."""
    attributes = ("__struct_fields__", "_fields", "__dataclass_fields__")
    names = next((getattr(shape, key) for key in attributes if hasattr(shape, key)), ())
    hints = get_type_hints(shape) if names else {}
    types = {name: set(_types_in(hints.get(name, Any))) for name in names if name not in OWN_FIELDS}
    return [(name, Any in found) for name, found in types.items() if found - {Literal, type(None), Ellipsis}]


def _types_in(hint: Any) -> Iterator[Any]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal or not arguments:
        yield origin or hint
    else:
        for argument in arguments[-1:] if origin is dict else arguments:
            yield from _types_in(argument)
