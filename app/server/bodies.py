"""What a request's body may hold. It is parsed whole, in memory, so its size and its shape are limited."""

import json

MAX_BYTES, MAX_BATCH_BYTES = 2**20, 32 * 2**20  # Routes that take many rows at once get the larger limit.
# Parsed, an empty object takes fifty times its bytes. These leave room for 100,000 facts, or for 10,000 cases of 400
# columns. A body of MAX_BYTES cannot reach either.
MAX_CONTAINERS, MAX_VALUES = 500_000, 4_100_000
TOO_MANY = (
    f"A request holds at most {MAX_CONTAINERS:,} objects and arrays, and {MAX_VALUES:,} values. Send it in parts."
)


def most_bytes(path: str) -> int:
    takes_rows = path.endswith(
        ("-many", "/ask-file", "/outcomes", "/facts", "/build", "-from-file", "/start", "/edition")
    )
    return MAX_BATCH_BYTES if takes_rows else MAX_BYTES


def holds_too_many(body: bytes) -> bool:
    """Whether this JSON is beyond the limits, judged by its punctuation and without parsing it."""
    if not _too_many_marks(body):
        return False
    if not json.detect_encoding(body).startswith("utf-8"):  # In UTF-16, a quote's byte may be half of a letter.
        return True
    # The marks may be inside strings. Without the escapes, every quote opens or closes one.
    plain = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if plain.count(b'"') > 4 * MAX_VALUES:  # A value and its key have two each.
        return True
    outside, inside, piece = bytearray(), 0, MAX_BYTES
    for start in range(0, len(plain), piece):  # in pieces, so that the parts never take much memory
        parts = plain[start : start + piece].split(b'"')
        outside += b"".join(parts[inside::2])
        inside = (inside + len(parts) - 1) % 2
    return _too_many_marks(outside)


def _too_many_marks(text: bytes | bytearray) -> bool:
    containers = text.count(b"{") + text.count(b"[")
    return containers > MAX_CONTAINERS or containers + text.count(b",") > MAX_VALUES
