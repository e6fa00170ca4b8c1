"""Monitor's panel that sets the versions of the user's own model side by side."""

import solvi_engine as sv
from solvi_engine.public import Spec, Status, percent
from solvi_workbench import ui
from solvi_workbench.presentation.cards import spec_at


def compare_versions(workspace: sv.Workspace, status: Status) -> None:
    """Only where there is more than one."""
    live, waiting = (
        _results(status.spec),
        _results(spec_at(workspace, status.candidate.id) if status.candidate else None),
    )
    rows = [[name, "Trusted", *figures] for name, figures in live.items()]
    for model in status.new_models:
        if status.candidate and status.candidate_promised and model.name in waiting:
            rows.append(
                [model.name, f"Proved; trusted once version {status.candidate.number} is live", *waiting[model.name]]
            )
        else:
            right = percent(model.right / model.reviewed) if model.reviewed else "–"
            standing = f"{'Failed its test' if model.failed else 'Not proved'}: every case goes to a person"
            rows.append([model.name, standing, f"{model.reviewed:,}", right, "–", "–"])
    if len(rows) > 1:
        ui.section("Versions of your model", "Each is measured on its own cases, so a small difference may be chance.")
        ui.table(["Version", "Standing", "Labelled cases", "Right", "Answered alone", "Wrong among those"], rows, "")


def _results(spec: Spec | None) -> dict[str, list[str]]:
    versions = spec.report.own.versions if spec and spec.report.own else ()
    return {
        name: [f"{rows:,}", percent(right / rows), percent(alone / rows), percent(wrong / alone) if alone else "–"]
        for name, rows, right, alone, wrong in versions
    }
