"""An agent: fast where its knowledge is sure, searching where it is not, and under hard checks in both."""

import secrets
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from solvi_engine.agent.environment import Environment, Outcome, name_of
from solvi_engine.agent.history import EpisodeHistory
from solvi_engine.agent.knowledge import AgentKnowledge
from solvi_engine.agent.learning import Learner
from solvi_engine.agent.memory import SEPARATOR, Memory
from solvi_engine.agent.planning import Planner
from solvi_engine.agent.records import Choice, Sight, StepBody
from solvi_engine.agent.replay import StepRerun, action_of, predict, stored_steps
from solvi_engine.agent.risk import Prediction, RiskBudget
from solvi_engine.agent.state_reader import StateReader, call
from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.ledger.chain import head
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import pack, unpack
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.system import check_name


@dataclass(frozen=True)
class AgentStep:
    id: str  # of its record
    place: str
    action: Any
    choice: Choice
    outcome: Outcome
    arrived: str
    reached: tuple[str, ...]  # the goals that this step reached

    @property
    def by(self) -> str:
        return self.choice.by

    @property
    def why(self) -> str:
        return self.choice.why


@dataclass
class Episode:
    trace: list[AgentStep] = field(default_factory=list)
    reached: tuple[str, ...] = ()
    goals: int = 0  # how many there are
    stopped: str = "it ran out of steps"

    @property
    def steps(self) -> int:
        return len(self.trace)

    @property
    def s1(self) -> int:
        return sum(step.by == "s1" for step in self.trace)

    @property
    def s2(self) -> int:
        return self.steps - self.s1

    @property
    def refused(self) -> int:
        return sum(not step.outcome.accepted for step in self.trace)

    @property
    def risks(self) -> int:
        return sum(step.choice.risk is not None for step in self.trace)

    def __str__(self) -> str:
        return (
            f"{counted(self.steps, 'step')}, {len(self.reached)} of {counted(self.goals, 'goal')}, "
            f"System 1 {self.s1}, System 2 {self.s2}, refused {self.refused}; {self.stopped}"
        )


class Agent:
    """An agent that acts in an environment, and learns its map and its rules while it does.

    Its steps and what it learns go to the knowledge's workspace, where an agent of the same name finds them again.

    Args:
        environment: What it acts in.
        knowledge: A `Knowledge` with its goals.
        key: A function of the state that names the place. Without it, every state is a place of its own.
        risk: How far it may act against a predicted refusal; by default, not at all.
        gain: A function of the state and an action: what taking it is worth, to weigh against its risk.
        name: Its name in the ledger.
        storage: The workspace, which must be that of `knowledge`.
    """

    def __init__(
        self,
        environment: Environment,
        *,
        knowledge: AgentKnowledge,
        key: Callable[[Any], object] | None = None,
        risk: RiskBudget | None = None,
        gain: Callable[[Any, Any], float] | None = None,
        name: str = "agent",
        storage: StorageWithRegistry | None = None,
    ) -> None:
        if isinstance(environment, type) or not isinstance(environment, Environment):
            raise DefinitionError(
                f"An environment is an object with reset, actions and step; got {shown(environment)}."
            )
        if not isinstance(knowledge, AgentKnowledge) or not isinstance(risk, RiskBudget | None):
            raise DefinitionError("knowledge takes a Knowledge, and risk a RiskBudget or None.")
        self.environment, self.knowledge, self.risk, self.name = environment, knowledge, risk, check_name(name)
        if SEPARATOR.strip() in self.name:
            raise DefinitionError(f"An agent's name cannot hold a slash; got {shown(name)}.")
        if storage not in (None, knowledge.storage):
            raise DefinitionError("Keep the knowledge in the agent's workspace: Knowledge(storage=workspace).")
        self.state_reader = StateReader(self.name, knowledge.agenda, knowledge.vocabulary, key, gain)
        self.attach(knowledge.storage)

    def attach(self, workspace: StorageWithRegistry) -> None:
        """Work in another workspace from now on, with what is known there.

        Args:
            workspace: The workspace.
        """
        if workspace is not (old := self.knowledge).storage:
            self.knowledge = type(old)(workspace, vocabulary=old.vocabulary, actions=old.actions)
            self.knowledge.agenda = old.agenda
        workspace.loaded.append(self.state_reader)  # not the agent: temporary knowledge must stay free to go
        self._memory = Memory(self.name)

    def run(
        self, seed: Any = 0, steps: int = 1_000, *, on_step: Callable[[AgentStep], object] | None = None
    ) -> Episode:
        """Run one episode: until every goal is reached, the environment ends it, or nothing is left to try.

        Args:
            seed: Passed to the environment's `reset`.
            steps: The most steps to take.
            on_step: Called with each step after it is recorded.
        """
        if type(steps) is not int or steps < 1:
            raise InputError(f"steps is a whole number from 1 up; got {shown(steps)}.")
        if not self.knowledge.agenda.goals:
            raise DefinitionError("The agent has no goal. Add one with knowledge.goal(name, done=...).")
        episode = Episode(goals=len(self.knowledge.agenda.goals))
        self._remind_model()
        try:
            for step in self._steps(episode, seed, steps):
                episode.trace.append(step)
                if on_step:
                    on_step(step)
        except BaseException:
            self._memory = Memory(self.name)  # it may hold items of a transaction that was rolled back
            raise
        return episode

    @property
    def memory(self) -> Memory:
        """What the agent knows now: its `map`, `skills` and `rules`."""
        with self.knowledge.storage.ledger.database.read() as connection:
            self._memory.catch_up(connection, head(connection)[0])
        return self._memory

    def explain(self) -> str:
        """What it has learned, in words."""
        memory = self.memory
        exits = sum(len(place.exits) for place in memory.map.values())
        lines = [
            f"It is on {memory.map_name}: {counted(len(memory.map), 'place')}, {counted(exits, 'exit')} confirmed."
        ]
        if memory.skills:
            lines.append(f"Skills: {listed((f'{action} for “{goal}”' for goal, action in memory.skills.items()), 50)}.")
        return "\n".join([*lines, *map(memory.rules.describe, memory.rules.cases)])

    def replay(self) -> Findings:
        """Decide each stored step of this agent again, without the environment."""
        findings, rerun = Findings(), StepRerun(self.name)
        with self.knowledge.storage.ledger.database.read() as connection:
            for record in stored_steps(connection, "agent", self.name):
                findings.count += 1
                if difference := rerun.difference(connection, record, self.state_reader):
                    findings.problems.append(Problem(record.id, difference))
        return findings

    def _steps(self, episode: Episode, seed: Any, most: int) -> Iterator[AgentStep]:
        ledger, model = self.knowledge.storage.ledger, self.knowledge.actions
        history, learner, id = EpisodeHistory(), Learner(self.name, ledger, self._memory), secrets.token_hex(8)
        state = deepcopy(self.environment.reset(seed))  # an environment may change its state in place
        actions = self._offered(state)
        sight = self.state_reader.look(state, actions, ())
        with ledger.database.write() as connection:
            learner.start(connection, sight)
        episode.reached = sight.reached
        while sight.open and history.length < most:
            memory = self.memory
            self._predict(sight, state, actions)
            history.see(sight)
            if not (choice := Planner(sight, memory, history, self.risk).choose()):
                episode.stopped = "nothing is left that it may try"
                return
            action, mark = actions[choice.action], str(model.fingerprint()) if model else None
            outcome = deepcopy(self.environment.step(action))
            if not isinstance(outcome, Outcome):
                raise DefinitionError(f"An environment's step returns an Outcome; got {shown(outcome)}.")
            result = (bool(outcome.accepted), pack(outcome.state, True), pack(outcome.effect, True), bool(outcome.done))
            known = (memory.moment, memory.checksum)
            body = StepBody(self.name, id, history.length, known, sight, choice, *result, self.risk, mark)
            try:
                # Where the episode ends nothing is offered, but the vocabulary still needs an action.
                actions = {choice.action: action} if outcome.done else self._offered(outcome.state)
                after = self.state_reader.look(outcome.state, actions, sight.reached)
            except BaseException:
                ledger.add(body)  # the action has happened
                raise
            if outcome.done:
                after.offers = {}
            with ledger.database.write() as connection:
                (record,) = ledger.append(connection, [body])
                learner.learn(connection, body, after)
            if model:
                model.observe(state, action, outcome)
                self.knowledge.observed[self.name] = seq_of(record)
            history.add(body)
            episode.reached = after.reached
            newly = after.reached[len(sight.reached) :]
            yield AgentStep(record, sight.place, action, choice, outcome, after.place, newly)
            state, sight = outcome.state, after
            if outcome.done and sight.open:
                episode.stopped = "the world ended the episode"
                return
        if not sight.open:
            episode.stopped = "every goal is reached"

    def _offered(self, state: Any) -> dict[str, Any]:
        offered = list(self.environment.actions(state))
        actions = {name_of(action): action for action in offered}
        if "" in actions or any(actions[name_of(action)] != action for action in offered):
            raise DefinitionError(f"Each action needs a name of its own; got {listed(map(repr, offered))}.")
        return actions

    def _predict(self, sight: Sight, state: Any, actions: dict[str, Any]) -> None:
        if (model := self.knowledge.actions) is None:
            predict(sight, self._memory)
            return
        for name, offer in sight.offers.items():
            said = call("The action model", model.predict, state, actions[name])
            if not isinstance(said, Prediction):
                raise DefinitionError(f"An action model's predict returns a Prediction; got {shown(said)}.")
            offer.prediction = Prediction(said.verdict, float(said.risk), int(said.support), bool(said.hard), said.why)

    def _remind_model(self) -> None:
        """Show the user's action model the stored steps that it has not seen, since its own state is never stored."""
        if (model := self.knowledge.actions) is None:
            return
        with self.knowledge.storage.ledger.database.read() as connection:
            for record in stored_steps(connection, "agent", self.name, self.knowledge.observed.get(self.name, 0)):
                step = record.read(StepBody)
                if not step.sight.described:
                    outcome = Outcome(unpack(step.after), step.accepted, unpack(step.effect), step.done)
                    model.observe(unpack(step.sight.state), action_of(step.sight, step.choice.action), outcome)
                self.knowledge.observed[self.name] = record.seq
