"""Scores cases with a head that tells classes apart."""

from collections.abc import Sequence
from operator import call, itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace, Verdict, to_person
from solvi_engine.core.language_names import language_name
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError
from solvi_engine.heads import Head, Scores
from solvi_engine.heads.head import Rows
from solvi_engine.progress import Progress, no_progress
from solvi_engine.tasks.example_use import FIT, ExampleUse
from solvi_engine.tasks.profile import Binner, Profile
from solvi_engine.tasks.scorer import Scored, features_of

MOST_CANDIDATES = 5  # as many as a reviewer takes in at a glance
OTHER_LANGUAGE = (
    "The text seems to be in {}, which the examples lack. To have such cases answered, add examples in that language "
    "and build again with the multilingual encoder."
)
_CHUNK = 1_024  # rows between reports of progress


class ProposedRows(NamedTuple):
    """What a model says of some rows."""

    verdicts: list[Verdict]
    rare: Sequence[Option | None]  # for each, the answer if that has too few examples
    scores: Scores


class ClassScorer:
    """The first `inputs` profiles are read from the case; by default, all."""

    _too_rare = "The likeliest answer, {}, has too few examples to be given alone."

    def __init__(
        self,
        question: str,
        classes: Sequence[Option],
        rare: frozenset[int],
        profiles: Sequence[Profile],
        head: Head,
        use: ExampleUse,
        inputs: int | None = None,
    ) -> None:
        self._question, self.classes, self._rare, self.head = question, classes, rare, head
        self.profiles, self._binner = tuple(profiles), Binner(profiles)
        self.inputs = self._weighed = [profile.column.name for profile in profiles[:inputs]]
        self._pick = itemgetter(*self.inputs, self.inputs[0])  # the spare name makes it a tuple for one column too
        self._readers = [profile.reader() for profile in profiles[:inputs]]
        self._fit_numbers, self._fit_labels = use.numbers[use.roles == FIT], use.labels[use.roles == FIT]

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = no_progress) -> Scored:
        """Put a verdict into every trace that the checks left open."""
        if len(traces) <= _CHUNK:
            return self._score(traces, 0)
        parts = []
        for start in range(0, len(traces), _CHUNK):
            progress(f"Decided {start:,} of {len(traces):,}", 0.9 * start / len(traces))
            parts.append(self._score(traces[start : start + _CHUNK], start))
        return Scored(
            [place for part in parts for place in part.places],
            [verdict for part in parts for verdict in part.verdicts],
            [bins for part in parts for bins in part.bins],
            np.concatenate([part.signal for part in parts]),
        )

    def dump(self) -> tuple[bytes, bytes]:
        return self.head.dump(), b""

    def shortlist(self, rows: Rows) -> list[Option]:
        """The answers that are worth offering for one row."""
        return list(self.classes)

    def _derive(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows for the profiles, and those for the head."""
        return rows, rows

    def rows_of(self, traces: Sequence[DecisionTrace]) -> tuple[list[int], Rows]:
        """The places of the open cases that can be read, and their values. Each other open one gets its verdict."""
        name = self._question
        places, rows = [], []
        for place, trace in enumerate(traces):
            if not trace.answers:
                case = features_of(trace)
                try:
                    rows.append(tuple(map(call, self._readers, self._pick(case))))
                    places.append(place)
                except (KeyError, InputError):
                    trace.answers[name] = self._unreadable(case)
        return places, rows

    def _score(self, traces: Sequence[DecisionTrace], first: int) -> Scored:
        name, (places, rows) = self._question, self.rows_of(traces)
        if not rows:
            return Scored([], [], [], np.zeros(0))

        profiled, read = self._derive(rows)
        (verdicts, rare, scores), bins = self._propose(read), list(map(self._binner.bins, profiled))
        languages = [""] * len(rows) if scores.other_languages is None else scores.other_languages.tolist()
        for place, verdict, row, seen, answer, language in zip(
            places, verdicts, profiled, bins, rare, languages, strict=True
        ):
            traces[place].answers[name] = verdict
            if oddities := self._binner.oddities(row, seen):
                verdict.hand_over("uncovered", oddities)
            elif language:
                verdict.hand_over("uncovered", OTHER_LANGUAGE.format(language_name(language)))
            elif answer is not None:
                verdict.hand_over("rare", self._too_rare.format(shown(answer)))
        similarity = None if scores.similarities is None else scores.similarities[:, 0]
        signal = next(signal for signal in (scores.familiarity, similarity, scores.trust) if signal is not None)
        return Scored([first + place for place in places], verdicts, bins, signal)

    def _propose(self, rows: Rows) -> ProposedRows:
        scores, options, verdicts = self.head.predict(rows), self.classes, []
        ranks, chances = _ranked(scores.probabilities, MOST_CANDIDATES)
        for rank, chance, trust in zip(ranks, chances, scores.trust.astype(float).round(6).tolist(), strict=True):
            candidates = [(options[rank[0]], chance[0]), (options[rank[1]], chance[1])]
            if len(rank) > 2:
                candidates += [(options[index], p) for index, p in zip(rank[2:], chance[2:], strict=True) if p >= 0.005]
            verdicts.append(Verdict("human", "", None, None, tuple(candidates), trust))
        likeliest = [rank[0] for rank in ranks]
        self._add_weighed(verdicts, rows, self.head.weights(rows, likeliest, scores))
        self._add_nearest(verdicts, scores)
        return ProposedRows(verdicts, [options[at] if at in self._rare else None for at in likeliest], scores)

    def _add_weighed(self, verdicts: list[Verdict], rows: Rows, weights: NDArray[np.floating] | None) -> None:
        if weights is not None:
            names = self._weighed
            for verdict, row, rank, weight in zip(verdicts, rows, *_ranked(weights, 3), strict=True):
                verdict.weighed = {names[i]: _brief(row[i]) for i, pull in zip(rank, weight, strict=True) if pull > 0}

    def _add_nearest(self, verdicts: list[Verdict], scores: Scores) -> None:
        if scores.neighbours is not None:
            numbers, labels = (each[scores.neighbours].tolist() for each in (self._fit_numbers, self._fit_labels))
            for verdict, near, near_labels in zip(verdicts, numbers, labels, strict=True):
                examples = dict(zip(near, near_labels, strict=True))
                verdict.nearest = tuple(examples)
                verdict.nearest_labels = tuple(_brief(self.classes[label]) for label in examples.values())

    def _unreadable(self, case: Case) -> Verdict:
        if missing := [name for name in self.inputs if name not in case]:
            names = listed(f"“{name}”" for name in missing)
            return to_person(
                "missing", f"The input {names} is missing." if len(missing) == 1 else f"The inputs {names} are missing."
            )
        whys = []
        for name, read in zip(self.inputs, self._readers, strict=True):
            try:
                read(case[name])
            except InputError as error:
                whys.append(f"The input “{name}” cannot be read: {error}.")
        return to_person("missing", " ".join(whys[:3]))


def _ranked(table: NDArray[np.floating], most: int) -> tuple[list[list[int]], list[list[float]]]:
    """For each row, the places of its largest values, and those values."""
    order = (-table).argsort(axis=1, kind="stable")[:, :most]
    values = table.take(order) if len(table) == 1 else table[np.arange(len(table))[:, None], order]  # take is quicker
    return order.tolist(), values.astype(float).round(4).tolist()


def _brief(value: object) -> str:
    if type(value) is str and len(value) > 40:
        return value[:39] + "…"
    return "blank" if value is None else str(value)
