"""The Build page's last step for a name that exists: what the new version changes, and whether it goes live."""

from typing import Literal

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import NotFound
from solvi_engine.public import (
    Difference,
    PreparedChange,
    Progress,
    Report,
    Version,
    headline,
    listed,
    percent,
    small_print,
)
from solvi_workbench import ui
from solvi_workbench.presentation import changes, wording
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import link


def offer_version(workspace: sv.Workspace, name: str, number: str) -> None:
    """Everything comes from the address and the ledger, so it survives a reload and a restart."""
    name = workspace.versions.current_name(name)
    if not number.isdecimal():
        raise NotFound(f"“{name}” has no version {number}.")
    new, live = workspace.versions.find(name, int(number)), workspace.versions.find(name)
    ui.heading("Build", f"Version {new.number} of “{name}” is built.")
    if new.was_live or live.chosen == new.id:
        words = "It is live." if new.id in (live.id, live.chosen) else f"Version {live.number} has since replaced it."
        ui.pointer(words, link("report", system=name), "See the report")
        return
    if live.archived:
        words = f"“{name}” is archived, so no version of it can go live until it is unarchived."
        ui.pointer(words, link("report", system=name), "See its report", "warn")
        return

    based_on = workspace.versions.body(new.id).based_on
    with st.container():
        if based_on is None:
            words = f"Someone else built a system called “{name}” while yours was being built, and theirs is live."
            ui.notice(f"{words} To have both, build yours again under another name.", "warn")
        elif based_on != live.id:
            words = f"Version {live.number} has gone live since this build began. It is compared with that one"
            ui.notice(f"{words}, and is not live yet.", "warn")
    own_terms = based_on is None or (
        based_on != live.id and not st.checkbox(f"Keep the terms that version {live.number} has changed", True)
    )
    change = _prepared(workspace, new, live, own_terms)
    unrelated = _unrelated(workspace, new, live)
    with st.container():
        if change:
            _show_change(workspace, change, unrelated)
    # The keys name the live version. So a click is void if another has gone live since the page was drawn.
    sure = not unrelated or st.checkbox("Replace it all the same", key=f"sure {new.id} {live.id}")
    with ui.row():
        advisable = bool(change and change.promised and not unrelated)
        look: Literal["primary", "secondary"] = "primary" if advisable else "secondary"
        go_live = st.button("Make it live", f"go {new.id} {live.id}", type=look, disabled=not (change and sure))
        if st.button(f"Keep version {live.number} live", type="secondary" if advisable else "primary"):
            ui.flash(f"Version {live.number} stays live. Version {new.number} is stored, and not in use.", "plain")
            ui.go("report", system=name)
        ui.link_button("Read its report", link("report", system=name, version=new.number), False)
    if go_live and change and sure:
        with ui.errors_as_notices():
            _announce(workspace, change.apply(by=ui.person(), why="built"))


def _prepared(workspace: sv.Workspace, new: Version, live: Version, own_terms: bool) -> PreparedChange | None:
    """It is a job, because a version is calibrated again if it takes over terms that have changed meanwhile."""

    def work(progress: Progress) -> PreparedChange:
        return workspace.prepare(
            new.system, version=new.number, based_on=live.number, restore_terms=own_terms, progress=progress
        )

    job_id = f"compare {new.system} {new.id} {live.id} {own_terms}"
    with st.container():
        known = ui.site().jobs.get(job_id)
        start = known is None or (known.error and st.button("Compare again"))
        job = ui.follow_job(job_id, work if start else None, f"Comparing versions of “{new.system}”")
    return job.result if job else None


def _unrelated(workspace: sv.Workspace, new: Version, live: Version) -> str | None:
    """Why the new version looks like another system altogether, if it does."""
    old_questions, new_questions = (workspace.versions.body(each.id).questions for each in (live, new))
    old_names, new_names = ([each.name for each in questions] for questions in (old_questions, new_questions))
    if not set(old_names) & set(new_names):
        return f"The live version decides “{listed(old_names)}”, and this one decides “{listed(new_names)}”."
    old_answer, new_answer = old_questions[0].answer, new_questions[0].answer
    has_lists = all(each.options and not each.is_quote and each.kind != "number" for each in (old_answer, new_answer))
    if has_lists and all(old_answer.find(each) is None for each in new_answer.options):
        return f"The live version answers {old_answer.allowed}, and this one answers {new_answer.allowed}."
    old_columns, new_columns = _columns(workspace, live), _columns(workspace, new)
    if 2 * len(old_columns.keys() & new_columns.keys()) < min(len(old_columns), len(new_columns)):
        return "Most of the columns that it reads are not those of the live version."
    return None


def _columns(workspace: sv.Workspace, version: Version) -> dict[str, str]:
    spec = spec_at(workspace, version.id)
    return spec.report.columns if spec else {}


def _show_change(workspace: sv.Workspace, change: PreparedChange, unrelated: str | None) -> None:
    if unrelated:
        words = f"Everyone who asks “{change.live.system}” would get this one's answers."
        ui.notice(f"This looks like a different system. {unrelated} {words}", "bad")
    if change.report and not change.promised:
        words = f"The new version has no promise. {headline(change.report)} {small_print(change.report)}"
        ui.notice(words, "bad")
    if changes.has_idle_slow_path(change):
        ui.notice(changes.IDLE_SLOW_PATH, "warn")
    rows = [*change.differences, *_other_differences(workspace, change)]
    ui.show("build.differences", change.live.number, change.chosen.number, rows)


def _other_differences(workspace: sv.Workspace, change: PreparedChange) -> list[Difference]:
    """What the form also chooses, apart from the terms, and how much each version automates."""

    def described(version: Version, report: Report | None) -> dict[str, list[str]]:
        found = {"What reviewers are asked": [each.text for each in workspace.versions.body(version.id).questions]}
        if not (report and (spec := spec_at(workspace, version.id))):
            return found
        return found | {
            "Answers come from": ["your own model" if spec.settings.scores else "a model that is learned here"],
            "Versions of your model": list(spec.settings.model_versions),
            "Columns read": [f"{name} ({kind})" for name, kind in sorted(report.columns.items())],
            "Kept together": [spec.settings.group] if spec.settings.group else [],
            "Split by time": [spec.settings.time] if spec.settings.time else [],
            "Spot checks, at least": [percent(spec.settings.spot_checks)],
            "Examples": [f"{sum(report.examples.values()):,}"],
            "Answered alone, in its test": [changes.share_alone(report)],
        }

    live = spec_at(workspace, change.live.id)
    old, new = described(change.live, live.report if live else None), described(change.chosen, change.report)
    rows = [Difference("model", title, old.get(title, []), new.get(title, [])) for title in old | new]
    return [row for row in rows if row.before != row.after]


def _announce(workspace: sv.Workspace, version: Version) -> None:
    status = workspace.status(version.system)
    trouble = wording.flag(status) or "It has no promise, so every case goes to a person." * (
        status.health == "no promise"
    )
    ui.flash(f"Version {version.number} is live. {trouble}".strip(), "warn" if trouble else "good")
    ui.go("report", system=version.system)
