"""The hash chain of one run. It travels with the run, so it can be checked without a workspace."""

import json
from collections.abc import Iterable
from typing import Any

from solvi_engine.ledger.records import BEFORE_FIRST, body_digest

Entry = dict[str, Any]


def canonical(obj: object) -> bytes:
    """Encode a value as the bytes that a trace hashes: UTF-8 JSON with sorted keys and no spaces.

    Args:
        obj: Any value that JSON can hold.
    """
    return json.dumps(obj, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode(errors="surrogatepass")


def text_hash(text: str | None) -> str | None:
    return None if text is None else body_digest(b"", text.encode(errors="surrogatepass")).hex()


class Trace:
    """A hash chain of steps. Each entry has a `step`, its `data`, the previous hash (`prev`) and its own `hash`.

    Args:
        entries: The entries of a stored trace; by default, none.
    """

    def __init__(self, entries: Iterable[Entry] | None = None) -> None:
        self.entries = list(entries or ())

    def add(self, step: str, data: object) -> None:
        """Append an entry.

        Args:
            step: The step's name.
            data: What to record, as JSON values.
        """
        previous = self.entries[-1]["hash"] if self.entries else BEFORE_FIRST.hex()
        data = json.loads(canonical(data))  # a copy, as it will be read back
        self.entries.append({"step": step, "data": data, "prev": previous, "hash": _link(previous, step, data)})

    def data(self, step: str) -> Any:
        """The data of the first entry for a step, or None if there is no such entry.

        Args:
            step: The step's name.
        """
        return next((entry["data"] for entry in self.entries if entry["step"] == step), None)

    def verify(self) -> list[str]:
        """Check every hash, and list the problems. The list is empty when the chain is intact."""
        problems, previous = [], BEFORE_FIRST.hex()
        for number, entry in enumerate(self.entries):
            try:
                if entry["prev"] != previous:
                    problems.append(f"Entry {number} ({entry['step']}) does not follow the entry before it.")
                if entry["hash"] != _link(entry["prev"], entry["step"], entry["data"]):
                    problems.append(f"Entry {number} ({entry['step']}) was changed after it was written.")
                previous = entry["hash"]
            except (KeyError, TypeError, ValueError, AttributeError):
                problems.append(f"Entry {number} is not an entry of a trace.")
        return problems


def _link(previous: str, step: str, data: object) -> str:
    return body_digest(previous.encode(), canonical({"step": step, "data": data})).hex()
