"""Scores every question about a document in one pass: the best passage or value, or “not stated”."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from solvi_engine.core.decision import DecisionTrace, Verdict, to_person
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Question
from solvi_engine.core.quotes import Quote, line_around
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack
from solvi_engine.heads.arrays import Floats
from solvi_engine.heads.clauses import ABSENT, FOUND, Finder, Span
from solvi_engine.heads.field_ranker import OFFERED, FieldRanker, Proposal
from solvi_engine.progress import Progress, no_progress
from solvi_engine.tasks.profile import Binner, Profile
from solvi_engine.tasks.scorer import Scored


class SpanScorer:
    """The `finder` and its `head` serve all the clauses, if there are any, and each field has one of the `rankers`.

    `rare` holds the questions' names with the outcomes, stated or not, that too few training documents have.
    """

    def __init__(
        self,
        questions: Sequence[Question],
        rare: frozenset[tuple[str, int]],
        profile: Profile,
        head: Head,
        finder: Finder | None,
        rankers: Mapping[str, FieldRanker],
    ) -> None:
        self.questions, self._rare, self.head, self.finder, self.rankers = tuple(questions), rare, head, finder, rankers
        self.inputs, self.profiles, self._binner = [profile.column.name], (profile,), Binner([profile])
        self._clauses = [question.name for question in questions if question.name not in rankers]
        self._read = lru_cache(2)(self._scored_passages)  # the slow path asks about a document just after it was scored

    def dump(self) -> tuple[bytes, bytes]:
        fields = {"fields": {name: ranker.to_data() for name, ranker in self.rankers.items()}} if self.rankers else {}
        return self.head.dump(), pack((self.finder.to_data() if self.finder else {}) | fields)

    def passages(self, text: str, question: Question, most: int) -> list[str]:
        """For a clause, the best first."""
        spans, scores = self._read(text)
        order = np.argsort(-scores[:, self._clauses.index(question.name)], kind="stable")
        return [text[slice(*spans[at])] for at in order[:most]]

    def proposals(self, text: str, question: Question, most: int) -> list[Proposal]:
        """For a field, the best first."""
        return self.rankers[question.name].propose(question.answer.notation, text, most)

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
        verdicts = dict(zip(self._clauses, self._clause_verdicts(text), strict=True))
        for question in self.questions:
            if question.name in self.rankers:
                verdicts[question.name] = self._field_verdict(text, question)
            verdict = verdicts[question.name]
            if not verdict.cause and (question.name, FOUND if verdict.quote else ABSENT) in self._rare:
                few = "state this for a quote" if verdict.quote else f"lack this for “{NOT_STATED}”"
                verdict.hand_over("rare", f"Too few examples {few} to be given alone.")
        return [verdicts[question.name] for question in self.questions]

    def _field_verdict(self, text: str, question: Question) -> Verdict:
        best, *_ = proposals = self.proposals(text, question, OFFERED)
        candidates = tuple((each.answer, round(each.chance, 4)) for each in proposals)
        verdict = Verdict("human", "", None, None, candidates, round(min(best.chance, 1), 6), line="")
        if best.span:
            verdict.quote = Quote(text[slice(*best.span)], *best.span, self.inputs[0])
            verdict.line = line_around(text, *best.span)
        if best.is_doubtful:  # however low the threshold is
            verdict.hand_over(
                "no_candidate", "Nothing in the document looks enough like the answers among the examples."
            )
        return verdict

    def _scored_passages(self, text: str) -> tuple[list[Span], Floats]:
        assert self.finder
        return self.finder.read(text)

    def _clause_verdicts(self, text: str) -> list[Verdict]:
        if not self.finder:
            return []
        spans, scores = self._read(text)
        chances = self.finder.chances(self.head, self.finder.rows(scores))
        verdicts = []
        for best, chance in zip(scores.argmax(axis=0), chances.tolist(), strict=True):
            start, end = spans[best]
            quote = Quote(text[start:end], start, end, self.inputs[0])
            candidates = ((NOT_STATED, round(chance[ABSENT], 4)), (quote.text, round(chance[FOUND], 4)))
            trust = round(max(chance[ABSENT], chance[FOUND]), 6)
            verdict = Verdict("human", "", None, None, candidates, trust, passage=(start, end, len(spans)))
            if chance[FOUND] > chance[ABSENT]:
                verdict.candidates, verdict.quote = candidates[::-1], quote
            verdicts.append(verdict)
        return verdicts
