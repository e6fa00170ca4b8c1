"""What the guard says about a call."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Outcome = Literal["allow", "deny", "escalate"]
Objection = Literal["deny", "escalate"]
# A call is `unknown` from its start until its result is recorded, and after it raised; only a reviewer sets `failed`.
Run = Literal["not_run", "done", "unknown", "failed"]


class Finding(Struct, frozen=True, gc=False):
    """What one check found about a call. Only a reviewer's approval has the outcome `allow`."""

    check: str
    outcome: Outcome
    why: str


class Source(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where one value of an argument stands in the conversation."""

    argument: str
    value: str
    accepted: bool = False  # the source is one that this argument may come from
    origin: str | None = None  # "user", "system", "assistant", "tool" or "tool:NAME"; None: it stands nowhere
    message: int = -1
    start: int = 0
    end: int = 0
    quote: str = ""  # the value with the words around it


class Keys(NamedTuple):
    """Hashes that stand for a call."""

    exact: str  # its arguments: what an approval covers
    alike: str  # the same however they are spelt
    asked: str  # the user's words, with only the arguments that are grounded or that the user wrote


class CallVerdict(Struct, gc=False):
    outcome: Outcome
    tool: str
    arguments: Any
    findings: tuple[Finding, ...] = ()
    sources: tuple[Source, ...] = ()
    id: str | None = None  # of the ledger record
    run: Run = "not_run"
    result: Any = None
    error: str | None = None  # what the tool raised

    @property
    def reasons(self) -> list[str]:
        return [finding.why for finding in self.findings]

    @property
    def reply(self) -> str:
        """What to give the model as the tool's output."""
        if self.run == "done":
            return str(self.result)
        if self.run == "unknown":
            return f"The tool gave no result, and may have had its effect. {self.error or ''}".strip()
        if self.run == "failed":
            return "The tool had no effect, as a person has checked. It can be called again."
        lead = {"allow": "Allowed, not run.", "deny": "Denied.", "escalate": "Not run: a person has to approve it."}
        return " ".join([lead[self.outcome], *self.reasons])


def outcome_of(findings: Iterable[Finding]) -> Outcome:
    """A denial beats everything; an approval beats an escalation."""
    outcomes = {finding.outcome for finding in findings}
    return "deny" if "deny" in outcomes else "escalate" if outcomes == {"escalate"} else "allow"


def origin_in_words(origin: str | None) -> str:
    words = {"user": "the user", "system": "the system prompt", "assistant": "the agent", "tool": "a tool's output"}
    return words.get(origin, f"the output of {origin.partition(':')[2]}") if origin else "nowhere in the conversation"
