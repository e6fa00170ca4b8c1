"""Search through checks: a proposer offers candidates until one passes every hard check, or a person takes over."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, NamedTuple

from solvi_engine.core.catalog import Catalog, Step
from solvi_engine.core.decision import Case, Decision, Verdict, to_person
from solvi_engine.core.inputs import as_case
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import counted, shown
from solvi_engine.errors import DefinitionError, SolviError
from solvi_engine.ledger.values import pack, unpack
from solvi_engine.systems.system import Storage, System

Check = Callable[[Any, Case], object]
_INPUTS = ("problem", "candidates", "stopped")


class Attempt(NamedTuple):
    candidate: Any
    reasons: dict[str, str]  # by the name of each check that it failed


@dataclass(frozen=True)
class Found:
    candidate: Any  # it passed every check; None when a person has to decide
    attempts: list[Attempt]
    decision: Decision

    @property
    def ok(self) -> bool:
        return self.decision.by != "human"

    @property
    def why(self) -> str:
        return self.decision.why


class Search(System):
    """`proposer(problem, rejected)` returns a candidate, yields several, or returns None to give up.

    `check(candidate, problem)` returns True, or the reason why not. At most `budget` candidates are tried.
    A search is stored as a decision whose input holds the candidates, so replay runs the checks and not the proposer.
    """

    def __init__(
        self,
        proposer: Callable[[Case, list[Attempt]], Any],
        checks: Iterable[Check],
        *,
        budget: int = 20,
        question: str = "Which answer passes every check?",
        name: str = "search",
        storage: Storage | None = None,
    ) -> None:
        given = list(checks) if isinstance(checks, Iterable) else []
        if not callable(proposer) or not given or not all(map(callable, given)):
            raise DefinitionError("A search takes a proposer and a list of at least one check, all functions.")
        if type(budget) is not int or budget < 1:
            raise DefinitionError(f"budget is a number of candidates, from 1 up; got {shown(budget)}.")
        self.proposer, self.budget = proposer, budget
        self._checks = {getattr(check, "__name__", ""): check for check in given}
        if len(self._checks) < len(given) or {"", "<lambda>", "answer", "knowledge", *_INPUTS} & set(self._checks):
            raise DefinitionError("Each check is a function with a name of its own, which its rejections go by.")
        catalog = Catalog()
        for title, check in self._checks.items():
            catalog.steps[title] = Step(title, "fact", _over_all(check), _INPUTS[:2], {}, {}, False, {})
        catalog.steps["answer"] = Step("answer", "rule", _choose, (*_INPUTS[1:], *self._checks), {}, {}, False, {})
        super().__init__(
            catalog, [Question("answer", question, Answer.text())], name=name, storage=storage, inputs=_INPUTS
        )

    def run(self, problem: Mapping[str, Any]) -> Found:
        problem, tried = as_case(problem), list[Attempt]()
        stopped = self._search(problem, tried)
        decision = self.ask({"problem": problem, "candidates": [each.candidate for each in tried], "stopped": stopped})
        attempts = attempts_of(decision.input, decision.facts)
        passed = [attempt.candidate for attempt in attempts if not attempt.reasons]
        return Found(passed[0] if passed else None, attempts, decision)

    def _search(self, problem: Case, tried: list[Attempt]) -> str:
        """Fills `tried`, and says why it stopped."""
        try:
            while True:
                offered, before = self.proposer(deepcopy(problem), deepcopy(tried)), len(tried)
                for candidate in offered if isinstance(offered, Iterator) else [offered]:
                    if candidate is None:
                        break
                    candidate = unpack(pack(candidate))  # as it will be recorded
                    reasons = {name: _reason(check, candidate, problem) for name, check in self._checks.items()}
                    tried.append(Attempt(candidate, {name: reason for name, reason in reasons.items() if reason}))
                    if not tried[-1].reasons:
                        return "A candidate passed."
                    if len(tried) == self.budget:
                        return "The budget is spent."
                if len(tried) == before:
                    return "The proposer has no more candidates."
        except Exception as error:  # another's message may hold a key
            return f"The proposer failed: {error if isinstance(error, SolviError) else type(error).__name__}"


def attempts_of(case: Case, facts: Mapping[str, Sequence[str | None]]) -> list[Attempt]:
    """From the input and the facts of a search's decision."""
    return [
        Attempt(candidate, {name: reason for name, reasons in facts.items() if (reason := reasons[place])})
        for place, candidate in enumerate(case["candidates"])
    ]


def _reason(check: Check, candidate: Any, problem: Case) -> str | None:
    """Only True passes: a check that breaks, or forgets to return, rejects."""
    try:
        result = check(deepcopy(candidate), deepcopy(problem))
    except Exception as error:
        return f"The check raised {type(error).__name__}: {shown(error, 200)}"
    if type(result).__name__ in ("bool", "bool_"):  # numpy's too
        return None if result else (check.__doc__ or "The check failed.").strip()
    if isinstance(result, str) and result:
        return result
    return f"The check returned {shown(result)}, not True or a reason."


def _over_all(check: Check) -> Callable[..., list[str | None]]:
    def reasons(problem: Case, candidates: list[Any]) -> list[str | None]:
        return [_reason(check, candidate, problem) for candidate in candidates]

    return update_wrapper(reasons, check)  # so that the version has the check's own fingerprint


def _choose(candidates: list[Any], stopped: str, *by_check: list[str | None]) -> Verdict:
    for place, candidate in enumerate(candidates):
        if not any(reasons[place] for reasons in by_check):
            why = f"Candidate {place + 1} passed {counted(len(by_check), 'check')} and failed none."
            return Verdict("s2", why, Answer.text().find(candidate) or repr(candidate))
    return to_person("no_candidate", f"{counted(len(candidates), 'candidate')} tried, and none passed. {stopped}")
