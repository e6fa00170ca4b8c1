"""The quote check: evidence counts only where it is literally in its source."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

# One character for one, so that offsets into the folded text are offsets into the original.
_TYPED = str.maketrans(dict.fromkeys("‘’‚‛", "'") | dict.fromkeys("“”„‟", '"') | dict.fromkeys("‐‑‒–—―−", "-"))


class Quote(Struct, frozen=True, omit_defaults=True, gc=False):
    """`text` is `source[start:end]`, counted in code points."""

    text: str
    start: int
    end: int
    source: str = ""  # the name of the input that holds it

    def overlaps(self, other: "Quote") -> bool:
        return self.start < other.end and other.start < self.end


class Cited(NamedTuple):
    """What a rule returns to back its answer with a passage of the input."""

    answer: Any
    evidence: str


def folded(text: str) -> str:
    """With straight quotes, plain hyphens and single spaces."""
    return " ".join(text.translate(_TYPED).split())


def find_quote(source: str, quote: str, name: str = "") -> Quote | None:
    """The first place where `source` says `quote`, whatever its quotation marks, dashes and white space.

    A quote may not begin or end inside a number or a word: "5 days" is not in "15 days", nor "lawful" in "unlawful".
    """
    words = folded(quote).split()
    if not words:
        return None
    text = source.translate(_TYPED) if not source.isascii() else source
    pattern = re.compile(r"\s+".join(map(re.escape, words)))
    found = pattern.search(text)
    while found and (splits_word(text, found.start()) or splits_word(text, found.end())):
        found = pattern.search(text, found.start() + 1)
    return Quote(source[found.start() : found.end()], *found.span(), name) if found else None


def find_in_case(case: Mapping[str, object], quote: str) -> Quote | None:
    found = (find_quote(text, quote, name) for name, text in case.items() if isinstance(text, str))
    return next(filter(None, found), None)


_LETTER = r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]"  # in scripts without spaces, a word may end anywhere
_INSIDE = re.compile(rf"(?<={_LETTER})(?={_LETTER})|(?<=\d)(?=[.,]\d)|(?<=\d[.,])(?=\d)")


def splits_word(text: str, place: int) -> bool:
    return _INSIDE.match(text, place) is not None
