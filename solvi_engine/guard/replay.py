"""Judges a recorded call again. No tool runs, and what the ledger said at the time is taken as recorded."""

from collections.abc import Sequence

from solvi_engine.core.wording import listed
from solvi_engine.errors import DefinitionError
from solvi_engine.guard.guard import Guard
from solvi_engine.guard.history import conversation_of
from solvi_engine.guard.judge import ProposedCall, wait_here
from solvi_engine.guard.records import CallBody, RulebookBody
from solvi_engine.guard.verdicts import Finding, outcome_of
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import unpack, unpack_fields


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    call = record.read(CallBody)
    with ledger.database.read() as connection:
        messages, whole = conversation_of(connection, call)
        rulebook = fetch_seq(connection, call.rulebook) if call.rulebook else None
    if not whole or (rulebook and rulebook.body is None):
        return None  # what it was judged on has been erased
    guard = _guard_from(rulebook.read(RulebookBody)) if rulebook else _guard_in(code, call.system)
    now = guard.judge.judge(ProposedCall(call.tool, unpack(call.input), messages, unpack_fields(call.facts)), wait_here)
    if _objections(now.findings) != _objections(call.findings):
        return f"{call.tool} met {_objections(call.findings)} then and meets {_objections(now.findings)} now."
    if now.sources != call.sources:
        return f"the arguments of {call.tool} are now traced to other places in the conversation."
    if (outcome := outcome_of(now.findings + call.history)) != call.outcome:
        return f"its outcome is recorded as {call.outcome}, but its findings give {outcome}."
    return None


def _objections(findings: Sequence[Finding]) -> str:
    return listed(sorted(f"{each.check} ({each.outcome})" for each in findings), len(findings)) or "no objection"


def _guard_in(code: Sequence[object], name: str) -> Guard:
    for each in code:
        if isinstance(each, Guard) and each.name == name:
            return each
    raise DefinitionError(f"The guard “{name}” is not loaded. Pass it, or name it with --system module:attribute.")


def _guard_from(rulebook: RulebookBody) -> Guard:
    guard = Guard(name=rulebook.system, **rulebook.settings)
    for name, tool in rulebook.tools.items():
        guard.declare(name, **tool)
    return guard
