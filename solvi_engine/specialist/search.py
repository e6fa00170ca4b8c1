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
# The inputs of the decision that records a search. A check may not have one of these names.
_INPUTS = ("problem", "candidates", "stopped")


class Attempt(NamedTuple):
    """One candidate that was tried.

    Attributes:
        candidate: What the proposer offered.
        reasons: Why each failed check rejected it, by the check's name. It is empty if the candidate passed.
    """

    candidate: Any
    reasons: dict[str, str]


@dataclass(frozen=True)
class Found:
    """The result of a search.

    Attributes:
        candidate: The candidate that passed every check, or None if a person has to decide.
        attempts: Every candidate that was tried, in order.
        decision: The decision that records the search.
    """

    candidate: Any
    attempts: list[Attempt]
    decision: Decision

    @property
    def ok(self) -> bool:
        """Whether a candidate passed."""
        return self.decision.by != "human"

    @property
    def why(self) -> str:
        """Which candidate passed, or why the search stopped without one."""
        return self.decision.why


class Search(System):
    """Tries a proposer's candidates until one passes every check, and otherwise hands the problem to a person.

    Each search is a decision whose input holds the candidates, so replay runs the checks and not the proposer.

    Args:
        proposer: A function `(problem, rejected)` that returns a candidate, yields several, or returns None to give up.
            `rejected` holds an `Attempt` for each earlier candidate.
        checks: Functions `(candidate, problem)` that return True to accept, or a text that says why not. Each needs a
            name of its own, so a lambda will not do.
        budget: The most candidates to try.
        question: The question that a reviewer sees when no candidate passes.
        name: The system's name in the workspace.
        storage: A workspace in which to record every search.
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
        """Search for a candidate that passes every check.

        Args:
            problem: Plain values by name. The proposer and the checks each get a copy.
        """
        problem, tried = as_case(problem), list[Attempt]()
        stopped = self._search(problem, tried)
        decision = self.ask({"problem": problem, "candidates": [each.candidate for each in tried], "stopped": stopped})
        attempts = attempts_of(decision.input, decision.facts)
        passed = [attempt.candidate for attempt in attempts if not attempt.reasons]
        return Found(passed[0] if passed else None, attempts, decision)

    def _search(self, problem: Case, tried: list[Attempt]) -> str:
        """Append each attempt to `tried`, and return the reason for stopping."""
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
        except Exception as error:  # a message from outside the engine may hold an API key
            return f"The proposer failed: {error if isinstance(error, SolviError) else type(error).__name__}"


def attempts_of(case: Case, facts: Mapping[str, Sequence[str | None]]) -> list[Attempt]:
    """Rebuild a search's attempts from the input (`case`) and the `facts` of its decision."""
    return [
        Attempt(candidate, {name: reason for name, reasons in facts.items() if (reason := reasons[place])})
        for place, candidate in enumerate(case["candidates"])
    ]


def _reason(check: Check, candidate: Any, problem: Case) -> str | None:
    """Why the check rejects the candidate, or None. Only True passes, so a check that raises rejects."""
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
