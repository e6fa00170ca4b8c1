"""Labelling a file under a promise: how many labels people give, and whether the certificate holds.

A scripted reviewer answers every case with the file's own label. All of them go through the review queue.
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table

FILES = {"banking77": "category", "clinc150": "label", "adult": "income"}  # each with its label column
# It runs in the other environment, with BARGAIN's defaults. Its oracle notes each row that it is asked about.
BARGAIN = """
import json, sys
from BARGAIN import BARGAIN_A, Oracle, Proxy
said, confidence, truth, level, seeds = json.load(sys.stdin)
class Given(Proxy):
    def proxy_func(self, row):
        return said[int(row)], confidence[int(row)]
class Person(Oracle):
    def oracle_func(self, row, answer):
        asked.add(int(row))
        return answer == truth[int(row)], truth[int(row)]
runs = []
for seed in range(seeds):
    asked = set()
    method = BARGAIN_A(Given(False, 1), Person(False, 1), target=1 - level, delta=0.1, verbose=False, seed=seed)
    labels = method.process([str(row) for row in range(len(truth))])
    runs.append([len(asked), sum(str(a) != b for a, b in zip(labels, truth)) / len(truth)])
print(json.dumps(runs))
"""


class LabellingRun(NamedTuple):
    labels: int  # from people
    wrong: int  # of the machine's
    machine: int
    attempts: int
    longest: float  # CPU seconds of one `advance`
    foreseen: list[tuple[int, int]]  # after so many labels, the estimate of all
    live: str


def run(
    rows: pd.DataFrame, truth: Sequence[Any], then: Callable[[sv.LabellingJob], str] = lambda job: "", **terms: Any
) -> LabellingRun:
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        job = workspace.label(rows.assign(row=range(len(rows))), name="file", exclude=["row"], **terms)
        longest, foreseen = 0.0, []
        while True:
            start, status = time.process_time(), job.advance()
            longest = max(longest, time.process_time() - start)
            if status.done:
                break
            foreseen += [(status.by_people, status.by_people + status.to_come)] if status.to_come else []
            for claim in workspace.reviews.claim("Ann", len(rows)):
                workspace.reviews.answer(claim, truth[claim.input["row"]], new_label=True)
        wrong = int((job.result()["answer"].to_numpy() != np.array(truth, object)).sum())
        return LabellingRun(status.by_people, wrong, status.by_machine, status.attempts, longest, foreseen, then(job))


def from_nothing(data: Path, names: Sequence[str], seeds: int) -> None:
    """The answers are not named: they emerge. The live system is then asked about the data set's test file."""
    lines = []
    for name in names:
        frame, test = (sv.read_table(data / name / f"{part}.csv") for part in ("train", "test"))
        truth, expected = frame.pop(FILES[name]).tolist(), test.pop(FILES[name]).str.rstrip(".").tolist()

        def go_live(job: sv.LabellingJob, test: pd.DataFrame = test, expected: list[str] = expected) -> str:
            order = np.random.default_rng(0).permutation(len(test))
            decisions = job.go_live().ask_many(test.iloc[order])
            alone = [
                each.answer != expected[at] for each, at in zip(decisions, order, strict=True) if each.by != "human"
            ]
            return f"{len(alone) / len(test):.1%} / {sum(alone) / max(len(alone), 1):.1%}"

        for seed in range(seeds):
            one = run(frame, truth, go_live, max_error=0.05, seed=seed)
            guesses = [next((all for given, all in one.foreseen if given >= at), "") for at in (1, one.labels / 2)]
            wrong = f"{one.wrong / max(one.machine, 1):.2%}"
            line = [name, len(frame), seed, one.labels, wrong, one.attempts, *guesses, f"{one.longest:.1f}", one.live]
            lines.append(line)
    header = ["File", "Rows", "Seed", "People's labels", "Machine's wrong", "Samples", "First estimate", "Halfway"]
    table([*header, "Longest round, CPU s", "Live: alone / wrong"], lines)


def with_scores(data: Path, seeds: int, bargain: str | None) -> None:
    frame = sv.read_table(data / "scores" / "news20.csv")
    truth, lines = frame.pop("truth").tolist(), []
    scores = sv.Scores(probabilities={name.removeprefix("p_"): name for name in frame})
    for level in (0.05, 0.02):
        ours = [run(frame, truth, scores=scores, max_risk=level, seed=seed) for seed in range(seeds)]
        results = {"Ours": [(one.labels, one.wrong / len(truth)) for one in ours]}
        if bargain:
            given = [
                frame.idxmax(axis=1).str.removeprefix("p_").tolist(),
                frame.max(axis=1).tolist(),
                truth,
                level,
                seeds,
            ]
            output = subprocess.run(
                [bargain, "-c", BARGAIN], input=json.dumps(given), text=True, capture_output=True, check=True
            )
            results["BARGAIN_A"] = json.loads(output.stdout.splitlines()[-1])
        for who, runs in results.items():
            labels, risks = zip(*runs, strict=True)
            counts = (median(labels[:5]), median(labels), round(mean(labels)), f"{min(labels)} to {max(labels)}")
            lines.append([level, who, *counts, f"{mean(risks):.2%}", f"{sum(r > level for r in risks)} of {seeds}"])
    table(["max_risk", "Method", "Median of first 5", "Median", "Mean", "Range", "Wrong", "Over the promise"], lines)


def synthetic_file(kind: str, seed: int) -> tuple[pd.DataFrame, list[str], dict[str, Any]]:
    """Most kinds lie just over their promise, where a wrong certificate is likeliest."""
    rng, size = np.random.default_rng([1, seed]), 800
    truth, score = rng.integers(0, 2, size), rng.uniform(0.5, 1, size)
    if kind == "a table, learned":
        rows = pd.DataFrame({"x": (truth * 2 - 1 + rng.normal(0, 0.95, size)).round(3), "noise": score.round(3)})
        return rows, [("no", "yes")[each] for each in truth], {"answers": ["no", "yes"]}
    risk = {"honest scores": 0.6 * (1 - score), "useless scores": 0.11, "misleading scores": 0.5 * (score - 0.5)}[kind]
    said = truth ^ (rng.random(size) < risk)
    rows = pd.DataFrame({"said": [("no", "yes")[each] for each in said], "sure": score.round(4)})
    return rows, [("no", "yes")[each] for each in truth], {"scores": sv.Scores("said", "sure")}


def certificates(files: int) -> None:
    lines = []
    for number, kind in enumerate(["honest scores", "useless scores", "misleading scores", "a table, learned"]):
        for promise in ("max_error", "max_risk"):
            runs, first = [], (2 * number + (promise == "max_risk")) * files
            for seed in range(first, first + files):
                rows, truth, terms = synthetic_file(kind, seed)
                runs.append(run(rows, truth, seed=seed, **terms, **{promise: 0.1}))
            broken = sum(one.wrong > 0.1 * (one.machine if promise == "max_error" else 800) for one in runs)
            certified, retried = sum(one.machine > 0 for one in runs), sum(one.attempts > 1 for one in runs)
            lines.append([kind, promise, files, certified, retried, round(mean(one.labels for one in runs)), broken])
    lines.append(
        ["All", "", *(sum(line[at] for line in lines) for at in (2, 3, 4)), "", sum(line[6] for line in lines)]
    )
    table(
        ["Files of 800 rows", "Promise of 10%", "Files", "Machine labels", "Retried", "People's labels", "Broken"],
        lines,
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("parts", nargs="+", choices=[*FILES, "news20", "certificates"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--files", type=int, default=50, help="of each of the eight kinds")
    parser.add_argument("--bargain", help="the python of an environment with bargain 0.1.3")
    given = parser.parse_args()
    if names := [name for name in given.parts if name in FILES]:
        from_nothing(given.data, names, given.seeds)
    if "news20" in given.parts:
        with_scores(given.data, given.seeds, given.bargain)
    if "certificates" in given.parts:
        certificates(given.files)


if __name__ == "__main__":
    main()
