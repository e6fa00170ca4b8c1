"""Building on a model's predictions: its answers are kept, and the system learns when to trust them."""

import solvi_engine as sv
from solvi_engine.public import FoundScores, find_scores, rows_of
from solvi_workbench.ui import forms


def draw(workspace: sv.Workspace) -> None:
    forms.upload("A table with one case a row, the right answer, and what your model said", "build")


def found_in(upload: forms.Upload, truth: str | None = None) -> FoundScores | None:
    frame = upload.first_reading().frame
    return upload.once(
        f"scores {truth is None}", truth, lambda: find_scores(rows_of(frame[:: len(frame) // 2_000 + 1]), truth)
    )
