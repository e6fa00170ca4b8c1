"""Scores cases that bring the answer of someone else's model with them. It adds only a trust."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from solvi_engine.core.decision import Case, DecisionTrace, Verdict, to_person
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError
from solvi_engine.heads import Head
from solvi_engine.progress import Progress, no_progress
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tasks.class_scorer import MOST_CANDIDATES
from solvi_engine.tasks.mistake_signal import Signal
from solvi_engine.tasks.profile import Binner, Profile
from solvi_engine.tasks.score_reader import ModelResult, ScoreReader
from solvi_engine.tasks.scorer import Scored, features_of
from solvi_engine.tasks.trust_curve import Floats, TrustCurve, trust_of

NEW_MODEL = "new_model"  # the cause of a hand-over
# What the monitor watches where no one column holds it.
ANSWER, CONFIDENCE = Column("your model's answer", "category"), Column("your model's confidence", "number")
_CHUNK = 1_024  # rows between reports of progress


class Weighing(msgspec.Struct, frozen=True):
    """From what one version of the model says to a trust."""

    curve: TrustCurve
    signal: Signal | None = None


class _Read(NamedTuple):
    place: int
    version: int
    said: ModelResult
    row: tuple[Value, ...]  # a value for each profile


class OwnScorer:
    """Its profiles are those of the scores' columns, then of the columns that the `head` reads, then its own."""

    def __init__(
        self,
        question: str,
        classes: Sequence[Option],
        rare: frozenset[int],
        reader: ScoreReader,
        versions: Sequence[str],
        weighings: Sequence[Weighing],
        profiles: Sequence[Profile],
        head: Head,
    ) -> None:
        self._question, self._rare, self.reader, self.head = question, rare, reader, head
        self._classes = {option: place for place, option in enumerate(classes)}
        self._versions, self.weighings = {name: at for at, name in enumerate(versions)}, tuple(weighings)
        self.profiles, self._binner = tuple(profiles), Binner(profiles)
        own = len(reader.scores.columns)
        inputs = len(profiles) - len(derived_columns(reader))
        self.inputs = [profile.column.name for profile in profiles[:inputs]]
        self._others = slice(own, inputs)
        self._readers = {profile.column.name: profile.reader() for profile in profiles[self._others]}

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = no_progress) -> Scored:
        """Put a verdict into every trace that the checks left open."""
        cases = []
        for place, trace in enumerate(traces):
            if not trace.answers:
                if isinstance(found := self._read(place, features_of(trace)), Verdict):
                    trace.answers[self._question] = found
                else:
                    cases.append(found)
        trusts, plain = np.zeros((2, len(cases)))
        for start in range(0, len(cases), _CHUNK):
            if len(cases) > _CHUNK:
                progress(f"Decided {start:,} of {len(cases):,}", 0.9 * start / len(cases))
            for version in {case.version for case in cases[start : start + _CHUNK]}:
                own = [at for at, case in enumerate(cases[start : start + _CHUNK], start) if case.version == version]
                trusts[own], plain[own] = self._trusts(self.weighings[version], [cases[at] for at in own])
        bins, verdicts = [self._binner.bins(case.row) for case in cases], []
        for case, seen, trust in zip(cases, bins, trusts.round(8).tolist(), strict=True):
            verdict = Verdict("human", "", None, None, self._candidates(case.said, trust), trust)
            if oddities := self._binner.oddities(case.row, seen):
                verdict.hand_over("uncovered", oddities)
            elif self._classes[case.said.answer] in self._rare:
                verdict.hand_over("rare", f"The answer {shown(case.said.answer)} is never given alone.")
            traces[case.place].answers[self._question] = verdict
            verdicts.append(verdict)
        return Scored([case.place for case in cases], verdicts, bins, plain)

    def dump(self) -> tuple[bytes, bytes]:
        return self.head.dump(), msgspec.json.encode(self.weighings)

    def _read(self, place: int, case: Case) -> _Read | Verdict:
        """Another version's case is kept from the monitor, where its other scores would stop the calibrated ones."""
        try:
            name, said = self.reader.version(case), self.reader.read(case)
        except InputError as error:
            return to_person("missing", f"Your model's result cannot be read: {error}")
        if name is not None and name not in self._versions:
            why = f"Version {shown(name)} of your model has not proved itself yet. The promise was set for"
            return Verdict(
                "human",
                f"{why} {listed(self._versions)}.",
                None,
                NEW_MODEL,
                ((said.answer, round(said.confidence, 4)),),
            )
        others = []
        for column, read in self._readers.items():
            try:
                others.append(read(case[column]))
            except KeyError:
                return to_person("missing", f"The input “{column}” is missing.")
            except InputError as error:
                return to_person("missing", f"The input “{column}” cannot be read: {error}.")
        own, derived = watched_values(self.reader, case, said)
        return _Read(place, self._versions.get(name or "", 0), said, (*own, *others, *derived))

    def _trusts(self, weighing: Weighing, cases: Sequence[_Read]) -> tuple[Floats, Floats]:
        """With all that is known, and by the model's sureness alone."""
        logits = base = weighing.curve([case.said.sureness for case in cases])
        if weighing.signal:
            answers = np.array([self._classes[case.said.answer] for case in cases])
            logits = weighing.signal.logits(self.head, [case.row[self._others] for case in cases], answers, base)
        return trust_of(logits), trust_of(base)

    def _candidates(self, said: ModelResult, trust: float) -> tuple[tuple[Option, float], ...]:
        """With the model's own probabilities, where it gives any."""
        scores = self.reader.scores
        gives_chances = scores.probabilities or scores.scale in ("probability", "percent", "log")
        others = [(answer, round(p, 4)) for answer, p in said.others[: MOST_CANDIDATES - 1] if p >= 0.005]
        return (said.answer, round(said.confidence if gives_chances else trust, 4)), *others


def derived_columns(reader: ScoreReader) -> list[Column]:
    return [ANSWER] * (not reader.scores.answer) + [CONFIDENCE] * bool(reader.scores.probabilities)


def watched_values(reader: ScoreReader, case: Case, said: ModelResult) -> tuple[list[Value], list[Value]]:
    """For the scores' columns, and for the `derived_columns`. A probability is watched only through those."""
    scores, answer = reader.scores, str(said.answer)
    own: list[Value] = [answer] if scores.answer else []
    own += [reader.confidence_cell(case)] if scores.confidence else [0] * len(scores.probabilities)
    own += [reader.version(case)] if scores.version else []
    derived: dict[Column, Value] = {ANSWER: answer, CONFIDENCE: round(said.confidence, 9)}
    return own, [derived[column] for column in derived_columns(reader)]
