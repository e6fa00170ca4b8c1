"""What a tool call would do, as far as its text tells."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Access = Literal["read", "write", "delete"]
Danger = Literal["forced_push", "delete_outside", "secret_file", "download_into_shell", "hook_change", "unreadable"]

# Characters for private use, which stand for text that only running the command would give.
UNKNOWN = "\ue000"  # anything
SOME_NAME = "\ue001"  # a plain name, such as a date, a branch or a file that a search finds: no option, and no ".."


class UnreadableCommand(Exception):
    """The command cannot be followed. The message says why, and never quotes it, since it may hold a secret."""


class ShellText(NamedTuple):
    """A word, a variable's value, or what flows through a pipe."""

    text: str
    downloaded: bool = False
    pattern: bool = False  # whether the shell matches it against the names of files

    def saying(self, text: str) -> "ShellText":
        return self._replace(text=text)


NOTHING, ANYTHING = ShellText(""), ShellText(UNKNOWN)


def joined(parts: Iterable[ShellText], between: str = "") -> ShellText:
    texts, downloaded, patterns = zip(*(list(parts) or [NOTHING]), strict=True)
    return ShellText(between.join(texts), any(downloaded), any(patterns))


def legible(text: str) -> str:
    """For people and for the ledger, which takes no half characters."""
    return text.replace(UNKNOWN, "…").replace(SOME_NAME, "…").encode(errors="replace").decode()


class FileUse(NamedTuple):
    access: Access
    path: str  # absolute, unless it starts with UNKNOWN


class Objection(NamedTuple):
    danger: Danger
    why: str


class Deed(NamedTuple):
    """One program's run, or one call of a file tool."""

    words: tuple[str, ...] = ()  # the program's name and its arguments
    files: tuple[FileUse, ...] = ()
    objections: tuple[Objection, ...] = ()  # those that do not follow from its files
    is_input: bool = False  # It came from a pipe, a file or an unknown tool: it may be a password, and no deed at all.
