"""A model that answers every span question about a document, in one decision."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
import numpy as np

from solvi_engine.core.decision import Case, DecisionTrace, Verdict, to_person
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.quotes import Quote
from solvi_engine.errors import InputError
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack
from solvi_engine.heads.clauses import ABSENT, ELSEWHERE, FOUND, Finder, Span
from solvi_engine.learn.examples import Example
from solvi_engine.learn.model import FIT, RARE, Model, Scored, SlowQuestion, Usage
from solvi_engine.learn.profile import Profile
from solvi_engine.progress import Progress, no_progress

RETRIEVED = 5  # passages that a slow path is shown
OUTCOMES = {ABSENT: NOT_STATED, FOUND: "stated", ELSEWHERE: "another passage"}


@lru_cache(4)
def marks_of(label: Option) -> list[list[Span]]:
    """A document's label holds the offsets of its labelled spans, for each question in turn."""
    return msgspec.json.decode(str(label), type=list[list[Span]])


class ClauseModel(Model):
    """Each question has three classes in the report: not stated, stated, and a quote of another passage."""

    def __init__(
        self, questions: Sequence[Question], profile: Profile, head: Head, usage: Usage, finder: Finder
    ) -> None:
        classes = [f"{question.name}: {outcome}" for question in questions for outcome in OUTCOMES.values()]
        super().__init__(questions[0], [profile], head, usage, classes)
        self.questions, self.finder = tuple(questions), finder
        self._kinds = {question.name: kind for kind, question in enumerate(questions)}
        self._read = lru_cache(2)(finder.read)
        stated = np.bincount(usage.labels[usage.roles == FIT], minlength=len(classes))[FOUND :: len(OUTCOMES)]
        self.rare = frozenset(len(OUTCOMES) * kind + FOUND for kind in np.flatnonzero(stated < RARE).tolist())

    def dump_reader(self) -> bytes:
        return pack(self.finder.to_data())

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = no_progress) -> Scored:
        (source,), scored, signal = self.names, Scored([], [], [], np.zeros(0)), []
        for place, trace in enumerate(traces):
            progress(f"Read {place:,} of {len(traces):,} documents", 0.9 * place / len(traces))
            text = trace.input.get(source)
            if len(trace.answers) == len(self.questions):
                continue
            if not isinstance(text, str) or not text.strip():
                why = f"The document “{source}” is missing, empty or not a text."
                trace.answers = {q.name: trace.answers.get(q.name) or to_person("missing", why) for q in self.questions}
                continue
            seen, verdicts = (self._placers[0](text),), self._verdicts(text)
            for verdict in verdicts if seen[0] in self._uncovered else ():
                verdict.cause, verdict.reason = "uncovered", self._oddities((text,), seen)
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
            quote = Quote(text[start:end], start, end, self.names[0])
            candidates = ((NOT_STATED, round(chance[ABSENT], 4)), (quote.text, round(chance[FOUND], 4)))
            why = f" Of {len(spans):,} passages, the one at characters {start:,} to {end:,} is most like the examples."
            verdict = Verdict("human", why, None, None, candidates, round(max(chance[ABSENT], chance[FOUND]), 6))
            if chance[FOUND] > chance[ABSENT]:
                verdict.candidates, verdict.quote = candidates[::-1], quote
                if len(OUTCOMES) * kind + FOUND in self.rare:
                    verdict.cause, verdict.reason = "rare", "Too few examples state this for a quote to be given alone."
            verdicts.append(verdict)
        return verdicts

    def class_of(self, answer: Option, trace: DecisionTrace, question: Question, example: Example) -> int:
        kind = self._kinds[question.name]
        if answer == NOT_STATED:
            return len(OUTCOMES) * kind + ABSENT
        marks = marks_of(example.label)[kind]
        quotes = self._quotes(answer, trace, question)
        right = quotes and all(any(q.start < end and start < q.end for start, end in marks) for q in quotes)
        return len(OUTCOMES) * kind + (FOUND if right or not marks else ELSEWHERE)

    def pose(self, question: Question, trace: DecisionTrace, shown: Case, lists_only: bool) -> SlowQuestion:
        """A function quotes freely, and is checked. A back end picks a passage, so it cannot misquote."""
        text = trace.input[self.names[0]]
        spans, scores = self._read(text)
        order = np.argsort(-scores[:, self._kinds[question.name]], kind="stable")[:RETRIEVED]
        passages = [text[slice(*spans[at])] for at in order]
        if not lists_only:
            case = {"question": question.name, "passages": passages}
            return SlowQuestion(question, case, lambda answer: question.answer.require(answer, trace.input))
        names = [f"passage {number}" for number in range(1, RETRIEVED + 1)]
        words = f"{question.text}\nWhich passage states this? If none does, answer “{NOT_STATED}”."
        numbered = dict(zip(names, passages, strict=False))

        def passage(answer: Option) -> Option:
            if answer != NOT_STATED and answer not in numbered:
                raise InputError(f"There is no {answer}.")
            return str(numbered.get(str(answer), NOT_STATED))

        return SlowQuestion(
            Question(question.name, words, Answer.choice([*names, NOT_STATED])), dict(numbered), passage
        )

    def settle(self, traces: Sequence[DecisionTrace], scored: Scored) -> None:
        for trace in (traces[place] for place in scored.places):
            for question in self.questions:
                verdict = trace.answers[question.name]
                if verdict.by == "s2" and verdict.answer is not None:
                    verdict.quote = next(iter(self._quotes(verdict.answer, trace, question)), None)
                    if not verdict.quote and verdict.answer != NOT_STATED:
                        verdict.by, verdict.answer, verdict.cause = "human", None, "quote"
                        verdict.reason = "System 2's quote is not in the document."

    def _quotes(self, answer: Option, trace: DecisionTrace, question: Question) -> list[Quote]:
        own = trace.answers.get(question.name)
        if own and own.quote and own.quote.text == answer:
            return [own.quote]
        try:
            return question.answer.quotes(answer, trace.input)
        except InputError:
            return []
