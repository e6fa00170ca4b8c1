"""The certificate holds with the job's own plans, stops and retries, on files that are made to mislead it."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from labelling_team import SCORES, scored, work_until, wrong_in

from solvi_engine.promise.certificate import Design, Tolerance, delta_of_attempt, find_cut
from solvi_engine.promise.sample_size import plan_sample


def is_broken(design, wrong, sample):
    cut = find_cut(design, [at for at in sample if wrong[at]])
    kept = np.setdiff1d(np.arange(cut.rows), sample)
    assert not len(kept) or cut.most_wrong <= design.goal.allowed(len(kept))
    return wrong[kept].sum() > cut.most_wrong


@pytest.mark.parametrize("goal", [Tolerance(2, 0), Tolerance(0, 0.4)])
@pytest.mark.parametrize("mistakes", [(0, 1, 2, 3), (1, 4, 6, 8, 11), (6, 7, 8, 9, 10, 11), (2, 5, 9)])
def test_it_holds_over_every_possible_sample(goal, mistakes):
    design, wrong = Design(12, 4, 7 if goal.share else 0, goal, 0.3), np.isin(range(12), mistakes)
    assert sum(is_broken(design, wrong, sample) for sample in combinations(range(12), 4)) <= 0.3 * comb(12, 4)


@pytest.mark.parametrize("goal", [Tolerance(100, 0), Tolerance(0, 0.05)])
def test_it_holds_on_files_just_over_the_promise(goal):
    """The plan takes the labels for better than they are. `benchmarks.labelling` does this through whole jobs."""
    design, broken = plan_sample(np.linspace(0, 0.05, 2_000)[None], goal, 0.1).design, 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        broken += is_broken(design, rng.random(2_000) < 0.058, np.sort(rng.choice(2_000, design.sample, replace=False)))
    assert 0 < broken <= 21  # 15 are allowed on average


def test_the_attempts_share_delta():
    assert 0.0999 < sum(delta_of_attempt(0.1, attempt, 0.6) for attempt in range(1, 1_000)) <= 0.1


def test_a_second_attempt_follows_a_failed_one(workspace):
    rows, truth = scored(900, 3, lambda sure: 0.045)
    job = workspace.label(rows.assign(sure=0.999), name="file", scores=SCORES, max_error=0.1, seed=2)
    work_until(workspace, job, truth)
    certificate = job.certificate()
    assert certificate.attempts == 2 and wrong_in(job, truth) <= certificate.most_wrong <= 0.1 * certificate.by_machine
    assert workspace.replay().ok


def test_people_label_everything_where_no_promise_can_be_reached(workspace):
    rows, truth = scored(200, 0, lambda sure: 0.5)
    job = workspace.label(rows, name="file", scores=SCORES, max_error=0.05)
    work_until(workspace, job, truth)
    assert job.result()["answer"].tolist() == truth and set(job.result()["answered_by"]) == {"human"}
    assert job.certificate().by_machine == 0 and "all 200 rows" in job.certificate().words
