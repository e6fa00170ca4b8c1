"""Promises on someone else's scores: news20 beside MAPIE, three LLM judges, and the gain from other columns.

Each draw builds on some rows, and is measured on all the others. --mapie is the python of an environment with MAPIE.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table, tally

SETTINGS = ((0.05, 2_000), (0.02, 2_000), (0.05, 500), (0.02, 500))
# Precision of "the model is right" is 1 minus the error among the answers given alone.
MAPIE = """
import json, sys, warnings
import numpy as np
from mapie.risk_control import BinaryClassificationController

warnings.simplefilter("ignore")
thresholds = []
for level, confidence, right in json.load(sys.stdin):
    controller = BinaryClassificationController(lambda p: np.column_stack([1 - p, p]), "precision", 1 - level, 0.9)
    controller.calibrate(np.array(confidence), np.array(right))
    thresholds.append(None if controller.best_predict_param is None else float(controller.best_predict_param))
json.dump(thresholds, sys.stdout)
"""
Tally = tuple[int, int, int]


def drawn(frame: pd.DataFrame, size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = np.random.default_rng(seed).permutation(len(frame))
    return frame.iloc[order[:size]], frame.iloc[order[size:]]


def measured(label: str, past: pd.DataFrame, rest: pd.DataFrame, **settings: Any) -> Tally:
    return tally(sv.build(label, past, **settings).ask_many(rest.drop(columns=label)), rest[label].tolist())


def summary(tallies: list[Tally], level: float) -> str:
    cases, alone, wrong = np.array(tallies).T
    over = (wrong > level * alone).sum()
    error = wrong.sum() / max(alone.sum(), 1)
    return f"{(alone / cases).mean():.1%} / {error:.1%}; {over} over, {(alone == 0).sum()} none"


def news(folder: Path, seeds: range, mapie: str | None) -> None:
    frame = sv.read_table(folder / "scores" / "news20.csv")
    scores = sv.Scores(probabilities={name.removeprefix("p_"): name for name in frame.columns if name != "truth"})
    chances = frame[list(scores.numbers)]
    said = pd.DataFrame(
        {"p": chances.max(axis=1), "right": chances.idxmax(axis=1) == "p_" + frame["truth"].astype(str)}
    )
    rows = []
    for level, size in SETTINGS:
        ours = [measured("truth", *drawn(frame, size, seed), scores=scores, max_error=level) for seed in seeds]
        rows.append([f"{level:.0%}, {size:,} rows", summary(ours, level), "not run"])
        if mapie:
            draws = [drawn(said, size, seed) for seed in seeds]
            asked = json.dumps([[level, past["p"].tolist(), past["right"].astype(int).tolist()] for past, _ in draws])
            reply = subprocess.run([mapie, "-c", MAPIE], input=asked, capture_output=True, text=True, check=True)
            theirs = []
            for threshold, (_, rest) in zip(json.loads(reply.stdout), draws, strict=True):
                alone = rest["right"][rest["p"] >= (np.inf if threshold is None else threshold)]
                theirs.append((len(rest), len(alone), int((~alone).sum())))
            rows[-1][-1] = summary(theirs, level)
    table(["news20", "Alone / wrong; draws over the level, and with no promise", "MAPIE"], rows)


def judges(folder: Path, seeds: range) -> None:
    frame, rows = sv.read_table(folder / "scores" / "llm_judges.csv"), []
    for judge in (name.removesuffix("_answer") for name in frame.columns if name.endswith("_answer")):
        scores = sv.Scores(f"{judge}_answer", f"{judge}_confidence")
        point = sv.build("human", frame, scores=scores, max_error=0.2).report.point
        halves = [measured("human", *drawn(frame, 250, seed), scores=scores, max_error=0.2) for seed in seeds]
        rows.append([judge, f"{point.share:.1%} / {point.error:.1%}", summary(halves, 0.2)])
    table(["Judge at 20%", "Built and measured on all 500", "Built on 250, measured on the others"], rows)


def gain(folder: Path, seeds: range) -> None:
    """The outside model is a word-count classifier that has seen a fifth of Banking77's training file."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    seen, frame = drawn(sv.read_table(folder / "banking77" / "train.csv"), 2_000, 0)
    model = make_pipeline(CountVectorizer(), MultinomialNB(alpha=0.1)).fit(seen["text"], seen["category"].astype(str))
    frame = frame.assign(said=model.predict(frame["text"]), confidence=model.predict_proba(frame["text"]).max(axis=1))
    rows = []
    for refine in (False, True):
        scores = sv.Scores("said", "confidence", refine=refine)
        tallies = [measured("category", *drawn(frame, 5_000, seed), scores=scores, max_error=0.05) for seed in seeds]
        rows.append(["With the text" if refine else "Its confidence alone", summary(tallies, 0.05)])
    table(["Naive Bayes on Banking77, 5,000 rows at 5%", "Alone / wrong"], rows)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--mapie", help="the python of an environment with MAPIE")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--first", type=int, default=1_000, help="the first seed")
    parser.add_argument("--only", choices=["news20", "judges", "gain"])
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.draws)
    if given.only in (None, "news20"):
        news(given.data, seeds, given.mapie)
    if given.only in (None, "judges"):
        judges(given.data, seeds)
    if given.only in (None, "gain"):
        gain(given.data, seeds[:3])


if __name__ == "__main__":
    main()
