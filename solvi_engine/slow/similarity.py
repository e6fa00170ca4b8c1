"""The `encoder` back end, a zero-shot classifier: it picks the answer whose description is nearest to the case.

It compares sentence embeddings, so it needs no examples, no key and no set-up.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.errors import EncoderError
from solvi_engine.heads.encoder import Encoder, get_encoder
from solvi_engine.heads.encoder_files import REPOSITORY, REVISION
from solvi_engine.slow.backend import Ask, Backend, Call, Outage, Reading, prose

SHARPNESS = 20  # The scale on cosines that the encoder was trained with. It does not calibrate the weights.
_WORD = re.compile(r"[^\W\d_]{3,}|[^\W\x00-\x7f]")
# These words say nothing about what an answer means, so they do not count as a description.
_EMPTY_WORDS = frozenset({"yes", "not", "true", "false", "option", "level", "class", "label"})


class Similarity(Backend):
    """Gives each answer a softmax weight from the cosine between its description and the case."""

    name = "encoder"
    mode = "similarity"

    def load(self) -> None:
        _encoder()

    def _behaviour(self) -> dict[str, Any]:
        return {"model": REPOSITORY, "revision": REVISION, "sharpness": SHARPNESS}

    def _read(self, state: object, asks: Sequence[Ask], calls: list[Call]) -> list[Reading]:
        encoder = _encoder()
        calls.append(Call(f"encoder-{encoder.identity[:12]}", ""))
        vector = encoder.encode([prose(state).strip()], whole=False)[0]  # as calibrated slow paths expect
        return [_reading(encoder, vector, ask) for ask in asks]


def _encoder() -> Encoder:
    try:
        return get_encoder()
    except EncoderError as error:
        raise Outage(str(error)) from None


def _reading(encoder: Encoder, vector: NDArray[np.float32], ask: Ask) -> Reading:
    texts = _texts(ask)
    doubt = None
    if len({text.casefold() for text in texts if set(_WORD.findall(text.casefold())) - _EMPTY_WORDS}) < 2:
        doubt = "The answers have no descriptions that the encoder can tell apart. Describe each in a sentence."
    elif not vector.any():
        doubt = "The case is empty."
    weights = [1.0] * len(texts) if doubt else np.exp(SHARPNESS * (_vectors(encoder, texts) @ vector - 1)).tolist()
    return Reading.of(weights, doubt, distribution="similarity", calibrated=False)


def _texts(ask: Ask) -> tuple[str, ...]:
    """The text to embed for each answer: its description, after its name unless that is a yes, a no or a number."""
    named = ask.question.answer.kind != "yes_no"
    names = [option.replace("_", " ") if named and isinstance(option, str) else "" for option in ask.options]
    return tuple(
        ": ".join(part for part in (name if _WORD.search(name) else "", description.strip()) if part)
        for name, description in zip(names, ask.descriptions, strict=True)
    )


@lru_cache(256)
def _vectors(encoder: Encoder, texts: tuple[str, ...]) -> NDArray[np.float32]:
    return encoder.encode(texts, whole=False)
