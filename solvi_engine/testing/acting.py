"""Conformance checks for an agent's environment and action model."""

import random
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any

from solvi_engine.agent.environment import Environment, Outcome, name_of
from solvi_engine.agent.risk import ActionModel, Prediction
from solvi_engine.ledger.values import pack
from solvi_engine.testing.demands import demand, without_raising

Transition = tuple[Any, Any, Outcome]


@without_raising("environment")
def check_environment(make: Callable[[], Environment], *, seeds: Iterable[Any] = (0, 1), steps: int = 200) -> None:
    """Check an environment by random walks. The same seed and actions must give the same outcomes.

    Args:
        make: Returns a new environment on each call.
        seeds: The seeds to pass to `reset`, one for each walk.
        steps: The most steps in a walk.
    """
    demand(isinstance(make(), Environment), "An environment has reset, actions and step.")
    for seed in seeds:
        used = make()
        walk = list(_walk(used, seed, steps))
        demand(walk, "The first state must offer an action.")
        demand(walk == list(_walk(make(), seed, steps)), "The same seed and actions must give the same outcomes.")
        demand(used.reset(seed) == walk[0][0], "reset must give the same first state, whatever happened before.")


@without_raising("action model")
def check_action_model(make: Callable[[], ActionModel], environment: Environment, *, steps: int = 300) -> None:
    """Check that an action model learns deterministically and claims no more than it has observed.

    Args:
        make: Returns a new, untrained model on each call.
        environment: The environment in which a random walk supplies the observations.
        steps: The most steps in that walk.
    """
    model, twin = make(), make()
    demand(isinstance(model, ActionModel), "An action model has observe, predict and fingerprint.")
    walk = list(_walk(environment, 0, steps))
    failed: set[str] = set()

    def predictions(of: ActionModel) -> list[Prediction]:
        return [of.predict(state, action) for state, action, _ in walk]

    before, mark = predictions(model), model.fingerprint()
    demand(all(isinstance(each, Prediction) for each in before), "predict must return a Prediction.")
    demand(isinstance(mark, str), "fingerprint must return a text.")
    demand(not any(each.support for each in before), "A model that has seen nothing must not claim support.")
    for seen, (state, action, outcome) in enumerate(walk, 1):
        for each in (model, twin):
            each.observe(given := deepcopy(state), action, deepcopy(outcome))
            demand(given == state, "observe must not change the state.")
        said, name = model.predict(state, action), name_of(action)
        demand(said.support <= seen, "A prediction cannot rest on more outcomes than were observed.")
        if outcome.accepted:
            demand(not said.hard or name in failed, f"{name} has always worked, so it must not be refused hard.")
        else:
            failed.add(name)
            demand(
                said.verdict != "accept" or said.risk > 0, f"{name} was just refused, so it must not be called safe."
            )
    learned = model.fingerprint()
    after = predictions(model)
    demand((after, learned) == (predictions(model), model.fingerprint()), "predict must not change the model.")
    demand((after, learned) == (predictions(twin), twin.fingerprint()), "The same outcomes must give the same model.")
    demand(after == before or learned != mark, "The fingerprint must change when the predictions do.")


def _walk(environment: Environment, seed: Any, steps: int) -> Iterator[Transition]:
    draw, state = random.Random(0), deepcopy(environment.reset(seed))
    for _ in range(steps):
        pack(state)  # refuses what would not come back from the ledger
        offered = list(environment.actions(given := deepcopy(state)))
        demand(given == state and offered == list(environment.actions(state)), "actions must change nothing.")
        names = set(map(name_of, offered)) - {""}
        demand(len(names) == len(offered), "Each offered action needs a name of its own.")
        if not offered:
            return
        outcome = deepcopy(environment.step(action := draw.choice(offered)))
        demand(isinstance(outcome, Outcome), "step must return an Outcome.")
        demand(type(outcome.accepted) is type(outcome.done) is bool, "accepted and done must be True or False.")
        yield state, action, outcome
        state = deepcopy(environment.reset(seed)) if outcome.done else outcome.state
