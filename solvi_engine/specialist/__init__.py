"""Specialists: a model proposes a typed spec, code checks it against the source, and code renders what passed."""

from solvi_engine.specialist.runs import Checked, Issue, Replay, Run
from solvi_engine.specialist.specialist import Specialist
from solvi_engine.specialist.trace import Trace, canonical

__all__ = ["Checked", "Issue", "Replay", "Run", "Specialist", "Trace", "canonical"]
