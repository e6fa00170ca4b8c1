"""The base class of a show, and the form data that it receives."""

import shutil
from pathlib import Path
from typing import ClassVar

import msgspec
from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import FILE_NAME, shown
from solvi_workbench.presentation.cards import spec_after
from solvi_workbench.presentation.markup import asset

MAX_TEXT = 5_000  # characters in a field
MAX_FIELDS = 60
OPEN = "open"  # The button that is sent when a show is first opened.


class Press(msgspec.Struct):
    """One press of a button, with the fields of its form. All of it comes from the visitor."""

    button: str = OPEN
    fields: dict[str, str] = {}
    file: bytes = b""

    def __post_init__(self) -> None:
        if len(self.fields) > MAX_FIELDS or any(len(text) > MAX_TEXT for text in (self.button, *self.fields.values())):
            raise InputError(f"A field holds at most {MAX_TEXT:,} characters here.")

    def text(self, name: str, default: str = "") -> str:
        return self.fields.get(name, default)

    def number(self, name: str, default: int, most: int, least: int = 0) -> int:
        text = self.text(name, str(default)).strip()
        if not (text.isascii() and text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise InputError(f"The {name} is a whole number from {least} to {most:,}; got {shown(text)}.")
        return int(text)


class Scratch:
    """A workspace in a folder that goes with it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._workspace: sv.Workspace | None = None

    @property
    def workspace(self) -> sv.Workspace:
        return self._workspace or self.reset_workspace()

    def reset_workspace(self, backup: bytes | None = None) -> sv.Workspace:
        """Replace the scratch workspace with an empty one, or with a copy of a prepared one."""
        self.close()
        self.folder.mkdir()
        if backup:
            (self.folder / FILE_NAME).write_bytes(backup)
        self._workspace = sv.Workspace(self.folder)
        return self._workspace

    def close(self) -> None:
        if self._workspace:
            self._workspace.close()
            self._workspace = None
            spec_after.cache_clear()  # it may hold a report on the visitor's file
        shutil.rmtree(self.folder, ignore_errors=True)


class Show(Scratch):
    """One interactive tab, with a scratch workspace for one visitor. `play` handles a press and returns the HTML."""

    title: ClassVar[str]

    def play(self, press: Press) -> Markup:
        raise NotImplementedError


def script() -> str:
    """Defines `stage(holder, send)` in the browser. The report's slider comes along, without its own mounting."""
    return "\n".join((asset("report.js").partition("export default")[0], asset("show_animation.js"), asset("show.js")))
