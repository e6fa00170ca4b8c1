"""Decisions you can check. Each name loads its module when it is first used, so importing this costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solvi_engine.agent.agent import Agent
    from solvi_engine.agent.environment import Environment, Outcome
    from solvi_engine.agent.risk import RiskBudget
    from solvi_engine.audit.receipts import verify_receipt
    from solvi_engine.core.catalog import Catalog, Lookup
    from solvi_engine.core.conditions import Clause, Condition
    from solvi_engine.core.decision import Decision, Verdict
    from solvi_engine.core.questions import Answer, Question
    from solvi_engine.core.quotes import Cited
    from solvi_engine.errors import SolviError
    from solvi_engine.guard.guard import Guard
    from solvi_engine.ledger.search import Query
    from solvi_engine.review.queue import Filter
    from solvi_engine.slow.llm import LLM
    from solvi_engine.specialist.search import Search
    from solvi_engine.specialist.specialist import Specialist
    from solvi_engine.systems.building import build
    from solvi_engine.systems.built import BuiltSystem
    from solvi_engine.systems.system import System
    from solvi_engine.tables.reading import read_table
    from solvi_engine.tables.writing import write_table
    from solvi_engine.workspace import Knowledge, Workspace

_HOMES = {
    "Guard": "guard.guard",
    "Agent": "agent.agent",
    "Environment": "agent.environment",
    "Outcome": "agent.environment",
    "RiskBudget": "agent.risk",
    "Specialist": "specialist.specialist",
    "Search": "specialist.search",
    "Answer": "core.questions",
    "BuiltSystem": "systems.built",
    "Catalog": "core.catalog",
    "Cited": "core.quotes",
    "Clause": "core.conditions",
    "Condition": "core.conditions",
    "Decision": "core.decision",
    "Filter": "review.queue",
    "Knowledge": "workspace",
    "LLM": "slow.llm",
    "Lookup": "core.catalog",
    "Query": "ledger.search",
    "Question": "core.questions",
    "SolviError": "errors",
    "System": "systems.system",
    "Verdict": "core.decision",
    "Workspace": "workspace",
    "build": "systems.building",
    "read_table": "tables.reading",
    "verify_receipt": "audit.receipts",
    "write_table": "tables.writing",
}
__all__ = [
    "LLM",
    "Agent",
    "Answer",
    "BuiltSystem",
    "Catalog",
    "Cited",
    "Clause",
    "Condition",
    "Decision",
    "Environment",
    "Filter",
    "Guard",
    "Knowledge",
    "Lookup",
    "Outcome",
    "Query",
    "Question",
    "RiskBudget",
    "Search",
    "SolviError",
    "Specialist",
    "System",
    "Verdict",
    "Workspace",
    "build",
    "read_table",
    "verify_receipt",
    "write_table",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
