"""Promises by answer and by segment, and small files. --mapie is the python of an environment with MAPIE."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.tasks.example_use import CALIBRATION

HIGH, LOW = ">50K", "<=50K"
# MAPIE gets our model's probabilities on our calibration rows. Its positive class is the one that the limit names.
MAPIE = """
import json, sys, warnings
import numpy as np
from mapie.risk_control import BinaryClassificationController

warnings.simplefilter("ignore")
risk, level, chances, truths = json.load(sys.stdin)
controller = BinaryClassificationController(lambda p: np.column_stack([1 - p, p]), risk, 1 - level, 0.9)
controller.calibrate(np.array(chances), np.array(truths))
json.dump(None if controller.best_predict_param is None else float(controller.best_predict_param), sys.stdout)
"""


def answers(system: sv.System, cases: pd.DataFrame, label: str) -> Any:
    return np.array([decision.answer for decision in system.ask_many(cases.drop(columns=label))], object)


def figures(given: Any, truths: Any, rare: str) -> tuple[float, float, float]:
    """The share answered alone, the error among those, and the share of the rare answer's cases that is missed."""
    alone, truths = pd.notna(given), np.asarray(truths, object)
    wrong = alone & (given != truths)
    return alone.mean(), wrong.sum() / max(alone.sum(), 1), wrong[truths == rare].mean()


def summary(results: list[tuple[float, float, float]]) -> list[str]:
    alone, wrong, missed = np.array(results).T
    spread = f"{alone.min():.1%} to {alone.max():.1%}"
    return [f"{alone.mean():.1%}", spread, str((alone == 0).sum()), f"{wrong.mean():.1%}", f"{missed.mean():.1%}"]


def chances_of(system: sv.System, cases: pd.DataFrame, answer: str) -> Any:
    verdicts = (decision["income"] for decision in system.ask_many(cases.drop(columns="income")))
    return np.array([dict(verdict.candidates).get(answer, np.nan) for verdict in verdicts])


def by_mapie(python: str, system: sv.BuiltSystem, train: pd.DataFrame, test: pd.DataFrame) -> Any:
    (limit,), use = system.report.promise.limits, system.model.use
    rows, named = train.iloc[use.numbers[use.roles == CALIBRATION] - 1], str(limit.answer)
    chances = chances_of(system, rows, named)
    scored = ~np.isnan(chances)
    risk = "recall" if limit.kind == "max_missed" else "precision"
    asked = json.dumps([risk, limit.level, chances[scored].tolist(), (rows["income"] == named)[scored].tolist()])
    reply = subprocess.run([python, "-c", MAPIE], input=asked, capture_output=True, text=True, check=True)
    if (threshold := json.loads(reply.stdout)) is None:
        return np.full(len(test), None)
    fresh = chances_of(system, test, named)
    return np.where(fresh < threshold if risk == "recall" else fresh >= threshold, np.array(LOW, object), None)


def adult(folder: Path, seeds: range, mapie: str | None) -> list[list[str]]:
    train, test = (sv.read_table(folder / "adult" / f"{part}.csv") for part in ("train", "test"))
    promises: list[dict[str, Any]] = [
        {"max_error": 0.05},
        {"max_error": 0.05, "segments": ["sex"]},
        {"max_missed": {HIGH: 0.02}},
        {"max_wrong": {LOW: 0.01}},
    ]
    rows = []
    for promise in promises:
        systems = [sv.build("income", train, seed=seed, **promise) for seed in seeds]
        given = {"": [answers(system, test, "income") for system in systems]}
        if mapie and "max_error" not in promise:
            given[", by MAPIE"] = [by_mapie(mapie, system, train, test) for system in systems]
        for who, each in given.items():
            rows.append([f"Adult, {promise}{who}", *summary([figures(one, test["income"], HIGH) for one in each])])
    return rows


def drawn(frame: pd.DataFrame, label: str, rare: str, size: int, seeds: range, **promise: Any) -> list[str]:
    """Each seed builds on other rows, and is measured on up to 8,000 of the rest."""
    results = []
    for seed in seeds:
        shuffled = frame.sample(frac=1, random_state=seed)
        system, rest = sv.build(label, shuffled[:size], seed=seed, **promise), shuffled[size : size + 8_000]
        results.append(figures(answers(system, rest, label), rest[label], rare))
    return summary(results)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--mapie", help="the python of an environment with MAPIE")
    parser.add_argument("--first", type=int, default=0, help="the first seed; 50 to 99 were used in development")
    parser.add_argument("--only", choices=["adult", "mammography", "small"])
    given = parser.parse_args()
    seeds, rows = range(given.first, given.first + 20), []
    if given.only in (None, "adult"):
        rows += adult(given.data, seeds[:5], given.mapie)
    if given.only in (None, "mammography"):
        frame, rare = sv.read_table(given.data / "mammography" / "mammography.csv"), "calcification"
        promises: list[dict[str, Any]] = [
            {"max_missed": {rare: 0.1}},
            {"max_error": 0.05},
            {"max_error": 0.05, "max_missed": {}},
        ]
        rows += [[f"mammography, {each}", *drawn(frame, "finding", rare, 8_000, seeds, **each)] for each in promises]
    if given.only in (None, "small"):
        frame = sv.read_table(given.data / "adult" / "train.csv")
        for size in (1_000, 2_000):
            rows.append([f"{size:,} Adult rows", *drawn(frame, "income", HIGH, size, seeds, max_error=0.05)])
    table(["Promise", "Alone", "By seed", "Seeds with none", "Wrong", "Rare answer missed"], rows)


if __name__ == "__main__":
    main()
