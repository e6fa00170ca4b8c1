"""The base class of specialists, which runs the four steps: propose, check, render and trace."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ValidationError

from solvi_engine.audit.store import Store, check_storage
from solvi_engine.core.wording import shown
from solvi_engine.errors import DefinitionError, InputError, SolviError
from solvi_engine.slow.path import charged
from solvi_engine.specialist.runs import Checked, Issue, Replay, Run, RunBody
from solvi_engine.specialist.trace import Trace, canonical, text_hash

Proposer = Callable[[str, str | None], Any]
# The entries of a run's trace, in order.
_STEPS = ["source", "proposal", "check", "output"]


class Specialist:
    """Makes an artefact, such as a chart, from a source text, using only what the text supports.

    A proposer, which may be an LLM, suggests a specification (the spec). `check` removes what the source does not
    support, and `render` turns the rest into the output. A subclass sets `name`, `version` and `spec_type` (a pydantic
    model) and implements both methods. They must be deterministic, so that a run can be replayed.

    Args:
        proposer: A function `(source, question)` that returns a spec, a dict or JSON text. Its `id`, if it has one, is
            recorded.
        storage: A workspace in which to record every run.
    """

    name = "specialist"
    version = "1"
    spec_type: type[BaseModel]
    proposer: Proposer | None = None
    storage: Store | None = None

    def __init__(self, proposer: Proposer | None = None, *, storage: Store | None = None) -> None:
        spec_type = getattr(self, "spec_type", None)
        if not (isinstance(spec_type, type) and issubclass(spec_type, BaseModel)):
            raise DefinitionError(f"{type(self).__name__} must set spec_type to a pydantic model.")
        if proposer is not None:
            self.proposer = proposer
        if storage is not None:
            self.attach(storage)

    def check(self, spec: Any, source: str) -> Checked:
        """Compare a spec with the source, and return the supported part with an `Issue` for each finding.

        Args:
            spec: The proposal, as a `spec_type`. It is a copy and may be changed.
            source: The text that must support it.
        """
        raise DefinitionError(f"{type(self).__name__} must implement check(spec, source).")

    def render(self, checked: Checked) -> str | None:
        """Make the output. It is not called when nothing was verified.

        Args:
            checked: What `check` returned.
        """
        raise DefinitionError(f"{type(self).__name__} must implement render(checked).")

    def attach(self, workspace: Store) -> None:
        """Record every later run in a workspace, and let that workspace replay runs with this code.

        Args:
            workspace: The workspace.
        """
        check_storage(workspace)
        self.storage = workspace
        if self not in workspace.loaded:
            workspace.loaded.append(self)

    def parse(self, proposal: Any) -> Any:
        """Validate a proposal as a `spec_type`. Raises ValueError, or its subclass, pydantic's ValidationError.

        Args:
            proposal: A spec, a dict or JSON text.
        """
        if isinstance(proposal, BaseModel):  # it may have been changed since it was validated
            proposal = proposal.model_dump(by_alias=True, round_trip=True, warnings=False)
        if isinstance(proposal, str | bytes):
            return self.spec_type.model_validate_json(proposal)
        return self.spec_type.model_validate(proposal)

    def run(
        self, source: str, question: str | None = None, *, proposer: Proposer | None = None, proposal: Any = None
    ) -> Run:
        """Propose, check and render. A failing proposer or an invalid proposal gives a run without output.

        Args:
            source: The text to work from.
            question: What is wanted, for the proposer.
            proposer: A proposer for this run, in place of the specialist's own.
            proposal: A ready spec, dict or JSON text. With it, no proposer is called.
        """
        if not isinstance(source, str) or not isinstance(question, str | None):
            raise InputError(f"The source and the question are texts; got {shown(source)} and {shown(question)}.")
        proposer = self.proposer if proposer is None else proposer
        if proposal is None and not callable(proposer):
            raise DefinitionError(f"Give {type(self).__name__} a proposer, or pass proposal=.")
        by = "given" if proposal is not None else _name_of(proposer)
        recorded = self._propose(source, question, charged(proposer, self.storage), proposal)
        if isinstance(recorded, Issue):
            spec, checked, output = None, Checked(None, [recorded]), None
            recorded = None
        else:
            spec, checked, output = self._check_and_render(recorded, source)

        trace, version = Trace(), str(self.version)
        trace.add(
            "source", {"specialist": self.name, "version": version, "question": question, "sha256": text_hash(source)}
        )
        trace.add("proposal", {"proposer": by, "spec": recorded})
        trace.add("check", {"issues": list(map(asdict, checked.issues))})
        trace.add("output", {"sha256": text_hash(output)})
        run = Run(self.name, version, source, question, spec, checked, output, trace)
        if self.storage:
            run.id = self.storage.ledger.add(RunBody(self.name, run.to_dict(with_source=True)))
        return run

    def replay(self, record: Run | Mapping[str, Any], source: str | None = None) -> Replay:
        """Check and render a recorded proposal again, and compare the results. The proposer is not called.

        Args:
            record: A `Run`, or the result of its `to_dict`.
            source: The source text, if the record does not hold it.
        """
        if isinstance(record, Run):
            record = record.to_dict(with_source=True)
        try:
            problems = self._problems(record, record.get("source") if source is None else source)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            problems = [f"The record cannot be replayed: {type(error).__name__}: {shown(error, 200)}"]
        return Replay(not problems, problems)

    def _propose(self, source: str, question: str | None, proposer: Any, proposal: Any) -> Any:
        """The spec as JSON values, or the Issue that blocks the run."""
        try:
            proposal = proposer(source, question) if proposal is None else proposal
        except Exception as error:  # a message from outside the engine may hold an API key
            reason = str(error) if isinstance(error, SolviError) else f"It raised {type(error).__name__}."
            return Issue("blocked", "proposer_failed", f"The proposer gave nothing. {reason}")
        try:
            written = self.parse(proposal).model_dump_json(by_alias=True, round_trip=True)
            self.parse(written)  # refuses values that JSON loses, such as NaN, as they would not replay
        except ValidationError as error:
            first = error.errors()[0]
            return Issue("blocked", "invalid_proposal", f"{first['msg']}.", ".".join(map(str, first["loc"])))
        except (ValueError, RecursionError) as error:
            return Issue("blocked", "invalid_proposal", f"The proposal cannot be read: {shown(error, 200)}")
        return json.loads(written)

    def _check_and_render(self, recorded: Any, source: str) -> tuple[Any, Checked, str | None]:
        """Starts from the recorded JSON, so that a run and its replay see exactly the same spec."""
        written = canonical(recorded)
        spec, checked = self.parse(written), self.check(self.parse(written), source)  # a check may change its copy
        if not isinstance(checked, Checked) or not all(isinstance(issue, Issue) for issue in checked.issues):
            raise DefinitionError(f"check must return Checked(verified, [Issue, ...]); got {shown(checked)}.")
        output = None if checked.verified is None else self.render(checked)
        if not isinstance(output, str | None):
            raise DefinitionError(f"render must return a text or None; got {shown(output)}.")
        return spec, checked, output

    def _problems(self, record: Mapping[str, Any], source: str | None) -> list[str]:
        trace = Trace(record["trace"])
        if problems := trace.verify():
            return problems
        if [entry["step"] for entry in trace.entries] != _STEPS:
            return [f"The trace does not have the steps {', '.join(_STEPS)}."]
        began, proposed, found, made = map(trace.data, _STEPS)
        copies = {name: (record[name], began[name]) for name in ("specialist", "version", "question")} | {
            "proposal": (record["proposal"], proposed["spec"]),
            "issues": (record["issues"], found["issues"]),
            "output": (text_hash(record["output"]), made["sha256"]),
        }
        problems = [f"The record and its trace differ in the {name}." for name, (a, b) in copies.items() if a != b]
        if (began["specialist"], began["version"]) != (self.name, str(self.version)):
            problems.append(
                f"It was made by {began['specialist']} {began['version']}, and this is {self.name} {self.version}."
            )
        if source is not None and text_hash(source) != began["sha256"]:
            return [*problems, "The source is not the one that was recorded."]
        if proposed["spec"] is None:
            return problems + ["A blocked run has an output."] * (made["sha256"] is not None)
        if source is None:
            return [*problems, "The source is needed: pass it, or store the run with to_dict(with_source=True)."]
        _, checked, output = self._check_and_render(proposed["spec"], source)
        then, now = found["issues"], list(map(asdict, checked.issues))
        if then != now:
            odd = [issue["message"] for issue in (*then, *now) if (issue in then) != (issue in now)]
            problems.append(f"The check finds other issues now. {' '.join(odd[:3])}".strip())
        if text_hash(output) != made["sha256"]:
            problems.append("The output has other bytes now.")
        return problems


def _name_of(proposer: object) -> str:
    return str(getattr(proposer, "id", None) or getattr(proposer, "__name__", type(proposer).__name__))
