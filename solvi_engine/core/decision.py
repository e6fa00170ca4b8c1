"""What a system gives back, and the trace of how it got there."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.core.quotes import Quote
from solvi_engine.core.wording import listed, suggestion
from solvi_engine.errors import InputError

By = Literal["s1", "s2", "check", "human"]
Status = Literal["passed", "failed", "skipped", "error"]
Case = dict[str, Any]
NEEDS_CALL = "slow path"  # a key of Trace.errors: running the case again would take a new call to System 2

# Why a case is with a person. The keys are stored; the words are shown.
CAUSES = {
    "unsure": "Not sure enough",
    "uncovered": "Unlike the examples",
    "rare": "Rare answer",
    "slow_failed": "System 2 failed",
    "no_promise": "No promise in force",
    "stopped": "System stopped",
    "spot_check": "Spot check",
    "label_wanted": "Label wanted",
    "reopened": "Reopened",
    "changed": "Its knowledge changed",
    "dispute": "Disputed fact",
    "approval": "Needs approval",
    "unknown_result": "Result not known",
    "check": "Sent by a check",
    "quote": "Quote not in the source",
    "no_candidate": "No candidate passed",
    "rival": "Another counterpart",
    "conflict": "Checks disagree",
    "missing": "Missing or unreadable input",
    "error": "A step failed",
}


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """What System 2 said. It is recorded, so that replay makes no call."""

    answer: Option | None = None
    confidence: float = 0.0
    model: str = ""
    text: str = ""
    error: str | None = None
    tokens: int = 0
    cost: float = 0.0


class Verdict(Struct, omit_defaults=True, gc=False):
    """The result for one question. With `by == "human"`, `answer` is None and `cause` is a key of CAUSES."""

    by: By
    why: str
    answer: Option | None = None
    cause: str | None = None
    candidates: tuple[tuple[Option, float], ...] = ()  # (answer, probability), likeliest first
    trust: float | None = None  # the score that is held against the promise's threshold
    nearest: tuple[int, ...] = ()  # numbers of the closest labelled examples
    spot_check: float | None = None  # drawn for a spot check, with this probability
    slow: Reply | None = None
    quote: Quote | None = None  # the checked evidence for the answer, or for the likeliest candidate
    rival: str | None = None  # the other match of one of a pair's records


def to_person(cause: str, why: str) -> Verdict:
    return Verdict("human", why, None, cause)


class Read(Struct, frozen=True, array_like=True, gc=False):
    """One lookup in the knowledge store. With no items, nothing was found."""

    subject: str
    relation: str
    value: Any  # as it is stored in the ledger
    items: tuple[int, ...]  # the record numbers of the items that stood
    disputed: bool = False

    def __str__(self) -> str:
        value = next(iter(self.value.values())) if isinstance(self.value, dict) and len(self.value) == 1 else self.value
        found = "is disputed" if self.disputed else f"= {value}" if self.items else "is not known"
        return f"{self.subject}: {self.relation} {found}"


class Trace(Struct, gc=False):
    """One run of a plan. A check that is absent from `checks` was skipped."""

    input: Case
    facts: dict[str, Any]
    checks: dict[str, Status]
    errors: dict[str, str]
    answers: dict[str, Verdict]
    reads: tuple[Read, ...] = ()


class Check(NamedTuple):
    name: str
    status: Status
    hard: bool


class Decision:
    """`decision[question]` is a Verdict. With one question, its fields are on the decision too."""

    __slots__ = ("_hardness", "_id", "drift", "trace")

    def __init__(self, trace: Trace, hardness: Mapping[str, bool], id: str | None = None, drift: bool = False) -> None:
        self.trace = trace
        self.drift = drift
        self._hardness = hardness
        self._id = id

    @property
    def id(self) -> str:
        """The id of the ledger record. A decision that was not stored has a random one."""
        if self._id is None:
            self._id = f"unstored-{secrets.token_hex(8)}"
        return self._id

    @property
    def input(self) -> Case:
        return self.trace.input

    @property
    def facts(self) -> dict[str, Any]:
        return self.trace.facts

    @property
    def checks(self) -> list[Check]:
        return [Check(name, self.trace.checks.get(name, "skipped"), hard) for name, hard in self._hardness.items()]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.trace.answers

    def __getitem__(self, question: object) -> Verdict:
        name = str(getattr(question, "name", question))
        if name not in self.verdicts:
            raise InputError(f"There is no question “{name}”. {suggestion(name, self.verdicts)}")
        return self.verdicts[name]

    @property
    def answer(self) -> Option | None:
        return self._only().answer

    @property
    def by(self) -> By:
        return self._only().by

    @property
    def why(self) -> str:
        return self._only().why

    @property
    def candidates(self) -> tuple[tuple[Option, float], ...]:
        return self._only().candidates

    @property
    def quote(self) -> Quote | None:
        return self._only().quote

    def _only(self) -> Verdict:
        if len(self.trace.answers) > 1:
            raise InputError(f"This decision answers {listed(self.verdicts)}: pick one, as in decision[name].answer.")
        return next(iter(self.trace.answers.values()))

    def __repr__(self) -> str:
        answers = ", ".join(f"{name}={verdict.answer!r} by {verdict.by}" for name, verdict in self.verdicts.items())
        return f"<Decision {self.id}: {answers}>"
