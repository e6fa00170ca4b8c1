"""Tags (NLU++ banking, Casanueva et al. 2022) and a number (Abalone, Nash et al. 1994), and how their cost grows."""

import multiprocessing
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, shares, table

TAG_ERROR, RING_ERROR, RINGS = 0.10, 0.05, 3
ABALONE_TRAINING = 3_133  # as many as its authors train on
HELD_BACK = 0.2  # of the training rows, with --develop


def requests(data: Path, develop: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    past = sv.read_table(data / "nlupp_banking" / "train.csv")
    return _cut(past) if develop else (past, sv.read_table(data / "nlupp_banking" / "test.csv"))


def shells(data: Path, develop: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = sv.read_table(data / "abalone" / "abalone.csv").sample(
        frac=1, random_state=0
    )  # it comes in runs of like shells
    return _cut(rows[:ABALONE_TRAINING]) if develop else (rows[:ABALONE_TRAINING], rows[ABALONE_TRAINING:])


def _cut(past: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    kept = round(len(past) * (1 - HELD_BACK))
    return past[:kept], past[kept:]


def _tags(written: object) -> set[str]:
    return set(written.split("; ")) - {"none"} if isinstance(written, str) else set()


def _micro_f1(given: Sequence[Any], labels: Sequence[Any]) -> float:
    pairs = list(zip(map(_tags, given), map(_tags, labels), strict=True))
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def measure(
    frames: tuple[pd.DataFrame, pd.DataFrame],
    label: str,
    seeds: Sequence[int],
    is_right: Callable[[Any, Any], bool],
    score: tuple[str, Callable[[Sequence[Any], Sequence[Any]], float]],
    **settings: Any,
) -> None:
    """The likeliest answer is scored for every case, also where the system hands it over."""
    (past, new), rows, tallies, scores = frames, [], [], []
    labels = new[label].tolist()
    for seed in seeds:
        decisions = sv.build(label, past, seed=seed, **settings).ask_many(new.drop(columns=label))
        likeliest = [each.candidates[0][0] for each in decisions]
        alone = [is_right(each.answer, truth) for each, truth in zip(decisions, labels, strict=True) if each.by == "s1"]
        tallies.append((len(labels), len(alone), alone.count(False)))
        scores.append((score[1](likeliest, labels), mean(map(is_right, likeliest, labels))))
        rows.append([seed, f"{scores[-1][0]:.3f}", f"{scores[-1][1]:.1%}", shares(tallies[-1])])
    first, right = np.mean(scores, axis=0)
    rows.append(["All", f"{first:.3f}", f"{right:.1%}", shares(*tallies)])
    table([f"Seed, `{label}`", score[0], "Likeliest answer right", "Alone / wrong among them"], rows)


def grown(past: pd.DataFrame, label: str, times: int) -> pd.DataFrame:
    """Synthetic: copies that are no repeats, by a further word in each text and a little noise in each measurement."""
    draw, rows = np.random.default_rng(0), pd.concat([past] * times, ignore_index=True)
    if "text" in rows:
        return rows.assign(text=rows["text"] + [f" {number}" for number in range(len(rows))])
    measured = rows.select_dtypes("number").columns.drop(label)
    return rows.assign(**{name: rows[name] * draw.normal(1, 0.01, len(rows)) for name in measured})


def cost(past: pd.DataFrame, label: str, times: int, settings: dict[str, Any]) -> list[object]:
    """In a process of its own, which a small build has warmed up."""
    sv.build(label, past[::8], **settings)
    rows, start = grown(past, label, times), time.process_time()
    system = sv.build(label, rows, **settings)
    built = time.process_time()
    system.ask_many(rows.drop(columns=label))
    seconds, peak = (built - start, time.process_time() - built), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return [f"`{label}`", f"{len(rows):,}", *(f"{each:.1f}" for each in seconds), f"{peak / 1_024:,.0f}"]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", default=["tags", "numbers", "growth"], help="tags, numbers or growth")
    parser.add_argument("--develop", action="store_true", help="measure on a fifth of the training rows, not the test")
    parser.add_argument("--seeds", type=int, default=10)
    chosen = parser.parse_args()
    seeds = range(chosen.seeds) if chosen.develop else range(100, 100 + chosen.seeds)
    tagged, counted = requests(chosen.data, chosen.develop), shells(chosen.data, chosen.develop)
    for_tags: dict[str, Any] = {"max_error": TAG_ERROR}
    for_rings: dict[str, Any] = {"max_error": RING_ERROR, "tolerance": RINGS}
    if "tags" in chosen.parts:
        measure(tagged, "tags", seeds, lambda a, b: _tags(a) == _tags(b), ("Micro F1", _micro_f1), **for_tags)
    if "numbers" in chosen.parts:
        off = "Mean miss", lambda given, labels: float(np.abs(np.subtract(given, labels)).mean())
        measure(counted, "rings", seeds, lambda a, b: abs(a - b) <= RINGS, off, **for_rings)
    if "growth" in chosen.parts:
        builds = ((tagged[0], "tags", for_tags), (counted[0], "rings", for_rings))
        runs = [(past, label, times, settings) for past, label, settings in builds for times in (1, 10)]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            rows = pool.starmap(cost, runs, 1)
        table(["Answer", "Rows", "CPU seconds to build", "To decide as many", "Peak MB"], rows)


if __name__ == "__main__":
    main()
