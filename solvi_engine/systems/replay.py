"""Runs stored decisions again and says which step differs, and whether the code or the model changed since."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from solvi_engine.core.decision import DecisionTrace, Verdict
from solvi_engine.core.wording import ERASED, counted, listed, shown
from solvi_engine.errors import InputError, ModelErased, SolviError
from solvi_engine.ledger.chain import Ledger, head, pages
from solvi_engine.ledger.decisions import BatchBody, DecisionBody
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.kinds import Trait, kinds_with
from solvi_engine.ledger.records import BODY_TYPES, Record, seq_of
from solvi_engine.ledger.values import pack_fields, unpack, unpack_fields
from solvi_engine.ledger.versions import Versions, version_title
from solvi_engine.monitor.records import MonitorBody
from solvi_engine.progress import Progress
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.system import System

if TYPE_CHECKING:
    from solvi_engine.monitor.refold import Refold

_OWN = (DecisionBody, BatchBody, MonitorBody)  # the ready systems replay the other kinds themselves
_REPLAYED = kinds_with(Trait.REPLAYED)
Replayer = Callable[[Ledger, Record, Sequence[object]], str | None]  # with the loaded code: what differs, or None
Difference = tuple[str, str]  # the step, and what it gave then and gives now


class Rerun:
    """One stored version, with today's code."""

    def __init__(self, registry: Registry, version: str, systems: Sequence[System]) -> None:
        body = registry.storage.versions.body(version)
        names = (registry.storage.versions.name_of(version), body.system)
        given = next((system for system in systems if system.name in names), None)
        self.system = registry.at(version, given.catalog if given else None)
        then, now = ({step.name: step for step in steps} for steps in (body.steps, self.system.steps))
        self.changed = [name for name in then | now if then.get(name) != now.get(name)]

    def differences(self, bodies: Sequence[DecisionBody]) -> Iterator[Difference | None]:
        traces = self.system.retrace([unpack_fields(body.input) for body in bodies], bodies)
        return map(self.difference, bodies, traces)

    def explain(self, step: str, difference: str) -> str:
        if step in self.changed:
            cause = f"The code of {step} has changed since."
        elif self.changed:
            cause = f"The code has changed since, in {listed(self.changed)}."
        else:
            cause = (
                "Neither the code nor the model has changed: a step reads something outside its arguments, "
                "or the record was altered."
            )
        return f"{difference} {cause}"

    def difference(self, body: DecisionBody, trace: DecisionTrace) -> Difference | None:
        facts = pack_fields(trace.facts, describe=True)
        if facts != body.facts or trace.checks != body.checks or trace.errors.keys() != body.errors.keys():
            then, now = _results(body.facts, body.checks, body.errors), _results(facts, trace.checks, trace.errors)
            for step in [*self.system.plan.steps, *then, *now]:
                if then.get(step, _NOT_RUN) != now.get(step, _NOT_RUN):
                    return step, f"step {step} gave {_said(then, step)} then and gives {_said(now, step)} now."
        for question, old in body.answers.items():
            new = trace.answers[question]
            # An erased label has since become one that is never given alone.
            erased_since = new.cause == "rare" and ERASED in str(new.candidates[:1])
            if old.answer != new.answer or old.by != new.by or (old.cause != new.cause and not erased_since):
                return question, f"{question} was {_route(old)} then and is {_route(new)} now."
            if old.quote != new.quote:
                return question, f"the quote for {question} is another one now."
            if old.slow != new.slow:
                return question, f"System 2's reply for {question} is not one that this case would have had."
            if old.trust != new.trust or old.candidates != new.candidates:
                scores = f"were {_scores(old)} then and are {_scores(new)} now"
                return question, f"the model's scores for {question} {scores}."
        return None


def replay(
    registry: Registry,
    replayer_of: Callable[[str], Replayer],
    given: Sequence[object],
    only_id: str | None,
    progress: Progress,
) -> Findings:
    """Replay every record, or just one. `given` is the code that the caller brings."""
    for each in given:
        if not hasattr(each, "name"):
            raise InputError(f"replay takes systems, guards, agents and specialists; got {shown(each)}.")
    ledger = registry.storage.ledger
    only = ledger.get(only_id) if only_id else None
    findings = Findings()
    reruns: dict[str, Rerun | SolviError] = {}
    without_model = Counter[str]()
    monitors = _Monitors(registry.storage.versions)
    code = [*given, *reversed(registry.storage.loaded)]
    systems = [system for system in given if isinstance(system, System)]
    with ledger.database.read() as connection:
        total = head(connection)[0]
        for page in [[only]] if only else pages(connection, _REPLAYED):
            by_version: dict[str, list[tuple[Record, DecisionBody]]] = {}
            for record in page:
                if record.body is None:
                    monitors.lose_track()
                    continue
                if BODY_TYPES.get(record.kind) not in _OWN:
                    findings.count += 1
                    findings.problems += _replay_elsewhere(replayer_of, ledger, record, code)
                    continue
                findings.count += record.kind == DecisionBody.kind
                try:
                    body: Any = record.read(BODY_TYPES[record.kind])
                    if record.kind == DecisionBody.kind:
                        by_version.setdefault(body.version, []).append((record, body))
                    if not only and getattr(body, "mode", True):
                        findings.problems += monitors.problems(record, body)
                except SolviError as error:
                    findings.problems.append(Problem(record.id, f"it cannot be replayed. {error}"))
            for version, decisions in by_version.items():
                if version not in reruns:
                    reruns[version] = _prepare(registry, version, systems, findings.notes)
                if isinstance(reruns[version], ModelErased):
                    without_model[version] += len(decisions)
                else:
                    findings.problems += _problems(reruns[version], decisions)
            progress(f"Replayed {counted(findings.count, 'decision')}", page[-1].seq / total)
        for version, count in without_model.items():
            title = version_title(connection, seq_of(version))
            findings.notes.append(f"{title}: model erased, so {counted(count, 'decision')} could not be run again.")
    findings.count -= without_model.total()
    findings.problems.sort(key=lambda problem: seq_of(problem.record))
    return findings


def _replay_elsewhere(
    replayer_of: Callable[[str], Replayer], ledger: Ledger, record: Record, code: Sequence[object]
) -> list[Problem]:
    if record.kind not in _REPLAYED:
        raise InputError(f"{record.id} is a {record.kind} record, which has nothing to replay.")
    try:
        difference = replayer_of(record.kind)(ledger, record, code)
    except SolviError as error:
        difference = f"it cannot be replayed. {error}"
    return [Problem(record.id, difference)] if difference else []


class _Monitors:
    """Hands each record to its version's monitor."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._refolds: dict[str, Refold] = {}
        self._unchecked: set[str] = set()
        self._batch_end = 0
        self._any_erased = False

    def lose_track(self) -> None:
        self._any_erased = True
        for refold in self._refolds.values():
            refold.lose_track()

    def problems(self, record: Record, body: DecisionBody | BatchBody | MonitorBody) -> Iterable[Problem]:
        if isinstance(body, BatchBody):
            self._batch_end = record.seq + body.count
            return ()
        if body.version not in self._refolds:
            from solvi_engine.monitor.refold import Refold
            from solvi_engine.systems.spec import spec_of

            spec = spec_of(self._versions.body(body.version))
            if spec is None:
                return [Problem(record.id, "it has a monitor's state, but its version has no monitor.")]
            self._refolds[body.version] = Refold(spec.monitor, spec.settings, spec.routing.model.overall)
            # Format 1 counted a decision once for each question after a restart, so its states follow no rule.
            if spec.format == 1 and len(self._versions.body(body.version).questions) > 1:
                self._unchecked.add(body.version)
            if self._any_erased:  # that may have been this version's first decision
                self._refolds[body.version].lose_track()
        if body.version in self._unchecked:
            return ()
        if isinstance(body, MonitorBody):
            return self._refolds[body.version].stored_state(record.id, body)
        return self._refolds[body.version].decision(record.id, body, ends_call=record.seq >= self._batch_end)


def _prepare(registry: Registry, version: str, systems: Sequence[System], notes: list[str]) -> Rerun | SolviError:
    try:
        rerun = Rerun(registry, version, systems)
        own = registry.storage.versions.get(version)
        live = registry.storage.versions.find(own.system)
    except SolviError as error:
        return error
    title = f"“{own.system}” version {own.number}"
    if rerun.changed:
        notes.append(f"{title}: the code has changed since, in {listed(rerun.changed)}.")
    if registry.storage.versions.body(live.id).model != registry.storage.versions.body(version).model:
        notes.append(
            f"{title}: the model has changed since (version {live.number} is live). Its own model was replayed."
        )
    return rerun


def _problems(rerun: Rerun | SolviError, decisions: list[tuple[Record, DecisionBody]]) -> list[Problem]:
    if isinstance(rerun, SolviError):
        return [Problem(record.id, f"it cannot be replayed. {rerun}") for record, _ in decisions]
    try:
        differences = list(rerun.differences([body for _, body in decisions]))
    except SolviError as error:
        return _problems(error, decisions)
    except (ValueError, TypeError, KeyError, ArithmeticError) as error:  # an altered value; find whose
        if len(decisions) > 1:
            return [problem for decision in decisions for problem in _problems(rerun, [decision])]
        return [Problem(decisions[0][0].id, f"it cannot be replayed: its content is damaged ({error!r}).")]
    return [
        Problem(record.id, rerun.explain(*difference), difference[0])
        for (record, _), difference in zip(decisions, differences, strict=True)
        if difference
    ]


_NOT_RUN = object()


def _results(facts: dict[str, Any], checks: dict[str, Any], errors: dict[str, str]) -> dict[str, Any]:
    return facts | checks | dict.fromkeys(errors, "error")


def _said(results: dict[str, Any], step: str) -> str:
    return "nothing" if results.get(step) is None else shown(unpack(results[step]))


def _route(verdict: Verdict) -> str:
    if verdict.answer is None:
        return f"handed to a person ({verdict.cause})"
    return f"{shown(verdict.answer)} by {verdict.by}"


def _scores(verdict: Verdict) -> str:
    return f"{verdict.trust} for {listed(f'{answer} {chance}' for answer, chance in verdict.candidates)}"
