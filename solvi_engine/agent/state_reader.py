"""The user's code, run on a state: the key, the vocabulary, the goals, the gates and the gain."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from solvi_engine.agent.environment import name_of, verb_of
from solvi_engine.agent.goals import Agenda, Vocabulary
from solvi_engine.agent.records import Offer, Sight
from solvi_engine.errors import DefinitionError, InputError, SolviError
from solvi_engine.ledger.values import pack


@dataclass(frozen=True)
class StateReader:
    name: str  # the agent's
    agenda: Agenda
    vocabulary: Vocabulary
    key: Callable[[Any], object] | None
    gain: Callable[[Any, Any], float] | None

    def look(self, state: Any, actions: Mapping[str, Any], reached: tuple[str, ...]) -> Sight:
        """Everything but the predictions. `reached` holds the goals that were reached before."""
        goals = self.agenda.goals
        holding = tuple(name for name, goal in goals.items() if call(f"The goal “{name}”", goal.done, state))
        for name in holding:  # a goal comes after those that it requires
            if name not in reached and set(goals[name].requires) <= set(reached):
                reached += (name,)
        still_open = tuple(n for n, goal in goals.items() if n not in reached and set(goal.requires) <= set(reached))
        later = tuple(name for name in goals if name not in (*reached, *still_open))
        offers = {name: self._offer(state, name, action) for name, action in actions.items()}
        first = next(iter(offers.values()), Offer()).features
        shared = {word: said for word, said in first.items() if all(o.features[word] == said for o in offers.values())}
        for offer in offers.values():
            offer.features = {word: value for word, value in offer.features.items() if word not in shared}
        try:
            packed, described = pack([state, list(actions.values())])[0], False
        except InputError:
            packed, described = pack(state, describe=True), True
        place = name_of(call("The key", self.key, state) if self.key else packed) or "nowhere"
        given = {name: action for name, action in actions.items() if action != name and not described}
        for name, action in given.items():
            offers[name].given = pack(action)
        return Sight(packed, place, shared, offers, holding, reached, still_open, later, described)

    def _offer(self, state: Any, name: str, action: Any) -> Offer:
        features = {word: name_of(call(f"“{word}”", read, state, action)) for word, read in self.vocabulary.items()}
        closed = (
            title
            for title, gate in self.agenda.gates.items()
            if gate.blocks & {name, verb_of(action)} and not call(f"The gate “{title}”", gate.is_open, state)
        )
        gain = call("The gain", lambda: float(self.gain(state, action)) if self.gain else 1.0)
        if not abs(gain) < float("inf"):
            raise DefinitionError(f"The gain of {name} is {gain}; it must be a finite number.")
        return Offer(features, next(closed, None), gain=gain)


def call(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A check that cannot run stops the episode, so that nothing is ever done past a broken gate."""
    try:
        return function(*arguments)
    except SolviError:
        raise
    except Exception as error:
        raise DefinitionError(f"{what} raised {type(error).__name__}: {error}") from error
