"""The text of an edition, from whatever the user gave."""

import os
from pathlib import Path

from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import InputError
from solvi_engine.policy.sentences import sentences_of
from solvi_engine.tables.documents.archives import Allowance
from solvi_engine.tables.documents.extracting import MOST_BYTES, text_of
from solvi_engine.tables.documents.original import Unreadable

MOST_CHARACTERS, MOST_SENTENCES = 200_000, 2_000  # some 70 pages; an LLM is called once for each sentence
PolicyText = str | bytes | os.PathLike[str]


def read_policy(given: PolicyText, source: str | None) -> tuple[str, str | None]:
    """The text, and its file's name."""
    if isinstance(given, os.PathLike):
        source = source or Path(given).name
        try:
            with Path(given).open("rb") as file:
                given = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise InputError(f"The policy {source} cannot be read: {error.strerror}.") from None
    if isinstance(given, bytes):
        try:
            given = text_of(given, source or "policy.txt", Allowance())
        except Unreadable as trouble:
            raise InputError(str(trouble)) from None
    if not isinstance(given, str):
        raise InputError(f"A policy is a text, a file's bytes or a Path; got {shown(given)}.")
    if len(text := encodable(given).replace("\0", "").strip()) > MOST_CHARACTERS:
        raise InputError(f"A policy has at most {MOST_CHARACTERS:,} characters; this one has {len(text):,}.")
    if not 0 < (count := len(sentences_of(text))) <= MOST_SENTENCES:
        raise InputError(f"A policy has 1 to {MOST_SENTENCES:,} sentences; this one has {count:,}.")
    return text, source and encodable(source)[:200]
