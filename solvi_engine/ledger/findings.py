"""What a check reports."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Problem:
    record: str  # its id; its number when the record is gone; empty when no one record is at fault
    message: str
    step: str | None = None  # replay: the first step that differs
    in_view: bool = False  # verify: only a view is wrong, so rebuilding the views mends it

    def __str__(self) -> str:
        return f"Record {self.record}: {self.message}" if self.record else self.message


@dataclass
class Findings:
    """The result of verify or replay. `notes` are things to know that are not problems."""

    count: int = 0
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok
