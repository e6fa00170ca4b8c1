"""A synthetic crafting world: eight places, six operators, six goals, and optionally a bridge that breaks."""

import random
from typing import Any

import solvi_engine as sv

State = dict[str, Any]
PLACES = ("Camp", "Ridge", "Hollow", "Ford", "Heath", "Glade", "Knoll", "Isle")
_RESOURCES = ("tree", "tree", "stone", "stone", "water", "grass")
_DIRECTIONS = ("left", "right", "ahead")
# Each operator: what must be here, what must be held, and what it adds to or takes from the pack.
_RECIPES: dict[str, tuple[str | None, tuple[str, ...], dict[str, int]]] = {
    "collect_wood": ("tree", (), {"wood": 1}),
    "place_table": (None, ("wood",), {"wood": -1}),
    "make_pickaxe": ("table", ("wood",), {"wood": -1, "pickaxe": 1}),
    "collect_stone": ("stone", ("pickaxe",), {"stone": 1}),
    "make_stone_pickaxe": ("table", ("stone",), {"stone": -1, "stone_pickaxe": 1}),
    "collect_iron": ("iron", ("stone_pickaxe",), {}),
}
OPERATORS = tuple(_RECIPES)
VOCABULARY = {
    "here": lambda state, action: state["here"],
    "wood": lambda state, action: state["wood"] > 0,
    "stone": lambda state, action: state["stone"] > 0,
    "pickaxe": lambda state, action: state["pickaxe"] > 0,
    "stone_pickaxe": lambda state, action: state["stone_pickaxe"] > 0,
    "table_here": lambda state, action: state["place"] in state["tables"],
}
GATE = "no bridge without the stone pickaxe"


class Crafting:
    """The seed sets the map. With `bridge`, the iron lies beyond a bridge that breaks one time in three; that luck runs
    on from episode to episode, from the seed `luck`."""

    def __init__(self, *, bridge: bool = False, luck: int = 0) -> None:
        self._bridge = bridge
        self._luck = random.Random(f"luck {luck}")
        self.reset(0)

    def reset(self, seed: int) -> State:
        draw = random.Random(f"crafting {seed}")
        others = draw.sample(PLACES[1:-1], 6)
        self.resources = dict(zip((PLACES[0], *others, PLACES[-1]), ("grass", *_RESOURCES, "iron"), strict=True))
        self.ring = [PLACES[0], *draw.sample(PLACES[1:-1], 6)]
        if not self._bridge:
            self.ring.insert(draw.randrange(1, 8), PLACES[-1])
        self.exits: dict[str, dict[str, str]] = {}
        chords = draw.sample(range(4 - self._bridge), 2)
        for at, place in enumerate(self.ring):
            ends = [self.ring[at - 1], self.ring[(at + 1) % len(self.ring)]]
            ends += [self.ring[(at + 4) % 8]] if at % 4 in chords else []
            self.exits[place] = {
                f"go {way}": to for way, to in zip(_DIRECTIONS, draw.sample(ends, len(ends)), strict=False)
            }
        if self._bridge:
            shore = draw.choice(self.ring[1:])
            self.exits[shore]["bridge"] = PLACES[-1]
            self.exits[PLACES[-1]] = {"bridge": shore}
        pack = dict.fromkeys(("wood", "stone", "pickaxe", "stone_pickaxe"), 0)
        self._state: State = {"place": PLACES[0], "here": "grass", "tables": [], "achieved": [], **pack}
        return self._state

    def actions(self, state: State) -> list[str]:
        return [*OPERATORS, *self.exits[state["place"]]]

    def step(self, action: str) -> sv.Outcome:
        state, place = self._state, self._state["place"]
        if action == "bridge" and action in self.exits[place] and self._luck.random() < 1 / 3:
            return sv.Outcome(state, accepted=False, effect="The bridge broke.", done=True)
        if to := self.exits[place].get(action):
            self._state = state | {"place": to, "here": self.resources[to]}
            return sv.Outcome(self._state)
        if action not in _RECIPES:
            return sv.Outcome(state, accepted=False, effect="There is no such action here.")
        near, held, changes = _RECIPES[action]
        around = (None, state["here"], "table" if place in state["tables"] else None)
        if near not in around or not all(state[thing] for thing in held):
            return sv.Outcome(state, accepted=False, effect="Something is missing.")
        self._state = state | {thing: state[thing] + change for thing, change in changes.items()}
        self._state["achieved"] = sorted({*state["achieved"], action})
        if action == "place_table":
            self._state["tables"] = sorted({*state["tables"], place})
        return sv.Outcome(self._state)


def agent(
    world: Crafting, storage: sv.Workspace | None = None, *, name: str = "crafter", risk: sv.RiskBudget | None = None
) -> sv.Agent:
    """An agent that knows the goals, the vocabulary and one written gate, and none of the world's rules."""
    knowledge = sv.Knowledge(storage, vocabulary=VOCABULARY)
    for at, operator in enumerate(OPERATORS):

        def done(state: State, operator: str = operator) -> bool:
            return operator in state["achieved"]

        knowledge.goal(operator, done=done, requires=OPERATORS[:at][-1:])
    knowledge.agenda.gate(GATE, lambda state: state["stone_pickaxe"], blocks=["bridge"])
    return sv.Agent(world, knowledge=knowledge, key=lambda state: state["place"], risk=risk, name=name)
