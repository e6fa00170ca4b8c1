"""What a specialist's check, run and replay give back, and the ledger record of a run."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

from solvi_engine.ledger.records import Body
from solvi_engine.specialist.trace import Trace


@dataclass(frozen=True)
class Issue:
    """One finding. The built-in severities are "dropped", "changed" and "blocked"; `code` is stable."""

    severity: str
    code: str
    message: str
    path: str = ""  # in the spec, such as "series[0].points[2]"


@dataclass
class Checked:
    verified: Any  # the spec with only what passed; None when nothing did
    issues: list[Issue] = field(default_factory=list)
    kept: list[Any] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)


@dataclass
class Run:
    specialist: str
    version: str
    source: str
    question: str | None
    proposal: Any  # the spec; None when the proposer failed or gave something else
    checked: Checked
    output: str | None
    trace: Trace
    id: str | None = None  # of its ledger record

    @property
    def ok(self) -> bool:
        """There is an output, though parts may have been dropped."""
        return self.output is not None

    @property
    def issues(self) -> list[Issue]:
        return self.checked.issues

    def report(self) -> str:
        lines = [f"{self.specialist} {self.version}: {'rendered' if self.ok else 'nothing was rendered'}"]
        lines += [f"kept: {item}" for item in self.checked.kept]
        lines += [f"{i.severity}{' ' * bool(i.path)}{i.path}: {i.message} [{i.code}]" for i in self.issues]
        return "\n".join(" ".join(line.split()) for line in lines)

    def to_dict(self, with_source: bool = False) -> dict[str, Any]:
        """Plain JSON values: all that `replay` needs, but for the source."""
        record = {
            "specialist": self.specialist,
            "version": self.version,
            "question": self.question,
            "proposal": self.trace.data("proposal")["spec"],
            "issues": list(map(asdict, self.issues)),
            "output": self.output,
            "trace": self.trace.entries,
        }
        return deepcopy(record) | ({"source": self.source} if with_source else {})


@dataclass(frozen=True)
class Replay:
    ok: bool
    problems: list[str]

    def __bool__(self) -> bool:
        return self.ok


class RunBody(Body):
    kind = "run"
    system: str  # the specialist's name
    run: dict[str, Any]  # with its source
