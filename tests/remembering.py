"""Many tests fit the same rows and encode the same texts. These two pure steps are worked out once for each input.

All else in a build runs every time. The tests of the models themselves do without this.
"""

import hashlib
import pickle

import numpy as np

from solvi_engine.heads import forest
from solvi_engine.heads.encoder import Encoder

_grow, _encode = forest.grow, Encoder.encode
_grown, _vectors = {}, {}


def grow(*arguments):
    """The generator ends in the same state, and `progress` gets the same calls, as when the trees were grown."""
    *data, rng, progress = arguments
    key = hashlib.sha256(pickle.dumps((data, rng.bit_generator.state))).digest()
    if key in _grown:
        result, rng.bit_generator.state, reports = _grown[key]
        for report in reports:
            progress(*report)
    else:
        reports = []
        result = _grow(*data, rng, lambda *report: (reports.append(report), progress(*report)))
        _grown[key] = result, rng.bit_generator.state, reports
    return list(result[0]), result[1].copy()


def encode(encoder, texts, *arguments, **options):
    known = _vectors.setdefault((encoder.identity, *arguments, *options.items()), {})
    new = [text for text in dict.fromkeys(texts) if text not in known]
    known.update(zip(new, _encode(encoder, new, *arguments, **options), strict=True))
    return np.array([known[text] for text in texts], np.float32).reshape(len(texts), encoder.width)


def switch_on(monkeypatch):
    monkeypatch.setattr(forest, "grow", grow)
    monkeypatch.setattr(Encoder, "encode", encode)
