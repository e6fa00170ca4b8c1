"""What the agent does and what it has learned, in everyday words."""

import solvi_engine as sv
from solvi_engine.public import AgentStep
from solvi_workbench.data.crafting import OPERATORS

_ACTIONS = dict(
    zip(
        OPERATORS,
        ("collect wood", "build a table", "make a pickaxe", "collect stone", "make a stone pickaxe", "collect iron"),
        strict=True,
    ),
    bridge="cross the bridge",
)
_SPOTS = {"tree": "a tree", "stone": "a rock", "iron": "iron ore"}
_THINGS = {"pickaxe": "a pickaxe", "stone_pickaxe": "a stone pickaxe"}


def step_in_words(step: AgentStep) -> str:
    action = _ACTIONS.get(step.action) or f"go {step.action.removeprefix('go ')}"
    said = f"From memory, it knows to {action}" if step.by == "s1" else f"Exploring, it tries to {action}"
    if step.arrived != step.place:
        return f"{said}, and reaches {step.arrived}."
    return f"{said}." if step.outcome.accepted else f"{said}. That does not work."


def lessons_of(agent: sv.Agent) -> list[str]:
    """Only what a failure has proved is stated as a need."""
    rules, lessons = agent.memory.rules, []
    for action in (action for action in OPERATORS if action in rules.cases):
        if needs := [_need(word, values) for word, values in rules.needs(action).items()]:
            lessons.append(f"To {_ACTIONS[action]}, it has to {' and '.join(needs)}.")
        elif rules.evidence(action).suspects:
            lessons.append(f"It cannot always {_ACTIONS[action]}, and is not yet sure why.")
        else:
            lessons.append(f"It could {_ACTIONS[action]} whenever it tried.")
    return lessons


def _need(word: str, values: list[str]) -> str:
    if word == "here":
        return "stand by " + " or ".join(_SPOTS.get(value, value) for value in values)
    need = "be at a table" if word == "table_here" else f"have {_THINGS.get(word, word)}"
    return need if "True" in values else f"not {need}"
