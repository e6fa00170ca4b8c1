"""Limits by answer and segment against a known truth. The world is synthetic, and its scores are not quite honest."""

from itertools import product

import numpy as np
import pytest

from solvi_engine.promise.limits import NEVER, Limit
from solvi_engine.promise.threshold import Calibration, Results
from solvi_engine.training.scoping import MarkedAnswer, bearing_of

DRAWS, DELTA = 300, 0.1
ANSWERS, REGIONS = ("pay", "refuse", "fraud"), {"large": 0.75, "hard": 0.2, "small": 0.05}
TRUST = np.linspace(0.5, 0.999, 60)


def world():
    """Every kind of row with its probability. Fraud is rare, and in two regions the model is too sure."""
    outcomes, trusts, chances = [], [], []
    for (region, size), answer, label, trust in product(REGIONS.items(), ANSWERS, ANSWERS, TRUST):
        wrong = {"large": 0.5, "hard": 1.3, "small": 1.0}[region] * (1 - trust) + 0.01 * (region == "small")
        others = {each: 0.15 if each == "fraud" else 0.85 for each in ANSWERS if each != answer}
        chance = 1 - wrong if label == answer else wrong * others[label] / sum(others.values())
        outcomes.append(MarkedAnswer(answer, label, answer != label, (("region", region),)))
        trusts.append(trust)
        chances.append(size * {"pay": 0.66, "refuse": 0.3, "fraud": 0.04}[answer] * trust**5 * chance)
    return outcomes, np.array(trusts), np.array(chances) / sum(chances)


OUTCOMES, TRUSTS, CHANCES = world()
ANY, ERROR, RISK = Limit("max_error", 1), Limit("max_error", 0.05), Limit("max_risk", 0.03)
MISSED, WRONG = Limit("max_missed", 0.15, "fraud"), Limit("max_wrong", 0.04, "pay")


def by_region(kind, level, answer=None):
    return [Limit(kind, level, answer, "region", region) for region in REGIONS]


def true_results(limits, size, labelled=True, never=None):
    """For each draw of the examples: the true share answered alone, and the true value of each limit."""
    rng, bearing, results = np.random.default_rng(size), bearing_of(limits, OUTCOMES), []
    covered, mistaken, among = (table[bearing.kinds] for table in bearing[1:])
    trusts = np.where([each.answer == never for each in OUTCOMES], -np.inf, TRUSTS)
    for _ in range(DRAWS):
        rows, pilot = (rng.choice(len(CHANCES), count, p=CHANCES) for count in (size, size // 2))
        drawn = [Results(trusts[each], bearing._replace(kinds=bearing.kinds[each])) for each in (rows, pilot)]
        thresholds = Calibration(drawn[0], np.arange(size), drawn[1], labelled).thresholds(limits, DELTA)
        alone = CHANCES * (np.where(covered, thresholds, 0).max(axis=1) <= trusts)
        cases = np.where([limit.is_of_answers for limit in limits], alone @ covered, CHANCES @ among)
        results.append([alone.sum(), *(alone @ mistaken / np.maximum(cases, 1e-12))])
    return np.array(results)[:, 0], np.array(results)[:, 1:]


@pytest.mark.parametrize(
    ("limits", "size", "least_alone"),
    [
        ([ANY, MISSED], 1_500, 0.5),
        ([ANY, WRONG], 1_500, 0.3),
        ([ERROR, MISSED, WRONG], 2_000, 0.35),
        ([ERROR, *by_region("max_error", 0.05)], 2_000, 0.45),
        ([ERROR, *by_region("max_error", 0.05), *by_region("max_missed", 0.15, "fraud")], 3_000, 0.4),
    ],
)
def test_the_limits_hold_together(limits, size, least_alone):
    alone, values = true_results(limits, size)
    assert (values > [limit.level for limit in limits]).any(axis=1).mean() <= DELTA
    assert alone.mean() >= least_alone


def test_they_hold_when_an_answer_is_left_to_people():
    alone, values = true_results([ERROR, MISSED], 1_500, never="refuse")
    assert (values > [ERROR.level, MISSED.level]).any(axis=1).mean() <= DELTA
    assert 0.25 <= alone.mean() <= 0.7


def test_they_hold_without_a_labelled_pilot():
    limits = [Limit("max_error", 0.1), MISSED]
    alone, values = true_results(limits, 1_000, labelled=False)
    assert (values > [0.1, MISSED.level]).any(axis=1).mean() <= DELTA
    assert alone.mean() >= 0.4


def test_a_risk_holds_on_average_in_each_segment_beside_a_proved_limit():
    alone, values = true_results([RISK, *by_region("max_risk", 0.03), MISSED], 1_500)
    assert (values[:, :-1].mean(axis=0) <= RISK.level).all()
    assert (values[:, -1] > MISSED.level).mean() <= DELTA
    assert alone.mean() >= 0.4


def test_an_answer_that_is_too_rare_for_a_proof_closes_what_could_miss_it():
    limits, rows = (
        [ANY, Limit("max_missed", 0.02, "fraud")],
        np.random.default_rng(0).choice(len(CHANCES), 500, p=CHANCES),
    )
    bearing = bearing_of(limits, OUTCOMES)
    results = Results(TRUSTS[rows], bearing._replace(kinds=bearing.kinds[rows]))
    assert Calibration(results, np.arange(500), results).thresholds(limits, DELTA)[1] == NEVER
