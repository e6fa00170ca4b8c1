"""Building from cases that have no labels yet."""

import solvi_engine as sv
from solvi_workbench.ui import forms


def draw(workspace: sv.Workspace) -> None:
    forms.upload("A table with one case a row", "build")
