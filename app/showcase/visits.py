"""Gives each visitor a temporary folder for their shows, limits its use, and removes it when they leave."""

import logging
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.showcase.shows import OPEN, Press, Show

# These limits bound the disk and memory that anonymous visitors of a public Space can take.
MAX_PRESSES = 2_000  # of one visit
MAX_VISITS = 100
IDLE_SECONDS, LONGEST_SECONDS = 20 * 60, 2 * 3600
Reply = dict[Literal["html", "error", "title", "turn"], object]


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
            except Exception:  # Gradio would send no reply, and the visitor would wait for ever.
                logging.getLogger(__name__).exception("%s failed", kind.title)
                return {"error": "That failed, through a fault of ours. The server's log has it.", "turn": self._turn}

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
