"""What the Overview offers a newcomer to the demo."""

from typing import NamedTuple

import solvi_engine as sv
from solvi_workbench.presentation.markup import link
from solvi_workbench.showcase import demo


class TourStop(NamedTuple):
    title: str
    words: str
    action: str
    address: str


def stops(workspace: sv.Workspace) -> list[TourStop]:
    """Those that are ready, and that no visitor has archived or renamed. Any other workspace has none."""
    systems, found = workspace.systems(), []
    if demo.REFUNDS in systems:
        words = "A model was learned from a table of refund requests and their answers."
        found.append(TourStop("Past decisions", words, "See what it promises", link("report", system=demo.REFUNDS)))
    if demo.OWN_MODEL in systems:
        words = "Another model sorts the tickets. Its answers are kept where they can be trusted."
        found.append(
            TourStop("A model's predictions", words, "See when to trust it", link("report", system=demo.OWN_MODEL))
        )
    if demo.RAW_FILE in workspace.labellings():
        words = "A simulated labeller did a part of a file, and a blind sample certified the rest."
        found.append(TourStop("No labels yet", words, "See the labelling", link("labelling", name=demo.RAW_FILE)))
    if demo.is_ready(workspace):
        words = "A system notices new topics, hands them to people, and learns them."
        found.append(
            TourStop("When cases change", words, "Play the two-minute story", link("monitor", system=demo.TICKETS))
        )
    return found
