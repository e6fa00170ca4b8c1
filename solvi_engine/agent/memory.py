"""An agent's items in the knowledge store, as they stood at one moment.

| Subject, after "NAME / " | Relation | Value |
| "whereabouts" | "is on" | a map's name |
| "map 1 / PLACE" | "ACTION leads to", "offers", "first seen with", "reaches GOAL by" | a map fact |
| "goal / GOAL" | "skill" | an action |
| "action / ACTION" | "case …" | a Case |
| "word / WORD" | "depends on the place" | true |
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from solvi_engine.agent.records import Features
from solvi_engine.agent.rules import Case, LearnedRules
from solvi_engine.knowledge.retractions import last_retraction
from solvi_engine.knowledge.standing import (
    SEPARATOR as SEPARATOR,
    Ground,
    Key,
    grounds_under,
    read_of,
    standing,
    value_of,
)
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import last_erasure

FIRST_MAP, ARRIVING = "map 1", "arriving there"
IS_ON, OFFERS, LOOKS, SKILL, LOCAL = "is on", "offers", "first seen with", "skill", "depends on the place"
LEADS_TO, REACHES, BY = " leads to", "reaches ", " by"


@dataclass
class Place:
    exits: dict[str, str] = field(default_factory=dict)  # action: where it leads
    offers: list[str] = field(default_factory=list)
    looks: Features | None = None
    goals: dict[str, str] = field(default_factory=dict)  # goal: the action that reached it, or ARRIVING

    def note(self, relation: str, value: Any) -> None:
        if relation == OFFERS:
            self.offers = msgspec.convert(value, list[str])
        elif relation == LOOKS:
            self.looks = msgspec.convert(value, Features)
        elif relation.endswith(LEADS_TO):
            self.exits[relation.removesuffix(LEADS_TO)] = str(value)
        elif relation.startswith(REACHES):
            self.goals[relation.removeprefix(REACHES).removesuffix(BY)] = str(value)


Map = dict[str, Place]
Amend = Callable[[Ground], Ground]  # an item as it would have been, had a later retraction been known


class Memory:
    def __init__(self, agent: str, amend: Amend = lambda ground: ground) -> None:
        self.prefix, self._amend = agent + SEPARATOR, amend
        self.moment = 0  # the ledger's length
        self._last_changes: tuple[int, ...] = ()  # the last retraction and the last erasure
        self._grounds: dict[Key, list[Ground]] = {}
        self._clear()

    def catch_up(self, connection: Connection, moment: int) -> None:
        """Whoever told, corrected or retracted an item, the agent goes by it from its next step on."""
        last_changes = (last_retraction(connection, moment), last_erasure(connection))
        if afresh := last_changes != self._last_changes or moment < self.moment:
            self._grounds, self.moment = {}, 0
        news: dict[Key, None] = {}
        for (subject, relation), ground in grounds_under(connection, self.prefix, self.moment, moment):
            key = (subject.removeprefix(self.prefix), relation)
            afresh = afresh or key in self._grounds
            self._grounds.setdefault(key, []).append(self._amend(ground))
            news[key] = None
        self.moment, self._last_changes = moment, last_changes
        if afresh:
            self._clear()
        for key in self._grounds if afresh else news:
            read = read_of(key, standing(self._grounds[key]))
            if (value := value_of(read, None)) is not None:
                self.items[key] = read.items
                self.checksum += sum(read.items)
                with suppress(msgspec.ValidationError):  # a person's correction may have any shape
                    self._note(*key, value, len(read.items))

    @property
    def map(self) -> Map:
        return self.maps.get(self.map_name, {})

    def at(self, place: str, map_name: str | None = None) -> str:
        return f"{map_name or self.map_name}{SEPARATOR}{place}"

    def hints(self) -> Map:
        """The other map that agrees best with this one, unless most of what the two share differs."""
        best: tuple[int, Map] = (0, {})
        for name, other in self.maps.items():
            votes = [
                1 if other[place].exits[action] == leads_to else -1
                for place, known in (self.map.items() if name != self.map_name else ())
                if place in other
                for action, leads_to in known.exits.items()
                if action in other[place].exits
            ]
            if votes and sum(votes) >= best[0]:
                best = (sum(votes), other)
        return best[1]

    def _clear(self) -> None:
        self.map_name = FIRST_MAP
        self.maps: dict[str, Map] = {}
        self.skills: dict[str, str] = {}  # by goal
        self.local: set[str] = set()  # the words whose value has changed on a move
        self.rules = LearnedRules()
        self.items: dict[Key, tuple[int, ...]] = {}
        self.checksum = 0

    def _note(self, subject: str, relation: str, value: Any, times: int) -> None:
        topic, _, name = subject.partition(SEPARATOR)
        if relation == IS_ON:
            self.map_name = str(value)
        elif topic == "goal" and relation == SKILL:
            self.skills[name] = str(value)
        elif topic == "word" and value:
            self.local.add(name)
        elif topic == "action":
            for case in [msgspec.convert(value, Case)] * times:
                self.rules.add(name, case)
        elif topic.startswith("map "):
            self.maps.setdefault(topic, {}).setdefault(name, Place()).note(relation, value)
