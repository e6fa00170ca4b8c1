"""The guard: an agent proposes a tool call, and it is allowed, denied, or put to a person."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, overload

import msgspec

from solvi_engine.audit.store import Store, check_storage
from solvi_engine.core.conditions import ConditionsLike
from solvi_engine.core.wording import checked_text, shown, suggestion
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.guard.call_log import CallLog, InMemoryCallLog
from solvi_engine.guard.judge import Judge, ProposedCall, Wait, awaited, wait_here
from solvi_engine.guard.messages import read_call, read_messages
from solvi_engine.guard.queue_items import RUNNERS
from solvi_engine.guard.records import RulebookBody
from solvi_engine.guard.tools import Policy, Tool
from solvi_engine.guard.verdicts import CallVerdict, Objection, Outcome
from solvi_engine.ledger.records import Record
from solvi_engine.tables.columns import DecimalMark

F = TypeVar("F", bound=Callable[..., Any])
Facts = Mapping[str, Any] | None
DAY = 24 * 3600  # seconds: an answer outlasts a night, but not the circumstances that it was given in


class Guard:
    """Checks an agent's tool calls: each is allowed, denied, or escalated to a person.

    Args:
        storage: The workspace that records the calls. Without one, nothing is stored and nobody can approve.
        name: Its name in the ledger and in the queue.
        conditions: A condition table over `tool` and the arguments, whose answers are outcomes.
        otherwise: The outcome of a call that matches no row: by default "escalate", or without a table, "allow".
        decimal: The decimal mark that users type, if it is known.
        approval_seconds: How long a reviewer's answer holds.
    """

    def __init__(
        self,
        storage: Store | None = None,
        *,
        name: str = "guard",
        conditions: ConditionsLike = (),
        otherwise: Outcome | None = None,
        decimal: DecimalMark | None = None,
        approval_seconds: float = DAY,
    ) -> None:
        check_storage(storage)
        if not isinstance(name, str) or not name.strip():
            raise DefinitionError(f"A guard's name is a text; got {shown(name)}.")
        if not isinstance(approval_seconds, int | float) or not 0 < approval_seconds < float("inf"):
            raise DefinitionError(f"approval_seconds is a number above 0; got {shown(approval_seconds)}.")
        self.name, self.approval_seconds = name, approval_seconds
        self.judge = Judge(conditions, otherwise, decimal)
        self.storage: Store | None = None
        self._memory = InMemoryCallLog()
        self._log: CallLog | None = None
        self._declared: dict[str, dict[str, Any]] = {}  # the tools that have a schema in place of annotations
        if storage:
            self._store_in(storage)

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, *, name: str | None = None, **rules: Any) -> Callable[[F], F]: ...
    def tool(self, function: F | None = None, /, *, name: str | None = None, **rules: Any) -> F | Callable[[F], F]:
        """Register a function, sync or async. Its annotations type the arguments.

        Args:
            function: The tool. Leave it out to use `@guard.tool(...)` with options.
            name: The name that the agent calls it by; by default, the function's.
            **rules: Any of these options.
                ground: For each argument that must stand in the conversation: "whole" or "token" (as people type
                    it), or "exact".
                ground_from: Who may have written those values: "user" (the default), "system" or "tool".
                trust: For an argument, the tools whose output may also supply it.
                ungrounded: "deny" (the default) or "escalate" for a value from elsewhere; or one for each argument.
                confirm: True, or some arguments. The user's last message must be a yes to them.
                cautious: Whether to escalate whenever any tool's output reads like an instruction.
                once: Whether a repeat of the same call goes to a person.
        """

        def register(function: F) -> F:
            if not callable(function):
                raise DefinitionError(f"A tool is a function; got {shown(function)}. Give a name as name=.")
            self._add(Tool(name or function.__name__, function, None, rules))
            return function

        return register if function is None else register(function)

    def declare(
        self, name: str, schema: Mapping[str, Any], function: Callable[..., Any] | None = None, **rules: Any
    ) -> None:
        """Register a tool by its JSON Schema.

        Args:
            name: The name that the agent calls it by.
            schema: The JSON Schema of its arguments.
            function: What runs it. Without one, its calls can only be checked.
            **rules: The options of `tool`.
        """
        self._add(tool := Tool(name, function, dict(schema), rules))
        self._declared[name] = {"schema": dict(schema), **msgspec.json.decode(msgspec.json.encode(tool.rules))}

    def policy(self, tool: str | Callable[..., Any] | Sequence[str], on_fail: Objection = "deny") -> Callable[[F], F]:
        """A decorator that registers a check, which returns True or False. If it raises, it has failed.

        Its parameters name the arguments that it needs, or `arguments`, `messages` or `facts`. Its docstring is the
        reason that is given when it fails.

        Args:
            tool: The tool or its name, or a list of names.
            on_fail: "deny" or "escalate".
        """
        if on_fail not in ("deny", "escalate"):
            raise DefinitionError(f"on_fail is “deny” or “escalate”; got {shown(on_fail)}.")
        names = [tool] if isinstance(tool, str) else [tool.__name__] if callable(tool) else tool
        tools = [self._tool(name) for name in names]

        def register(function: F) -> F:
            for each in tools:
                each.policies.append(Policy(function, on_fail, each))
            return function

        return register

    def schemas(self) -> dict[str, dict[str, Any]]:
        """Each tool's JSON Schema, to show to the model."""
        return {name: tool.types.schema for name, tool in self.judge.tools.items()}

    def check(self, call: object, messages: Iterable[object] = (), facts: Facts = None) -> CallVerdict:
        """Give a verdict and run nothing. It uses up neither `once` nor an approval.

        Args:
            call: The proposed call: a `name` and `arguments`, or a call in OpenAI's or Anthropic's shape.
            messages: The conversation so far, in either of those shapes.
            facts: Values for the policies, by name.
        """
        return self._decide(_proposal(call, messages, facts), False, wait_here)

    def call(self, call: object, messages: Iterable[object] = (), facts: Facts = None) -> CallVerdict:
        """Give a verdict, and run the tool if it is `allow`.

        Args:
            call: The proposed call: a `name` and `arguments`, or a call in OpenAI's or Anthropic's shape.
            messages: The conversation so far, in either of those shapes.
            facts: Values for the policies, by name.
        """
        return self._decide(_proposal(call, messages, facts), True, wait_here)

    def resume(self, id: str, facts: Facts = None) -> CallVerdict:
        """Run an escalated call if it was approved and has not run; otherwise say how it stands. Safe to repeat.

        Args:
            id: The id of the escalated call's verdict.
            facts: Values for the policies; by default, those of the first time.
        """
        return self._resume(id, facts, wait_here)

    async def acheck(self, call: object, messages: Iterable[object] = (), facts: Facts = None) -> CallVerdict:
        """As `check`, without blocking the event loop.

        Args:
            call: The proposed call: a `name` and `arguments`, or a call in OpenAI's or Anthropic's shape.
            messages: The conversation so far, in either of those shapes.
            facts: Values for the policies, by name.
        """
        return await _off_loop(self._decide, _proposal(call, messages, facts), False)

    async def acall(self, call: object, messages: Iterable[object] = (), facts: Facts = None) -> CallVerdict:
        """As `call`, without blocking the event loop.

        Args:
            call: The proposed call: a `name` and `arguments`, or a call in OpenAI's or Anthropic's shape.
            messages: The conversation so far, in either of those shapes.
            facts: Values for the policies, by name.
        """
        return await _off_loop(self._decide, _proposal(call, messages, facts), True)

    async def aresume(self, id: str, facts: Facts = None) -> CallVerdict:
        """As `resume`, without blocking the event loop.

        Args:
            id: The id of the escalated call's verdict.
            facts: Values for the policies; by default, those of the first time.
        """
        return await _off_loop(self._resume, id, facts)

    def run_approved(self) -> list[CallVerdict]:
        """Resume every approved call that has yet to run. Returns those that ran."""
        return [verdict for verdict in map(self.resume, self._stored().approved()) if verdict.run != "not_run"]

    def waive_erased(self, tool: str, *, by: str) -> int:
        """Accept that the erased calls of a `once` tool could be repeated, so that its calls stop escalating.

        Args:
            tool: The tool's name.
            by: Who accepts this, for the ledger.
        """
        return self._stored().waive_erased(self._tool(tool).name, checked_text(by, "The name of who accepts this (by)"))

    def attach(self, workspace: Store) -> None:
        """Record in a workspace from now on, and run a call as soon as it is approved through that workspace.

        Args:
            workspace: The workspace.
        """
        if self.storage:
            RUNNERS.pop((id(self.storage.ledger), self.name), None)
        self._store_in(workspace)
        RUNNERS[id(workspace.ledger), self.name] = self

    def _store_in(self, workspace: Store) -> None:
        self.storage, self._log = workspace, CallLog(workspace.ledger, self.name, self.approval_seconds)
        if self not in workspace.loaded:
            workspace.loaded.append(self)

    def _stored(self) -> CallLog:
        if self._log is None:
            raise InputError(f"“{self.name}” has no storage; pass storage=Workspace(...) when you make it.")
        return self._log

    def _add(self, tool: Tool) -> None:
        if tool.name in self.judge.tools:
            raise DefinitionError(f"There is already a tool called “{tool.name}”.")
        self.judge.tools[tool.name] = tool

    def _tool(self, name: str) -> Tool:
        if name not in self.judge.tools:
            raise DefinitionError(f"There is no tool “{name}” yet. {suggestion(name, self.judge.tools)}")
        return self.judge.tools[name]

    def _resume(self, id: str, facts: Facts, wait: Wait) -> CallVerdict:
        found = self._stored().reopen(id, {name for name, tool in self.judge.tools.items() if tool.rules.once})
        if isinstance(found, CallVerdict):
            return found
        record, proposal = found
        return self._decide(proposal if facts is None else proposal._replace(facts=facts), True, wait, record)

    def _decide(self, proposal: ProposedCall, to_run: bool, wait: Wait, resumed: Record | None = None) -> CallVerdict:
        judged = self.judge.judge(proposal, wait)
        function = judged.tool.function if judged.tool else None
        if to_run and judged.tool and function is None:
            raise DefinitionError(f"“{proposal.tool}” was declared without a function, so it can only be checked.")
        if self._log:
            verdict, started = self._log.enter(proposal, judged, to_run, self._rulebook(), resumed)
            runs = started is not None
        else:
            verdict, started = self._memory.enter(proposal, judged, to_run), None
            runs = to_run and verdict.outcome == "allow"
        if runs and function:
            try:
                result = function(**judged.typed)
                verdict.result, verdict.run = wait(result) if inspect.isawaitable(result) else result, "done"
            except Exception as error:  # a timeout, say, leaves open whether the payment went out
                verdict.error, verdict.run = f"{type(error).__name__}: {error}", "unknown"
            if self._log and started:
                self._log.finish(started, verdict)
        return verdict

    def _rulebook(self) -> RulebookBody | None:
        judge = self.judge
        if len(self._declared) < len(judge.tools) or any(tool.policies for tool in judge.tools.values()):
            return None
        conditions = msgspec.json.decode(msgspec.json.encode(judge.conditions))
        settings = {"conditions": conditions, "otherwise": judge.otherwise, "decimal": judge.decimal}
        return RulebookBody(self.name, settings, self._declared)


def _proposal(call: object, messages: Iterable[object], facts: Facts) -> ProposedCall:
    if facts is not None and not isinstance(facts, Mapping):
        raise InputError(f"facts is a mapping of names to values; got {shown(facts)}.")
    return ProposedCall(*read_call(call), read_messages(messages), facts or {})


async def _off_loop(work: Callable[..., CallVerdict], *arguments: Any) -> CallVerdict:
    """The ledger and sync code work in a thread; async tools and policies run on the caller's loop.

    The thread is this call's own: from a shared pool, it could wait for a tool that waits for the pool.
    """
    loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)

    def wait(awaitable: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(awaited(awaitable), loop).result()

    try:
        return await loop.run_in_executor(thread, contextvars.copy_context().run, lambda: work(*arguments, wait))
    finally:
        thread.shutdown(wait=False)
