"""The drift monitor and the spot checks on Adult, with default settings and max_error 0.05."""

import random
import tempfile
from statistics import median

import solvi_engine as sv
from benchmarks.common import options, table

UNITS = {"age": 12, "hours_per_week": 1 / 5, "capital_gain": 1 / 1_000}  # to months, hours a day, thousands
OTHER = {"<=50K": ">50K", ">50K": "<=50K"}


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
        for share in (0.2, 0.5):
            with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
                stored = sv.build("income", train, max_error=0.05, seed=seed, storage=workspace)
                found.setdefault(f"{share:.0%} of labels flip, inputs the same", []).append(
                    caught_after(stored, draw.sample(rows, 12_000), share, draw)
                )
    table(["Unchanged streams of 3,000", "With a flag"], [[len(false_flags), sum(false_flags)]])
    lines = [
        [name, f"{sum(ok for _, ok in runs)} of {len(runs)}", median(n for n, _ in runs), max(n for n, _ in runs)]
        for name, runs in found.items()
    ]
    table(["Change", "Stopped, with the right cause", "After decisions, median", "Most"], lines)


def caught_after(system: sv.BuiltSystem, rows: list[dict], share: float, draw: random.Random) -> tuple[int, bool]:
    """The labels change after 2,000 decisions. Spot checks are answered after every 20."""
    assert system.storage
    reviews = system.storage.reviews
    for start in range(0, len(rows), 20):
        if system.ask_many(rows[start : start + 20])[0].drift:
            return start - 2_000, start > 2_000 and "broken" in (system.mode().stopped or "")
        for claim in reviews.claim("true labels", 20, filter=sv.Filter(cause="spot_check")):
            label = claim.input["income"]
            reviews.answer(claim, OTHER[label] if start >= 2_000 and draw.random() < share else label)
    return len(rows) - 2_000, False


if __name__ == "__main__":
    main()
