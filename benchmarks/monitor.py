"""The drift monitor on Adult, with default settings and max_error 0.05."""

import random
from statistics import median

import solvi_engine as sv
from benchmarks.common import options, table

UNITS = {"age": 12, "hours_per_week": 1 / 5, "capital_gain": 1 / 1_000}  # to months, hours a day, thousands


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[20261002, *range(101, 111)])
    given = parser.parse_args()
    train, test = (sv.read_table(given.data / "adult" / f"{part}.csv") for part in ("train", "test"))
    rows, false_flags = test.to_dict("records"), []
    found: dict[str, list[tuple[int, bool]]] = {}
    for seed in given.seeds:
        draw, system = random.Random(seed), sv.build("income", train, max_error=0.05, seed=seed)
        for _ in range(2):
            system.resume(by="benchmark", why="a new stream")
            false_flags.append(any(system.ask(row).drift for row in draw.sample(rows, 3_000)))
        for column, factor in UNITS.items():
            system.resume(by="benchmark", why="a new stream")
            changed = (system.ask(row | {column: row[column] * factor}) for row in draw.sample(rows, 3_000))
            after = next((count for count, decision in enumerate(changed, 1) if decision.drift), 3_000)
            found.setdefault(f"{column} times {factor:g}", []).append((after, column in (system.mode().stopped or "")))
    table(["Unchanged streams of 3,000", "With a flag"], [[len(false_flags), sum(false_flags)]])
    lines = [
        [name, f"{sum(ok for _, ok in runs)} of {len(runs)}", median(n for n, _ in runs), max(n for n, _ in runs)]
        for name, runs in found.items()
    ]
    table(["Change", "Stopped, with the right cause", "After decisions, median", "Most"], lines)


if __name__ == "__main__":
    main()
