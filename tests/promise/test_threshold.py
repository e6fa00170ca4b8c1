import numpy as np
import pytest
from scipy.stats import binom

from solvi_engine.promise.bounds import lower_bound, upper_bound
from solvi_engine.promise.threshold import Promise, calibrate

ERROR, RISK = Promise("max_error", 0.05), Promise("max_risk", 0.03)
FINE = np.linspace(0, 1, 2_001)

# Each world: the scores that occur, all equally likely, and the true chance of being wrong at each.
WORLDS = {
    "smooth": (FINE, 0.4 * (1 - FINE) ** 3),
    "tied": (np.array([0.2, 0.5, 0.7, 0.9]), np.array([0.4, 0.15, 0.01, 0.005])),
    "confidently wrong at the top": (FINE, np.where(FINE > 0.97, 0.2, 0.3 * (1 - FINE) ** 4)),
    "nearly flawless": (FINE, np.full(len(FINE), 0.002)),
    "just too bad everywhere": (FINE, np.full(len(FINE), 0.052)),
}


def draw(world, size, rng):
    scores, chance = WORLDS[world]
    picked = rng.integers(len(scores), size=size)
    return scores[picked], rng.random(size) < chance[picked]


def true_results(promise, world, size, repeats=1, draws=500):
    """For each draw of the examples, the true share answered alone, and the true share both alone and wrong."""
    rng, (scores, chance) = np.random.default_rng(size), WORLDS[world]
    results = []
    for number in range(draws):
        trust, wrong = (each.repeat(repeats) for each in draw(world, size, rng))
        grid_trust, grid_wrong = draw(world, size, rng)
        units = np.arange(size).repeat(repeats)
        threshold = calibrate(promise, trust, wrong, units, grid_trust, grid_wrong if number % 5 else None)
        alone = scores >= (np.inf if threshold is None else threshold)
        results.append((alone.mean(), (alone * chance).mean()))
    return np.array(results).T


@pytest.mark.parametrize(
    ("world", "size", "repeats", "least_alone"),
    [
        ("smooth", 1_000, 1, 0.55),
        ("smooth", 150, 5, 0.2),
        ("tied", 300, 1, 0.4),
        ("confidently wrong at the top", 1_000, 1, 0.6),
        ("nearly flawless", 60, 1, 0.6),
        ("just too bad everywhere", 300, 1, 0),
    ],
)
def test_max_error_is_broken_no_more_often_than_delta(world, size, repeats, least_alone):
    alone, risk = true_results(ERROR, world, size, repeats)
    assert (risk > ERROR.level * alone).mean() <= ERROR.delta
    assert alone.mean() >= least_alone


@pytest.mark.parametrize(("world", "size", "repeats"), [("smooth", 500, 1), ("smooth", 50, 4), ("tied", 100, 1)])
def test_max_risk_holds_on_average(world, size, repeats):
    alone, risk = true_results(RISK, world, size, repeats)
    assert risk.mean() <= RISK.level
    assert alone.mean() >= 0.4


def test_bounds_are_exact():
    upper, lower = upper_bound([0, 3], [45, 80], 0.1), lower_bound(3, 80, 0.1)
    assert binom.cdf([0, 3], [45, 80], upper) == pytest.approx(0.1)
    assert binom.sf(2, 80, lower) == pytest.approx(0.1)
    assert (upper_bound(0, 0, 0.1), upper_bound(5, 5, 0.1), lower_bound(0, 9, 0.1)) == (1, 1, 0)


@pytest.mark.parametrize(("size", "made"), [(0, False), (44, False), (45, True)])
def test_forty_five_flawless_rows_are_the_least_that_pass(size, made):
    trust, wrong = np.linspace(0.6, 0.9, size), np.zeros(size, bool)
    assert (calibrate(ERROR, trust, wrong, np.arange(size), trust, wrong) is not None) == made


def test_rows_that_are_never_answered_alone_count_only_among_all_inputs():
    trust, wrong = np.repeat([0.9, -np.inf], [20, 180]), np.arange(200) >= 17
    assert calibrate(ERROR, trust, wrong, np.arange(200), trust) is None
    assert calibrate(RISK, trust, wrong, np.arange(200), trust) < 0.9


@pytest.mark.parametrize("promise", [ERROR, RISK])
def test_a_threshold_keeps_clear_of_tied_scores(promise):
    trust, wrong = draw("tied", 3_000, np.random.default_rng(0))
    assert 0.51 < calibrate(promise, trust, wrong, np.arange(3_000), trust[::-1]) < 0.69


@pytest.mark.parametrize("promise", [ERROR, RISK])
def test_one_large_bad_group_is_not_outvoted_by_small_ones(promise):
    trust, wrong = np.repeat([0.9, 0.6], [300, 200]), np.repeat([False, True], [300, 200])
    assert calibrate(promise, trust, wrong, np.minimum(np.arange(500), 300), trust) > 0.6


def test_calibration_rows_harder_than_the_fit_rows_still_get_a_threshold():
    rng = np.random.default_rng(0)
    trust, wrong = draw("smooth", 3_000, rng)
    threshold = calibrate(ERROR, trust, wrong, np.arange(3_000), *draw("nearly flawless", 3_000, rng))
    assert 0.04 < WORLDS["smooth"][1][threshold <= FINE].mean() <= ERROR.level


def test_a_level_given_in_percent_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        Promise("max_error", 5)
