"""The checks that need only the call and its conversation. Replay runs exactly these again."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any, NamedTuple, get_args

from solvi_engine.core.conditions import ConditionsLike, ConditionTable, read_conditions
from solvi_engine.core.inputs import Readers
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.guard.messages import Message
from solvi_engine.guard.provenance import Provenance
from solvi_engine.guard.tools import Policy, Tool
from solvi_engine.guard.verdicts import Finding, Outcome, Source
from solvi_engine.tables.columns import DecimalMark

Wait = Callable[[Awaitable[Any]], Any]  # gives the result of what an async function returned
_VERDICT = Question("verdict", "May this call run?", Answer.choice(get_args(Outcome)))


class ProposedCall(NamedTuple):
    tool: str
    arguments: Any
    messages: Sequence[Message]
    facts: Mapping[str, Any]


class Judgement(NamedTuple):
    findings: tuple[Finding, ...]
    sources: tuple[Source, ...] = ()
    tool: Tool | None = None  # None: unknown, or its arguments are not valid
    typed: dict[str, Any] = {}  # what the function gets
    values: dict[str, Any] = {}  # the same as plain data, with the defaults


class Judge:
    def __init__(self, conditions: ConditionsLike, otherwise: Outcome | None, decimal: DecimalMark | None) -> None:
        if otherwise not in (None, *get_args(Outcome)):
            raise DefinitionError(f"otherwise is “allow”, “deny” or “escalate”; got {shown(otherwise)}.")
        if decimal not in (None, ".", ","):
            raise DefinitionError(f"decimal is “.” or “,”; got {shown(decimal)}.")
        self.tools: dict[str, Tool] = {}
        self.conditions = read_conditions(conditions, [_VERDICT])
        self.otherwise, self.decimal = otherwise or ("escalate" if self.conditions else "allow"), decimal
        self._table = ConditionTable(self.conditions, _VERDICT.name, Readers().for_clause)

    def judge(self, proposal: ProposedCall, wait: Wait) -> Judgement:
        name, arguments, messages, facts = proposal
        if (tool := self.tools.get(name)) is None:
            why = f"Unknown tool {shown(name)}. The tools are: {listed(self.tools, 30) or 'none'}."
            return Judgement((Finding("tool", "deny", why),))
        try:
            if not isinstance(arguments, Mapping):
                raise InputError(f"they must be a JSON object, not {shown(arguments)}")
            typed, values = tool.types.read(_copy(dict(arguments)))
            given = {key: v for key, v in values.items() if key in arguments and not _is_default(tool, key, v)}
            provenance = Provenance(tool, given, messages, self.decimal)
        except Exception as error:  # a type's own validator may raise anything
            why = f"The arguments of {name} are not valid: {error if isinstance(error, InputError) else repr(error)}."
            return Judgement((Finding("arguments", "deny", why),))
        findings = provenance.findings
        if self.conditions or self.otherwise != "allow":
            findings += self._by_table(name, values)
        context = {"arguments": typed, "messages": tuple(messages), "facts": facts}
        for policy in tool.policies:
            inputs = {
                need: typed.get(need, values.get(need)) if need in tool.names else context[need]
                for need in policy.needs
            }
            findings += _by_policy(policy, inputs, wait)
        return Judgement(tuple(findings), tuple(provenance.sources), tool, typed, values)

    def _by_table(self, tool: str, values: Mapping[str, Any]) -> Iterator[Finding]:
        columns = dict.fromkeys(self._table.columns) | dict(_flattened(values)) | {"tool": tool}
        outcome: Any = self.otherwise
        why = "No condition allows this call."
        if match := self._table.first_match(columns):
            verdict = match.verdict()
            outcome = verdict.answer or "escalate"
            why = f"Condition {match.number} says {outcome}: {match.condition}." if verdict.answer else verdict.why
        if outcome != "allow":
            yield Finding("conditions", outcome, why)


def wait_here(awaitable: Awaitable[Any]) -> Any:
    """Runs on a loop of its own, in another thread if this one has a loop already."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, awaited(awaitable)).result()


async def awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _by_policy(policy: Policy, inputs: dict[str, Any], wait: Wait) -> Iterator[Finding]:
    try:
        holds = policy.function(
            **{name: value if name in ("messages", "facts") else _copy(value) for name, value in inputs.items()}
        )
        if type(holds) is not bool:
            holds = wait(holds) if inspect.isawaitable(holds) else holds
            if type(holds).__name__ != "bool":  # numpy's has that name too
                raise TypeError(f"it gave {shown(holds)}, not True or False")
    except Exception as error:
        yield Finding(policy.name, policy.on_fail, f"{policy.name} could not be checked: {shown(repr(error), 200)}")
    else:
        if not holds:
            yield Finding(policy.name, policy.on_fail, f"{policy.name}: {policy.says}")


def _copy(value: Any) -> Any:
    """What was checked must be what runs, whatever a caller or a policy does to its own copy."""
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return value if type(value) in (str, int, float, bool) else deepcopy(value)


def _is_default(tool: Tool, name: str, value: object) -> bool:
    """The tool's author chose it, so nobody has to have said it."""
    described = tool.types.schema.get("properties", {}).get(name)
    return isinstance(described, dict) and "default" in described and described["default"] == value


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested values under dotted names. A key with a dot of its own is left out, or it could pose as one."""
    for name, value in values.items():
        if "." not in str(name):
            yield f"{prefix}{name}", value
            if isinstance(value, dict):
                yield from _flattened(value, f"{prefix}{name}.")
