"""Conformance checks for your own parts. Each returns nothing, or raises NotConformant."""

from solvi_engine.testing.acting import check_action_model, check_environment
from solvi_engine.testing.answering import check_head, check_slow_path, check_specialist
from solvi_engine.testing.demands import NotConformant
from solvi_engine.testing.storing import check_store

__all__ = [
    "NotConformant",
    "check_action_model",
    "check_environment",
    "check_head",
    "check_slow_path",
    "check_specialist",
    "check_store",
]
