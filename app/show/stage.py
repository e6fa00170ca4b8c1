"""What every show shares: a scratch workspace for each visitor, a form in, HTML out, and the limits."""

import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Literal

import msgspec
from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import FILE_NAME, shown
from solvi_workbench.cards import spec_at
from solvi_workbench.markup import asset

MAX_TEXT = 5_000  # characters in a field
MAX_FIELDS = 60
MAX_PRESSES = 2_000  # of one visit
MAX_VISITS = 100
IDLE_SECONDS, LONGEST_SECONDS = 20 * 60, 2 * 3600
OPEN = "open"  # the button of a show's first drawing

Reply = dict[Literal["html", "error", "title", "turn"], object]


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


class Show:
    """One tab, for one visitor."""

    title: ClassVar[str]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._workspace: sv.Workspace | None = None

    def play(self, press: Press) -> Markup:
        raise NotImplementedError

    @property
    def workspace(self) -> sv.Workspace:
        return self._workspace or self.afresh()

    def afresh(self, backup: bytes | None = None) -> sv.Workspace:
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
            spec_at.cache_clear()  # it may hold a report on the visitor's file
        shutil.rmtree(self.folder, ignore_errors=True)


class Visit:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="solvi-visit-")
        self.began = self.active = time.monotonic()
        self._shows: dict[type[Show], Show] = {}
        self._drawn: dict[type[Show], str] = {}
        self._turn = 0
        self._lock = threading.Lock()
        self._over = False

    def play(self, kind: type[Show], sent: object) -> Reply:
        """Without `html`, the browser keeps the form as the visitor left it."""
        with self._lock:
            self._turn += 1
            self.active = time.monotonic()
            try:
                html = self._play(kind, msgspec.convert(sent or {}, Press))
                return {"html": html, "title": kind.title, "turn": self._turn}
            except (sv.SolviError, msgspec.ValidationError) as error:
                return {"error": str(error), "turn": self._turn}

    def close(self) -> None:
        with self._lock:
            self._over = True
            for show in self._shows.values():
                show.close()
            self._shows, self._drawn = {}, {}
            self.folder.cleanup()

    def _play(self, kind: type[Show], press: Press) -> str:
        if self._over or self._turn > MAX_PRESSES:
            raise InputError("This visit is over. Load the page again to start another.")
        if kind not in self._drawn:  # also after a pause in which the visit was removed
            self._shows[kind] = show = self._shows.get(kind) or kind(Path(self.folder.name, kind.__name__))
            self._drawn[kind] = str(show.play(Press()))
        if press.button != OPEN:
            self._drawn[kind] = str(self._shows[kind].play(press))
        return self._drawn[kind]


class Visits:
    """The visits of one server, each under a secret that only its visitor's connection has."""

    def __init__(self, most: int = MAX_VISITS) -> None:
        self._most = most
        self._visits: dict[str, Visit] = {}
        self._lock = threading.Lock()
        self._sweeper: threading.Thread | None = None

    def play(self, visitor: str, kind: type[Show], sent: object = None) -> Reply:
        with self._lock:
            if visitor not in self._visits:
                if len(self._visits) >= self._most:
                    return {"error": "Too many people are here. Try again in a few minutes.", "turn": time.time()}
                self._visits[visitor] = Visit()
            visit = self._visits[visitor]
            if self._sweeper is None:
                self._sweeper = threading.Thread(target=self._keep_sweeping, daemon=True)
                self._sweeper.start()
        return visit.play(kind, sent)

    def leave(self, visitor: str) -> None:
        with self._lock:
            visit = self._visits.pop(visitor, None)
        if visit:
            visit.close()

    def sweep(self, now: float) -> None:
        """Remove the visits that are idle or too old by `now`, a reading of time.monotonic."""
        for visitor, visit in list(self._visits.items()):
            if now - visit.active > IDLE_SECONDS or now - visit.began > LONGEST_SECONDS:
                self.leave(visitor)

    def _keep_sweeping(self) -> None:
        while True:
            time.sleep(30)
            with suppress(OSError, sv.SolviError):
                self.sweep(time.monotonic())


def script() -> str:
    """Defines `stage(holder, send)` in the browser. The report's slider comes along, without its own mounting."""
    return "\n".join((asset("report.js").partition("export default")[0], asset("show_film.js"), asset("show.js")))
