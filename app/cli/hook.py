"""The hook for coding agents. A client lets a call through if its hook crashes or is late, so this does neither."""

import atexit
import faulthandler
import gc
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from solvi_engine.errors import SolviError
from solvi_workbench.integrations.hook_clients import DEADLINE_SECONDS, DEFAULT_WORKSPACE, HOOK_CLIENTS, reply_to

if TYPE_CHECKING:
    from solvi_engine.public import HookBody

commands = click.Group()
_STDERR = 2


@commands.command()
@click.argument("client", type=click.Choice(list(HOOK_CLIENTS)))
@click.option(
    "--workspace",
    "-w",
    default=DEFAULT_WORKSPACE,
    envvar="SOLVI_WORKSPACE",
    show_default=True,
    show_envvar=True,
    metavar="FOLDER|URL",
    help="Where the verdicts are recorded.",
)
def hook(client: str, workspace: str) -> None:
    """Check a coding agent's tool call, given as its event on standard input.

    It asks about forced pushes, deleting outside the project, secret files and running a download. It is no sandbox.
    """
    atexit.register(gc.freeze)  # The last search for garbage would take a seventh of the time.
    replies = [reply_to(client, "ask", f"The call could not be checked within {DEADLINE_SECONDS} seconds.")]

    def work() -> None:
        verdict, why = "ask", ""
        try:
            body = _judged(client, workspace)
            verdict, why = "deny" if body.answer == "deny" else "ask", f"{body.why} ".lstrip()
            replies.append(reply_to(client, verdict, f"{why}The ledger is busy, so this call is not recorded."))
            _record(body, workspace)
            replies.append(reply_to(client, body.answer, body.why))
        except Exception as error:
            replies.append(reply_to(client, verdict, f"{why}This call is not recorded. {_said(error)}"))

    # A parser or a pattern that never yields would keep the deadline from firing. The registered command then replies.
    faulthandler.dump_traceback_later(2 * DEADLINE_SECONDS, exit=True, file=_STDERR)
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(DEADLINE_SECONDS)
    faulthandler.cancel_dump_traceback_later()
    if reply := replies[-1]:
        click.echo(reply)
    if worker.is_alive():  # It may hold a lock that Python's shutdown would wait for.
        os._exit(0)


def _judged(client: str, workspace: str) -> "HookBody":
    from solvi_engine.public import HookBody, Project, judge_call, project_root
    from solvi_workbench.integrations.hook_events import read_event

    try:
        call = read_event(sys.stdin.buffer, client)
        root = os.environ.get(HOOK_CLIENTS[client].root_variable)
        moved = (os.environ.get(name) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME"))
        own = [Path(folder, name) for folder in moved if folder for name in ("settings.json", "hooks.json")]
        own += [Path(workspace).expanduser()]
        return judge_call(call, Project(Path(root) if root else project_root(Path(call.started_in)), own))
    except Exception as error:
        return HookBody(client, "ask", f"The call was not checked. {_said(error)}", ["unreadable"])


def _record(body: "HookBody", workspace: str) -> None:
    import solvi_engine as sv
    from solvi_engine.public import add_verdict

    if not add_verdict(workspace, body):
        with sv.Workspace(workspace) as opened:
            opened.ledger.add(body)


def _said(error: Exception) -> str:
    """Another's message may quote the call, and so a secret."""
    return str(error) if isinstance(error, SolviError | ImportError) else f"The hook failed ({type(error).__name__})."
