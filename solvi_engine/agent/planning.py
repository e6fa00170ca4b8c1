"""Choosing one action. A pure function of the sight, the knowledge and the history, so that replay can run it again."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

from solvi_engine.agent.history import EpisodeHistory, situation_of
from solvi_engine.agent.memory import ARRIVING, Map, Memory, Place
from solvi_engine.agent.records import Choice, Features, Sight
from solvi_engine.agent.risk import Prediction, RiskBudget

MOST_NODES = 20_000  # that one search looks at, which bounds the time of a step
PATIENCE = 3  # how often an action that works is repeated without reaching a goal
_NOWHERE = Place()


class Node(NamedTuple):
    """Where a plan would leave the agent."""

    place: str
    features: Features
    route: tuple[tuple[str, str], ...] = ()
    changed: bool = False  # the route holds more than moves


Allowed = dict[str, Prediction]  # the actions that no hard check stops at a node
Found = tuple[str | None, str] | None  # the last action, if arriving is not enough, and what it is for
Aim = Callable[[Node, Allowed], Found]


class Planner:
    def __init__(self, sight: Sight, memory: Memory, history: EpisodeHistory, budget: RiskBudget | None) -> None:
        self._sight, self._memory, self._history, self._budget = sight, memory, history, budget
        self._skills = {memory.skills[goal]: goal for goal in reversed(sight.open) if goal in memory.skills}
        self._used = {memory.skills.get(goal) for goal in sight.reached} - set(self._skills)
        self._sure = True  # System 1: only confirmed exits, and only actions that are predicted to work
        self._risky = False

    def choose(self) -> Choice | None:
        """None when nothing is left that may be tried."""
        if choice := self._search(self._goal, prepare=True):
            return choice
        self._sure = False
        searches = ((self._goal, True), (self._promising, False), (self._promising, True), (self._news, False))
        for (aim, prepare), risky in product(searches, (False, True) if self._budget else (False,)):
            self._risky = risky
            if choice := self._search(aim, prepare=prepare):
                return choice
        self._risky = False
        rounds = (self._search(partial(self._repeat, most), prepare=False) for most in range(1, PATIENCE + 1))
        return next(filter(None, rounds), None)

    def _goal(self, node: Node, allowed: Allowed) -> Found:
        """An open goal's skill where it is predicted to work, or the place where the goal was reached before."""
        for action, goal in self._skills.items():
            if action in allowed and allowed[action].verdict == "accept" and not self._tries(node, action):
                return action, f"the skill for “{goal}”"
        for goal, action in self._known(node.place, lambda place: place.goals).items():
            if goal not in self._sight.open:
                continue
            if action == ARRIVING:
                if node.place not in self._history.visited and node.route:
                    return None, f"where “{goal}” was reached before"
            elif action in allowed and not self._tries(node, action) and not (self._sure and node.features):
                return action, f"which reached “{goal}” there before"
        return None

    def _promising(self, node: Node, allowed: Allowed) -> Found:
        """As `_news`, without what a refusal elsewhere speaks against, and without the actions of later goals."""
        rules, later = self._memory.rules, {self._memory.skills.get(goal, goal) for goal in self._sight.later}
        hopeful = {
            action: prediction
            for action, prediction in allowed.items()
            if (self._serves_goal(action) or not (action in later or node.changed))
            and not rules.evidence(action).doubts(node.features)
        }
        return self._news(node, hopeful)

    def _news(self, node: Node, allowed: Allowed) -> Found:
        exits = self._memory.map.get(node.place, _NOWHERE).exits
        untried = [action for action in allowed if action not in exits and not self._tries(node, action)]
        if action := next(filter(self._serves_goal, untried), None):
            return action, "an open goal's action"
        for action in untried:
            if action not in self._used and (node.place, action) not in self._history.worked:
                return action, "which is untried there" if node.route else "which is untried here"
        if self._unplaced and node.place not in self._history.sights:
            return None, "which it has not seen in this episode"
        return None

    def _serves_goal(self, action: str) -> bool:
        return action in self._skills or action in self._sight.open

    def _repeat(self, most: int, node: Node, allowed: Allowed) -> Found:
        """With nothing new in reach, change something: more wood may be what is missing."""
        exits, repeats = self._memory.map.get(node.place, _NOWHERE).exits, self._history.repeats
        for action in allowed:
            if action not in exits and repeats[action] < most and self._tries(node, action) < most:
                return action, "once more, as nothing new is in reach"
        if self._unplaced and node.place not in self._history.visited:
            return None, "which it has not seen since the last goal"
        return None

    def _search(self, aim: Aim, *, prepare: bool) -> Choice | None:
        """Breadth first. With `prepare`, a plan may hold actions whose effect on the vocabulary is known."""
        if aim == self._goal and not self._has_lead:
            return None
        start = Node(self._sight.place, self._sight.features)
        due, met = deque([start]), {(start.place, situation_of(start.features))}
        while due and len(met) < MOST_NODES:
            node = due.popleft()
            allowed = self._allowed(node)
            if found := aim(node, allowed):
                return self._choice(node, *found)
            for following in self._following(node, allowed, prepare):
                if (key := (following.place, situation_of(following.features))) not in met:
                    met.add(key)
                    due.append(following)
        return None

    def _following(self, node: Node, allowed: Allowed, prepare: bool) -> Iterator[Node]:
        exits = self._known(node.place, lambda place: place.exits)
        for action, prediction in allowed.items():
            route = (*node.route, (node.place, action))
            if action in exits:
                yield Node(exits[action], self._arriving(exits[action], node.features), route, node.changed)
            elif prepare and (prediction.verdict == "accept" or not self._sure):
                effect = self._memory.rules.effect(action, node.features)
                if effect and self._tries(node, action) < PATIENCE:
                    yield Node(node.place, node.features | effect, route, True)

    def _allowed(self, node: Node) -> Allowed:
        """What was seen of a place counts until the agent changes something; after that it has to predict."""
        history, situation = self._history, situation_of(node.features)
        if node.place in history.fresh and not node.changed:
            offers = history.sights[node.place].offers.items()
            judged = [(action, offer.prediction, offer.gain) for action, offer in offers if not offer.gate]
        else:
            at, judge = self._memory.at(node.place), self._memory.rules.judge
            known = self._memory.map.get(node.place) or self._hints.get(node.place, _NOWHERE)
            judged = [(action, judge(action, node.features, at), float("inf")) for action in known.offers]
        return {
            action: prediction
            for action, prediction, gain in judged
            if (node.place, action, situation) not in history.failed
            and (prediction.verdict != "refuse" or self._may_risk(prediction, gain))
        }

    def _may_risk(self, prediction: Prediction, gain: float) -> bool:
        return self._risky and self._budget is not None and self._budget.allows(prediction, gain, self._history.spent)

    def _arriving(self, place: str, features: Features) -> Features:
        seen = self._history.sights.get(place)
        looks = seen.features if seen else self._memory.map.get(place, _NOWHERE).looks or {}
        return features | {word: looks.get(word, "?") for word in self._memory.local if word in features}

    def _known(self, place: str, part: Callable[[Place], dict[str, str]]) -> dict[str, str]:
        confirmed = part(self._memory.map.get(place, _NOWHERE))
        return confirmed if self._sure else part(self._hints.get(place, _NOWHERE)) | confirmed

    def _tries(self, node: Node, action: str) -> int:
        return self._history.tried[node.place, action, situation_of(node.features)]

    @cached_property
    def _hints(self) -> Map:
        return self._memory.hints()

    @cached_property
    def _has_lead(self) -> bool:
        """Whether anything is known of an open goal. If not, the search for one would cover the whole map in vain."""
        reached = {goal for known in self._memory.maps.values() for place in known.values() for goal in place.goals}
        return bool(self._skills or reached.intersection(self._sight.open))

    @cached_property
    def _unplaced(self) -> bool:
        """Whether a goal is open that has no skill, so that merely being somewhere might reach it."""
        return any(goal not in self._memory.skills for goal in self._sight.open)

    def _choice(self, node: Node, last: str | None, purpose: str) -> Choice:
        route = (*node.route, (node.place, last)) if last else node.route
        action = route[0][1]
        target = f"{last} at {node.place}" if last else node.place
        why = f"Step 1 of {len(route)} towards {target}, {purpose}." if node.route else f"{action}, {purpose}."
        if action not in self._memory.map.get(self._sight.place, _NOWHERE).exits and node.route:
            hinted = action in self._known(self._sight.place, lambda place: place.exits)
            why += " An earlier map hints at this exit." if hinted else " This prepares for it."
        prediction = self._sight.offers[action].prediction
        if prediction.verdict == "refuse":
            return Choice(action, "s2", f"{why} It takes a risk of {prediction.risk:.0%}.", route, prediction.risk)
        return Choice(action, "s1" if self._sure else "s2", why, route)
