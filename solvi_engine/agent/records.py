"""What the agent adds to the ledger."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from solvi_engine.agent.risk import UNKNOWN, Prediction, RiskBudget
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View, column, dropping

Features = dict[str, str]  # the vocabulary's values, as text


class Offer(Struct, omit_defaults=True):
    """One action, with what the user's code said about it."""

    features: Features = {}  # only those that differ between the actions
    gate: str | None = None  # the one that blocks it
    prediction: Prediction = UNKNOWN
    gain: float = 1.0
    given: Any = None  # the action as the environment offered it, packed, where it is more than its name


class Sight(Struct, omit_defaults=True):
    """A state as the agent sees it. Its choice depends only on this, the knowledge, and the episode's earlier steps."""

    state: Any  # packed
    place: str
    features: Features = {}
    offers: dict[str, Offer] = {}
    holding: tuple[str, ...] = ()  # the goals whose check is true
    reached: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    later: tuple[str, ...] = ()  # the goals that wait for another
    described: bool = False  # the state holds objects, which do not come back from the ledger


class Choice(Struct, omit_defaults=True):
    action: str
    by: Literal["s1", "s2"]
    why: str
    route: tuple[tuple[str, str], ...] = ()  # the plan, as (place, action)
    risk: float | None = None  # it was taken against a soft refusal


class StepBody(Body):
    kind = "step"
    agent: str
    episode: str
    number: int
    known: tuple[int, int]  # the ledger's length when it chose, and a checksum of the items that stood
    sight: Sight
    choice: Choice
    accepted: bool
    after: Any  # the next state, packed
    effect: Any = None
    done: bool = False
    budget: RiskBudget | None = None
    model: str | None = None  # the fingerprint of an action model that is the user's own


def step_numbers(connection: Connection, field: Literal["agent", "episode"], value: str, after: int) -> list[int]:
    """The records of one agent's or one episode's steps after record `after`, in order."""
    return column(connection, f"SELECT seq FROM steps WHERE {field} = ? AND seq > ? ORDER BY seq", value, after)


def _on_steps(connection: Connection, entries: Sequence[Entry[StepBody]]) -> None:
    rows = [(seq, body.agent, body.episode) for seq, _, _, body in entries]
    connection.executemany("INSERT INTO steps VALUES (?, ?, ?)", rows)


AGENT = View(
    revision=1,
    tables={"steps": "(seq INTEGER PRIMARY KEY, agent TEXT, episode TEXT)"},
    indexes={"steps_by_agent": "ON steps (agent, seq)", "steps_by_episode": "ON steps (episode, seq)"},
    on={StepBody: _on_steps},
    forget={StepBody: dropping("steps")},
)
