"""Fields of real receipts (SROIE; Huang et al. 2019) at max_error 0.10, and the growth of time and memory with size."""

import resource
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_workbench.data.invoices import invoices

NAMES = ("total", "date", "company")
GROWN = ["supplier", "date", "total"]
TO_BUILD, TO_DEVELOP = 400, 300


def is_exact(answer: object, label: str) -> bool:
    """Stricter than the system's own rule, and apart from it: the same characters, but for spaces and a currency."""
    given, wanted = ("".join(str(each).split()).removeprefix("RM").removeprefix("$") for each in (answer, label))
    return given == wanted


def judged(names: Sequence[str], past: pd.DataFrame, new: pd.DataFrame, seed: int) -> dict[str, Counter[str]]:
    system = sv.build(list(names), past, document="text", max_error=0.1, seed=seed)
    decisions, counts = system.ask_many(new[["text"]]), {name: Counter[str]() for name in names}
    for question in system.questions:
        for decision, label in zip(decisions, new[question.name], strict=True):
            verdict, truth = decision[question], label or "not stated"
            likeliest, alone = verdict.candidates[0][0], verdict.by != "human"
            right, exact = question.answer.agrees(likeliest, truth), is_exact(likeliest, truth)
            counts[question.name].update(cases=1, right=int(right), alone=int(alone))
            counts[question.name].update(wrong=int(alone and not right), inexact=int(alone and not exact))
    return counts


def receipts(every: pd.DataFrame, to_build: int, seeds: int) -> None:
    rows = []
    for names in (*([name] for name in NAMES), NAMES):
        runs = [judged(names, every[:to_build], every[to_build:], seed) for seed in range(seeds)]
        for name in names:
            n, each = sum((run[name] for run in runs), Counter[str]()), [run[name] for run in runs]
            alone = sorted(one["alone"] / one["cases"] for one in each)
            rows.append(
                [
                    f"`{name}`",
                    "alone" if len(names) == 1 else "all three",
                    f"{n['alone'] / n['cases']:.1%} ({alone[0]:.0%} to {alone[-1]:.0%})",
                    f"{n['wrong'] / max(n['alone'], 1):.1%}",
                    f"{n['inexact'] / max(n['alone'], 1):.1%}",
                    f"{n['right'] / n['cases']:.1%}",
                ]
            )
    table(["Field", "Built", "Answered alone", "Wrong value", "Other characters", "Likeliest is right"], rows)


def measured(count: int, items: int) -> list[str]:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    past, new = invoices(count, 1, items), invoices(count, 2, items)[["text"]]
    sv.build(GROWN, invoices(20), document="text", max_error=0.1)  # The imports are not counted.
    start, before = time.process_time(), peak()
    system = sv.build(GROWN, past, document="text", max_error=0.1)
    built = time.process_time()
    system.ask_many(new)
    seconds = (f"{each:.1f}" for each in (built - start, time.process_time() - built))
    return [f"{count:,}", f"{past.text.str.len().mean():,.0f}", *seconds, str(peak() - before)]


def growth() -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rows = list(pool.map(measured, (400, 4_000, 400), (8, 8, 200)))
    table(["Invoices", "Characters in each", "Build, CPU seconds", "Decide as many", "Added memory, MiB"], rows)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--develop", action="store_true", help="leave the last 100 receipts unread")
    parser.add_argument("--growth", action="store_true", help="measure time and memory instead, on synthetic invoices")
    parser.add_argument("--seeds", type=int, default=5)
    chosen = parser.parse_args()
    if chosen.growth:
        return growth()
    every = pd.read_csv(chosen.data / "receipts" / "receipts.csv", dtype=str, keep_default_na=False)
    return receipts(*((every[:TO_BUILD], TO_DEVELOP) if chosen.develop else (every, TO_BUILD)), chosen.seeds)


if __name__ == "__main__":
    main()
