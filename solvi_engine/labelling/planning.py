"""Chooses a job's next cases: more to learn from, the sample that certifies, or the rows that it left to people."""

from typing import NamedTuple

import numpy as np

from solvi_engine.labelling.guessing import LEAST_LABELS, Guesser, Guesses
from solvi_engine.labelling.records import DraftBody
from solvi_engine.labelling.state import JobState, assess, delta_of, goal_of, sample_of
from solvi_engine.promise.sample_size import plan_sample

RETRY_GAIN = 0.8  # A new attempt must be expected to take at most this share of the labels that going on would.
PATIENCE = 0.05  # One more round comes before the sample if at most this share of it is expected to be wasted.


class NextRound(NamedTuple):
    rows: list[int]
    to_come: float | None  # labels from people, these included and those that wait left out
    draft: DraftBody | None = None  # if there is one, the rows are its sample


class Forecast(NamedTuple):
    labels: float
    draft: DraftBody | None  # if it is time for the sample


def round_size(state: JobState) -> int:
    """Small rounds teach more for each label, and large ones take fewer fits."""
    return max(min(max(state.size // 65, 30), 150), len(state.labels) // 15)


def least_stock(state: JobState) -> int:
    """With fewer free cases, the next round is prepared. Reviewers work on these meanwhile."""
    return max(round_size(state) // 3, 20)


def wanted_by_draft(state: JobState) -> list[int]:
    """The unasked rows that people must label under the draft, least sure first.

    Sampled rows that still wait are hoped to be right, so that nobody labels a row which the machine may yet keep.
    """
    draft = state.draft
    assert draft
    hoped = {**dict.fromkeys(state.sample & state.waiting.keys(), (0, False)), **state.checks}
    unasked, found = set(state.unasked), assess(state.job, draft, hoped)
    kept = state.machine or (found.machine if found.holds else {})
    rows = (*sorted(unasked.difference(draft.order)), *reversed(draft.order))
    return [row for row in rows if row in unasked and row not in kept]


def next_round(state: JobState, guesser: Guesser, guesses: Guesses | None, rng: np.random.Generator) -> NextRound:
    size, unasked = round_size(state), state.unasked
    wanted = wanted_by_draft(state) if state.draft else None
    if wanted is not None and _is_sampling(state):
        return NextRound(wanted[:size], None)
    if guesses is None or len(state.labels) < LEAST_LABELS:
        return NextRound(guesser.pick(state, min(size, len(unasked)), 0, guesses, rng), None)
    forecast = _forecast(state, guesser, guesses, rng)
    if wanted is not None and (len(wanted) <= size or forecast.labels > RETRY_GAIN * len(wanted)):
        return NextRound(wanted[:size], len(wanted))
    if draft := forecast.draft:
        return NextRound([draft.order[at] for at in draft.sample], forecast.labels, draft)
    count = min(size, len(unasked), max(round(forecast.labels), 1))
    return NextRound(guesser.pick(state, count, forecast.labels, guesses, rng), forecast.labels)


def _is_sampling(state: JobState) -> bool:
    """A case that was skipped, or that waits for a second opinion, does not hold the others up."""
    return any(item.fresh and not item.skipped for row, item in state.waiting.items() if row in state.sample)


def _forecast(state: JobState, guesser: Guesser, guesses: Guesses, rng: np.random.Generator) -> Forecast:
    """Compares drawing the sample now with drawing it after more labels, which take the riskiest rows away."""
    rows = rng.permutation([row for row in state.unasked if guesses.top[row, 0] >= 0]).astype(int)
    order = rows[np.argsort(guesses.doubts[rows], kind="stable")]
    attempt, size = state.draft.attempt + 1 if state.draft else 1, round_size(state)
    risks, goal, delta = (
        guesses.risks[:, order],
        goal_of(state.job, state.size),
        delta_of(state.job, attempt),
    )

    def labels_after(more: int) -> float:
        shrinking = (1 + (len(state.waiting) + more) / len(state.labels)) ** -guesser.learning_rate
        return more + plan_sample(risks[:, : max(len(order) - more, 0)] * shrinking, goal, delta).labels

    now, unlabellable = plan_sample(risks, goal, delta), len(state.unasked) - len(order)
    later = min(map(labels_after, np.geomspace(size, max(len(order), size), 10).astype(int).tolist()))
    if not len(order) or (now.labels and (not now.design.sample or later <= now.labels + PATIENCE * size)):
        return Forecast(unlabellable + min(later, now.labels), None)
    frozen, labels = tuple(order.tolist()), tuple(guesses.top[order, 0].tolist())
    sample = sample_of(state.job.seed, attempt, frozen, now.design.sample)
    draft = DraftBody(state.seq, attempt, state.size, frozen, tuple(guesses.answers), labels, now.design.start, sample)
    return Forecast(unlabellable + now.labels, draft)
