"""What a system gives back, and the trace of how it got there."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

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
    misquoted: bool = False  # `error` is that its quote is not in the source; the call itself worked


class Verdict(Struct, omit_defaults=True, gc=False):
    """The result for one question. With `by == "human"`, `answer` is None and `cause` is a key of CAUSES.

    `why` is the whole reason in words: `reason`, followed by the evidence that the other fields hold as data.
    """

    by: By
    reason: str = field(name="why")  # its stored name
    answer: Option | None = None
    cause: str | None = None
    candidates: tuple[tuple[Option, float], ...] = ()  # (answer, probability), likeliest first
    trust: float | None = None  # the score that is held against the promise's threshold
    nearest: tuple[int, ...] = ()  # numbers of the closest labelled examples
    spot_check: float | None = None  # drawn for a spot check, with this probability
    slow: Reply | None = None
    quote: Quote | None = None  # the checked evidence for the answer, or for the likeliest candidate
    rival: str | None = None  # the other match of one of a pair's records
    needs: float | None = None  # the threshold that `trust` was held against
    weighed: dict[str, str] | None = None  # the columns that pushed most toward the likeliest answer, with their values
    nearest_labels: tuple[str, ...] = ()  # of the examples in `nearest`

    @property
    def why(self) -> str:
        return self.words()

    def words(self, *, scores: bool = True, nearest: bool = True) -> str:
        """The reason and its evidence. A page leaves out the `scores` or the `nearest` examples where it shows them
        otherwise, or where they would not help."""
        words = self.reason
        if scores and self.needs is not None:
            words = f"{words.removesuffix('.')}: trust {self.trust:.3f}, needs {self.needs:.3f}."
        if self.weighed:
            words += f" Weighed most: {', '.join(f'{name} = {value}' for name, value in self.weighed.items())}."
        elif self.weighed is not None:
            words += " It is the usual answer."
        if nearest and self.nearest_labels:
            examples = ", ".join(map("#{} ({})".format, self.nearest, self.nearest_labels))
            words += f" Nearest labelled examples: {examples}."
        return words

    def hand_over(self, cause: str, reason: str) -> None:
        """Send the case to a person, for a reason to which the model's evidence adds nothing."""
        self.by, self.answer, self.cause, self.reason = "human", None, cause, reason
        self.needs, self.weighed, self.nearest_labels = None, None, ()


def to_person(cause: str, reason: str) -> Verdict:
    return Verdict("human", reason, None, cause)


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


class DecisionTrace(Struct, gc=False):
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

    def __init__(
        self, trace: DecisionTrace, hardness: Mapping[str, bool], id: str | None = None, drift: bool = False
    ) -> None:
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
