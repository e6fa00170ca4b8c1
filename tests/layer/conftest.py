import os

import pytest
from layer.mock_llm import MockLLM

import solvi_engine as sv
from solvi_engine.layer.service import Layer


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    """A developer's own endpoint and key must play no part."""
    for name in [name for name in os.environ if name.startswith("DECISION_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def mock():
    with MockLLM() as server:
        yield server


@pytest.fixture
def layer(workspace, mock, monkeypatch):
    for name, value in (mock.environment | {"DECISION_RETRIES": "0"}).items():
        monkeypatch.setenv(name, value)
    return Layer(workspace)


@pytest.fixture
def questions():
    teams = {"billing": "invoices and refunds", "technical": "bugs and crashes", "shipping": "parcels and couriers"}
    return {
        "urgent": {"type": "noul", "instructions": "Does it need a reply within the hour?"},
        "team": {"type": "choice", "instructions": "Which team?", "criteria": teams},
        "anger": {"type": "score", "instructions": "How angry?", "criteria": ["calm", "annoyed", "furious"]},
    }


@pytest.fixture
def claims(workspace):
    """A system of rules: small claims are paid, and the rest go to a person."""
    route = sv.Question("route", "Pay it?", sv.Answer.choice(["pay", "refuse"]))
    catalog = sv.Catalog()
    catalog.rule("route")(lambda amount: "pay")
    large = sv.Condition((sv.Clause("amount", "gt", 100),))
    system = sv.System(catalog, [route], name="claims", storage=workspace, conditions=[large])
    system.save()
    return system


@pytest.fixture
def tickets(workspace):
    """A built system that needs no encoder: size decides the queue."""
    examples = [({"size": size}, "small" if size < 300 else "large") for size in range(600)]
    question = sv.Question("queue", "Which queue?", sv.Answer.choice(["small", "large"]))
    return sv.build(question, examples, max_error=0.1, name="tickets", storage=workspace, seed=0)
