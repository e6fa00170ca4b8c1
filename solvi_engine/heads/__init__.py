"""Heads: the models that answer a question from raw text, numbers, categories and dates."""

from solvi_engine.heads.fit import fit_head
from solvi_engine.heads.head import TOLERANCE, Head, HeldOut, Scores, Strangers, load_head

__all__ = ["TOLERANCE", "Head", "HeldOut", "Scores", "Strangers", "fit_head", "load_head"]
