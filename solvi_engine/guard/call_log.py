"""Enters verdicts and runs in the ledger. The right to run is taken in the verdict's own transaction."""

import threading

from solvi_engine.errors import InputError, NotFound
from solvi_engine.guard import history, records
from solvi_engine.guard.judge import Judgement, ProposedCall
from solvi_engine.guard.records import APPROVAL, AttemptBody, CallBody, ResultBody, RulebookBody, digest_of
from solvi_engine.guard.verdicts import CallVerdict, Finding, outcome_of
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.values import pack, pack_fields, unpack, unpack_fields
from solvi_engine.ledger.views import column, scalar
from solvi_engine.review.queue import answered_with


class InMemoryCallLog:
    """In place of a ledger: `once` holds while this process lives, and nobody can approve."""

    def __init__(self) -> None:
        self._made: set[str] = set()
        self._lock = threading.Lock()

    def enter(self, proposal: ProposedCall, judged: Judgement, to_run: bool) -> CallVerdict:
        findings, tool = judged.findings, judged.tool
        if tool and tool.rules.once and (to_run or self._made):
            keys = tool.keys("", judged.values, judged.sources)
            with self._lock:
                if keys.alike in self._made or keys.asked in self._made:
                    findings += (history.REPEAT if keys.alike in self._made else history.VARIANT,)
                elif to_run and not findings:
                    self._made |= {keys.alike, keys.asked}
        return CallVerdict(outcome_of(findings), proposal.tool, proposal.arguments, findings, judged.sources)


class CallLog:
    def __init__(self, ledger: Ledger, name: str, seconds: float) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._name, self._seconds = name, seconds

    def enter(
        self,
        proposal: ProposedCall,
        judged: Judgement,
        to_run: bool,
        rulebook: RulebookBody | None,
        resumed: Record | None,
    ) -> tuple[CallVerdict, str | None]:
        """The verdict, and if the caller must now run the tool, the id under which it was started."""
        tool = judged.tool
        body = CallBody(self._name, proposal.tool, pack(proposal.arguments, describe=True), "deny", judged.findings)
        body.sources, body.facts, body.to_run = judged.sources, pack_fields(proposal.facts), to_run
        body.keys = tool.keys(self._name, judged.values, judged.sources) if tool else None
        once = bool(tool and tool.rules.once)
        with self._database.write() as connection:
            if resumed and (request := history.request_of(connection, resumed, once)).state != "approved":
                return self._report(connection, request), None  # another process was first
            if outcome_of(judged.findings) != "deny":
                self._consult(connection, body, once, resumed)
            if resumed:
                body.decision = resumed.id
            body.outcome = outcome_of(body.findings + body.history)
            body.seconds = self._seconds if body.outcome == "escalate" else 0
            body.rulebook = self._stored(connection, rulebook) if rulebook else 0
            quoted = {source.message for source in judged.sources}
            stored = history.store_conversation(self._ledger, connection, proposal.messages, quoted)
            body.conversation, body.messages = stored
            (id,) = self._ledger.append(connection, [body])
            started = (body.decision or id) if to_run and body.outcome == "allow" else None
            if started:
                watched = once or bool(body.decision)
                attempt = AttemptBody(self._name, body.tool, seq_of(started), "started", once, watched)
                self._ledger.append(connection, [attempt])
        findings = body.findings + body.history
        return CallVerdict(body.outcome, body.tool, proposal.arguments, findings, body.sources, id), started

    def finish(self, started: str, verdict: CallVerdict) -> None:
        with self._database.write() as connection:
            if fetch(connection, started).body is not None:  # unless it was erased meanwhile
                try:
                    result = ResultBody(self._name, started, pack(verdict.result, describe=True), verdict.error)
                    self._ledger.append(connection, [result])
                except InputError as error:  # the tool has run, and that must be recorded all the same
                    self._ledger.append(connection, [ResultBody(self._name, started, f"Not recorded. {error}")])
            if verdict.run == "done":
                self._ledger.append(connection, [AttemptBody(self._name, verdict.tool, seq_of(started), "done")])

    def reopen(self, id: str, once_tools: set[str]) -> tuple[Record, ProposedCall] | CallVerdict:
        """An approved call that has yet to run, or else how the call stands."""
        with self._database.read() as connection:
            record = fetch(connection, id, CallBody.kind)
            if earlier := record.read(CallBody).decision:
                record = fetch(connection, earlier)
            call = record.read(CallBody)
            if call.system != self._name:
                raise NotFound(f"{id} is a call of the guard “{call.system}”, not of “{self._name}”.")
            if call.outcome != "escalate":
                return self._as_recorded(connection, record, ())
            request = history.request_of(connection, record, call.tool in once_tools)
            if request.state != "approved":
                return self._report(connection, request)
            messages, whole = history.conversation_of(connection, call)
            if not whole:
                why = "A part of its conversation was erased, so it cannot be checked again. Propose the call anew."
                return self._as_recorded(connection, record, (Finding(APPROVAL, "deny", why),))
            return record, ProposedCall(call.tool, unpack(call.input), messages, unpack_fields(call.facts))

    def approved(self) -> list[str]:
        """The calls that were meant to run, have a reviewer's approval, and have not started."""
        unstarted = "NOT EXISTS (SELECT 1 FROM guard_attempts a WHERE a.seq = c.seq)"
        with self._database.read() as connection:
            escalated = column(connection, f"SELECT seq FROM guard_calls c WHERE request IS NOT NULL AND {unstarted}")
            seqs = answered_with(connection, self._name, records.APPROVE).intersection(escalated)
            calls = [fetch_seq(connection, seq) for seq in sorted(seqs)]
        return [record.id for record in calls if record.read(CallBody).to_run]

    def waive_erased(self, tool: str, by: str) -> int:
        sql = "SELECT seq FROM guard_attempts WHERE system = ? AND tool = ? AND alike = ? AND state != 'waived'"
        with self._database.write() as connection:
            rows = connection.execute(sql, (self._name, tool, records.ERASED)).fetchall()
            self._ledger.append(connection, [AttemptBody(self._name, tool, seq, "waived", by=by) for (seq,) in rows])
        return len(rows)

    def _consult(self, connection: Connection, body: CallBody, once: bool, resumed: Record | None) -> None:
        """Add what earlier runs and reviewers have to say."""
        assert body.keys
        if once and (repeat := history.earlier_run(connection, body)):
            body.history = (repeat,)
        if resumed and (resumed.read(CallBody).keys or ("",))[0] != body.keys.exact:
            body.history += (Finding(APPROVAL, "deny", "The tool now reads these arguments differently."),)
        elif record := resumed or history.latest_request(connection, body.keys.exact):
            request = history.request_of(connection, record, once)
            # A call that needs no approval still uses one up, or the approval would run it a second time.
            objected = bool(body.findings + body.history)
            if request.state == "approved" or (objected and request.state in ("waiting", "refused")):
                body.history += (request.finding,)
                body.decision = record.id

    def _report(self, connection: Connection, request: history.ApprovalRequest) -> CallVerdict:
        return self._as_recorded(connection, request.record, (request.finding,))

    def _as_recorded(self, connection: Connection, record: Record, since: tuple[Finding, ...]) -> CallVerdict:
        call = record.read(CallBody)
        findings = call.findings + call.history + since
        verdict = CallVerdict(outcome_of(findings), call.tool, unpack(call.input), findings, call.sources, record.id)
        if state := history.state_of_run(connection, record.seq):
            word = records.HAPPENED if state == "done" else history.reviewers_answer(connection, record.seq)
            verdict.run = "done" if word == records.HAPPENED else "failed" if word else "unknown"
            if result := history.result_of(connection, record.seq):
                verdict.result, verdict.error = unpack(result.value), result.error
        return verdict

    def _stored(self, connection: Connection, rulebook: RulebookBody) -> int:
        known = scalar(connection, "SELECT seq FROM guard_rulebooks WHERE digest = ?", digest_of(rulebook))
        return known or seq_of(self._ledger.append(connection, [rulebook])[0])
