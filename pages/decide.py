"""The Decide page: answers for a file or for one case, downloads of earlier decisions, and withdrawing a batch."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePath
from threading import Lock
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import TableError
from solvi_engine.public import (
    ERASED,
    ORIGINAL,
    Batch,
    DecidedFile,
    Progress,
    Table,
    counted,
    decide_cases,
    decide_form,
    read_cases,
    typed_case,
    withdrawal_effects,
)
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import gist_under, nearest_card, spec_at
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.special_cases import special_case
from solvi_workbench.ui import chosen_system, forms, samples, uploads
from solvi_workbench.ui.document_uploads import upload_cases

ROWS_SHOWN = 100
BATCHES_SHOWN = 100
_PRIORITIES = {"high": "High", "normal": "Normal", "low": "Low"}


@dataclass(frozen=True)
class _FileOrder:
    """A file to decide. The job's result keeps it, so that the file can be decided again after a reload."""

    version: str
    source: str
    table: Table
    cases: list[dict[str, Any]]
    priority: str
    again: bool = False

    def start(self, workspace: sv.Workspace, job_id: str) -> None:
        def work(progress: Progress) -> tuple[_FileOrder, DecidedFile]:
            system = workspace.system(workspace.versions.name_of(self.version))
            return self, decide_cases(
                system, self.table, self.cases, self.source, progress, priority=self.priority, again=self.again
            )

        ui.start_job(work, job_id)


@dataclass
class _LastForm:
    """The case that this visitor recorded last. A double click runs the page twice, perhaps at once."""

    given: tuple[str, dict[str, Any]] | None = None
    decision: sv.Decision | None = None
    known: bool = False  # it was decided before the last click
    lock: Lock = field(default_factory=Lock)

    def record(self, system: sv.System, form: dict[str, Any], priority: str, again: bool) -> tuple[sv.Decision, bool]:
        with self.lock:
            same = self.decision if self.given == (system.name, form) else None
            if same and again and not self.known:  # the second click on "again"
                return same, False
            if same and not again and not form.get(system.key or ""):  # With a key, the system itself knows the case.
                self.known = True
                return same, True
            self.decision = decide_form(system, form, priority=priority, again=again)
            self.given, self.known = (system.name, form), self.decision.repeated
            return self.decision, self.known


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Decide", "Get answers for a file or for one case. What it cannot answer goes to the review queue.")
    if (wanted := st.query_params.get("system") or chosen_system.name(workspace)) in workspace.systems(archived=True):
        ui.show("parts.archived", wanted, workspace.systems(), "decide")
        _earlier(workspace, str(wanted))
        return
    name = ui.pick_system(workspace)
    if job := ui.page_job():
        _results(workspace, *job.result)
        return
    if (spec := spec_at(workspace, workspace.versions.find(name).id)) and not spec.report.promised:
        words = "This system has no promise yet, so the model answers nothing alone."
        ui.pointer(words, link("report", system=name), "See which promise it can keep", "warn")
    file, case, earlier, batches = st.tabs(["A file", "One case", "Download decisions", "Batches"])
    with earlier:
        _earlier(workspace, name)
    with batches, ui.errors_as_notices():
        _batches(workspace, name)
    for tab, part in ((file, _file), (case, _case)):
        with tab, ui.errors_as_notices():
            part(workspace, workspace.system(name))


def _file(workspace: sv.Workspace, system: sv.System) -> None:
    def read(file: uploads.Upload) -> tuple[Table, list[dict[str, Any]]]:
        return file.once("table", system, lambda: read_cases(system, file.data, name=file.name, **file.reading))

    fixed = [*(column.name for column in system.columns), *filter(None, [system.key])]
    upload = upload_cases("A table with one case a row", "decide", read=lambda file: read(file)[0], fixed=fixed)
    if upload is None:
        needed = filter(None, dict.fromkeys([system.key, *system.required]))
        taker = "Each PDF, Word, .eml or text file is one case. A table" if ORIGINAL in fixed else "It"
        ui.note(f"{taker} needs these columns, in any order: {', '.join(needed) or 'none'}.")
    if not (upload := upload or samples.new_cases(system)):
        return
    try:
        table, cases = read(upload)
    except TableError as error:
        ui.notice(str(error), "bad")
        _missing_columns(system, upload)
        return
    upload.show(table)
    with ui.row():
        priority = _priority("file")
        if st.button(f"Decide {counted(len(cases), 'row')}", type="primary"):
            order = _FileOrder(system.save(), upload.name, table, cases, priority)
            order.start(workspace, f"{system.version}-{upload.id}")


def _priority(key: str) -> str:
    return str(ui.choice("Priority in the queue", _PRIORITIES, "normal", key=f"priority {key}", width=180))


def _missing_columns(system: sv.System, upload: uploads.Upload) -> None:
    """If the file lacks a few columns, suggest leaving them out: they may be known only after the decision."""
    with suppress(TableError):
        missing = set(system.required) - {column.name for column in upload.first_reading().columns}
        if isinstance(system, sv.BuiltSystem) and 0 < len(missing) <= len(system.required) / 2:
            words = "If that is known only after the decision, the system should not have learned from it."
            address = link("report", system=system.name, tab="Columns")
            ui.pointer(words, address, "Leave it out and build again")


def _results(workspace: sv.Workspace, order: _FileOrder, decided: DecidedFile) -> None:
    name, routes, counts = workspace.versions.name_of(order.version), decided.routes, decided.counts
    rows = f"{counted(len(decided.decisions), 'row')} of {order.source}"
    if not decided.batch:
        ui.section(f"{rows}: nothing new to record")
    else:
        ui.section(f"{rows} decided{'' if counts.known or counts.duplicates else ' and recorded'}")
    if any(each.withdrawn and each.id == decided.batch for each in workspace.records.batches(name, BATCHES_SHOWN)):
        ui.notice("This batch has been withdrawn since, so its decisions no longer count.", "warn")
    if counts.known:
        ui.notice(f"{counts.sentence()} Known rows were not recorded or queued again.")
    else:
        ui.note(counts.sentence())
    ui.show("parts.routes", routes)
    if reasons := decided.reasons():
        ui.note(reasons)
    if any(verdict.cause == "new_model" for each in decided.decisions for verdict in each.verdicts.values()):
        words = "A new version of your model answers nothing alone until it has passed a test."
        ui.pointer(words, link("monitor", system=name), "See how it stands", "warn")
    if any(decision.drift for decision in decided.decisions if not decision.repeated):
        ui.pointer("These cases differ from the examples.", link("monitor", system=name), "See how", "warn")
    with st.container(horizontal=True):
        if routes["human"]:
            ui.link_button("Review the rest", link("review", system=name))
        elif any(verdict.spot_check for decision in decided.decisions for verdict in decision.verdicts.values()):
            ui.link_button("Review the spot checks", link("review", system=name))
        forms.downloads(decided.frame, f"{PurePath(order.source).stem} answers")
        ui.link_button("Decide another file", link("decide", system=name), primary=False)
        hint = "Every row gets a new decision in place of its earlier one. Earlier reviews no longer answer it."
        if counts.known and st.button("Decide it again", help=hint):
            replace(order, again=True).start(workspace, f"{st.query_params['job']}-again")
    spec = spec_at(workspace, order.version)
    ui.show("records.decided", decided.decisions[:ROWS_SHOWN], len(decided.decisions), gist_under(spec))
    ui.note("The downloads have the final answers as they stand when you press the button.")


def _case(workspace: sv.Workspace, system: sv.System) -> None:
    profiles = {p.column.name: p for p in system.spec.profiles} if isinstance(system, sv.BuiltSystem) else {}
    left, right = st.columns(2, gap="medium")
    case: dict[str, Any] = {}
    last: _LastForm = st.session_state.setdefault("last form", _LastForm())
    with left, st.form(f"case {system.name}"):
        with st.container(horizontal=True, key="case"):
            for name in filter(None, dict.fromkeys([system.key, *system.required, *system.plan.inputs])):
                profile, label = None if name == system.key else profiles.get(name), ui.literal(name)
                if profile and profile.column.kind == "text":
                    case[name] = st.text_area(label)
                elif profile and profile.column.kind == "category":
                    seen = [each for each in profile.known if ERASED not in each]
                    case[name] = st.selectbox(label, seen, None, accept_new_options=True, placeholder="")
                else:
                    hint = f"{profile.said(profile.low)} to {profile.said(profile.high)}" if profile else ""
                    case[name] = st.text_input(label, placeholder=hint).strip() or None
        priority = _priority("case")
        with st.container(horizontal=True):
            tried = st.form_submit_button("Try it", type="primary")
            recorded = st.form_submit_button("Decide and record")
    with right:
        again = bool(st.session_state.get("case again"))
        if not (tried or recorded or again):
            ui.note("Fill in a case to see the answer and its reason. Trying leaves no record.")
            return
        if tried:
            decision, known = system.preview(typed_case(system, case)), False
        else:
            decision, known = last.record(system, case, priority, again)
        if known:
            when = wording.moment(workspace.records.get(str(decision.id)).time)
            ui.notice(f"This case was already decided ({when}), so it was not recorded or queued again.")
            st.button(
                "Decide it again" if case.get(system.key or "") else "Record it as another case", key="case again"
            )
        quoted = system.questions[0].answer.is_quote
        if quoted:
            ui.show("special_cases.answers", decision.verdicts)
        if case_html := special_case(workspace, system.version, decision.trace, None):
            ui.show("special_cases.framed", case_html)
        for question in () if quoted and len(system.questions) > 1 else system.questions:
            verdict = decision[question]
            ui.show("parts.verdict", question, verdict, nearest_card(workspace, system.version, verdict))
        ui.show("parts.checks", decision.checks, decision.trace.errors)
        if not tried:
            ui.show("records.related", f"Recorded as {decision.id}", decision.id)


def _earlier(workspace: sv.Workspace, name: str) -> None:
    batches = {batch.id: _described(batch) for batch in workspace.records.batches(name, BATCHES_SHOWN)}
    if not batches and not workspace.records.latest(name, 1):
        ui.note("Nothing has been decided yet. Start with a file or one case.")
        return
    names = batches | {"": "Every decision of this system"}
    chosen = ui.choice("Which decisions", names, next(iter(names)), width=520)
    ui.note(
        "Each row has the system's answer and the final answer: a reported outcome, "
        "else the reviewer's, else the system's."
    )
    forms.downloads(partial(workspace.records.export, name, batch=chosen or None), f"{name} decisions")


def _described(batch: Batch) -> str:
    """The id tells apart two batches of one name and minute."""
    details = f"{counted(batch.count, 'decision')}, {wording.moment(batch.time)}{', withdrawn' * batch.withdrawn}"
    return f"{batch.source or 'A list'}: {details} ({batch.id})"


def _batches(workspace: sv.Workspace, name: str) -> None:
    batches = workspace.records.batches(name, BATCHES_SHOWN)
    if ui.can("admin") and batches:
        _withdraw(workspace, name, batches)
    ui.show("decide.batches", batches)


def _withdraw(workspace: sv.Workspace, name: str, batches: list[Batch]) -> None:
    """Withdrawn batches stay in the list, so that a colleague's withdrawal does not silently clear the choice."""
    names = {batch.id: f"{batch.source or 'A list'} ({batch.id})" for batch in batches}
    chosen = ui.choice("Withdraw a wrong batch", names, placeholder="Choose a batch", key=f"withdraw {name}", width=520)
    if not chosen:
        return
    effects = ui.cached(
        "withdrawal", (chosen, workspace.records.count()), lambda: withdrawal_effects(workspace, chosen)
    )
    ui.show("decide.effects", effects.lines())
    if not effects.decisions:
        return
    with st.form(f"withdraw {chosen}", border=False, enter_to_submit=False):
        why = st.text_input("Why is it withdrawn?", width=520)
        if not st.form_submit_button(f"Withdraw {counted(effects.decisions, 'decision')}", type="primary"):
            return
    if not why.strip():
        ui.notice("Give a reason first: it is recorded with the withdrawal.", "bad")
    elif count := workspace.withdraw(chosen, by=ui.named_person(), why=why):
        ui.done(f"Withdrew {counted(count, 'decision')} of {names[chosen]}.")
    else:
        ui.notice("This batch was already withdrawn.", "warn")
