"""The Playground page: examples whose inputs and conditions a visitor can change."""

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.showcase.registry import PLAYGROUND
from solvi_workbench.ui.show_tabs import draw_shows


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Playground", "Change an example, run it, and read its trace. Nothing here touches the team's ledger.")
    draw_shows(PLAYGROUND, "playground")
