"""The part of Knowledge that is code: goals, gates and the action model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from solvi_engine.agent.environment import LONGEST_NAME, name_of
from solvi_engine.agent.risk import ActionModel
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import DefinitionError

Test = Callable[[Any], object]  # of a state
Vocabulary = Mapping[str, Callable[[Any, Any], object]]  # each of a state and an action


class Goal(NamedTuple):
    done: Test
    requires: tuple[str, ...]


class AgendaGate(NamedTuple):
    is_open: Test
    blocks: frozenset[str]


class Agenda:
    def __init__(self) -> None:
        self.goals: dict[str, Goal] = {}
        self.gates: dict[str, AgendaGate] = {}

    def gate(self, name: str, is_open: Test, *, blocks: Iterable[object]) -> None:
        """Add a hard check that forbids some actions in some states.

        Args:
            name: The gate's name.
            is_open: A function of the state. While it is false, the actions are not taken.
            blocks: The actions. "go" also blocks "go north".
        """
        _check("gate", name, is_open, self.gates)
        if not (blocked := frozenset(map(name_of, [blocks] if isinstance(blocks, str) else blocks))):
            raise DefinitionError(f"The gate “{name}” blocks nothing. Name the actions in blocks=.")
        self.gates[name] = AgendaGate(is_open, blocked)


class Goals:
    def __init__(self, vocabulary: Vocabulary | None = None, actions: ActionModel | None = None) -> None:
        if vocabulary is not None and not isinstance(vocabulary, Mapping):
            raise DefinitionError(f"A vocabulary maps names to functions of (state, action); got {shown(vocabulary)}.")
        for name, function in (vocabulary or {}).items():
            _check("word of the vocabulary", name, function, {})
        if actions is not None and (isinstance(actions, type) or not isinstance(actions, ActionModel)):
            raise DefinitionError(f"An action model has observe, predict and fingerprint; got {shown(actions)}.")
        self.vocabulary: Vocabulary = dict(vocabulary or {})
        self.actions = actions
        self.agenda = Agenda()
        self.observed: dict[str, int] = {}  # by agent: the number of the last step that `actions` has seen

    def goal(self, name: str, *, done: Test, requires: Iterable[str] = ()) -> None:
        """Give the agent a goal. Once reached, it stays reached for the episode.

        Args:
            name: The goal's name.
            done: A function of the state that says whether it is reached.
            requires: The names of the goals that must be reached first.
        """
        goals = self.agenda.goals
        _check("goal", name, done, goals)
        needs = (requires,) if isinstance(requires, str) else tuple(requires)
        for need in needs:
            if need not in goals:
                raise DefinitionError(
                    f"“{name}” requires {shown(need)}, which is no goal yet. {suggestion(need, goals)}"
                )
        goals[name] = Goal(done, needs)


def _check(what: str, name: object, function: object, taken: Mapping[str, object]) -> None:
    if not name or name != name_of(name):
        raise DefinitionError(
            f"A {what} has a name of 1 to {LONGEST_NAME} characters without outer spaces; got {shown(name)}."
        )
    if name in taken:
        raise DefinitionError(f"There is a {what} called “{name}” already.")
    if not callable(function):
        raise DefinitionError(f"The {what} “{name}” needs a function; got {shown(function)}.")
