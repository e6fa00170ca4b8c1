import gc
import json
from collections import Counter

import pytest

import solvi_engine as sv
from solvi_engine.agent.risk import Prediction
from solvi_workbench.data import crafting, places


def small_map(seed=0):
    return places.generate(seed, columns=6, rows=5, exits=80, goals=4)


def exit_fact(agent, step):
    subject = f"{agent.name} / {agent.memory.map_name} / {step.place}"
    return agent.knowledge.history(subject, f"{step.action} leads to")[-1]


class Rates:
    """An action model of a user's own: how often the bridge held."""

    def __init__(self, hard=False):
        self.seen, self.hard = Counter(), hard

    def observe(self, state, action, outcome):
        self.seen[outcome.accepted] += action == "bridge"

    def predict(self, state, action):
        if action != "bridge" or not self.seen[False]:
            return Prediction("unknown")
        return Prediction("refuse", self.seen[False] / self.seen.total(), self.seen.total(), self.hard)

    def fingerprint(self):
        return str(sorted(self.seen.items()))


class Corridor:
    """Changes its state in place, has tuples for actions, walls that no word explains, and a door with a key."""

    def reset(self, seed):
        self.state = {"at": 1, "key": False}
        return self.state

    def actions(self, state):
        return [("go", 1), ("go", -1), ("take",)]

    def step(self, action):
        state = self.state
        if action == ("take",):
            state["key"] |= state["at"] == 0
            return sv.Outcome(state, state["at"] == 0)
        accepted = 0 <= (to := state["at"] + action[1]) <= (4 if state["key"] else 3)
        state["at"] = to if accepted else state["at"]
        return sv.Outcome(state, accepted)


def corridor_agent(storage=None, vocabulary=None):
    knowledge = sv.Knowledge(storage, vocabulary=vocabulary)
    knowledge.goal("out", done=lambda state: state["at"] == 4)
    return sv.Agent(Corridor(), knowledge=knowledge, key=lambda state: state["at"])


@pytest.mark.parametrize("seed", range(4))
def test_a_world_met_again_needs_no_search_and_a_new_one_keeps_the_rules(seed):
    agent = crafting.agent(crafting.Crafting())
    first, second, new, back = (agent.run(world, 300) for world in (seed, seed, seed + 100, seed))
    assert [len(episode.reached) for episode in (first, second, new, back)] == [6] * 4
    assert second.s2 <= 0.05 * first.s2
    assert second.refused == 0 < first.refused
    assert new.steps < first.steps / 2
    assert back.s2 < first.s2 / 4
    replayed = agent.replay()
    assert (replayed.problems, replayed.count) == ([], first.steps + second.steps + new.steps + back.steps)


def test_a_later_goals_action_waits_and_is_still_found_where_the_open_goal_needs_it():
    first = crafting.agent(crafting.Crafting()).run(0, 300)
    tried = [crafting.OPERATORS.index(step.action) for step in first.trace if step.action in crafting.OPERATORS]
    assert all(operator <= max(tried[:at], default=-1) + 1 for at, operator in enumerate(tried))
    assert first.refused < first.steps / 2

    knowledge = sv.Knowledge()
    knowledge.goal("out", done=lambda state: state["at"] == 4)
    knowledge.goal("take", done=lambda state: state["key"], requires="out")
    assert sv.Agent(Corridor(), knowledge=knowledge, key=lambda state: state["at"]).run().reached == ("out", "take")


def test_rules_are_readable_and_say_unknown():
    agent = crafting.agent(crafting.Crafting())
    assert agent.memory.rules.judge("collect_stone", {"here": "stone"}, "anywhere").verdict == "unknown"
    agent.run(7, 300)
    rules = agent.memory.rules
    assert rules.needs("collect_wood") == {"here": ["tree"]}
    assert "collect_wood needs here = tree" in agent.explain()
    assert rules.judge("collect_wood", {"here": "lava"}, "anywhere").verdict == "unknown"


def test_knowledge_survives_a_restart_and_steps_replay_without_code(tmp_path):
    with sv.Workspace(tmp_path) as workspace:
        first = crafting.agent(crafting.Crafting(), workspace).run(3, 300)
    with sv.Workspace(tmp_path) as workspace:
        replayed = workspace.replay()
        assert (replayed.problems, replayed.count) == ([], first.steps)
        assert {(fact.source, fact.by) for fact in workspace.knowledge.search(limit=500)} == {("outcome", "crafter")}
        second = crafting.agent(crafting.Crafting(), workspace).run(3, 300)
        assert (second.s2, len(second.reached)) == (0, 6)
        assert workspace.verify().ok


def test_replay_uses_the_code_of_an_agent_that_is_passed(workspace):
    places.agent(places.Places(small_map()), workspace).run(steps=3)
    changed = places.agent(places.Places(small_map()))
    changed.knowledge.goal("another", done=lambda state: False)
    assert workspace.replay().ok
    assert "the open goals" in str(workspace.replay(changed).problems[0])


def test_the_second_walk_is_the_shortest_known_and_a_retraction_reroutes_it(workspace):
    world = places.Places(small_map())
    agent = places.agent(world, workspace)
    agent.run()
    known = world.shortest({name: place.exits for name, place in agent.memory.map.items()})
    second = agent.run()
    assert (second.steps, second.s2) == (known, 0)

    fact = exit_fact(agent, second.trace[2])
    retractions = []

    def retract_once(step):
        retractions.append(retractions or workspace.knowledge.retract(fact.id, by="Ann", why="doubted"))

    third = agent.run(on_step=retract_once)
    assert len(third.reached) == 4
    assert [(s.action, s.by) for s in third.trace] != [(s.action, s.by) for s in second.trace]
    assert workspace.replay().problems == []
    workspace.knowledge.undo(retractions[0].id, by="Ann", why="it was right")
    assert agent.run().steps <= second.steps
    assert workspace.replay().ok and workspace.verify().ok


def test_a_retraction_lists_the_steps_that_rested_on_the_fact(workspace):
    agent = places.agent(places.Places(small_map()), workspace)
    first, second = agent.run(), agent.run()
    taken, knowledge = second.trace[2], workspace.knowledge
    fact = exit_fact(agent, taken)
    preview = knowledge.retract(fact.id, preview=True)
    listed = {step.step_id: step for step in preview.steps}
    planned = {s.id for s in (*first.trace, *second.trace) if (taken.place, taken.action) in s.choice.route[:-1]}
    assert planned and planned | {taken.id} <= listed.keys()
    assert first.trace[0].id not in listed and len(listed) < first.steps + second.steps
    assert (listed[taken.id].before, preview.steps_not_rerun) == (taken.choice, 0)
    assert list(preview.table()["decision_id"]) == list(listed) and "Agents' steps" in preview.lines()[-2]
    assert taken.id in [step.step_id for step in knowledge.correct(fact.id, taken.place, preview=True).steps]

    done = knowledge.retract(fact.id, by="Ann", why="doubted")
    assert (done.steps, workspace.reviews.backlog().waiting) == (preview.steps, 0)
    assert knowledge.undo(done.id, by="Ann", why="it was right").steps == []
    agent.run()
    assert knowledge.retracted(done.id).steps == done.steps
    workspace.erase(second.trace[0].id, by="Ann", why="asked")
    assert knowledge.retract(fact.id, preview=True).steps_not_rerun == second.steps - 1


def test_a_contradicted_map_falls_to_hints(workspace):
    atlas = small_map()
    agent = places.agent(places.Places(atlas), workspace)
    agent.run()
    changed = agent.run().trace[2]
    atlas["places"][changed.place] |= {changed.action: atlas["start"], "ferry": changed.arrived}
    agent = places.agent(places.Places(atlas), workspace)
    third = agent.run()
    assert agent.memory.map_name == "map 2"
    assert agent.memory.maps["map 1"][changed.place].exits[changed.action] == changed.arrived
    hinted = [step for step in third.trace if "hints" in step.why]
    assert hinted and {step.by for step in hinted} == {"s2"}
    assert len(third.reached) == 4 and third.steps < places.agent(places.Places(atlas)).run().steps
    assert agent.run().s2 == 0
    assert workspace.replay().ok


@pytest.mark.parametrize("own_model", [False, True])
def test_risk_gains_goals_and_never_passes_the_gate(own_model):
    goals = []
    for budget in (None, sv.RiskBudget()):
        agent = crafting.agent(crafting.Crafting(bridge=True, luck=1), risk=budget)
        agent.knowledge.actions = Rates() if own_model else None
        episodes = [agent.run(1, 300) for _ in range(10)]
        crossings = [step for episode in episodes for step in episode.trace if step.action == "bridge"]
        assert all(step.outcome.state["stone_pickaxe"] for step in crossings)
        assert budget or sum(step.outcome.done for step in crossings) == 1
        assert all(sum(step.choice.risk or 0 for step in episode.trace) <= 1 for episode in episodes)
        assert agent.replay().ok
        goals.append(sum(len(episode.reached) for episode in episodes))
    assert goals[1] > goals[0]


@pytest.mark.parametrize(
    ("hard", "budget", "crosses"),
    [
        (False, {}, True),
        (True, {"max_risk_per_episode": 100, "min_gain_ratio": 0}, False),
        (False, {"max_risk_per_episode": 0.4}, False),
        (False, {"min_gain_ratio": 3}, False),
        (False, {"min_support": 3}, False),
    ],
)
def test_each_limit_of_the_budget_holds(hard, budget, crosses):
    agent = crafting.agent(crafting.Crafting(bridge=True), risk=sv.RiskBudget(**budget))
    agent.knowledge.actions = model = Rates(hard)
    model.seen.update([True, False])
    assert any(step.action == "bridge" for step in agent.run(1, 400).trace) == crosses


def test_a_model_of_ones_own_sees_the_stored_steps_once(workspace):
    models = [Rates(), Rates()]
    for model, runs in zip(models, ([300, 300], [1, 1]), strict=True):
        agent = crafting.agent(crafting.Crafting(bridge=True), workspace)
        agent.knowledge.actions = model
        for steps in runs:
            agent.run(1, steps)
    assert models[0].seen == models[1].seen and models[0].seen.total() > 0


@pytest.mark.parametrize("vocabulary", [None, {"key": lambda state, action: state["key"]}])
def test_walls_and_doors_and_the_failure_memory(vocabulary):
    agent = corridor_agent(vocabulary=vocabulary)
    for episode in (agent.run(), agent.run()):
        assert episode.reached == ("out",)
        refusals = Counter((s.place, s.action, s.outcome.state["key"]) for s in episode.trace if not s.outcome.accepted)
        assert max(refusals.values(), default=1) == 1
    assert agent.replay().ok


def test_a_gate_added_later_stops_system_1_and_shows_in_replay():
    agent = corridor_agent()
    agent.run()
    agent.knowledge.agenda.gate("stay", lambda state: False, blocks="go")
    episode = agent.run()
    assert {step.action for step in episode.trace} <= {("take",)}
    assert episode.stopped == "nothing is left that it may try"
    assert "the gate that blocks go 1" in agent.replay().problems[0].message


def test_a_gate_that_cannot_run_stops_the_episode():
    agent = corridor_agent()
    agent.knowledge.agenda.gate("faulty", lambda state: state["at"] == 1 or state["missing"], blocks=["take"])
    with pytest.raises(sv.SolviError, match="The gate “faulty” raised KeyError"):
        agent.run()
    assert agent.replay().count == 1  # the step that was taken is on record


def test_replay_notices_an_altered_choice_and_bears_an_erasure(workspace):
    episode = corridor_agent(workspace).run()
    workspace.erase(episode.trace[1].id, by="Ann", why="asked")
    assert workspace.replay().ok and workspace.verify().ok
    record = workspace.records.get(episode.trace[0].id)
    with workspace.ledger.database.write() as connection:
        forged = record.body.replace(b'"by":"s2"', b'"by":"s1"')
        connection.execute("UPDATE records SET body = ? WHERE seq = ?", (forged, record.seq))
    assert [problem.record for problem in workspace.replay().problems] == [record.id]


def test_temporary_knowledge_goes_with_its_agent():
    agent = corridor_agent()
    agent.run()
    folder = agent.knowledge.storage.folder
    del agent
    gc.collect()
    assert not folder.exists()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: sv.Agent(Corridor, knowledge=sv.Knowledge()), "An environment is an object"),
        (lambda: sv.Agent(Corridor(), knowledge=sv.Knowledge()).run(), "has no goal"),
        (lambda: corridor_agent().run(steps=0), "steps is a whole number"),
        (lambda: corridor_agent().knowledge.goal("next", done=bool, requires=["ou"]), "Did you mean “out”"),
        (lambda: corridor_agent().knowledge.goal("out", done=bool), "already"),
        (lambda: sv.Knowledge(actions=object()), "observe, predict and fingerprint"),
        (lambda: sv.RiskBudget(min_gain_ratio=float("nan")), "min_gain_ratio"),
        (lambda: places.Places({"places": {"a": {"n": "b"}}, "goals": ["a"]}), "leads to “b”, which is not a place"),
        (lambda: sv.RiskBudget(min_support=1.5), "whole number"),
        (lambda: places.Places({"places": []}), "A map is"),
    ],
)
def test_bad_definitions_are_named(make, words):
    with pytest.raises(sv.SolviError, match=words):
        make()


def test_map_files(tmp_path):
    atlas, path = places.generate(), tmp_path / "map.json"
    path.write_text(json.dumps(atlas), encoding="utf-16")
    world = places.Places.read(path)
    assert (len(world.exits), sum(map(len, world.exits.values())), len(world.goals)) == (190, 450, 15)
    path.write_text('{"goals": ["Cafe\u0301"], "places": {"Caf\u00e9": {}}}', encoding="utf-8-sig")
    assert places.Places.read(path).goals == ["Caf\u00e9"]
    for text, words in (('{"places": {"a": {}, "a": {}}}', "twice"), ("{", "not JSON"), (" " * 6_000_000, "at most")):
        path.write_text(text)
        with pytest.raises(sv.SolviError, match=words):
            places.Places.read(path)
