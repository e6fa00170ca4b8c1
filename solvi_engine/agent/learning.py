"""Turning what happened into items of the knowledge store, each with the source `outcome`."""

from hashlib import sha256
from itertools import count
from typing import Any

import msgspec

from solvi_engine.agent import memory as words
from solvi_engine.agent.memory import SEPARATOR, Map, Memory, Place
from solvi_engine.agent.records import Sight, StepBody
from solvi_engine.agent.rules import Case
from solvi_engine.knowledge.records import FactBody, ReasonBody, RetractionBody, runs_of
from solvi_engine.ledger.chain import Ledger, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import pack

Triple = tuple[str, str, Any]


class Learner:
    """For one episode. Its methods run inside the transaction that stores the step."""

    def __init__(self, agent: str, ledger: Ledger, memory: Memory) -> None:
        self._agent, self._ledger, self._memory = agent, ledger, memory
        self._seen: Map = {}  # this episode's own map
        self._written: list[int] = []  # its items on the carried map

    def start(self, connection: Connection, sight: Sight) -> None:
        self._catch_up(connection)
        self._arrive(connection, sight, {}, contradicted=False)

    def learn(self, connection: Connection, step: StepBody, after: Sight) -> None:
        self._catch_up(connection)
        memory, before, action = self._memory, step.sight, step.choice.action
        moved, contradicted = step.accepted and after.place != before.place, False
        changes = {word: value for word, value in after.features.items() if before.features.get(word, value) != value}
        facts: list[Triple] = []
        news = {before.place: Place(), after.place: Place()}  # this step's alone: a retracted fact must be seen again
        if moved:
            facts += [(f"word{SEPARATOR}{word}", words.LOCAL, True) for word in changes if word not in memory.local]
            carried = memory.map.get(before.place, Place()).exits.get(action, after.place)
            exits = self._seen[before.place].exits
            if carried == after.place or not step.done:
                # An exit that led to two places within one episode is taken to be random, not a sign of another map.
                contradicted = carried != after.place and action not in exits
                exits[action] = news[before.place].exits[action] = after.place
        for goal in after.holding:
            if goal not in before.holding:
                for place in (self._seen.setdefault(after.place, Place()), news[after.place]):
                    place.goals[goal] = words.ARRIVING if moved else action
                if not moved and memory.skills.get(goal) != action:
                    facts.append((f"goal{SEPARATOR}{goal}", words.SKILL, action))
        self._tell(connection, facts)
        self._arrive(connection, after, news, contradicted)
        when = before.features | before.offers[action].features
        harm = step.done and not step.accepted
        case = Case(step.accepted, memory.at(before.place), when, {} if moved else changes, moved, harm)
        if self._is_news(action, case):
            name = sha256(msgspec.json.encode(case)).hexdigest()[:8]
            self._tell(connection, [(f"action{SEPARATOR}{action}", f"case {name}", msgspec.to_builtins(case))])

    def _is_news(self, action: str, case: Case) -> bool:
        rules = self._memory.rules
        here = rules.evidence(action, case.at)
        if case.harm or here.harm:  # a rate needs every outcome
            return True
        if case in here.cases or (case.moved and not here.suspects):  # the map says that an exit works
            return False
        foreseen = rules.judge(action, case.when, case.at).verdict == ("accept" if case.worked else "refuse")
        return not foreseen or (case.worked and rules.effect(action, case.when) != case.then)

    def _arrive(self, connection: Connection, sight: Sight, news: Map, contradicted: bool) -> None:
        seen = self._seen.setdefault(sight.place, Place())
        if seen.looks is None and sight.offers:
            seen.looks, seen.offers = sight.features, list(sight.offers)
            news.setdefault(sight.place, Place()).looks = sight.features
            contradicted |= _differs(self._memory.map.get(sight.place), seen)
        seen.offers += [action for action in sight.offers if action not in seen.offers]
        if contradicted:
            self._change_map(connection)
        news.setdefault(sight.place, Place()).offers = list(sight.offers)
        facts = [fact for pair in (self._seen if contradicted else news).items() for fact in self._map_facts(*pair)]
        self._written += self._tell(connection, facts)

    def _change_map(self, connection: Connection) -> None:
        """Go over to an earlier map that fits all of this episode, or else start one. The old one keeps its facts."""
        memory = self._memory
        if self._written:
            (id,) = self._ledger.append(connection, [RetractionBody(runs_of(self._written))])
            self._ledger.append(connection, [ReasonBody(id, self._agent, "They were seen on another map.")])
            self._written = []
        fitting = (
            name
            for name, other in reversed(memory.maps.items())
            if name != memory.map_name
            and self._seen.keys() <= other.keys()
            and not any(_differs(other[place], seen) for place, seen in self._seen.items())
        )
        unused = (name for number in count(2) if (name := f"map {number}") not in memory.maps)
        self._tell(connection, [("whereabouts", words.IS_ON, next(fitting, None) or next(unused))])

    def _map_facts(self, place: str, seen: Place) -> list[Triple]:
        """What was seen of a place and the map lacks."""
        memory = self._memory
        known, subject = memory.map.get(place, Place()), memory.at(place)
        news: dict[str, Any] = {f"{a}{words.LEADS_TO}": to for a, to in seen.exits.items() if known.exits.get(a) != to}
        news |= {f"{words.REACHES}{g}{words.BY}": by for g, by in seen.goals.items() if known.goals.get(g) != by}
        if unknown := [action for action in seen.offers if action not in known.offers]:
            news[words.OFFERS] = known.offers + unknown
        if seen.looks and (not known.looks or any(known.looks.get(w) != seen.looks.get(w) for w in memory.local)):
            news[words.LOOKS] = seen.looks
        return [(subject, relation, value) for relation, value in news.items()]

    def _tell(self, connection: Connection, facts: list[Triple]) -> list[int]:
        prefix = self._memory.prefix
        bodies = [FactBody(prefix + s, r, pack(value), "outcome", self._agent, supersede=True) for s, r, value in facts]
        if ids := self._ledger.append(connection, bodies):
            self._catch_up(connection)
        return list(map(seq_of, ids))

    def _catch_up(self, connection: Connection) -> None:
        self._memory.catch_up(connection, head(connection)[0])


def _differs(known: Place | None, seen: Place) -> bool:
    """An exit leads elsewhere, or one has given way to another. One that merely appears or goes may be a door."""
    if known is None:
        return False
    if any(known.exits.get(action, to) != to for action, to in seen.exits.items()):
        return True
    return bool(known.offers and known.exits.keys() - set(seen.offers) and set(seen.offers) - set(known.offers))
