"""The decision layer's operations, which MCP and HTTP both serve."""

import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from solvi_engine.core.decision import Verdict
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import BackendError, NotFound
from solvi_engine.layer.records import EvaluationBody, JudgementBody
from solvi_engine.layer.systems import SystemReader, case_for
from solvi_engine.ledger.chain import fetch
from solvi_engine.slow.answers import Answers, answers_from, asks_of
from solvi_engine.slow.backend import Backend
from solvi_engine.slow.configured import KINDS, backend_named, default_name, missing_step
from solvi_engine.slow.contract import USUAL, ContractError, Limits, check_json, check_state, read_questions
from solvi_engine.slow.path import charged
from solvi_engine.systems.intake import key_of
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.system import System


@dataclass(frozen=True)
class Evaluation:
    id: str
    body: EvaluationBody

    def as_json(self) -> dict[str, Any]:
        body = self.body
        usage = {"prompt_tokens": body.input_tokens, "completion_tokens": body.output_tokens, "cost": body.cost}
        usage |= {"estimated": True} if body.estimated_tokens else {}
        return {"model": body.model, "mode": body.mode, "decision_id": self.id, "answers": body.answers, "usage": usage}


class Layer:
    """Answers typed questions with a back end or a system, and records each evaluation.

    Threads may share it. The DECISION_* environment variables set up its back ends.

    Args:
        workspace: Where evaluations are recorded, and whose systems can be asked.
    """

    def __init__(self, workspace: StorageWithRegistry) -> None:
        self._workspace = workspace
        self._backends: dict[str, Backend] = {}
        self._default = default_name()
        self._log = os.environ.get("DECISION_LOG", "").strip()

    def models(self) -> list[str]:
        """The back ends that are set up, then the workspace's systems."""
        ready = [name for name in KINDS if not missing_step(name)]
        return list(dict.fromkeys([*ready, *self._workspace.versions.names()]))

    def model(self, name: str | None = None) -> Backend | System:
        """The back end or the system with a name.

        Args:
            name: One of `models()`. Without one, or for an unknown name that starts with "jev", the default is used.
        """
        name = name or self._default
        if name in self._backends:
            return self._backends[name]
        if name in KINDS:
            if step := missing_step(name):
                raise ContractError(("model",), f"the back end “{name}” is not ready. {step}")
            return self._backends.setdefault(name, charged(backend_named(name), self._workspace))
        versions = self._workspace.versions
        in_use, archived = versions.names(), versions.names(archived=True)
        if name in in_use + archived or any(name in versions.former_names(each) for each in in_use + archived):
            return self._workspace.registry.in_use(name)
        if name.startswith("jev") and name != self._default:
            return self.model()
        raise ContractError(("model",), f"there is none called {shown(name)}. {suggestion(name, self.models())}")

    def warm_up(self) -> None:
        """Refuse faulty settings now, and start loading Laya, which takes a while."""
        model = self.model()
        lazy = os.environ.get("DECISION_LAYA_WARMUP", "").strip().lower() in ("0", "off")
        if isinstance(model, Backend) and model.name == "laya" and not lazy:
            threading.Thread(target=_load, args=[model], daemon=True).start()

    def evaluate(self, state: Any, questions: Any, model: str | None = None, limits: Limits = USUAL) -> Evaluation:
        """Answer questions about a state, and record that. A back end's fault is recorded too, and then raised.

        Args:
            state: The case: a text, a JSON object or an array.
            questions: The questions by id, as the request holds them.
            model: One of `models()`; by default, the default back end.
            limits: How many options or levels a question may have.
        """
        check_state(state)
        posed, answerer = read_questions(questions, limits), self.model(model)
        if isinstance(answerer, Backend):
            result = answerer.read(state, asks_of(posed))
            body = EvaluationBody(answerer.identity, result.model or answerer.name, answerer.mode, questions, state)
        else:
            reader = SystemReader(answerer, posed)
            decision = answerer.ask(case_for(answerer, state))
            result, identity = reader.result(decision), f"system {answerer.name} {answerer.version}"
            body = EvaluationBody(identity, answerer.name, "system", questions, decision=decision.id)
        body.readings, body.reply, body.cached = result.readings, result.reply, result.cached
        body.input_tokens, body.output_tokens, body.cost = result.input_tokens, result.output_tokens, result.cost
        body.estimated_tokens = result.estimated_tokens
        try:
            if result.fault:
                raise result.fault
            body.answers = answers_from(posed, result.readings)
        except BackendError as fault:
            body.error = str(fault)
            self._workspace.ledger.add(body)
            raise
        evaluation = Evaluation(self._workspace.ledger.add(body), body)
        self._note(evaluation.id, model=body.model, answers=body.answers)
        return evaluation

    def record_outcome(self, decision_id: str, outcome: object, note: str | None = None) -> dict[str, Any]:
        """Record whether an evaluation's answers were right.

        Args:
            decision_id: The evaluation's id.
            outcome: One boolean for all answers, or one for each question that is named.
            note: A remark to store with it.
        """
        check_json(note, ("note",))
        ledger = self._workspace.ledger
        with ledger.database.write() as connection:
            record = fetch(connection, decision_id, EvaluationBody.kind)
            if record.body is None:
                raise NotFound(f"The evaluation {record.id} was erased.")
            correct = _judged(outcome, record.read(EvaluationBody).answers)
            (id,) = ledger.append(connection, [JudgementBody(record.id, correct, note)])
        self._note(record.id, outcome=correct)
        return {"ok": True, "decision_id": record.id, "outcome": correct, "record": id}

    def ask_system(self, name: str, state: Any) -> dict[str, Any]:
        """Decide one case with a system, and return its answers as JSON data.

        Args:
            name: The system's name.
            state: The case's inputs by name. A text will do for a system that reads one input.
        """
        check_state(state)
        system = self._workspace.registry.in_use(name)
        decision = system.ask(case_for(system, state))
        answers = {question: _verdict(verdict) for question, verdict in decision.verdicts.items()}
        case = {"key": key_of(decision.input, system.key), "repeated": decision.repeated}
        return {"system": system.name, "decision_id": decision.id, "answers": answers, "drift": decision.drift} | case

    def get_decision(self, decision_id: str) -> dict[str, Any]:
        """A system's decision with its final answers, as JSON data.

        Args:
            decision_id: Its id, or that of the evaluation which asked for it.
        """
        record = self._workspace.ledger.get(decision_id)
        if record.body is None:
            raise NotFound(f"The record {record.id} was erased.")
        if record.kind == EvaluationBody.kind and not (decision_id := record.read(EvaluationBody).decision or ""):
            raise NotFound(f"A back end answered {record.id}, not a system, so no person reviews it.")
        stored = self._workspace.records.decision(decision_id)
        answers = {
            question: _verdict(stored.trace.answers[question])
            | {"final_answer": final.answer, "reviewer": final.reviewer, "note": final.note, "waiting": final.waiting}
            for question, final in stored.final.items()
        }
        case = {"key": stored.key, "closed": stored.closed and stored.closed.how}
        return {"system": stored.system, "decision_id": stored.id, "answers": answers} | case

    def list_systems(self, archived: bool = False) -> dict[str, Any]:
        """Each system's questions and their options, as JSON data.

        Args:
            archived: List the archived systems instead of those in use.
        """
        versions, systems = self._workspace.versions, {}
        for name in versions.names(archived):
            questions = versions.body(versions.find(name, None).id).questions
            systems[name] = {q.name: {"text": q.text, "options": list(q.answer.options)} for q in questions}
        return {"systems": systems}

    def _note(self, decision_id: str, **fields: object) -> None:
        """DECISION_LOG's copy. Erasure cannot reach it, so it gets neither states nor notes."""
        if self._log:
            try:
                with Path(self._log).open("ab", buffering=0) as log:
                    log.write(msgspec.json.encode({"decision_id": decision_id} | fields) + b"\n")
            except OSError as error:  # the ledger has the record, so the caller still gets its answer
                print(f"DECISION_LOG cannot be written: {error.strerror}", file=sys.stderr)


def _load(backend: Backend) -> None:
    try:
        backend.load()
    except BackendError as error:
        print(f"The model is not loaded yet. {error}", file=sys.stderr)


def _judged(outcome: object, answers: Answers) -> dict[str, bool]:
    if not answers:
        raise ContractError(("decision_id",), "that evaluation failed, so it has no answers to judge.")
    if isinstance(outcome, bool):
        return dict.fromkeys(answers, outcome)
    if not isinstance(outcome, Mapping) or not outcome:
        raise ContractError(("outcome",), "it must be true, false, or an object of question ids and booleans.")
    for name, right in outcome.items():
        if name not in answers:
            raise ContractError(("outcome", name), f"there was no such question. {suggestion(name, answers)}")
        if not isinstance(right, bool):
            raise ContractError(("outcome", name), f"it must be true or false; got {shown(right)}.")
    return dict(outcome)


def _verdict(verdict: Verdict) -> dict[str, Any]:
    candidates = [list(pair) for pair in verdict.candidates]
    return {"answer": verdict.answer, "answered_by": verdict.by, "why": verdict.why, "candidates": candidates}
