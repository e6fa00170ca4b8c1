"""What a specialist's check, run and replay give back, and the ledger record of a run."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Any

from solvi_engine.ledger.records import Body
from solvi_engine.specialist.trace import Trace


@dataclass(frozen=True)
class Issue:
    """One finding of a specialist's check.

    Args:
        severity: What was done about it. The built-in values are "dropped", "changed" and "blocked".
        code: A stable name for this kind of finding, for programs.
        message: A sentence for people.
        path: Where in the spec it is, such as "series[0].points[2]".
    """

    severity: str
    code: str
    message: str
    path: str = ""


@dataclass
class Checked:
    """The result of a specialist's check.

    Args:
        verified: The spec with only the parts that passed, or None if none did.
        issues: What was dropped or changed, and why.
        kept: A description of each part that passed, for the report.
        meta: Anything else that `render` or the caller needs.
        left_out: A sentence for each part of the source that the output leaves out, for the report.
    """

    verified: Any
    issues: list[Issue] = field(default_factory=list)
    kept: list[Any] = field(default_factory=list)
    meta: dict[str, Any] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


@dataclass
class Run:
    """One run of a specialist.

    Attributes:
        specialist: The specialist's name.
        version: Its version.
        source: The text that it worked from.
        question: What was asked for, if anything.
        proposal: The proposed spec, or None if the proposer failed or gave something invalid.
        checked: The result of the check.
        output: What was rendered, or None.
        trace: The hash chain of the run's steps.
        id: The id of the run's ledger record, if it was stored.
    """

    specialist: str
    version: str
    source: str
    question: str | None
    proposal: Any
    checked: Checked
    output: str | None
    trace: Trace
    id: str | None = None

    @property
    def ok(self) -> bool:
        """Whether there is an output. Parts of the proposal may still have been dropped."""
        return self.output is not None

    @property
    def issues(self) -> list[Issue]:
        """The check's findings, or the one issue that blocked the run."""
        return self.checked.issues

    def report(self) -> str:
        """What was kept, dropped, changed and left out, and why, with one line for each."""
        lines = [f"{self.specialist} {self.version}: {'rendered' if self.ok else 'nothing was rendered'}"]
        lines += [f"kept: {item}" for item in self.checked.kept]
        lines += [f"{i.severity}{' ' * bool(i.path)}{i.path}: {i.message} [{i.code}]" for i in self.issues]
        lines += [f"left out: {item}" for item in self.checked.left_out]
        return "\n".join(" ".join(line.split()) for line in lines)

    def to_dict(self, with_source: bool = False) -> dict[str, Any]:
        """The run as plain JSON values, for `Specialist.replay`.

        Args:
            with_source: Whether to include the source. Without it, replay must be given the source.
        """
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
    """The result of replaying a run. It is truthy when `ok` is.

    Attributes:
        ok: Whether the record is intact and the run gives the same results again.
        problems: A sentence for each difference.
    """

    ok: bool
    problems: list[str]

    def __bool__(self) -> bool:
        return self.ok


class RunBody(Body):
    kind = "run"
    system: str  # the specialist's name
    run: dict[str, Any]  # with its source
