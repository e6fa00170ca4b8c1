"""What a search text asks for, and whether a record has it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import msgspec

from solvi_engine.ledger.blocks import folded, words_in

# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese, Japanese and Korean join words without a space, so one may end anywhere.
_LETTER = r"[^\W_\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
_TERM = re.compile(r'(\*?)(?:["“]([^"“”]*[^"“”\s][^"“”]*)["”]|(\S+?))(\*?)(?!\S)')
_LONGEST = 100  # characters of a term that the quick tests look for


class SearchTerm:
    """A word or a phrase. An open end may lie within a word."""

    def __init__(self, text: str, open_start: bool, open_end: bool) -> None:
        parts = folded(text).split()
        starts, ends = not open_start and _is_letter(parts[0][0]), not open_end and _is_letter(parts[-1][-1])
        before, after = f"(?<!{_LETTER})" * starts, f"(?!{_LETTER})" * ends
        if starts and parts[0][0].isdigit():
            before += r"(?<!\d\.)"  # not the decimals of a number
        self.in_value = re.compile(before + r"\s+".join(map(re.escape, parts)) + after).search
        stored = [as_stored(part) for part in parts]
        self.pieces = [piece.decode()[:_LONGEST] for part in stored for piece in words_in(part.encode())]
        if self.pieces == stored and len(stored) == 1:
            # The word comes first, which lets the engine skip to it. An escape such as \n may stand before it.
            word = re.escape(stored[0])
            before = rf"(?:(?<!{_LETTER}{word})|(?<=\\.{word})|(?<=\\u....{word}))" * starts
            self._quick = re.compile(word + before + after)
        else:
            self._quick = re.compile(re.escape(max(self.pieces, key=len, default="")))

    def may_be_in(self, stored: str) -> bool:
        """A quick test on a folded body or on a block's words. It may say yes wrongly, but never no."""
        return self._quick.search(stored) is not None


class WantedWords:
    def __init__(self, terms: Sequence[SearchTerm]) -> None:
        self.terms = terms

    @classmethod
    def of(cls, text: str) -> Self:
        """Whole words in any order; quotes make a phrase, and a star opens an end."""
        found = _TERM.findall(text)
        return cls(
            [SearchTerm(phrase or word, bool(start), bool(end)) for start, phrase, word, end in dict.fromkeys(found)]
        )

    def may_be_in(self, stored: str) -> bool:
        return all(term.may_be_in(stored) for term in self.terms)

    def are_in(self, body: bytes | None) -> bool:
        """Whether each term is in one of the body's values, in any case. Keys do not count."""
        if not self.terms:
            return True
        if body is None or not self.may_be_in(folded(body.decode(errors="replace"))):
            return False
        try:
            values = [folded(str(value)) for value in leaves(msgspec.json.decode(body))]
        except (msgspec.DecodeError, UnicodeDecodeError):
            return True  # damaged, and it has the text
        return all(any(map(term.in_value, values)) for term in self.terms)


def as_stored(text: str) -> str:
    """The text as it stands in a folded body."""
    return msgspec.json.encode(folded(text).encode(errors="replace").decode()).decode()[1:-1]


def leaves(content: Any) -> Iterator[object]:
    if isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from leaves(item)
    elif content is not None:
        yield content


def _is_letter(character: str) -> bool:
    return re.match(_LETTER, character) is not None
