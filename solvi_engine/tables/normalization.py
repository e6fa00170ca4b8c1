"""One form for texts that look the same."""

import unicodedata

_PART = 1_000  # In characters. At this length the quadratic cost is still negligible.


def composed(text: str) -> str:
    """Unicode's NFC. Sorting a run of accents takes quadratic time, so a long text is done in parts."""
    if len(text) <= _PART or text.isascii():
        return unicodedata.normalize("NFC", text)
    parts, start = [], 0
    while start < len(text):
        space = text.rfind(" ", start + _PART // 2, start + _PART)
        end = space if space > 0 else start + _PART
        parts.append(unicodedata.normalize("NFC", text[start:end]))
        start = end
    return "".join(parts)
