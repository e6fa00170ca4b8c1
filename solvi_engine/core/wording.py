"""Small pieces of the sentences that users read, and of the texts that they give."""

from collections.abc import Iterable
from difflib import get_close_matches

from solvi_engine.errors import InputError

ERASED = "[erased]"  # stands where an erasure has taken a value out of a text
MAX_NAME, MAX_NOTE = 200, 4_000  # characters in a person's name or a label, and in a note or a reason


def checked_text(value: object, what: str, most: int = MAX_NAME) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= most or encodable(value) != value:
        raise InputError(f"{what} is a text of 1 to {most:,} characters; got {shown(value)}.")
    return value.strip()


def encodable(text: str) -> str:
    """With a question mark for half of a character, which can be neither sent nor recorded."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def shown(value: object, width: int = 60) -> str:
    """A value as it appears in a reason: text in quotes, and never longer than `width`."""
    try:
        text = f"“{value}”" if isinstance(value, str) else str(value)
    except Exception:  # a user's object may fail to print; that must not fail the decision
        return f"a {type(value).__name__}"
    return text if len(text) <= width else text[: width - 1] + "…"


def listed(values: Iterable[object], most: int = 8) -> str:
    items = [str(value) for value in values]
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: object, known: Iterable[object]) -> str:
    """What to say after refusing `name`: the likely spelling, or else what there is."""
    names = [str(item) for item in known]
    if close := get_close_matches(str(name), names, n=1, cutoff=0.7):
        return f"Did you mean “{close[0]}”?"
    return f"Choose from: {listed(names)}." if names else "There are none."


def outcome(forced: object) -> str:
    """What follows when a check fails or a condition matches."""
    return "a person decides" if forced is None else f"the answer is {shown(forced)}"
