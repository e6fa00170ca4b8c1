"""Cases that need more than a list of fields: documents with their quotes, and pairs side by side."""

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.core.decision import Trace


def special_case(workspace: sv.Workspace, version: str | None, trace: Trace, question: str) -> Markup | None:
    return None
