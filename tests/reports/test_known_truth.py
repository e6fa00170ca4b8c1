"""The period's intervals and the search for weak spots, on synthetic draws whose truth is known. `-s` prints them."""

from collections import Counter

import numpy as np
import pytest

from solvi_engine.promise.limits import Limit
from solvi_engine.reporting.estimates import Seen, measure, mistakes
from solvi_engine.tables.grouping import Grouping
from solvi_engine.tasks.legend import Legend
from solvi_engine.training.groups import Measured
from solvi_engine.training.weak_spots import weak_spots

DRAWS = 1_000
LIMITS = [Limit("max_error", 0.05), Limit("max_risk", 0.05), Limit("max_missed", 0.2, "fraud")]
LIMITS += [Limit("max_wrong", 0.1, "fraud")]
# Each stretch of a stream: its cases, the chance of a spot check, and how often a case called "fine" is fraud.
STREAMS = {
    "steady": {"stretches": [(20_000, 0.03, 0.02)]},
    "short": {"stretches": [(400, 0.03, 0.1)]},
    "rare mistakes": {"stretches": [(30_000, 0.03, 0.002)]},
    "most are checked": {"stretches": [(300, 0.9, 0.05)]},
    "checked most when it does well": {"stretches": [(600, 0.03, 0.2), (1_000, 0.8, 0.01)]},
    "checked most when it does badly": {"stretches": [(10_000, 0.03, 0.01), (2_000, 0.3, 0.3)]},
    "reviewers skip the hard checks": {"stretches": [(20_000, 0.03, 0.03)], "skipped": (0.7, 0.02)},
    "the queue's tail is never reached": {"stretches": [(20_000, 0.03, 0.02)], "unreached": (0.1, 0.8)},
    "the queue's frauds are left": {"stretches": [(20_000, 0.03, 0.02)], "unreached": (0.4, 0.0)},
    "four questions fail together": {"stretches": [(4_000, 0.05, 0.05)], "together": 4},
}


def stream(draw, stretches, skipped=(0, 0), unreached=(0, 0), together=1):
    """What a report sees, and the true shares in the order of LIMITS. The pairs are chances: for hard cases, others."""
    seen, true, least = Counter(), Counter(), min(chance for _, chance, _ in stretches)
    for cases, chance, hidden in stretches:
        kinds = {("fine", "fine"): 0.8 * (1 - hidden), ("fine", "fraud"): 0.8 * hidden, ("fraud", "fraud"): 0.045}
        kinds |= {("fraud", "fine"): 0.005, (None, "fraud"): 0.05, (None, "fine"): 0.1}
        for (given, truth), count in zip(kinds, draw.multinomial(cases, list(kinds.values())), strict=True):
            true[given, truth] += count
            wrong, route = given not in (None, truth), "s1" if given else "human"
            drawn, weight = (draw.binomial(count, chance), 1 / chance) if given else (count, 1.0)
            left = draw.binomial(drawn, skipped[not wrong] if given else unreached[truth == "fine"])
            seen[Seen(0, route, given, "known", weight, together, truth, wrong)] += together * (drawn - left)
            seen[Seen(0, route, given, "unanswered", weight, together)] += together * left
            seen[Seen(0, route, given, "not drawn", 1 / least, together)] += together * (count - drawn)

    def among(given=("fine", "fraud", None), truth=("fine", "fraud")):
        return sum(count for kind, count in true.items() if kind[0] in given and kind[1] in truth)

    lost, false = true["fine", "fraud"], true["fraud", "fine"]
    wrong = (lost + false) / among(["fine", "fraud"]), (lost + false) / among()
    return +seen, (*wrong, lost / among(truth=["fraud"]), false / among(["fraud"]))


@pytest.mark.parametrize("name", STREAMS)
def test_the_intervals_cover_what_really_happened(name):
    covered, widths, errors = np.zeros((3, DRAWS, len(LIMITS)))
    for seed in range(DRAWS):
        seen, truths = stream(np.random.default_rng(seed), **STREAMS[name])
        for at, (limit, truth) in enumerate(zip(LIMITS, truths, strict=True)):
            share = measure(seen, limit)
            covered[seed, at], widths[seed, at] = share.low - 1e-9 <= truth <= share.high + 1e-9, share.high - share.low
            errors[seed, at] = np.nan if share.estimate is None else share.estimate - truth
            assert share.estimate is None or share.low <= share.estimate <= share.high
    print(f"\n{name}: covered {covered.mean(0)}, widths {widths.mean(0).round(3)}")
    assert covered.mean(0).min() >= 0.93  # 95%, less two standard errors of so many draws
    if name == "steady":  # They are no wider than they need be, and the estimates are not biased.
        assert widths.mean(0)[0] < 0.032 and np.abs(errors.mean(0)).max() < 0.01
    if name == "the queue's tail is never reached":
        assert np.isnan(errors[:, 2]).all() and not np.isnan(errors[:, 0]).any()


def test_the_mistakes_by_answer_add_up_to_all_mistakes():
    def alone(given, check, truth=None):
        return Seen(0, "s1", given, check, 20.0, 1, truth, truth not in (None, given))

    seen = {alone("fraud", "known", "fine"): 1, alone("fraud", "not drawn"): 69}
    seen |= {alone("fine", "known", "fraud"): 1, alone("fine", "known", "fine"): 19, alone("fine", "not drawn"): 330}
    assert mistakes(seen, "fraud").estimate == mistakes(seen, "fine").estimate == mistakes(seen).estimate / 2 == 20
    assert measure(seen, Limit("max_missed", 0.2, "fine")).estimate == pytest.approx(20 / 350)


SIZES = (2, 3, 5, 5, 8, 20, 40)
COLUMNS = [f"c{at}" for at in range(len(SIZES))]


def examples(seed, error_of, rows=3_000, repeats=1):
    """Seven columns of categories. `error_of` gives each row's true chance of a mistake from their codes."""
    draw = np.random.default_rng(seed)
    codes = [draw.integers(size, size=rows) for size in SIZES]
    labels, wrong = draw.integers(2, size=rows), draw.random(rows) < error_of(codes)
    groupings = {
        f"c{at}": Grouping(list(map(str, range(size))), codes[at].repeat(repeats), False)
        for at, size in enumerate(SIZES)
    }
    arrays = (each.repeat(repeats) for each in (np.arange(rows), labels, labels ^ wrong, np.ones(rows, bool)))
    return Measured(frozenset(), Legend(["a", "b"]), groupings, *arrays)


@pytest.mark.parametrize(("rows", "repeats"), [(3_000, 1), (800, 5)])
def test_the_search_does_not_cry_wolf_where_every_group_is_just_at_its_limits(rows, repeats):
    limits = [Limit("max_error", 0.05), Limit("max_missed", 0.05, "a")]
    alarms = [
        bool(weak_spots(examples(seed, lambda _: 0.05, rows, repeats), COLUMNS, limits).found) for seed in range(300)
    ]
    print(f"\nfalse findings in {sum(alarms)} of {len(alarms)} draws")
    assert np.mean(alarms) <= 0.05


def test_the_search_finds_a_weak_group_and_a_weak_pair_and_nothing_that_keeps_the_limit():
    def error_of(codes):
        return np.where((codes[0] == 1) & (codes[4] == 3), 0.2, np.where(codes[2] == 0, 0.11, 0.025))

    every = np.indices(SIZES[:5], sparse=True)
    truth, found, false = np.broadcast_to(error_of(every), SIZES[:5]), Counter(), 0
    for seed in range(300):
        spots = [
            spot.where
            for spot in weak_spots(examples(seed, error_of, 5_000), COLUMNS, [Limit("max_error", 0.05)]).found
        ]
        found.update(single={"c2": "0"} in spots, pair={"c0": "1", "c4": "3"} in spots or {"c4": "3"} in spots)
        within = (tuple(int(s[f"c{at}"]) if f"c{at}" in s else slice(None) for at in range(5)) for s in spots)
        false += any(truth[each].mean() <= 0.05 for each in within)
    print(f"\nfound {dict(found)}, false findings in {false} of 300 draws")
    assert min(found.values()) >= 285 and false <= 15
