"""Reads what a coding agent sends to its hook. The clients' events differ only in their names."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from solvi_engine.errors import InputError
from solvi_engine.public import Access, AgentCall, patched_files

MOST_BYTES = 16 * 2**20

_SHELLS = ("bash", "shell", "run_shell_command", "exec_command", "monitor")
_READERS = ("read", "view", "read_file", "read_many_files", "grep", "rg", "grep_search", "search_file_content")
_WRITERS = ("write", "edit", "multiedit", "notebookedit", "create", "write_file", "replace", "apply_patch")
_LISTERS = ("glob", "ls", "list_directory")  # They give only names.
_PATHS = ("file_path", "notebook_path", "absolute_path", "dir_path", "path", "paths", "source", "destination")
_PATTERNS = ("glob", "include", "include_pattern")


def read_event(stream: BinaryIO, client: str) -> AgentCall:
    if len(data := stream.read(MOST_BYTES + 1)) > MOST_BYTES:
        raise InputError(f"The event has over {MOST_BYTES >> 20} MB.")
    try:
        event = json.loads(data)
    except (ValueError, RecursionError):
        raise InputError("The event is not JSON.") from None
    if not isinstance(event, dict) or not isinstance(tool := event.get("tool_name", event.get("toolName")), str):
        raise InputError("The event names no tool.")
    given, name = _arguments(event.get("tool_input", event.get("toolArgs"))), tool.lower()
    folder = Path(event.get("cwd") or ".").absolute()
    session = str(event.get("session_id", event.get("sessionId", "")))
    call = AgentCall(client, tool, folder.as_posix(), folder.as_posix(), session)
    if name == "powershell":
        return call._replace(unreadable="The command was not checked, as only Bash is parsed.")
    if name in _SHELLS:
        if not isinstance(command := given.get("command", given.get("cmd")), str):
            raise InputError(f"The event has no command for {tool}.")
        folder /= given.get("dir_path") or given.get("workdir") or "."
        return call._replace(command=command, folder=folder.as_posix())
    files = [] if name in _LISTERS else list(_files(name, given))
    if not files and name in ("read", "write", "edit", "apply_patch"):
        raise InputError(f"The event has no file for {tool}.")
    return call._replace(files=files, is_known=name in (*_READERS, *_WRITERS))


def _arguments(given: object) -> dict[str, Any]:
    """Copilot sends them as JSON in a text, or a patch as it is."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError:
            return {"input": given}
    return given if isinstance(given, dict) else {}


def _files(tool: str, given: dict[str, Any]) -> Iterator[tuple[Access, str]]:
    if tool == "apply_patch" or (tool == "edit" and given.keys().isdisjoint(_PATHS)):  # Copilot calls it Edit too.
        yield from patched_files("\n".join(map(str, given.values())))
        return
    # The tools of MCP servers are known only by their names.
    reads = tool in _READERS or re.search(r"(^|[_-])(read|get|list|search)[_-]", tool)
    access: Access = "read" if reads else "delete" if re.search("(delete|remove)_(file|dir)", tool) else "write"
    for key in (*_PATHS, *_PATTERNS * (tool in _READERS)):
        values = value if isinstance(value := given.get(key), list) else [value]
        paths = (path for path in values if isinstance(path, str) and path[:1] not in "!")
        yield from ((access, path) for path in paths if "\n" not in path)
