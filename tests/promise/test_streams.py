"""The statistical claims of the drift monitor and the spot checks, against known true rates."""

import numpy as np

from solvi_engine.promise.drift import Drift
from solvi_engine.promise.sequential import error_interval, find_surge

SHARES = np.array([0.5, 0.3, 0.15, 0.05, 0.0])


def first_alarm(rng, reference_rows, stream_shares, length, batch):
    drift = Drift.fit(rng.multinomial(reference_rows, SHARES), reference_rows, [(b, b + 1, 0.01) for b in range(5)])
    sums = drift.start()
    for number, counts in enumerate(rng.multinomial(batch, stream_shares, length // batch), 1):
        sums = drift.step(sums, counts, batch)
        if drift.alarms(sums):
            return number * batch, drift.alarms(sums)
    return None


def test_small_references_and_very_long_streams_raise_no_false_alarm():
    rng = np.random.default_rng(0)
    alarms = [first_alarm(rng, rows, SHARES, 1_000_000, 10_000) for rows in (40, 200, 5_000) for _ in range(100)]
    alarms += [first_alarm(rng, 200, SHARES, 5_000, 1) for _ in range(10)]
    assert sum(map(bool, alarms)) <= 3


def test_a_real_change_is_found_soon_and_in_the_right_place():
    after, where = first_alarm(np.random.default_rng(1), 2_000, [0.2, 0.1, 0.1, 0.6, 0], 1_000, 1)
    assert after < 100
    assert where == [3]


def test_the_interval_holds_at_every_look_at_once():
    rng, missed = np.random.default_rng(2), 0
    for rate in [0.01, 0.05, 0.3] * 60:
        wrong = np.cumsum(rng.random(1_000) < rate)
        intervals = [error_interval(int(wrong[n - 1]), n) for n in np.geomspace(1, 1_000, 40).astype(int)]
        missed += not all(low <= rate <= high for low, high in intervals)
    assert missed <= 0.05 * 180
    assert np.ptp(error_interval(50, 1_000)) < 0.05


def test_a_kept_promise_is_rarely_stopped():
    rng = np.random.default_rng(3)
    stops = [find_surge(rng.random(300) < 0.04, np.ones(300), 0.05).end for _ in range(300)]  # 10,000 answers each
    assert sum(stop is not None for stop in stops) <= 30


def test_a_long_good_past_does_not_hide_a_recent_break():
    rng = np.random.default_rng(4)
    wrong = np.append(rng.random(10_000) < 0.01, rng.random(60) < 0.4)
    surge = find_surge(wrong, np.ones(len(wrong)), 0.05)
    assert 9_980 <= surge.start <= 10_020 and surge.end
