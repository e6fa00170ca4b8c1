"""The report as HTML. The Report page and the file for stakeholders show the same thing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Status, Version, checks_in_words, sentences, valued
from solvi_workbench.presentation import money, watching, wording
from solvi_workbench.presentation.cards import examples_in_words, spec_at
from solvi_workbench.presentation.groups import groups_body
from solvi_workbench.presentation.markup import link, render


def report_body(
    workspace: sv.Workspace,
    version: Version,
    with_examples: bool,
    *,
    status: Status | None = None,
    can_revise: bool = False,
    revising_costs: str = "",
) -> Markup:
    """`with_examples` quotes the examples whose label looks wrong; they are customers' data."""
    spec, body = spec_at(workspace, version.id), workspace.versions.body(version.id)
    if spec is None:
        raise InputError(f"“{version.system}” answers by rules, so it has no measured report.")
    report, status = spec.report, status or workspace.status(version.system)
    promise, is_live = status.spec and status.spec.settings.promise, version.id == status.version.id
    points = sentences.distinct_points(report)
    numbers = [suspect.number for suspect in report.suspects] if with_examples else []
    costs, cases_a_day = workspace.money.costs(version.system), workspace.money.cases_a_day(version.system)
    found = money.recommended(workspace, version.system)[0] if is_live else None
    slider: list[dict[str, Any]] = [
        {
            "promise": sentences.promise_sentence(report.promise.at(point.level)),
            "measured": sentences.measured(report, point),
            **money.priced(spec, point, valued(workspace, version.system, report, point), costs, cases_a_day),
            "level": point.level,
        }
        for point in points
    ]
    return render(
        "report.body",
        report=report,
        sentences=sentences,
        points=points,
        slider=slider,
        chosen=[point.level for point in points].index(report.point.level) if report.promised else 0,
        can_revise=can_revise and report.promise.has_overall,
        revising_costs=revising_costs,
        in_force=is_live and wording.answers_alone(status),
        current=promise.level if promise and promise.kind == report.promise.kind else None,
        tone=wording.HEALTH[status.health][1] if is_live else "plain",
        costs=costs,
        recommendation=render("money.card", **money.recommendation_parts(found)) if found else "",
        costs_page=link("report", system=version.system, tab=money.TAB) if can_revise else None,
        checks=checks_in_words(body.steps, body.conditions),
        quotes={number: words for number, (_, words) in examples_in_words(workspace, spec, numbers).items()},
    )


def today(status: Status, version: Version, monitor: str | None = None) -> Markup:
    """How the system is doing just now, to go above the report of `version`. `monitor` is the address of a link."""
    live, lines = status.version, []
    if version.id != live.id:
        lines.append(f"The report below is of version {version.number}, which is not the live one.")
    if status.spec:
        lines += [wording.share_in_use(status), watching.mistakes(status)]
        lines += [watching.basis(status)] * watching.is_estimated(status)
    now = datetime.now(UTC).isoformat()
    return render("report.today", status, now, wording.trouble(status), " ".join(filter(None, lines)), monitor)


def report_file(
    workspace: sv.Workspace,
    version: Version,
    with_examples: bool = False,
    by: Sequence[str] = (),
) -> str:
    """One file that needs no server and fetches nothing. It states the system's status at the time of writing."""
    version = workspace.versions.get(version.id)  # the system may have been renamed since its page was drawn
    status = workspace.status(version.system)
    body = report_body(workspace, version, with_examples, status=status)
    question = sentences.asked(workspace.versions.body(version.id).questions)
    return render("report.file", version, question, today(status, version), body + groups_body(workspace, version, by))
