"""Synthetic files with a known truth, and reviewers who know it."""

import numpy as np
import pandas as pd

import solvi_engine as sv

ANSWERS = ["a", "b", "c"]
SCORES = sv.Scores("said", "sure")


def scored(size=400, seed=0, risk=lambda sure: 0.15 * (1 - sure)):
    """Another model's labels, and the truth of each row."""
    rng = np.random.default_rng(seed)
    truth, sure = rng.integers(0, 3, size), rng.uniform(0.5, 1, size).round(4)
    said = (truth + (rng.random(size) < risk(sure))) % 3
    rows = pd.DataFrame({"n": range(size), "said": [ANSWERS[at] for at in said], "sure": sure})
    return rows.assign(owner=[f"user{n}@example.com" for n in range(size)]), [ANSWERS[at] for at in truth]


def start_scored(workspace, name="file", size=400, **terms):
    rows, truth = scored(size)
    return workspace.label(rows, name=name, answers=ANSWERS, scores=SCORES, **terms or {"max_error": 0.15}), truth


def answer_all(workspace, truth, reviewer="Ann", limit=10_000, **options):
    """Returns each claim with its review's id."""
    claims = workspace.reviews.claim(reviewer, limit, **options)
    return [(claim, workspace.reviews.answer(claim, truth[int(claim.input["n"])], new_label=True)) for claim in claims]


def work_until(workspace, job, truth, stage="done"):
    given = []
    for _ in range(100):
        if job.advance().stage == stage:
            return given
        given += answer_all(workspace, truth)
    raise AssertionError(job.status())


def wrong_in(job, truth):
    result = job.result()
    assert result["answer"].notna().all()
    return sum(answer != truth[n] for n, answer in zip(result["n"], result["answer"], strict=True))
