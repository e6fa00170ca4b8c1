"""The hook's verdicts in the ledger."""

from typing import Literal

from solvi_engine.ledger.records import Body


class HookBody(Body):
    """A verdict on a coding agent's tool call. What the user then answered is not known to the hook."""

    kind = "hook"
    client: str
    answer: Literal["pass", "ask", "deny"]
    why: str = ""
    dangers: list[str] = []
    tool: str = ""
    outline: str = ""  # of the command, or the files of a file tool
    project: str = ""
    session: str = ""
