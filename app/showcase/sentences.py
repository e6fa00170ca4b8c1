"""What a quote leaves out of the sentences that it is taken from."""

import re

from solvi_engine.public import find_quote

_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z\d“\"(])|\n\s*\n")


def sentence_span(text: str, start: int, end: int) -> tuple[int, int]:
    """From the start of the first sentence that the passage touches to the end of the last."""
    breaks = list(_BREAK.finditer(text))
    first = max((found.end() for found in breaks if found.end() <= start), default=0)
    return first, min((found.start() for found in breaks if found.start() >= end), default=len(text))


def is_clipped(text: str, quote: str) -> bool:
    """Whether the quote is in the text, but only as a part of a sentence. A clause's number may be left off."""
    if not (found := find_quote(text, quote)):
        return False
    first, last = sentence_span(text, found.start, found.end)
    return any(map(str.isalpha, text[first : found.start])) or any(map(str.isalnum, text[found.end : last]))
