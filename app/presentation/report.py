"""The report as HTML. The Report page and the file for stakeholders show the same thing."""

from dataclasses import replace
from typing import Any

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Version, checks_in_words, sentences
from solvi_workbench.presentation.cards import examples_in_words, spec_at
from solvi_workbench.presentation.markup import render


def report_body(workspace: sv.Workspace, version: Version, with_examples: bool, can_revise: bool = False) -> Markup:
    """`with_examples` quotes the examples whose label looks wrong; they are customers' data."""
    spec, body = spec_at(workspace, version.id), workspace.versions.body(version.id)
    if spec is None:
        raise InputError(f"“{version.system}” answers by rules, so it has no measured report.")
    report = spec.report
    points = sentences.distinct_points(report)
    numbers = [suspect.number for suspect in report.suspects] if with_examples else []
    slider: list[dict[str, Any]] = [
        {
            "promise": sentences.promise_sentence(replace(report.promise, level=point.level)),
            "measured": sentences.measured(report, point),
            "share": point.share,
            "error": point.error,
            "worst": point.error_bounds[1],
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
        chosen=points.index(report.point) if report.promised else 0,
        can_revise=can_revise,
        checks=checks_in_words(body.steps, body.conditions),
        quotes={number: words for number, (_, words) in examples_in_words(workspace, spec, numbers).items()},
    )


def report_file(workspace: sv.Workspace, version: Version, with_examples: bool = False) -> str:
    """One file that needs no server and fetches nothing."""
    body = report_body(workspace, version, with_examples)
    question = sentences.asked(workspace.versions.body(version.id).questions)
    return render("report.file", version, question, body)
