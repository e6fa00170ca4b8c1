"""The period report as HTML and as JSON. The Period page and the file show the same thing."""

from typing import Any

from markupsafe import Markup
from msgspec import structs

from solvi_engine.public import PeriodReport, group_sentences, period_sentences
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.money import value_data


def period_body(report: PeriodReport) -> Markup:
    return render("period.body", report, period_sentences, group_sentences)


def period_file(report: PeriodReport) -> str:
    """One file that needs no server, fetches nothing and runs no script."""
    return render("period.file", report, period_body(report))


def period_data(report: PeriodReport) -> dict[str, Any]:
    words = {"headline": period_sentences.headline(report), "text": report.explain()}
    return structs.asdict(report) | {"value": report.value and value_data(report.value)} | words
