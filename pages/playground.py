"""Show me, with inputs that I can change."""

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.show.in_workbench import draw_shows
from solvi_workbench.show.programme import PLAYGROUND


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Playground", "Change an example, run it, and read its trace. Nothing here touches the team's ledger.")
    draw_shows(PLAYGROUND, "playground")
