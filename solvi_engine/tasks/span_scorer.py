"""Scores every question about a document in one pass: the best passage, or “not stated”."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from solvi_engine.core.decision import DecisionTrace, Verdict, to_person
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Question
from solvi_engine.core.quotes import Quote
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack
from solvi_engine.heads.clauses import ABSENT, FOUND, Finder
from solvi_engine.progress import Progress, no_progress
from solvi_engine.tasks.profile import Binner, Profile
from solvi_engine.tasks.scorer import Scored


class SpanScorer:
    """`rare` holds the places of the questions that too few training documents answer."""

    def __init__(
        self, questions: Sequence[Question], rare: frozenset[int], profile: Profile, head: Head, finder: Finder
    ) -> None:
        self.questions, self._rare, self.head, self.finder = tuple(questions), rare, head, finder
        self.inputs, self.profiles, self._binner = [profile.column.name], (profile,), Binner([profile])
        self._read = lru_cache(2)(finder.read)  # the slow path asks about a document just after it was scored

    def dump(self) -> tuple[bytes, bytes]:
        return self.head.dump(), pack(self.finder.to_data())

    def passages(self, text: str, question: int, most: int) -> list[str]:
        """The best first."""
        spans, scores = self._read(text)
        return [text[slice(*spans[at])] for at in np.argsort(-scores[:, question], kind="stable")[:most]]

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = no_progress) -> Scored:
        (source,), scored, signal = self.inputs, Scored([], [], [], np.zeros(0)), []
        for place, trace in enumerate(traces):
            progress(f"Read {place:,} of {len(traces):,} documents", 0.9 * place / len(traces))
            text = trace.input.get(source)
            if len(trace.answers) == len(self.questions):
                continue
            if not isinstance(text, str) or not text.strip():
                why = f"The document “{source}” is missing, empty or not a text."
                trace.answers = {q.name: trace.answers.get(q.name) or to_person("missing", why) for q in self.questions}
                continue
            seen, verdicts = self._binner.bins([text]), self._verdicts(text)
            if oddities := self._binner.oddities([text], seen):
                for verdict in verdicts:
                    verdict.hand_over("uncovered", oddities)
            signal.append(np.mean([verdict.trust or 0 for verdict in verdicts]))
            trace.answers = {
                q.name: trace.answers.get(q.name, v) for q, v in zip(self.questions, verdicts, strict=True)
            }
            scored.places.append(place)
            scored.bins.append(seen)
            scored.verdicts.extend(trace.answers.values())
        return Scored(scored.places, scored.verdicts, scored.bins, np.array(signal))

    def _verdicts(self, text: str) -> list[Verdict]:
        spans, scores = self._read(text)
        chances = self.finder.chances(self.head, self.finder.rows(scores))
        verdicts = []
        for kind, (best, chance) in enumerate(zip(scores.argmax(axis=0), chances.tolist(), strict=True)):
            start, end = spans[best]
            quote = Quote(text[start:end], start, end, self.inputs[0])
            candidates = ((NOT_STATED, round(chance[ABSENT], 4)), (quote.text, round(chance[FOUND], 4)))
            trust = round(max(chance[ABSENT], chance[FOUND]), 6)
            verdict = Verdict("human", "", None, None, candidates, trust, passage=(start, end, len(spans)))
            if chance[FOUND] > chance[ABSENT]:
                verdict.candidates, verdict.quote = candidates[::-1], quote
                if kind in self._rare:
                    verdict.hand_over("rare", "Too few examples state this for a quote to be given alone.")
            verdicts.append(verdict)
        return verdicts
