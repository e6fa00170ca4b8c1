"""Groups of similar rows, with what sets each apart, to help name the answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from solvi_engine.core.decision import Case
from solvi_engine.core.questions import Option
from solvi_engine.heads.pool import Pool
from solvi_engine.labelling.state import JobState
from solvi_engine.ledger.blocks import folded
from solvi_engine.tables.columns import Column

EXAMPLES, TERMS, LABELS = 4, 5, 3  # shown of each group
MOST_ROWS = 20_000  # A larger file is grouped by so many of its rows, and the sizes are scaled up.


@dataclass(frozen=True)
class SimilarRows:
    size: int
    terms: list[str]  # words or values that are far commoner here than elsewhere
    examples: dict[int, Case]  # the most typical, by their number in the file, from 1
    labels: dict[Option, int]  # what people have called its rows most often


def groups_of(state: JobState, cases: Sequence[Case], pool: Pool, count: int) -> list[SimilarRows]:
    rows = np.random.default_rng(state.job.seed).permutation(sorted({*range(len(cases))} - state.erased))[:MOST_ROWS]
    columns = [column for column in state.job.columns.read if column.kind == ("text" if pool.has_text else "category")]
    terms = {row: _terms(columns, cases[row]) for row in rows.tolist()}
    overall, groups = Counter(term for each in terms.values() for term in each), []
    for members in (group.tolist() for group in pool.clusters(rows, count, state.job.seed)) if len(rows) else ():
        shares = {term: n / len(members) for term, n in Counter(t for row in members for t in terms[row]).items()}
        gains = {term: share * log(share * len(rows) / overall[term]) for term, share in shares.items()}
        telling = sorted((term for term in gains if gains[term] > 0.05), key=lambda term: (-gains[term], term))
        distinct: dict[str, int] = {}
        for row in members[: 20 * EXAMPLES]:
            distinct.setdefault(str([cases[row].get(column.name) for column in state.job.columns.read]), row)
        examples = {row + 1: cases[row] for row in list(distinct.values())[:EXAMPLES]}
        labels = Counter(state.labels[row] for row in members if row in state.labels).most_common(LABELS)
        groups.append(
            SimilarRows(round(len(members) * state.size / len(rows)), telling[:TERMS], examples, dict(labels))
        )
    return groups


def _terms(columns: Sequence[Column], case: Case) -> set[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    terms: set[str] = set()
    for column in columns:
        if (value := case.get(column.name)) is None:
            continue
        words = (word.strip(".,;:!?()\"'") for word in folded(str(value)[:2_000]).split())
        terms |= (
            {word for word in words if len(word) > 2} - ENGLISH_STOP_WORDS
            if column.kind == "text"
            else {f"{column.name}: {value}"}
        )
    return terms
