"""The Arcade's three games with the agent."""

from copy import deepcopy
from dataclasses import replace

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import FILE_NAME, LEADS_TO, Episode
from solvi_workbench.data import crafting, places
from solvi_workbench.presentation.markup import render
from solvi_workbench.showcase.animations import Animation, animation, country_board, crafting_board, fell
from solvi_workbench.showcase.shows import OPEN, Press, Show

STEPS = 1_000
LAST_WORLD = 9_999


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
        rules = self._agent.memory.rules
        learned = [rules.describe(action) for action in crafting.OPERATORS if action in rules.cases]
        return render("show_arcade.learning", self._seed, self._in_country, first, second, learned)


class Forgetting(Show):
    title = "Take a fact back"
    _seed: int

    def play(self, press: Press) -> Markup:
        button, _, road = press.button.partition(" ")
        if button in (OPEN, "another"):
            self._seed = 2 if button == OPEN else self._seed + 1
            self._agent = places.agent(_country(self._seed), self.reset_workspace())
            self._agent.run(steps=STEPS)
            self._taken: list[tuple[str, str]] = []  # the retraction's id, and the fact in words
            self._now = _play_episode("Its route, from memory", self._agent, 0)
            return render("show_arcade.forgetting", self._now, None, self._route(), self._taken)
        before, cut = self._now, None
        if button == "undo" and self._taken:
            self._agent.knowledge.undo(self._taken.pop()[0], by="A visitor", why="It was right after all.")
        else:
            cut = self._retract(road or press.text("road"))
        after, episode = _play_episode("After the retraction" if cut else "With the fact restored", self._agent, 0)
        self._now = replace(after, cut=cut), episode
        earlier = replace(before[0], title="Before", cut=None), before[1]
        return render("show_arcade.forgetting", earlier, self._now, self._route(), self._taken)

    def _route(self) -> dict[str, tuple[str, str, str]]:
        return {f"{step.place}>{step.arrived}": (step.place, step.action, step.arrived) for step in self._now[1].trace}

    def _retract(self, road: str) -> tuple[str, str]:
        if road not in self._route():
            raise InputError("Pick a road of the agent's latest route.")
        agent, (place, action, to) = self._agent, self._route()[road]
        fact = agent.knowledge.history(agent.memory.prefix + agent.memory.at(place), action + LEADS_TO)[-1]
        retraction = agent.knowledge.retract(fact.id, by="A visitor", why="To see what happens.")
        self._taken.append((str(retraction.id), f"{action} from {place} leads to {to}"))
        return place, to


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
            raise InputError(f"That was the last of {self.MOST} episodes. Try another world.")
        sides = []
        for name, agent in self._agents.items():
            episodes = self._episodes[name]
            for _ in range(3 - len(episodes) % 3):
                latest, episode = _play_episode(f"Episode {len(episodes) + 1}", agent, self._seed)
                episodes.append(episode)
            crossings = [step.outcome for each in episodes for step in each.trace if step.action == "bridge"]
            results = ["iron" if len(e.reached) == e.goals else "fell" if fell(e) else "stayed" for e in episodes]
            figures = {
                "goals": sum(len(each.reached) for each in episodes) / len(episodes),
                "past_gate": sum(not outcome.state["stone_pickaxe"] for outcome in crossings),
            }
            sides.append((name, latest, results, figures))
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
