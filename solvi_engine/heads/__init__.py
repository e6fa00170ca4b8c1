"""Heads: the models that answer a question from raw text, numbers, categories and dates.

Start with `fit.py`, which fits a head, and `head.py`, which applies one. `docs/models.md` describes the methods.
"""

from solvi_engine.heads.fit import fit_head
from solvi_engine.heads.head import TOLERANCE, Head, HeldOut, Scores, load_head
from solvi_engine.heads.kinds import kind_of, register_head
from solvi_engine.promise.gate import HeldOutClasses

__all__ = [
    "TOLERANCE",
    "Head",
    "HeldOut",
    "HeldOutClasses",
    "Scores",
    "fit_head",
    "kind_of",
    "load_head",
    "register_head",
]
