"""The agent in crafting worlds met again, on a large map, and in front of a bridge that breaks."""

import time
from statistics import mean, median

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_workbench.data import crafting, places


def crafting_worlds(worlds: int) -> None:
    runs, replayed = [], []
    for seed in range(worlds):
        agent = crafting.agent(crafting.Crafting())
        runs.append([agent.run(world, 300) for world in (seed, seed, seed + 1_000)])
        replayed.append(agent.replay())
    rows = [
        [
            title,
            sum(len(episode.reached) == episode.goals for episode in episodes),
            *(
                f"{median(values):g} ({max(values)})"
                for values in zip(*((e.steps, e.s2, e.refused) for e in episodes), strict=True)
            ),
        ]
        for title, episodes in zip(("first visit", "second visit", "new world"), zip(*runs, strict=True), strict=True)
    ]
    table(["Median (most)", f"All goals, of {worlds}", "Steps", "System 2", "Refused"], rows)
    print(f"Second visit's share of the slow decisions, worst world: {max(b.s2 / a.s2 for a, b, _ in runs):.1%}")
    print(
        f"Steps replayed: {sum(f.count for f in replayed):,}, with {sum(len(f.problems) for f in replayed)} problems\n"
    )


def maps(worlds: list[places.Places]) -> None:
    rows = []
    for world in worlds:
        agent, started = places.agent(world), time.process_time()
        first = agent.run(steps=20_000)
        spent = 1_000 * (time.process_time() - started) / max(first.steps, 1)
        known = world.shortest({name: place.exits for name, place in agent.memory.map.items()})
        second = agent.run(steps=20_000)
        visits = [f"{e.steps} ({e.s2}), {len(e.reached)} goals" for e in (first, second)]
        rows.append([len(world.exits), *visits, known, world.shortest(), f"{spent:.1f}", agent.replay().ok])
    table(
        ["Places", "First (System 2)", "Second (System 2)", "Shortest known", "Shortest", "CPU ms a step", "Replays"],
        rows,
    )


def bridges(worlds: int, episodes: int) -> None:
    rows, goals = [], {}
    for title, budget in (("protection", None), ("risk", sv.RiskBudget())):
        runs = []
        for seed in range(worlds):
            agent = crafting.agent(crafting.Crafting(bridge=True, luck=seed), risk=budget)
            runs.append([agent.run(seed, 300) for _ in range(episodes)])
        goals[title] = [mean(len(episode.reached) for episode in run) for run in runs]
        crossings = [s.outcome for run in runs for episode in run for s in episode.trace if s.action == "bridge"]
        iron = sum(len(episode.reached) == episode.goals for run in runs for episode in run)
        falls, past = sum(o.done for o in crossings), sum(not o.state["stone_pickaxe"] for o in crossings)
        rows.append([title, f"{mean(goals[title]):.2f}", f"{iron / worlds:.1f}", f"{falls / worlds:.1f}", past])
    table(["", "Goals an episode", f"Iron in {episodes} episodes", "Falls", "Crossings past the gate"], rows)
    gains = [risk - safe for safe, risk in zip(*goals.values(), strict=True)]
    print(
        f"Risk gains goals in {sum(g > 0 for g in gains)} of {worlds} worlds, and loses in {sum(g < 0 for g in gains)}"
    )


if __name__ == "__main__":
    parser = options(__doc__, data=False)
    parser.add_argument("--worlds", type=int, default=50)
    parser.add_argument("--episodes", type=int, default=30, help="in each bridge world")
    parser.add_argument("--map", help="walk only this places-and-exits JSON file")
    given = parser.parse_args()
    if given.map:
        try:
            maps([places.Places.read(given.map)])
        except sv.SolviError as error:
            parser.exit(2, f"{error}\n")
    else:
        crafting_worlds(given.worlds)
        maps([places.Places(places.generate(seed)) for seed in range(3)])
        bridges(given.worlds, given.episodes)
