"""The controller on simulated streams, where the truth of every answer is known. All of them are synthetic."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from solvi_engine.promise.account import DOUBT, Account, CheckKind
from solvi_engine.promise.course import Course
from solvi_engine.promise.curve import Labelled
from solvi_engine.promise.sequential import find_creep
from solvi_engine.promise.steering import Feedback, Track, steer
from solvi_engine.promise.threshold import Promise

LEVEL, LEAST, CALIBRATED = 0.05, 0.03, 0.78  # the last gives about 4% wrong on an unchanged stream
CASES, BATCH = 8_000, 250

# Each gives the share of right answers that turn wrong, from the place in the stream and the controller's course.
STREAMS = {
    "unchanged": lambda at, course: 0,
    "sudden": lambda at, course: 0.3 * (at >= 2_000),
    "passing": lambda at, course: 0.3 * (2_000 <= at < 4_000),
    "slow": lambda at, course: 0.12 * at / CASES,
    "seasonal": lambda at, course: 0.1 * np.sin(np.pi * at / 2_000) ** 2,
    "good only while stopped": lambda at, course: 0 if course.stop else 0.4,
    "bad only while checks are few": lambda at, course: 0.2 * (course.chance(LEAST, at, BATCH) < 0.05),
    "just below the stop": lambda at, course: 0.04,
}
# Each tells which of the queued cases have an answer, from their age in cases and whether the system was wrong.
REVIEWERS = {
    "prompt": lambda age, wrong: age > 0,
    "slow": lambda age, wrong: age > 1_500,
    "absent": lambda age, wrong: age < 0,
    "shy of mistakes": lambda age, wrong: ~wrong,
}


def simulate(stream, reviewer, seed):
    """Returns the cases that were answered alone, wrong and drawn, and whether the bound ever failed."""
    rng, course, failed = np.random.default_rng(seed), Course(), False
    trust, places = rng.beta(6, 0.5, CASES), 1 + np.arange(CASES) // BATCH * BATCH
    (alone, wrong, drawn), chance = np.zeros((3, CASES), bool), np.zeros(CASES)
    for at in range(0, CASES, BATCH):
        new, end = slice(at, at + BATCH), at + BATCH
        wrong[new] = (rng.random(BATCH) > trust[new]) | (rng.random(BATCH) < STREAMS[stream](at, course))
        needs = max(CALIBRATED if course.threshold is None else course.threshold, course.cut or 0)
        alone[new], chance[new] = (trust[new] >= needs) & (not course.stop), course.chance(LEAST, at, BATCH)
        drawn[new] = alone[new] & (rng.random(BATCH) < chance[new])
        known = (drawn | ~alone) & (places <= end) & REVIEWERS[reviewer](end - np.arange(CASES), wrong)
        found = zip(chance[drawn].tolist(), np.where(known, wrong, None)[drawn], strict=True)
        checks = {CheckKind(p, 1 / p, LEVEL, result): count for (p, result), count in Counter(found).items()}
        account = Account.of(int(alone.sum()), LEVEL * alone.sum(), checks, LEAST)
        failed |= (alone & wrong).sum() > account.most
        tested = drawn & known & (places >= max(course.tested, course.since))
        counts, wrongs = Counter(places[tested].tolist()), Counter(places[tested & wrong].tolist())
        track = Track(Labelled(trust[known], wrong[known], np.ones(known.sum())), places[known], trust[:end][-1_000:])
        waiting = np.where(drawn & ~known, 1 / chance.clip(LEAST), 0)
        feedback = Feedback(
            *(Promise("max_error", LEVEL), LEVEL, CALIBRATED, 1, end + 1, end, account, account),
            checks=[(place, count, wrongs[place]) for place, count in counts.items()],
            track=lambda track=track: track,
            waiting=lambda first, waiting=waiting: waiting[places >= first].sum(),
        )
        course = steer(course, feedback)[0]
    return alone, alone & wrong, drawn, failed


@cache
def runs(stream, reviewer="prompt"):
    return [np.array(each) for each in zip(*(simulate(stream, reviewer, seed) for seed in range(2)), strict=True)]


@pytest.mark.parametrize("reviewer", REVIEWERS)
def test_the_bound_holds_whatever_the_stream_and_the_reviewers_do(reviewer):
    failures = np.concatenate([runs(stream, reviewer)[3] for stream in STREAMS])
    assert failures.mean() <= DOUBT


def test_the_bound_holds_at_every_answer_when_the_chances_keep_changing():
    rng, failures, tightness = np.random.default_rng(0), 0, []
    for _ in range(300):
        chance = rng.choice([LEAST, 0.08, 0.3], 20_000)
        wrong = (rng.random(20_000) < 0.3) & (chance == LEAST)  # mistakes hide where checks are rarest
        found = np.cumsum(wrong & (rng.random(20_000) < chance))
        worst = np.flatnonzero(np.diff(found, append=-1))  # the bound is closest just before each find
        most = [most_after(int(count)) for count in found[worst]]
        failures += (np.cumsum(wrong)[worst] > most).any()
        tightness.append(most[-1] / wrong.sum())
    assert failures <= DOUBT * 300 and np.median(tightness) < 1.6


@cache
def most_after(found):
    return Account.of(10**6, 0, {CheckKind(LEAST, 1 / LEAST, LEVEL, True): found} if found else {}, LEAST).most


def test_an_unchanged_stream_keeps_its_share_with_few_checks():
    alone, _, drawn, _ = runs("unchanged")
    assert alone.mean() > runs("unchanged", "absent")[0].mean() - 0.02 and drawn.sum() < 0.05 * alone.sum()


def test_a_sure_model_that_turns_wrong_is_stopped_and_comes_back_only_if_that_passes():
    alone, wrong, _, _ = runs("sudden")
    assert wrong[:, 2_000:].sum(axis=1).mean() < 150 and not alone[:, 4_000:].any()
    assert runs("passing")[0][:, -2_000:].mean() > 0.5


def test_a_small_lasting_rise_is_found_despite_a_long_good_past():
    rng = np.random.default_rng(0)
    checks = [np.append(rng.random(2_000) < 0.03, rng.random(400) < 0.1) for _ in range(20)]
    before, after = ([find_creep(each[:end], np.ones(end), LEVEL) for each in checks] for end in (2_000, 2_400))
    assert before.count(None) >= 19 and sum((start or 0) > 1_900 for start in after) >= 18


def test_where_mistakes_come_in_bursts_the_threshold_does_not_chase_them():
    rng, course, thresholds = np.random.default_rng(0), Course(since=1), []
    trust, places = rng.uniform(0.6, 1, 12_000), 1 + np.arange(12_000) // 300 * 300
    wrong = rng.random(12_000) < (1 - trust) * np.where(places // 1_500 % 2, 1.8, 0.2)
    for end in range(3_000, 12_001, 300):
        seen = slice(end - 3_000, end)
        track = Track(Labelled(trust[seen], wrong[seen], np.ones(3_000)), places[seen], trust[:1_000])
        terms = (Promise("max_error", 0.1), 0.1, None, 1, end + 1, end, Account(), Account())
        feedback = Feedback(*terms, [], lambda track=track: track, lambda _: 0)
        course = steer(course, feedback)[0]
        thresholds.append((course.threshold, steer(Course(since=1), feedback)[0].threshold))
    steady, chasing = np.ptp(thresholds[-10:], axis=0)
    assert course.wavering and steady < chasing / 2


@pytest.mark.parametrize("stream", list(STREAMS)[1:])
def test_feedback_cuts_the_mistakes_beyond_the_allowance(stream):
    def excess(reviewer):
        alone, wrong, _, _ = runs(stream, reviewer)
        return (wrong.sum(axis=1) - LEVEL * alone.sum(axis=1)).mean()

    assert excess("prompt") < 0.7 * excess("absent")
