"""Tells whether a record holds a person's value: whole, in any case, and only where users' data can stand."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import msgspec

from solvi_engine.core.decision import Verdict
from solvi_engine.core.wording import ERASED, shown
from solvi_engine.errors import InputError
from solvi_engine.ledger.blocks import folded, words_in
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.ledger.search import as_stored
from solvi_engine.tables.normalization import composed

MOST_CHARACTERS = 1_000  # longer than any name or address, and it keeps the pattern small
MOST_VALUES = 1_000  # each is looked for in turn
# Fields that hold names and codes, never a person's value. So does every Literal field.
NAMING_FIELDS = frozenset({"system", "question", "columns", "relation", "tool"})
OWN_FIELDS = NAMING_FIELDS | {"cause", "identity"}
# Our own sentences in a decision. They repeat its input, its facts and its version, among words of ours.
_WORDING: dict[type, tuple[str, ...]] = {
    Verdict: ("reason", "weighed", "candidates", "nearest_labels", "tags"),
    OperatingMode: ("stopped",),
}
RECORD_ID = re.compile(r"\d+-[0-9a-f]{8}")
_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # in scripts that join words without a space, a word may end anywhere


class Sieve(NamedTuple):
    """A quick test for values in folded JSON, or in a block's words. It may say yes wrongly, but never no."""

    values: Sequence[Sequence[re.Pattern[str]]]  # the words of each

    def passes(self, stored: str) -> bool:
        return any(all(word.search(stored) for word in words) for words in self.values)

    def within(self, stored: str) -> "Sieve":
        """For only those values that may be in `stored`."""
        return Sieve([words for words in self.values if all(word.search(stored) for word in words)])


class Mention:
    """Any of some values."""

    def __init__(self, values: Sequence[str | int] = (), *, limited: bool = True) -> None:
        if limited and len(values) > MOST_VALUES:
            raise InputError(f"One erasure takes at most {MOST_VALUES:,} values; got {len(values):,}.")
        self.values = values
        texts = sorted(set(map(_checked, values)), key=len, reverse=True)  # so that a longer one is hidden whole
        self._pattern = re.compile("|".join(map(_whole, texts)) or "(?!)")
        # In stored JSON an escape may come right before a word, so only its end is tested.
        words = [[word.decode() for word in words_in(as_stored(text).encode())] for text in texts]
        self.sieve = Sieve([[re.compile(re.escape(word) + _end_of(word)) for word in each] for each in words])

    def is_in(self, content: object) -> bool:
        """`content` is a body, a row of one, or plain data."""
        return any(not is_link and self._pattern.search(folded(text)) for text, is_link in texts_of(content))

    def is_all_of(self, content: object) -> bool:
        return isinstance(content, str | int) and bool(self._pattern.fullmatch(folded(str(content)).strip()))

    def hidden_in(self, text: str) -> str:
        if not (spans := [match.span() for match in self._pattern.finditer(folded(text))]):
            return text
        text = composed(text)
        place = [at for at, character in enumerate(text) for _ in character.casefold()]  # ß folds to two letters
        for start, end in reversed(spans):
            text = text[: place[start]] + ERASED + text[place[end - 1] + 1 :]
        return text


def _checked(value: object) -> str:
    text = " ".join(folded(str(value)).split()) if type(value) in (str, int) else ""
    if not any(map(str.isalnum, text)) or len(text) > MOST_CHARACTERS:
        raise InputError(
            f"A value to erase has a letter or a digit, and at most {MOST_CHARACTERS:,} characters; got {shown(value)}."
        )
    return text


def _whole(text: str) -> str:
    before, after = [_LETTER] if re.match(_LETTER, text[0]) else [], _end_of(text)
    if "@" in text:  # not a part of a longer address
        before, after = [*before, r"\w[.+_-]"], after + r"(?![.-]\w)"
    elif "_" in text:  # nor of a longer id
        before, after = [*before, "_"], after + "(?!_)"
    elif text.isdigit():  # nor of an amount, a date or a time
        before, after = [*before, r"\d[.,:/_-]"], after + r"(?![.,:/_-]\d)"
    *first, last = words = text.split()
    if not first or any(map(str.isdigit, text)):
        return _phrase(words, r"\s+", before) + after
    # A name, also as files and addresses join it, and surname first unless that is in a list: "Bo Lee, Ann Ito".
    joined = _phrase(words, r"(?:\s+|[_.+-])", before) + after
    turned = _phrase([f"{last},", *first], r"\s*", [r"\w", r"\w ", r"\w, "]) + r"(?!,? ?\w)"
    return f"{joined}|{turned}"


def _phrase(words: Sequence[str], gap: str, not_after: Sequence[str]) -> str:
    """It begins with a plain character, and only then looks back: `re` passes over such alternatives much faster."""
    start = re.escape(words[0][0]) + "".join(f"(?<!{each}.)" for each in not_after)
    return start + gap.join(map(re.escape, [words[0][1:], *words[1:]]))


def _end_of(word: str) -> str:
    return f"(?!{_LETTER})" if re.match(_LETTER, word[-1]) else ""


def texts_of(value: Any, free: bool = True) -> Iterator[tuple[str, bool]]:
    """Each text, and whether it is a link to a record. Numbers count only in `free` places, which take any value."""
    if isinstance(value, str):
        yield value, not free and bool(RECORD_ID.fullmatch(value))
    elif isinstance(value, int | float):
        if free and not isinstance(value, bool):
            yield str(value).removesuffix(".0"), False
    elif isinstance(value, msgspec.Raw):
        yield from texts_of(msgspec.json.decode(value), False)
    elif fields := fields_of(value.__class__):
        wording = () if getattr(value, "by", None) == "s2" else _WORDING.get(type(value), ())
        for name, is_free in fields:
            if name not in wording:
                yield from texts_of(getattr(value, name), is_free)
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item, free)


def names_of(value: Any) -> Iterator[str]:
    """What `texts_of` leaves out: the names of systems, questions, relations, tools and fields."""
    if isinstance(value, msgspec.Struct):
        for name in value.__struct_fields__:
            item = getattr(value, name)
            yield from (text for text, _ in texts_of(item)) if name in NAMING_FIELDS else names_of(item)
    elif isinstance(value, dict):
        yield from (key for key in value if isinstance(key, str) and not key.startswith("$"))
        yield from names_of([*value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from names_of(item)


@cache
def fields_of(shape: type) -> list[tuple[str, bool]]:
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
