"""A system of the workspace, asked as if it were a back end."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from solvi_engine.core.decision import Case, Decision, Verdict
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import listed, shown, suggestion
from solvi_engine.slow.backend import Ask, BackendResult, Call, Reading
from solvi_engine.slow.contract import ContractError, RequestQuestion
from solvi_engine.systems.system import System


def case_for(system: System, state: object) -> Case:
    """A text will do for a system that reads one input."""
    if isinstance(state, Mapping):
        return dict(state)
    inputs = list(dict.fromkeys([*system.plan.inputs, *system.required]))
    if not isinstance(state, str) or len(inputs) != 1:
        raise ContractError(("state",), f"“{system.name}” takes an object with {listed(inputs, 20) or 'no fields'}.")
    return {inputs[0]: state}


def widened(system: System, questions: Mapping[str, RequestQuestion]) -> dict[str, RequestQuestion]:
    """The questions, each choice with the system's further answers added: labelled examples may lack a rare one."""
    wide = dict(questions)
    for name, posed in questions.items():
        own, ask = _own_question(system, name, len(questions)), posed.ask
        found = _options(own, ask)
        if ask.question.answer.kind == "choice" and any(option is not None for option in found):
            more = [str(option) for option in own.answer.options if option not in found]
            question = replace(ask.question, answer=Answer("choice", (*ask.options, *more)))
            wide[name] = replace(posed, ask=Ask(question, (*ask.descriptions, *[""] * len(more))))
    return wide


class SystemReader:
    """Matches a request's questions with the system's own, before anything is decided."""

    def __init__(self, system: System, questions: Mapping[str, RequestQuestion]) -> None:
        self._system = system
        self._matches = [_match(system, name, posed, len(questions)) for name, posed in questions.items()]

    def result(self, decision: Decision, *, guess: bool = False) -> BackendResult:
        """A case that goes to a person gets even probabilities, or with `guess`, the system's candidates."""
        readings = [_reading(decision[question], options, guess) for question, options in self._matches]
        calls = [Call(self._system.name, "")]
        replies = [] if decision.repeated else [each.slow for each in decision.verdicts.values() if each.slow]
        # A decision keeps one figure for input and output. Nearly all of it is input.
        calls += [Call("", "", reply.tokens, 0, reply.cost, reply.estimated) for reply in replies]
        return BackendResult(readings, calls)


def _own_question(system: System, name: str, asked: int) -> Question:
    own = {question.name: question for question in system.questions}
    if asked == len(own) == 1:
        return system.questions[0]
    if name not in own:
        raise ContractError(("questions", name), f"“{system.name}” does not answer it. {suggestion(name, own)}")
    return own[name]


def _match(system: System, name: str, posed: RequestQuestion, asked: int) -> tuple[Question, list[Option | None]]:
    """The system's question, and its option for each of the request's."""
    question, place = _own_question(system, name, asked), ("questions", name)
    if posed.policy:
        raise ContractError((*place, "conditions"), f"“{system.name}” runs its own checks and takes no conditions.")
    options = _options(question, posed.ask)
    if missing := [shown(option) for option in question.answer.options if option not in options]:
        raise ContractError((*place, "criteria"), f"“{system.name}” may also answer {listed(missing)}.")
    return question, options


def _options(question: Question, ask: Ask) -> list[Option | None]:
    if ask.question.answer.kind == question.answer.kind == "score" and len(ask.options) == len(question.answer.options):
        return list(question.answer.options)
    # A noul may be spelt yes or true, and a level is known by its description or its number.
    spellings = (ask.options, ask.keys, ask.descriptions)
    found = [[question.answer.find(word) for word in words] for words in spellings]
    return max(found, key=lambda options: len(set(options) - {None}))


def _reading(verdict: Verdict, options: Sequence[Option | None], guess: bool) -> Reading:
    meta: dict[str, Any] = {"answered_by": verdict.by, "candidates": [list(pair) for pair in verdict.candidates]}
    known = dict(verdict.candidates)
    if verdict.answer is None and not (guess and known):
        return Reading.of([1.0] * len(options), f"It went to a person. {verdict.why}", **meta)
    if verdict.answer is not None and (not known or verdict.candidates[0][0] != verdict.answer):
        known = {verdict.answer: 1.0}
    others = sum(option is not None and option not in known for option in options)
    rest = min(max(1 - sum(known.values()), 0.0) / max(others, 1), min(known.values()) * 0.999)
    weights = [0.0 if option is None else known.get(option, rest) for option in options]
    return Reading.of(weights, None, why=verdict.why, **meta)
