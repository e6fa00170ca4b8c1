"""The quote check: evidence counts only where it is literally in its source."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from solvi_engine.tables.patterns import on_use

_MOST_COMPARED = 10**8  # characters, in a source that repeats a quote inside other words over and over
# One character for one, so that offsets into the folded text are offsets into the original.
_TYPED = str.maketrans(dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("‐‑‒–—―−", "-"))


class Quote(Struct, frozen=True, omit_defaults=True, gc=False):
    """`text` is `source[start:end]`, counted in code points."""

    text: str
    start: int
    end: int
    source: str = ""  # the name of the input that holds it


class Cited(NamedTuple):
    """What a rule returns to back its answer with a passage of the input.

    Args:
        answer: The rule's answer.
        evidence: The passage. If it is not in the input, the case goes to a person.
    """

    answer: Any
    evidence: str


def folded(text: str) -> str:
    """With straight quotes, plain hyphens and single spaces."""
    return " ".join((text if text.isascii() else text.translate(_TYPED)).split())


def find_quote(source: str, quote: str, name: str = "") -> Quote | None:
    """The first place where `source` says `quote`, whatever its quotation marks, dashes and white space.

    A quote may not begin or end inside a number or a word: "5 days" is not in "15 days", nor "lawful" in "unlawful".
    """
    text, wanted, start = folded(source), folded(quote), -1
    for _ in range(1 + _MOST_COMPARED // len(wanted)) if wanted else ():
        if (start := text.find(wanted, start + 1)) < 0:
            break
        if not (splits_word(text, start) or splits_word(text, start + len(wanted))):
            first, last = (_unfolded(source, text, place) for place in (start, start + len(wanted) - 1))
            return Quote(source[first : last + 1], first, last + 1, name)
    return None


def _unfolded(source: str, text: str, place: int) -> int:
    """Where the character at `place` of the folded text stands in its source."""
    rest = source.split(maxsplit=text.count(" ", 0, place))[-1]  # from that character's word on
    return len(source) - len(rest) + place - (text.rfind(" ", 0, place) + 1)


def line_around(source: str, start: int, end: int, reach: int = 60) -> str:
    """A quote with the rest of its line, as far as that lies within `reach` characters."""
    before, after = source[max(start - reach, 0) : start], source[end : end + reach]
    return " ".join((before.rpartition("\n")[2] + source[start:end] + after.partition("\n")[0]).split())


def find_in_case(case: Mapping[str, object], quote: str) -> Quote | None:
    found = (find_quote(text, quote, name) for name, text in case.items() if isinstance(text, str))
    return next(filter(None, found), None)


_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # in scripts without spaces, a word may end anywhere
_INSIDE = on_use(rf"(?<={_LETTER})(?={_LETTER})|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)")


def splits_word(text: str, place: int) -> bool:
    return _INSIDE.match(text, place) is not None
