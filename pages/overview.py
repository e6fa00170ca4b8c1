"""The Overview page: the state of every system, the most urgent first."""

import solvi_engine as sv
from solvi_engine.public import percent
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.markup import link
from solvi_workbench.showcase import demo

URGENCY = ["stopped", "tightened", "no promise", "holding", "rules"]


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Overview", "Is every promise holding, and what needs you now?")
    statuses = sorted(map(workspace.status, workspace.systems()), key=lambda status: URGENCY.index(status.health))
    others = {name: workspace.reviews.backlog(sv.Filter(name)).waiting for name in workspace.reviews.other_queues()}
    ui.follow_job(demo.JOB)
    if ui.can("admin") and demo.is_ready(workspace):
        words = "New here? See a system notice new topics, hand them to people, and learn them."
        ui.pointer(words, link("monitor", system=demo.TICKETS), "Play the two-minute story")
    ui.show("overview.others", others)
    if not statuses:
        ui.show("overview.welcome")
        return
    routes = [workspace.records.routes(status.version.system) for status in statuses]
    decided, handed = sum(sum(counts.values()) for counts in routes), sum(counts.get("human", 0) for counts in routes)
    oldest = min((status.oldest for status in statuses if status.oldest), default=None)
    promised = [status for status in statuses if status.spec]
    in_force = sum(status.health in ("holding", "tightened") for status in promised)
    flags = sum(bool(status.mode and status.mode.flag) for status in promised)
    tiles = [
        (
            "Promises in force",
            f"{in_force} of {len(promised)}",
            f"{flags} with a warning" if flags else "no warnings",
        ),
        ("Decided without a person", percent(1 - handed / decided) if decided else "–", f"of {decided:,} answers"),
        ("Waiting for a person", f"{sum(status.waiting for status in statuses):,}", wording.longest_wait(oldest)),
        ("Records in the ledger", f"{workspace.records.count():,}", _verified()),
    ]
    ui.show("parts.tiles", tiles)
    ui.show("overview.systems", statuses)


def _verified() -> str:
    job = ui.site().jobs.get("verify")
    if not job or job.result is None:
        return "verify them on the Records page"
    return f"{job.result.count:,} verified" if job.result.ok else "verification found problems"
