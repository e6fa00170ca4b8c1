"""What a system gives back, and the trace of how it got there."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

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
    "new_model": "New version of your model",
    "rare": "Rare answer",
    "reserved": "Answer needs a person",
    "slow_failed": "System 2 failed",
    "no_promise": "No promise in force",
    "stopped": "System stopped",
    "unavailable": "Model not available",
    "spot_check": "Spot check",
    "label_wanted": "Label wanted",
    "doubted": "Label looks wrong",
    "to_label": "To label",
    "blind_sample": "Blind sample",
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
    estimated: bool = False  # `tokens` and `cost` are an upper bound, as the server gave no count


class Verdict(Struct, omit_defaults=True, gc=False):
    """The result for one question. `why` words its `reason` and the evidence, which is held as data.

    Args:
        by: Who answered: "s1" (a rule or the model), "s2" (the slow path), "check" or "human".
        reason: The start of `why`.
        answer: None where `by` is "human".
        cause: Why it is then with a person, as a key of CAUSES.
        candidates: (answer, probability), likeliest first.
        trust: The model's score, which is held against the threshold.
        nearest: The numbers of the closest labelled examples.
        spot_check: If it was drawn for a spot check, the probability of that.
        slow: What System 2 said.
        quote: The checked passage behind the answer, or behind the likeliest candidate.
        rival: For a pair, the other match of one of its records.
        needs: The threshold that `trust` was held against.
        weighed: The columns that pushed most toward the likeliest answer, with their values.
        nearest_labels: The labels of the `nearest` examples.
        tags: For a set of tags: (tag, probability) for those that may apply, likeliest first.
        passage: For a document: where its best passage starts and ends, and how many passages it has.
        line: For a field, the words around its `quote`, or "". None for any other question.
        surplus: How much more often than usual the model had lately leaned to this answer, in log odds.
    """

    by: By
    reason: str = field(name="why")  # its stored name
    answer: Option | None = None
    cause: str | None = None
    candidates: tuple[tuple[Option, float], ...] = ()
    trust: float | None = None
    nearest: tuple[int, ...] = ()
    spot_check: float | None = None
    slow: Reply | None = None
    quote: Quote | None = None
    rival: str | None = None
    needs: float | None = None
    weighed: dict[str, str] | None = None
    nearest_labels: tuple[str, ...] = ()
    passage: tuple[int, int, int] | None = None
    line: str | None = None
    tags: tuple[tuple[str, float], ...] = ()
    surplus: float | None = None

    @property
    def why(self) -> str:
        """The whole reason, in words."""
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
        if self.passage:
            start, end, count = self.passage
            words += f" Of {count:,} passages, the one at characters {start:,} to {end:,} is most like the examples."
        if self.line:
            words += f" Read from “{self.line}”."
        if nearest and self.nearest_labels:
            examples = ", ".join(map("#{} ({})".format, self.nearest, self.nearest_labels))
            words += f" Nearest labelled examples: {examples}."
        return words

    def restate(self, reason: str) -> Self:
        """Give a `reason` that is whole: the model's evidence is no longer worded after it."""
        self.reason, self.needs, self.weighed, self.nearest_labels, self.passage = reason, None, None, (), None
        self.line = self.line and ""
        return self

    def hand_over(self, cause: str, reason: str) -> None:
        """Send the case to a person for this `cause`, with a `reason` to which the model's evidence adds nothing."""
        self.restate(reason).by, self.answer, self.cause = "human", None, cause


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
    """What a system gives back. `decision[question]` is a Verdict; with one question, its fields are here too.

    Args:
        trace: The run that it came from.
        hardness: For each check, whether it is a hard one.
        id: Its record's id, if it was stored.
        drift: Whether a monitor's flag was up.
    """

    __slots__ = ("_hardness", "_id", "drift", "repeated", "trace")

    def __init__(
        self, trace: DecisionTrace, hardness: Mapping[str, bool], id: str | None = None, drift: bool = False
    ) -> None:
        self.trace = trace
        self.drift = drift
        self.repeated = False  # the case was known, and this is the decision that it got before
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
        """The case as it came in."""
        return self.trace.input

    @property
    def facts(self) -> dict[str, Any]:
        """What the steps and lookups computed, by name."""
        return self.trace.facts

    @property
    def checks(self) -> list[Check]:
        """Every check, with how it came out."""
        return [Check(name, self.trace.checks.get(name, "skipped"), hard) for name, hard in self._hardness.items()]

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """The result for each question, by its name."""
        return self.trace.answers

    def __getitem__(self, question: object) -> Verdict:
        name = str(getattr(question, "name", question))
        if name not in self.verdicts:
            raise InputError(f"There is no question “{name}”. {suggestion(name, self.verdicts)}")
        return self.verdicts[name]

    @property
    def answer(self) -> Option | None:
        """None where the case goes to a person."""
        return self._only().answer

    @property
    def by(self) -> By:
        """Who answered: "s1" (a rule or the model), "s2" (the slow path), "check" or "human"."""
        return self._only().by

    @property
    def why(self) -> str:
        """The reason, in words."""
        return self._only().why

    @property
    def candidates(self) -> tuple[tuple[Option, float], ...]:
        """The likeliest answers with their probabilities, likeliest first."""
        return self._only().candidates

    @property
    def quote(self) -> Quote | None:
        """The checked passage that backs the answer, if there is one."""
        return self._only().quote

    def _only(self) -> Verdict:
        if len(self.trace.answers) > 1:
            raise InputError(f"This decision answers {listed(self.verdicts)}: pick one, as in decision[name].answer.")
        return next(iter(self.trace.answers.values()))

    def __repr__(self) -> str:
        answers = ", ".join(f"{name}={verdict.answer!r} by {verdict.by}" for name, verdict in self.verdicts.items())
        return f"<Decision {self.id}: {answers}>"
