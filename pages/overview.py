"""The Overview page: the state of every system, the most urgent first."""

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import ListedJob, Status, counted, percent, standings_of, value_sentences
from solvi_workbench import ui
from solvi_workbench.presentation import limits, money, wording
from solvi_workbench.server.jobs import may_control
from solvi_workbench.showcase import tour

URGENCY = ["bad", "warn", "good", "plain"]  # the tones of `wording.HEALTH`


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Overview", "Is every promise holding, and what needs you now?")
    # The jobs are read first, so that what one has done by its end is on the page.
    jobs = ui.site().jobs.listed(ui.who())
    if running := _running(jobs):
        st.fragment(_long_work, run_every=1)(running)
    elif jobs:
        _long_work(running)
    statuses = [status for status in map(workspace.status, workspace.systems()) if not status.version.archived]
    statuses.sort(key=lambda status: URGENCY.index(wording.HEALTH[status.health][1]))
    others = {name: workspace.reviews.backlog(sv.Filter(name)).waiting for name in workspace.reviews.other_queues()}
    if ui.can("admin"):
        ui.show("overview.tour", tour.stops(workspace))
    ui.show("overview.others", others)
    labellings = [workspace.labelling(name).status() for name in workspace.labellings()]
    for each in (each for each in labellings if not (each.done and each.system)):
        ui.show("labelling.line", each)
    if ui.can("review") and (proposals := workspace.proposals.open()):
        ui.show("team.proposals", proposals, ui.can("admin"))
    if statuses:
        routes = {each.version.system: workspace.records.routes(each.version.system) for each in statuses}
        values = {name: value for name in routes if (value := workspace.money.value(name))}
        worth = [money.total_value(list(values.values()))] if values else []
        ui.show("parts.tiles", _totals(workspace, statuses, list(routes.values()), sum(others.values())) + worth)
        missed = {each.version.system: _missed(workspace, each) for each in statuses}
        ui.show("overview.systems", statuses, routes, missed, {name: value_sentences(v) for name, v in values.items()})
    elif not labellings:
        ui.show("overview.welcome")
    ui.show("overview.archived", workspace.systems(archived=True))


def _missed(workspace: sv.Workspace, status: Status) -> list[str]:
    """The reviews are read only for a promise that names missed cases."""
    return limits.missed(standings_of(workspace, status)) if status.spec and status.spec.settings.promise.missed else []


def _running(jobs: list[tuple[ListedJob, str]]) -> set[str]:
    return {job.token for job, _ in jobs if job.state == "running"}


def _long_work(were_running: set[str]) -> None:
    """List the jobs. When one has started or ended, the whole page is drawn again."""
    with ui.errors_as_notices(), st.container(border=True, key="jobs"):
        jobs, who = ui.site().jobs, ui.who()
        if _running(listed := jobs.listed(who)) != were_running:
            st.rerun()
        ui.section("Long work")
        for job, detail in listed:
            with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                ui.show("overview.job", job, detail)
                if not may_control(who, job):
                    continue
                if job.state != "running":
                    st.button("Dismiss", f"dismiss {job.token}", on_click=jobs.dismiss, args=(job.token,))
                else:
                    asked, stopping = (job.token, ui.person()), job.stopped_by is not None
                    st.button("Stop", f"stop {job.token}", on_click=jobs.ask_to_stop, args=asked, disabled=stopping)


def _totals(
    workspace: sv.Workspace, statuses: list[Status], routes: list[dict[str, int]], elsewhere: int
) -> list[tuple[str, str, str]]:
    decided, handed = sum(sum(counts.values()) for counts in routes), sum(counts.get("human", 0) for counts in routes)
    oldest = min((status.oldest for status in statuses if status.oldest), default=None)
    built, warnings = (
        [status for status in statuses if status.spec],
        sum(map(wording.has_warning, statuses)),
    )
    return [
        (
            "Promises in force",
            f"{sum(map(wording.in_force, built))} of {len(built)}",
            f"{counted(warnings, 'system')} with a warning" if warnings else "no warnings",
        ),
        (
            "Decided without a person",
            percent(1 - handed / decided) if decided else "–",
            f"of {counted(decided, 'answer')} so far",
        ),
        (
            "Waiting for a person",
            f"{sum(status.waiting for status in statuses) + elsewhere:,}",
            f"{elsewhere:,} of them in the queues above" if elsewhere else wording.longest_wait(oldest),
        ),
        ("Records in the ledger", f"{workspace.records.count():,}", _verified()),
    ]


def _verified() -> str:
    job = ui.site().jobs.get("verify")
    if not job or job.result is None:
        return "verify them on the Records page"
    return f"{job.result.count:,} verified" if job.result.ok else "verification found problems"
