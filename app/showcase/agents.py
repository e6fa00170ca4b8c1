"""The Arcade's three games with the agent."""

from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import FILE_NAME, LEADS_TO, Episode
from solvi_workbench.data import crafting, places
from solvi_workbench.presentation.markup import render
from solvi_workbench.showcase.animations import Animation, animation, country_board, crafting_board, fell
from solvi_workbench.showcase.lessons import lessons_of
from solvi_workbench.showcase.shows import OPEN, Press, Show

STEPS = 1_000
LAST_WORLD = 9_999


class Road(NamedTuple):
    start: str
    end: str
    without: int  # the steps of the shortest route that the agent knows without it; 0 if it knows none


def _country(seed: int) -> places.Places:
    return places.Places(places.generate(seed, columns=9, rows=6, exits=134, goals=4))


def _play_episode(title: str, agent: sv.Agent, seed: int, *, knows: bool = True) -> tuple[Animation, Episode]:
    known = list(agent.memory.map) if knows else []
    episode, world = agent.run(seed, STEPS), agent.environment
    assert isinstance(world, crafting.Crafting | places.Places)
    board = country_board(world) if isinstance(world, places.Places) else crafting_board(world)
    return animation(title, board, episode, known), episode


class Learning(Show):
    title = "Watch it learn"
    _seed: int

    def play(self, press: Press) -> Markup:
        if press.button == "move":
            self._seed = self._seed % LAST_WORLD + 1
            titles = ("A new map, the same rules", "That map again")
        else:
            self._seed = press.number("world", 7, LAST_WORLD) + (press.button == "another")
            self._seed %= LAST_WORLD + 1
            self._in_country, workspace = press.text("kind") == "country", self.reset_workspace()
            if self._in_country:
                self._agent = places.agent(_country(self._seed), workspace)
            else:
                self._agent = crafting.agent(crafting.Crafting(), workspace)
            titles = ("First visit", "Second visit")
        first = _play_episode(titles[0], self._agent, self._seed, knows=False)
        second = _play_episode(titles[1], self._agent, self._seed)
        learned = lessons_of(self._agent)
        return render("show_arcade.learning", self._seed, self._in_country, first, second, learned)


class Forgetting(Show):
    title = "Take a fact back"
    _seed: int

    def play(self, press: Press) -> Markup:
        button, _, road = press.button.partition(" ")
        if button in (OPEN, "another"):
            self._seed = 3 if button == OPEN else self._seed + 1
            self._world = _country(self._seed)
            self._agent = places.agent(self._world, self.reset_workspace())
            self._agent.run(steps=STEPS)
            self._taken: list[list[str]] = []  # for each road, the ids of its retractions
            self._now = _play_episode("Its route, from memory", self._agent, 0)
            return render("show_arcade.forgetting", self._now, None, self._roads(), False)
        before, cut = self._now, None
        if button != "undo":
            cut = self._retract(road or press.text("road"))
        elif not self._taken:
            raise InputError("No road is forgotten, so there is nothing to undo.")
        else:
            for id in reversed(self._taken.pop()):
                self._agent.knowledge.undo(id, by="A visitor", why="It was right after all.")
        after, episode = _play_episode("Without that road" if cut else "With the road restored", self._agent, 0)
        found_again = any({step.place, step.arrived} == set(cut or ()) for step in episode.trace)
        self._now = replace(after, cut=None if found_again else cut), episode
        earlier = replace(before[0], title="Before", cut=None), before[1]
        return render("show_arcade.forgetting", earlier, self._now, self._roads(), bool(self._taken), cut)

    def _roads(self) -> dict[str, Road]:
        """Those of the latest route, each once."""
        roads: dict[str, Road] = {}
        for step in self._now[1].trace:
            if f"{step.arrived}>{step.place}" not in roads:
                ends = {step.place, step.arrived}
                others = {
                    name: {way: to for way, to in known.exits.items() if {name, to} != ends}
                    for name, known in self._agent.memory.map.items()
                }
                roads[f"{step.place}>{step.arrived}"] = Road(
                    step.place, step.arrived, self._world.shortest(others) or 0
                )
        return roads

    def _retract(self, key: str) -> tuple[str, str]:
        """A road is a fact for each direction in which the agent has walked it."""
        if not (road := self._roads().get(key)):
            raise InputError("Pick a road of the agent's latest route.")
        knowledge, memory = self._agent.knowledge, self._agent.memory
        facts = [
            knowledge.history(memory.prefix + memory.at(place), way + LEADS_TO)[-1]
            for place, to in ((road.start, road.end), (road.end, road.start))
            for way, known in memory.map[place].exits.items()
            if known == to
        ]
        self._taken.append([str(knowledge.retract(f.id, by="A visitor", why="To see what happens.").id) for f in facts])
        return road.start, road.end


class Bridge(Show):
    title = "Protection or risk"
    MOST = 30
    _twin: sv.Workspace | None = None
    _episodes: dict[str, list[Episode]]
    _seed: int

    def play(self, press: Press) -> Markup:
        if press.button != "more":
            self._seed = 1 if press.button == OPEN else self._seed + 1
            self._start()
        elif len(self._episodes["Risk"]) >= self.MOST:
            raise InputError(f"That was the last of {self.MOST} rounds. Try another world.")
        sides = []
        for name, agent in self._agents.items():
            episodes = self._episodes[name]
            for _ in range(3 - len(episodes) % 3):
                latest, episode = _play_episode(f"Round {len(episodes) + 1}", agent, self._seed)
                episodes.append(episode)
            crossings = [step.outcome for each in episodes for step in each.trace if step.action == "bridge"]
            results = ["iron" if len(e.reached) == e.goals else "fell" if fell(e) else "stayed" for e in episodes]
            past_gate = any(not outcome.state["stone_pickaxe"] for outcome in crossings)
            sides.append((name, latest, results, past_gate))
        return render("show_arcade.bridge", sides, self.MOST, crafting.GATE)

    def close(self) -> None:
        if self._twin:
            self._twin.close()
            self._twin = None
        super().close()

    def _start(self) -> None:
        """Both agents act alike until the first fall, so the long first episode is played once and copied."""
        workspace, world = self.reset_workspace(), crafting.Crafting(bridge=True, luck=self._seed)
        careful = crafting.agent(world, workspace)
        first = careful.run(self._seed, STEPS)
        (folder := self.folder / "twin").mkdir()
        workspace.backup(folder / FILE_NAME)
        self._twin = sv.Workspace(folder)
        self._agents = {
            "Protection": careful,
            "Risk": crafting.agent(deepcopy(world), self._twin, risk=sv.RiskBudget()),
        }
        self._episodes = {name: [first] for name in self._agents}
