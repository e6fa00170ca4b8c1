"""What a slow path is asked about a document.

A function answers freely, and its answer is checked against the document. A back end picks from a list, so it cannot
misquote.
"""

from collections.abc import Mapping, Sequence

from solvi_engine.core.decision import Case
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.quotes import line_around
from solvi_engine.errors import InputError
from solvi_engine.heads.clauses import LONGEST
from solvi_engine.tasks.span_scorer import SpanScorer
from solvi_engine.tasks.task import SlowQuestion

RETRIEVED = 5  # passages that a slow path is shown: the right one is nearly always among them, and a call stays cheap
VALUES = 8  # the same for a field
SHOWN = RETRIEVED * LONGEST  # characters of a document that a back end gets with those; of more, the start and the end


def clause(scorer: SpanScorer, question: Question, case: Case, lists_only: bool) -> SlowQuestion:
    passages = scorer.passages(case[question.answer.source], question, RETRIEVED)
    if not lists_only:
        shown = {"question": question.name, "passages": passages}
        return SlowQuestion(question, shown, lambda answer: question.answer.require(answer, case))
    words = f"Which passage states this? If none does, answer “{NOT_STATED}”."
    return _picked(question, words, "passage", RETRIEVED, [(each, each) for each in passages], {})


def field(scorer: SpanScorer, question: Question, case: Case, lists_only: bool) -> SlowQuestion:
    text, kind = case[question.answer.source], question.answer
    lines = {
        each.answer: line_around(text, *each.span) for each in scorer.proposals(text, question, VALUES) if each.span
    }

    def checked(answer: Option) -> Option:
        """In the model's spelling, where that has the same value."""
        kind.quotes(answer, case)
        return next((own for own in lines if kind.agrees(own, answer)), answer)

    if not lists_only:
        shown = {"question": question.name, "document": text, "candidates": [*lines], "passages": [*lines.values()]}
        return SlowQuestion(question, shown, checked)
    words = f"Which candidate is it? If the document does not state it, answer “{NOT_STATED}”."
    offered = [(f"{answer} (in “{line}”)", answer) for answer, line in lines.items()]
    document = text if len(text) <= SHOWN else f"{text[: SHOWN // 2]} […] {text[-SHOWN // 2 :]}"
    return _picked(question, words, "candidate", VALUES, offered, {"document": document})


def dearest(questions: Sequence[Question], texts: Sequence[str]) -> tuple[Question, list[Case]]:
    """Calls as large as those about these documents can be."""
    asked = Question(questions[0].name, questions[0].text, Answer.choice(range(VALUES + 1)))
    lines = [VALUES * 100 * (each.answer.kind == "field") for each in questions]
    return asked, [{"passages": text[:SHOWN], "lines": text[:size]} for size in lines for text in texts]


def _picked(
    question: Question, words: str, noun: str, most: int, offered: Sequence[tuple[str, str]], more: Mapping[str, str]
) -> SlowQuestion:
    """Each of `offered` is what is shown and the answer that it stands for. The options are the same for every case."""
    names = [f"{noun} {number}" for number in range(1, most + 1)]
    numbered = dict(zip(names, offered, strict=False))

    def meaning(answer: Option) -> Option:
        if answer != NOT_STATED and answer not in numbered:
            raise InputError(f"There is no {answer}.")
        return NOT_STATED if answer == NOT_STATED else numbered[str(answer)][1]

    asked = Question(question.name, f"{question.text}\n{words}", Answer.choice([*names, NOT_STATED]))
    return SlowQuestion(asked, {**more, **{name: shown for name, (shown, _) in numbered.items()}}, meaning)
