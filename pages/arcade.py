"""The Arcade page: short games that show what the engine does."""

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.showcase.registry import ARCADE
from solvi_workbench.ui.show_tabs import draw_shows


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Arcade", "Six short games on the real engine, in a scratch workspace of your own.")
    draw_shows(ARCADE, "arcade")
