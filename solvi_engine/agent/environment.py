"""What an agent acts in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Protocol, runtime_checkable

LONGEST_NAME = 180  # characters, so that a name fits in a fact's subject


@dataclass(frozen=True)
class Outcome:
    """What came of an action. A refusal that also ends the episode counts as harm.

    Args:
        state: The state after the action.
        accepted: Whether the action worked.
        effect: Anything worth recording, such as the reason for a refusal.
        done: Whether the episode is over.
    """

    state: Any
    accepted: bool = True
    effect: Any = None
    done: bool = False


@runtime_checkable
class Environment(Protocol):
    """What an agent acts in: any object with these three methods."""

    def reset(self, seed: Any, /) -> Any:
        """Start an episode and return its first state.

        Args:
            seed: What was passed to `Agent.run`.
        """

    def actions(self, state: Any, /) -> Sequence[Any]:
        """What may be tried now: names, or tuples such as ("go", "north"). Offering one does not mean that it works.

        Args:
            state: The current state.
        """

    def step(self, action: Any, /) -> Outcome:
        """Take an action, and say what came of it.

        Args:
            action: One of those that `actions` offered.
        """


def name_of(value: object) -> str:
    """An action, a place or a vocabulary's value as text that is the same in every process."""
    if type(value) in (str, bool, int):
        text = str(value).strip()
    elif isinstance(value, tuple | list):
        text = " ".join(map(name_of, value))
    elif isinstance(value, set | frozenset):
        text = "{" + ", ".join(sorted(map(name_of, value))) + "}"
    elif isinstance(value, Mapping):
        text = "{" + ", ".join(sorted(f"{name_of(key)}: {name_of(item)}" for key, item in value.items())) + "}"
    else:
        text = str(value).strip()
    if len(text) <= LONGEST_NAME:
        return text
    return f"{text[: LONGEST_NAME - 17]}…{sha256(text.encode(errors='replace')).hexdigest()[:16]}"


def verb_of(action: object) -> str:
    """The "go" of "go north", of ("go", "north") and of {"name": "go", ...}."""
    if isinstance(action, Mapping):
        return name_of(action.get("name"))
    return name_of(action[0]) if isinstance(action, tuple | list) and action else name_of(action).partition(" ")[0]
