"""The languages of the examples, and whether a text is clearly in another one (Lui and Baldwin 2012)."""

import re
import threading
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

Odds = dict[str, float]  # the log odds of each language by its code, likeliest first

SAMPLE, OPENING = 1_000, 300  # So many rows are looked at, and so many characters of each.
LEAST_SHARE, LEAST_ROWS = 0.01, 5  # of the examples make a language one of theirs
# The log odds against the examples' languages from which a text is in another. Both were chosen on development data.
LEAST_MARGIN, MOST_MARGIN = 6, 15
NO_LANGUAGE = "zxx"

_CODE = re.compile(r"[!-~À-ɏ]*[0-9@/_][!-~À-ɏ]*")  # numbers, addresses and identifiers, in Latin letters
_loading = threading.Lock()


@dataclass(frozen=True)
class Languages:
    codes: Sequence[str]
    margin: float  # It is wider for texts that say little about their language, such as names.

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> Self:
        """The fewest that account for the rows, so that a language does not bring its close relatives along."""
        rest = sample = sampled_odds(texts)
        codes: list[str] = []
        while rest:
            code, count = Counter(next(iter(odds)) for odds in rest).most_common(1)[0]
            if codes and count < max(LEAST_ROWS, LEAST_SHARE * len(sample)):
                break
            codes.append(code)
            rest = [odds for odds in rest if lead(odds, codes) > LEAST_MARGIN]
        usual = np.quantile([lead(odds, codes) for odds in sample] or [0], 1 - LEAST_SHARE, method="lower")
        return cls(codes, float(np.clip(np.ceil(usual), LEAST_MARGIN, MOST_MARGIN)))

    def other(self, prose: str) -> str:
        """The code of the text's language if that is clearly none of these, and otherwise ""."""
        odds = _odds(prose) if self.codes else {}
        return next(iter(odds)) if odds and lead(odds, self.codes) > self.margin else ""


def prose_of(row: Sequence[str]) -> str:
    """The start of the row's longest text, without codes and capitalised words: names belong to no language."""
    text = max(row, key=len)[:OPENING].encode(errors="replace").decode()
    words = _CODE.sub(" ", text.lower() if text.isupper() else text).split()
    return " ".join(words[:1] + [word for word in words[1:] if not word[0].isupper()]).lower()


def sampled_odds(texts: Sequence[Sequence[str]]) -> list[Odds]:
    """For some of the distinct rows that have a language."""
    distinct = sorted({max(row, key=len)[:OPENING] for row in texts})
    return [odds for text in distinct[:: len(distinct) // SAMPLE + 1] if (odds := _odds(prose_of([text])))]


def lead(odds: Odds, codes: Collection[str]) -> float:
    """How far the likeliest language is ahead of these."""
    return next(iter(odds.values())) - max(odds[code] for code in codes)


def _odds(prose: str) -> Odds:
    with _loading:
        identifier = _identifier()
    ranked = identifier.rank(prose)
    return {} if ranked[0][0] == NO_LANGUAGE or ranked[0][1] == ranked[-1][1] else dict(ranked)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    class PreciseIdentifier(LanguageIdentifier):  # type: ignore[misc]
        def _sparse_score(self, visits: Counter[int], table: Any) -> Any:
            """In single precision, a text at the margin could replay otherwise on another processor."""
            return np.log1p(list(visits.values())) @ table[list(visits)] + self.nb_pc

    return PreciseIdentifier.from_model_file(MODEL_FILE)
