"""Streams of requests in which new topics arrive."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import solvi_engine as sv
from solvi_engine.heads.encoder import get_encoder

Pairs = list[tuple[str, str]]
UNSEEN = {"banking77": 20, "clinc150": 39}  # about a quarter of the intents


@cache
def pairs_of(path: Path) -> Pairs:
    return list(sv.read_table(path).itertuples(index=False, name=None))


@cache
def remember_embeddings(name: str = "") -> None:
    """Embed each text once for all seeds. A vector does not depend on its batch, so the results are the same."""
    encoder, known = get_encoder(name=name), {}
    encode = encoder.encode

    def cached(texts: Sequence[str], whole: bool = True) -> Any:
        new = [text for text in set(texts) if text not in known]
        known.update(zip(new, encode(new, whole), strict=True))
        return np.array([known[text] for text in texts]).reshape(len(texts), encoder.width)

    encoder.encode = cached  # type: ignore[method-assign]


def protocol(folder: Path, seed: int) -> tuple[Pairs, Pairs, Pairs]:
    """The examples, and 1,000 requests each from before and after the shift."""
    train, test, draw = pairs_of(folder / "train.csv"), list(pairs_of(folder / "test.csv")), random.Random(seed)
    unseen = set(draw.sample(sorted({label for _, label in train}), UNSEEN[folder.name]))
    examples = [pair for pair in train if pair[1] not in unseen]
    draw.shuffle(examples)
    draw.shuffle(test)
    first = set([place for place, pair in enumerate(test) if pair[1] not in unseen][:1_000])
    rest = [pair for place, pair in enumerate(test) if place not in first]
    chosen = draw.sample(range(len(rest)), 1_000)
    return examples, [test[place] for place in sorted(first)], [rest[place] for place in chosen]
