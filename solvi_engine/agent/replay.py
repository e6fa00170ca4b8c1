"""Replaying a step without the environment: the same search, on the knowledge of that moment."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from solvi_engine.agent.history import EpisodeHistory
from solvi_engine.agent.memory import Amend, Memory
from solvi_engine.agent.planning import Planner
from solvi_engine.agent.records import Choice, Sight, StepBody, step_numbers
from solvi_engine.agent.state_reader import StateReader
from solvi_engine.core.wording import shown
from solvi_engine.errors import SolviError
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import history_was_erased
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import unpack


class RepeatedChoice(NamedTuple):
    choice: Choice | None
    sight: Sight  # with the predictions that follow from the knowledge
    reached: tuple[str, ...]  # before this step
    has_history: bool  # every earlier step of the episode is there


class StepRerun:
    """One agent's steps. Taken in order, each goes on from the one before."""

    def __init__(self, agent: str, amend: Amend = lambda ground: ground) -> None:
        self._memory, self._history, self._episode = Memory(agent, amend), EpisodeHistory(), ""

    def choose(self, connection: Connection, seq: int, step: StepBody) -> RepeatedChoice:
        if (step.episode, step.number) != (self._episode, self._history.length):
            self._episode, self._history = step.episode, EpisodeHistory()
            for earlier in stored_steps(connection, "episode", step.episode):
                if earlier.seq >= seq:
                    break
                self._history.see((body := earlier.read(StepBody)).sight)
                self._history.add(body)
        memory, history, sight = self._memory, self._history, step.sight
        memory.catch_up(connection, step.known[0])
        if step.model is None:
            predict(sight := msgspec.json.decode(msgspec.json.encode(sight), type=Sight), memory)
        reached, has_history = history.reached, history.length == step.number
        history.see(sight)
        choice = Planner(sight, memory, history, step.budget).choose()
        history.add(step)
        return RepeatedChoice(choice, sight, reached, has_history)

    def difference(self, connection: Connection, record: Record, reader: StateReader | None) -> str | None:
        try:
            return self._difference(connection, record.seq, record.read(StepBody), reader)
        except SolviError as error:
            return f"it cannot be replayed. {error}"

    def _difference(self, connection: Connection, seq: int, step: StepBody, reader: StateReader | None) -> str | None:
        again, sight = self.choose(connection, seq, step), step.sight
        whole = again.has_history and self._memory.checksum == step.known[1]
        reached = again.reached if whole else sight.reached
        if reader and not sight.described and (changed := _code_difference(reader, sight, reached)):
            return changed
        if not whole:  # after an erasure, only the hard checks are left to hold it against
            if not history_was_erased(connection, seq):
                return "the knowledge or the earlier steps are not those that it had."
            offer = sight.offers.get(step.choice.action)
            return None if offer and not offer.gate and not offer.prediction.hard else "a hard check forbade it."
        if again.sight != sight:
            return "the recorded predictions do not follow from the knowledge of that moment."
        if _gist(again.choice) != _gist(step.choice):
            return f"the agent chose {_gist(step.choice)} then and chooses {_gist(again.choice)} now."
        return None


_reruns: WeakKeyDictionary[Ledger, dict[str, StepRerun]] = WeakKeyDictionary()


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    """Without the agent's code, what the goals, the gates and the vocabulary said is taken from the record."""
    step = record.read(StepBody)
    loaded = (getattr(each, "state_reader", each) for each in code)
    reader = next((each for each in loaded if isinstance(each, StateReader) and each.name == step.agent), None)
    idle = _reruns.setdefault(ledger, {})
    rerun = idle.pop(step.agent, None) or StepRerun(step.agent)  # taken out, so that two threads never share one
    difference = ledger.query(rerun.difference, record, reader)
    idle[step.agent] = rerun
    return difference


def stored_steps(
    connection: Connection, field: Literal["agent", "episode"], value: str, after: int = 0
) -> Iterator[Record]:
    return (fetch_seq(connection, seq) for seq in step_numbers(connection, field, value, after))


def predict(sight: Sight, memory: Memory) -> None:
    """Fill in what the built-in action model says."""
    for action, offer in sight.offers.items():
        offer.prediction = memory.rules.judge(action, sight.features | offer.features, memory.at(sight.place))


def action_of(sight: Sight, name: str) -> Any:
    given = sight.offers[name].given
    return name if given is None else unpack(given)


def _code_difference(reader: StateReader, then: Sight, reached: tuple[str, ...]) -> str | None:
    now = reader.look(unpack(then.state), {name: action_of(then, name) for name in then.offers}, reached)
    pairs: dict[str, tuple[object, object]] = {
        "the place": (then.place, now.place),
        "the vocabulary": (then.features, now.features),
        "the goals that are reached": (set(then.reached), set(now.reached)),
        "the open goals": (set(then.open), set(now.open)),
    }
    for name, old in then.offers.items():
        new = now.offers[name]
        pairs[f"the gate that blocks {name}"] = (old.gate, new.gate)
        pairs[f"the vocabulary and the gain for {name}"] = ((old.features, old.gain), (new.features, new.gain))
    for what, (was, is_now) in pairs.items():
        if was != is_now:
            return f"{what}: {shown(was, 200)} then, and {shown(is_now, 200)} with today's code."
    return None


def _gist(choice: Choice | None) -> str:
    if choice is None:
        return "nothing"
    return f"{shown(choice.action, 200)} by {choice.by}" + f" at a risk of {choice.risk}" * (choice.risk is not None)
