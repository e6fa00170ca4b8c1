"""Show me, in two minutes."""

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.show.in_workbench import draw_shows
from solvi_workbench.show.programme import ARCADE


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Arcade", "Six short games on the real engine, in a scratch workspace of your own.")
    draw_shows(ARCADE, "arcade")
