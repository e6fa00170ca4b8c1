"""The machine's labels for a job's rows: a model's that learns from the team, or someone else's."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import logit

from solvi_engine.core.decision import Case
from solvi_engine.core.questions import Answer, Option
from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.heads.pool import Pool
from solvi_engine.labelling.records import LabellingBody
from solvi_engine.labelling.state import JobState
from solvi_engine.progress import Progress
from solvi_engine.promise.sample_size import fit_risks
from solvi_engine.tables.documents.original import why_unreadable
from solvi_engine.tables.values import reader
from solvi_engine.tasks.score_reader import ScoreReader
from solvi_engine.training.fitting import leniently

Said = Mapping[int, tuple[Option, float]]  # by row: an LLM's answer and its confidence

SUGGESTIONS = 3
LEAST_LABELS = 20  # Fewer say nothing of how good the model is.
MOST_LABELS = 4_000  # A fit takes cubic time, and reviewers must not run out of cases meanwhile.
DOUBTFUL = 0.4  # The two likeliest answers are less than this apart.
LLM_LABELS = 2_000  # are learned from at first. Each label from a person takes the place of two.


class Guesses(NamedTuple):
    """Arrays with an entry for each row. A row that the machine cannot label has no `top` answer, which is -1."""

    answers: Sequence[Option]
    top: Ints  # (rows, SUGGESTIONS): places among the `answers`, its own first
    chances: Floats  # of those
    doubts: Floats  # as log odds; they order the rows
    risks: Floats  # (scenarios, rows): the estimated chance that its answer is wrong
    strays: Mapping[int, str] = {}  # as in `Pool`

    def suggestions(self, row: int) -> tuple[tuple[Option, float], ...]:
        pairs = zip(self.top[row].tolist(), self.chances[row].tolist(), strict=True)
        return tuple((self.answers[at], round(chance, 3)) for at, chance in pairs if at >= 0)


class Guesser(Protocol):
    @property
    def learning_rate(self) -> float:
        """For planning: mistakes are taken to fall as the number of labels to the power of minus this."""

    def guess(self, state: JobState, said: Said, rng: np.random.Generator) -> Guesses | None:
        """None while there is too little to go by. Each labelled row is guessed without its own label."""

    def pick(
        self, state: JobState, count: int, to_come: float, guesses: Guesses | None, rng: np.random.Generator
    ) -> list[int]:
        """Which of the unasked rows people should label next, with about `to_come` labels expected of them."""


def guesser_for(job: LabellingBody, cases: Sequence[Case], progress: Progress) -> Guesser:
    if job.columns.scores:
        return TheirLabels(job, cases)
    columns = job.columns.read
    values = [leniently(reader(column), [case.get(column.name) for case in cases]) for column in columns]
    unreadable = [row for row, case in enumerate(cases) if why_unreadable(case)]
    return FileLearner(Pool(columns, list(zip(*values, strict=True)), progress, job.encoder), unreadable)


class FileLearner:
    def __init__(self, pool: Pool, unreadable: Sequence[int] = ()) -> None:
        self.pool, self._unreadable = pool, [*unreadable, *pool.strays]  # Only people label those rows.
        self.learning_rate = 0.5 if pool.has_text else 0.15

    def guess(self, state: JobState, said: Said, rng: np.random.Generator) -> Guesses | None:
        theirs = {row: state.naming(answer) for row, (answer, _) in said.items() if row not in state.erased}
        theirs = {row: answer for row, answer in theirs.items() if answer in state.naming.answers}
        spare = [row for row in theirs if row not in state.labels][: max(LLM_LABELS - 2 * len(state.labels), 0)]
        taught = state.labels | {row: theirs[row] for row in spare}
        if len(taught) < LEAST_LABELS:
            return None
        known = np.sort(rng.permutation(list(taught))[:MOST_LABELS])
        used = {*(taught[row] for row in known), *theirs.values()}
        places = {answer: at for at, answer in enumerate(each for each in state.naming.answers if each in used)}
        chances = self.pool.probabilities(known, np.array([places[taught[row]] for row in known]), len(places), rng)
        if theirs and len(places) > 1:
            _weigh_in(chances, {row: (places[answer], said[row][1]) for row, answer in theirs.items()}, places, state)
        top = np.argsort(-chances, axis=1, kind="stable")[:, :SUGGESTIONS]
        best = np.take_along_axis(chances, top, axis=1).astype(float)
        margins = best[:, 0] - best[:, 1] if len(places) > 1 else np.full(len(best), 1 - 2 / len(taught))
        # A row that was picked for its doubt stays harder than it looks later, so it tells only of doubtful rows.
        fair = {*takewhile(lambda row: row in state.items or row in state.erased, _random_order(state)), *state.sample}
        seen = [row for row in state.labels if row in fair or margins[row] < DOUBTFUL]
        top[self._unreadable], margins[self._unreadable] = -1, 0
        seen = [row for row in seen if top[row, 0] >= 0]
        guesses = _with_risks(list(places), top, best, logit(((1 - margins) / 2).clip(1e-9)), state, seen)
        return guesses._replace(strays=self.pool.strays)

    def pick(
        self, state: JobState, count: int, to_come: float, guesses: Guesses | None, rng: np.random.Generator
    ) -> list[int]:
        """The typical rows of groups among the doubtful ones, and a few at random to tell how good the model is."""
        unasked, at_random = set(state.unasked), count // (15 if self.pool.has_text else 5) if guesses else 0
        order = [row for row in _random_order(state) if row in unasked]
        rows = rng.permutation(order[at_random:])
        among = rows[np.argsort(-guesses.doubts[rows], kind="stable")[: 3 * count]] if guesses else rows[: 70 * count]
        groups = self.pool.clusters(among, count - at_random, int(rng.integers(2**31)))
        return [*dict.fromkeys([*(int(group[0]) for group in groups), *order[:at_random], *among.tolist()])][:count]


class TheirLabels:
    """Their answer is never changed."""

    learning_rate = 0.0

    def __init__(self, job: LabellingBody, cases: Sequence[Case]) -> None:
        assert job.columns.scores
        self._answers, places = job.answers, {answer: at for at, answer in enumerate(job.answers)}
        self._top, self._chances = np.full((len(cases), SUGGESTIONS), -1), np.zeros((len(cases), SUGGESTIONS))
        self._doubts = np.full(len(cases), np.inf)
        for row, said in enumerate(map(ScoreReader(job.columns.scores, Answer("choice", job.answers)).or_none, cases)):
            if said:
                for at, (answer, chance) in enumerate([said[:2], *said.others][:SUGGESTIONS]):
                    self._top[row, at], self._chances[row, at] = places[answer], chance
                rival = said.others[0][1] if len(said.others) > 1 else None
                doubt = -said.sureness if rival is None else logit(max((1 - said.confidence + rival) / 2, 1e-12))
                self._doubts[row] = doubt

    def guess(self, state: JobState, said: Said, rng: np.random.Generator) -> Guesses:
        seen = [row for row in state.labels if self._top[row, 0] >= 0]
        return _with_risks(list(map(state.naming, self._answers)), self._top, self._chances, self._doubts, state, seen)

    def pick(
        self, state: JobState, count: int, to_come: float, guesses: Guesses | None, rng: np.random.Generator
    ) -> list[int]:
        """The least sure. A third are spread over the rows that people seem bound to get, in case they are not."""
        rows = rng.permutation(state.unasked)
        rows = rows[np.argsort(-self._doubts[rows], kind="stable")]
        spread = np.linspace(count, min(0.75 * to_come, len(rows) - 1), count // 3 if to_come > 2 * count else 0)
        return [*dict.fromkeys(int(rows[int(at)]) for at in (*spread, *range(count)))][:count]


def _with_risks(
    answers: Sequence[Option], top: Ints, chances: Floats, doubts: Floats, state: JobState, seen: list[int]
) -> Guesses:
    wrong = np.array([state.labels[row] != answers[top[row, 0]] for row in seen], float)
    return Guesses(
        answers, top, chances, doubts, fit_risks(doubts, doubts[seen], wrong, bool(state.job.columns.scores))
    )


def _weigh_in(
    chances: Floats, said: Mapping[int, tuple[int, float]], places: Mapping[Option, int], state: JobState
) -> None:
    """Take each of the LLM's answers as evidence, as strong as people's labels have shown such answers to be."""
    rows, (answers, confidence) = np.array(list(said)), np.array(list(said.values())).T
    doubts, answers = -logit(confidence.clip(0.05, 0.9)), answers.astype(int)
    seen = np.flatnonzero(np.isin(rows, list(state.labels)))
    wrong = np.array([places.get(state.labels[rows[at]]) != answers[at] for at in seen], float)
    risks = fit_risks(doubts, doubts[seen], wrong, True).mean(axis=0).clip(0.01, 1 - 1 / len(places))
    chances[rows, answers] *= (1 - risks) / risks * (len(places) - 1)
    chances[rows] /= chances[rows].sum(axis=1, keepdims=True)


def _random_order(state: JobState) -> list[int]:
    return [*map(int, np.random.default_rng([state.job.seed, state.job.count]).permutation(state.job.count))]
