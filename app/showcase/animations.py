"""An episode as data for the animated map."""

import math
from dataclasses import dataclass, field
from typing import Any

from solvi_engine.public import AgentStep, Episode
from solvi_workbench.data.crafting import OPERATORS, PLACES, Crafting
from solvi_workbench.data.places import Places
from solvi_workbench.showcase.lessons import step_in_words

WIDTH, HEIGHT = 520, 330


@dataclass
class Board:
    """The true map. The animation uncovers it as the agent does."""

    spots: dict[str, tuple[float, float]]
    roads: list[tuple[str, str, str]]  # from, the action, to
    goals: list[str]
    looks: dict[str, str] = field(default_factory=dict)  # a crafting world's resources
    flags: dict[str, int] = field(default_factory=dict)  # a country's goals, by place


@dataclass
class Animation:
    title: str
    board: Board
    frames: list[dict[str, Any]]
    known: list[str]  # the places that it knew beforehand
    ending: str
    cut: tuple[str, str] | None = None  # the road whose fact was retracted


def crafting_board(world: Crafting) -> Board:
    """Lay out a crafting world as a ring. Call it after the world's reset, which draws the map."""
    across = 215 if PLACES[-1] in world.ring else 150
    turns = {place: 2 * math.pi * at / len(world.ring) for at, place in enumerate(world.ring)}
    shore = next((place for place in world.ring if "bridge" in world.exits[place]), None)
    facing = turns[shore] if shore else math.pi
    spots = {
        place: (round(across + 45 + across * math.cos(turn - facing)), round(158 + 122 * math.sin(turn - facing)))
        for place, turn in turns.items()
    }
    spots.setdefault(PLACES[-1], (WIDTH - 40, 158))
    goals = [operator.partition("_")[2].replace("_", " ") for operator in OPERATORS]
    return Board(dict(spots), _roads(world.exits), goals, dict(world.resources))


def country_board(world: Places) -> Board:
    """Lay out a generated country as a grid. Its places are named by column and row."""
    cells = {place: (ord(place[0]) - 65, int(place[1:]) - 1) for place in world.exits}
    columns, rows = map(max, zip(*cells.values(), strict=True))
    spots = {p: (24 + x * (WIDTH - 48) / columns, 24 + y * (HEIGHT - 48) / rows) for p, (x, y) in cells.items()}
    return Board(spots, _roads(world.exits), world.goals, flags={goal: at for at, goal in enumerate(world.goals, 1)})


def animation(title: str, board: Board, episode: Episode, known: list[str]) -> Animation:
    ending = "The bridge broke." if fell(episode) else f"{episode.stopped.capitalize()}."
    return Animation(title, board, list(map(_frame, episode.trace)), known, ending)


def _frame(step: AgentStep) -> dict[str, Any]:
    return {
        "from": step.place,
        "to": step.arrived,
        "by": step.by,
        "words": step_in_words(step),
        "refused": not step.outcome.accepted,
        "fell": step.outcome.done,
        "goals": len(step.reached),
    }


def fell(episode: Episode) -> bool:
    """Whether the agent fell from the bridge, which is the only outcome with `done` in these worlds."""
    return any(step.outcome.done for step in episode.trace)


def _roads(exits: dict[str, dict[str, str]]) -> list[tuple[str, str, str]]:
    return [(place, action, to) for place, ways in exits.items() for action, to in ways.items() if place < to]
