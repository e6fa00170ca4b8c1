"""A system's state as the API and the MCP server give it in JSON."""

from typing import Any

from solvi_engine.public import Report, Status
from solvi_workbench.presentation import wording


def health(status: Status) -> dict[str, Any]:
    return {"health": status.health, "flag": wording.flag(status) or None}


def measured(report: Report | None) -> dict[str, Any]:
    """Nothing for a system of rules."""
    return (
        {"promised": report.promised, "share_alone": report.point.share, "error": report.point.error} if report else {}
    )
