"""The form that leads from a labelled file to a system, or to a new version of one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from secrets import token_hex
from typing import Any, NamedTuple

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import (
    KINDS,
    SPOT_CHECKS,
    AnswerChoice,
    Option,
    Progress,
    Spec,
    Table,
    Version,
    VersionBody,
    checks_in_words,
    counted,
    estimate_slow,
    missing_step,
    promise_of,
    slow_path_from,
    slow_path_name,
    take_examples,
)
from solvi_workbench import ui
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import link
from solvi_workbench.server.jobs import Job
from solvi_workbench.ui import costs, forms, uploads
from solvi_workbench.ui.answer_kind import choice_in
from solvi_workbench.ui.column_editor import LabelChoice, choose_key
from solvi_workbench.ui.encoder_choice import choose_encoder
from solvi_workbench.ui.promise_form import promise_fields

KEEP, NOBODY = "keep", "nobody"  # choices of System 2, beside the back ends' names
ChooseColumns = Callable[[uploads.Upload, Spec | None, Sequence[str]], LabelChoice]


class _Existing(NamedTuple):
    """The live version under the typed name. The form's fields start from it.

    A field's identity includes the value that it starts from. So when the name changes, or a colleague changes the
    system, only the fields that this concerns start afresh.
    """

    version: Version
    body: VersionBody
    spec: Spec | None


def draw_form(workspace: sv.Workspace, pick_file: Callable[[], uploads.Upload | None], choose: ChooseColumns) -> None:
    """`pick_file` asks for the file, and `choose` about its columns."""
    if (job := ui.addressed_job()) and job.finished.is_set() and not job.error:
        ui.follow_job(job.id)
        _show_built(workspace, job)
    if upload := pick_file():
        _form(workspace, upload, job, choose)
        return
    st.session_state.pop("last build", None)
    _drop_outdated_error(job, None)
    if ui.page_job():
        st.rerun()


def _show_built(workspace: sv.Workspace, job: Job) -> None:
    """Only a system's first version is live by now. Any other is compared with the live one."""
    if job.stopped_by is not None:
        ui.flash("The build finished before it could be stopped.", "warn")
    version = workspace.versions.get(job.result)
    if version.was_live:
        ui.go("report", system=version.system)
    st.query_params.from_dict({"system": version.system, "version": str(version.number)})
    st.rerun()


def _form(workspace: sv.Workspace, upload: uploads.Upload, job: Job | None, choose: ChooseColumns) -> None:
    name = st.text_input("Name", PurePath(upload.name).stem[:100], max_chars=100, width=360, live=True).strip()
    with st.container():
        old, obstacle = _look_up(workspace, name)
    spec = old.spec if old else None
    choice = choose(upload, spec, [question.name for question in old.body.questions] if old else [])
    label, table = choice.label, choice.table
    settings: dict[str, Any] = {"scores": False} | choice.options
    with st.container():
        settings["key"] = choose_key(upload, choice, old.body.key if old else None, old is None) or ""

    ui.section(
        "3. What must it promise?",
        "It answers alone only as far as it can keep this. The rest goes to a person. You can change it afterwards.",
    )
    finds_clauses, kind = "document" in settings, choice_in(settings)
    start = spec.settings.promise if spec else promise_of(max_risk=0.03) if choice.has_clauses else promise_of(0.05)
    taken = [*(label if finds_clauses else [label]), *(settings["scores"].columns if settings["scores"] else ())]
    answers = [] if finds_clauses else upload.once("answers", (label, kind.kind), lambda: _answers(table, label, kind))
    columns = [column for column in table.columns if column.name not in taken]
    priceable = answers if kind.kind == "classes" else ()
    priced, wrong_costs = costs.on_build(workspace, old and name, priceable, can_recommend=not settings["scores"])
    key = f"build {start} {label}" if answers else f"build {start}"
    settings |= priced | promise_fields(key, start, answers, columns, levels=not priced["recommend"])
    with st.container():
        if old and old.body.conditions:
            keep = st.checkbox(f"Keep its {counted(len(old.body.conditions), 'condition')}", True)
            ui.show("parts.lines", checks_in_words((), old.body.conditions))
            settings["conditions"] = None if keep else ()
    ui.section(
        "4. May new versions go live by themselves?",
        "It learns from the reviewers' answers either way, and keeps its promise and conditions. You can roll back.",
    )
    learns = bool(spec and spec.settings.keep_learning)
    settings["keep_learning"] = forms.keep_learning(f"build learning {learns}", learns)
    others = [column.name for column in columns]
    with st.expander("More options", expanded=bool(old and (old.body.lookups or (spec and spec.slow)))):
        settings |= _more_options(workspace, others, old)
        settings["encoder"] = choose_encoder(table, spec.settings.encoder if spec else "auto")
        settings["slow"], trouble = _slow_path(workspace, upload, choice, old)
    asked = next((each for each in old.body.questions if each.name == label), None) if old else None
    text = ""
    if not finds_clauses:
        before = asked.text if asked else ""
        text = st.text_input("What reviewers are asked", before, max(200, len(before)), placeholder="Optional").strip()

    def work(progress: Progress) -> str:
        question = label
        if text:
            found = take_examples(label, table, None, kind)[0]
            question = replace(asked if asked and _can_answer(asked, found) else found, text=text)
        # Only a name that is free when the build ends goes live at once.
        return sv.build(question, table, name=name, storage=workspace, live=False, progress=progress, **settings).save()

    settings["by"] = ui.person()
    job = _drop_outdated_error(job, (upload.id, upload.reading, name, label, text, dict(settings)))
    if _build_button(job, obstacle or choice.obstacle or trouble or wrong_costs):
        target, job_id = st.session_state.get("last build", (None, None))
        earlier = ui.addressed_job(job_id) if target == (upload.id, name) else None
        if earlier and not earlier.error:  # This is the second click of a double click.
            st.query_params["job"] = job_id
            st.rerun()
        st.session_state["last build"] = (upload.id, name), (job_id := token_hex(6))
        ui.start_job(work, job_id, f"Building “{name}”")


def _answers(table: Table, label: str, kind: AnswerChoice) -> list[Option]:
    """None for a number, and where the column cannot be a label, which the build then explains."""
    try:
        return [] if kind.kind == "number" else list(take_examples(label, table, None, kind)[0].answer.options)
    except sv.SolviError:
        return []


def _drop_outdated_error(job: Job | None, choices: object) -> Job | None:
    """The job, unless it has an error and the form's `choices` have changed since that was first shown."""
    if job and job.error and st.session_state.setdefault(f"choices at {job.token}", choices) != choices:
        del st.query_params["job"]
        return None
    return job


def _can_answer(asked: sv.Question, found: sv.Question) -> bool:
    """Whether the system's own question, with its kind of answer, has room for every label of the new file."""
    same = asked.answer.kind == found.answer.kind or (asked.answer.is_listed and found.answer.is_listed)
    known = all(asked.answer.find(option) is not None for option in found.answer.options)
    return known and (same or asked.answer.kind in ("ranking", "range")) and found.answer.kind != "number"


def _build_button(job: Job | None, obstacle: str | None) -> bool:
    """Draw the button, and beside it the build's progress or error. Returns whether to start a build."""
    running = bool(job and not job.finished.is_set())
    with st.container(horizontal=True, wrap=False):
        pressed = st.button("Build", type="primary", disabled=running or bool(obstacle))
        with st.container():
            if job and ui.follow_job(job.id):
                st.rerun()
            if obstacle and not job:
                ui.notice(obstacle, "warn")
    return pressed and not running and not obstacle


def _look_up(workspace: sv.Workspace, name: str) -> tuple[_Existing | None, str | None]:
    """Say what building under this name does. Returns the system that has it, and why it cannot be built, if so."""
    if name in workspace.systems(archived=True):
        words = f"“{name}” is archived. Choose another name, or unarchive it first."
        ui.pointer(words, link("report", system=name), "See its report", "warn")
        return None, words
    if name not in workspace.systems():
        if (current := workspace.versions.current_name(name)) != name:
            words = f"“{name}” is the former name of “{current}”. This builds a separate system"
            ui.notice(f"{words}, and programs that still use the old name will reach it.", "warn")
        return None, None if name else "Give it a name first."
    live = workspace.versions.find(name)
    body = workspace.versions.body(live.id)
    if body.steps:
        words = f"“{name}” has steps in Python, which a build on this page would drop. Choose another name."
        ui.notice(words, "warn")
        return None, words
    ui.notice(
        f"“{name}” exists, so this builds a new version of it, and the choices below start from its own. "
        f"Version {live.number} stays live until you have seen what differs. For a separate system, change the name.",
        "warn",
    )
    if not (newest := workspace.versions.of(name)[-1]).was_live and not newest.sample:
        address = link("build", system=name, version=newest.number)
        ui.pointer(f"Version {newest.number} was built earlier, and is not live.", address, "Compare it")
    return _Existing(live, body, spec_at(workspace, live.id)), None


def _more_options(workspace: sv.Workspace, columns: list[str], old: _Existing | None) -> dict[str, Any]:
    was = old.spec.settings if old and old.spec else None
    share = was.spot_checks if was else SPOT_CHECKS

    def column(label: str, before: str | None, help: str) -> str:
        names = {"": "None"} | {name: name for name in columns}
        return str(ui.choice(label, names, before if before in columns else "", help=help))

    with st.container(horizontal=True):
        group = column("Keep together", was.group if was else None, "Rows of one customer, say, count as one example.")
        time = column("Split by time", was.time if was else None, "Learn from the oldest rows, measure on the newest.")
        words = "At least this many answers given alone also go to a person, and more after a change."
        spot = st.number_input("Spot checks in 100", 0.0, 100.0, share * 100.0, 1.0, "%g", help=words)
        words = "Another number splits the examples differently."
        seed = st.number_input("Seed", 0, 2**32 - 1, was.seed if was else 0, help=words)
    current = old.body.lookups if old else ()
    lookups = forms.lookups(f"build {current}", columns, workspace.knowledge.relations(), current)
    return {"group": group, "time": time, "spot_checks": round(spot / 100, 12), "seed": seed, "lookups": lookups}


def _slow_path(
    workspace: sv.Workspace, upload: uploads.Upload, choice: LabelChoice, old: _Existing | None
) -> tuple[object, str | None]:
    """The `slow` of `build`, and why it cannot be built with that, if so."""
    own = old.spec.slow if old and old.spec else None
    names = {name: name for name in KINDS if not missing_step(name) and name != "encoder"}
    if not names and not own:
        ui.note("An LLM can answer some of the rest under the same promise. The Back ends page says how to add one.")
        return False, None
    names = {NOBODY: "Nobody"} | ({KEEP: f"Its own: {slow_path_name(own.identity)}"} if own else {}) | names
    chosen = ui.choice("A second model (System 2) to try before a person", names, KEEP if own else NOBODY, width=480)
    if chosen == NOBODY:
        return False, None

    def path() -> object:
        if not (old and own and chosen == KEEP):
            return chosen
        if loaded := workspace.registry.slow_path_of(old.version.id):
            return loaded
        if own.settings is None:
            raise sv.SolviError("It is a Python function that this server has not loaded.")
        return slow_path_from(own.settings)

    try:
        basis, document = (names[chosen], choice.label, choice.options), choice.options.get("document")
        most = upload.once(
            "estimate",
            basis,
            lambda: estimate_slow(choice.label, choice.table, path(), document, choice_in(choice.options)),
        )
    except sv.SolviError as error:
        return False, f"It cannot be built with this System 2 (under More options). {error}"
    cost = "at a price that is not set" if most.cost is None else f"costing about {most.cost:.4g}"
    ui.notice(
        f"Setting its promise sends examples to that model: at most {counted(most.calls, 'call')} and about "
        f"{most.tokens:,} tokens, {cost}.",
        "warn",
    )
    return None if chosen == KEEP else chosen, None
