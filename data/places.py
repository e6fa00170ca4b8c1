"""A world of places and exits, read from JSON, and a synthetic one of 190 places."""

import json
import random
import unicodedata
from collections import deque
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import shown, suggestion

MAX_BYTES, MAX_PLACES = 5_000_000, 5_000
Exits = Mapping[str, Mapping[str, str]]


class Atlas(msgspec.Struct):
    places: dict[str, dict[str, str]]  # place: {exit: where it leads}
    goals: list[str]  # places, to be reached in this order
    start: str | None = None  # None: the first place


class Places:
    """The seed changes nothing: the file is the map."""

    def __init__(self, atlas: Mapping[str, Any]) -> None:
        try:
            checked = msgspec.convert(atlas, Atlas)
        except msgspec.ValidationError as error:
            raise InputError(
                f'A map is {{"start": PLACE, "goals": [PLACE, ...], "places": {{PLACE: {{EXIT: PLACE}}}}}}. {error}.'
            ) from None
        self.exits, self.goals = checked.places, checked.goals
        if not self.goals or not 0 < len(self.exits) <= MAX_PLACES:
            raise InputError(f"A map has at least one goal, and 1 to {MAX_PLACES:,} places.")
        self.start = self._place = next(iter(self.exits)) if checked.start is None else checked.start
        named = [("The start is", self.start), *(("A goal is", goal) for goal in self.goals)]
        named += [(f"An exit of {shown(at)} leads to", to) for at, exits in self.exits.items() for to in exits.values()]
        for what, place in named:
            if place not in self.exits:
                raise InputError(f"{what} {shown(place)}, which is not a place. {suggestion(place, self.exits)}")

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Places":
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise InputError(f"A map file holds at most {MAX_BYTES // 10**6} MB.")
            text = unicodedata.normalize("NFC", data.decode(json.detect_encoding(data)))
            return cls(json.loads(text, object_pairs_hook=_without_repeats))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not JSON in Unicode: {error}.") from None

    def reset(self, seed: object) -> str:
        self._place = self.start
        return self._place

    def actions(self, state: str) -> list[str]:
        return list(self.exits[state])

    def step(self, action: str) -> sv.Outcome:
        exits = self.exits[self._place]
        self._place = exits.get(action, self._place)
        return sv.Outcome(self._place, accepted=action in exits)

    def shortest(self, exits: Exits | None = None) -> int | None:
        """The fewest moves through all goals, by these exits or by all. None where there is no way."""
        total = 0
        for start, goal in zip([self.start, *self.goals], self.goals, strict=False):
            moves, due = {start: 0}, deque([start])
            while due and goal not in moves:
                for to in (self.exits if exits is None else exits).get(at := due.popleft(), {}).values():
                    if to not in moves:
                        moves[to] = moves[at] + 1
                        due.append(to)
            if goal not in moves:
                return None
            total += moves[goal]
        return total


def agent(world: Places, storage: sv.Workspace | None = None, *, name: str = "traveller") -> sv.Agent:
    knowledge = sv.Knowledge(storage)
    titles = [f"{number}. {goal[:100]}".strip() for number, goal in enumerate(world.goals, 1)]
    for at, goal in enumerate(world.goals):
        knowledge.goal(titles[at], done=goal.__eq__, requires=titles[:at][-1:])
    return sv.Agent(world, knowledge=knowledge, name=name)


def generate(seed: int = 0, columns: int = 19, rows: int = 10, exits: int = 450, goals: int = 15) -> dict[str, Any]:
    """A synthetic country on a grid: a random tree of roads, then more roads until there are `exits`."""
    draw = random.Random(f"places {seed}")
    names = {(x, y): f"{chr(65 + x)}{y + 1}" for x in range(columns) for y in range(rows)}
    roads = [((x, y), to) for x, y in names for to in ((x + 1, y), (x, y + 1)) if to in names]
    draw.shuffle(roads)
    region, tree, spare = {cell: {cell} for cell in names}, [], []
    for one, other in roads:
        if region[one] is region[other]:
            spare.append((one, other))
        else:
            joined = region[one] | region[other]
            region |= dict.fromkeys(joined, joined)
            tree.append((one, other))
    places: dict[str, dict[str, str]] = {name: {} for name in names.values()}
    for one, other in [*tree, *spare[: max(exits // 2 - len(tree), 0)]]:
        there, back = ("east", "west") if one[1] == other[1] else ("south", "north")
        places[names[one]][there], places[names[other]][back] = names[other], names[one]
    start, *stops = (names[cell] for cell in sorted(draw.sample(list(names), goals + 1)))
    return {"about": "Synthetic", "start": start, "goals": stops, "places": places}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) is not value:
            raise InputError(f"The map names {shown(name)} twice in one object. Keep one of them.")
    return found
