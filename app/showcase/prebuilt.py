"""Systems that take seconds to build. Each is built once in a process, and every visitor gets a copy."""

import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, cast

import solvi_engine as sv

T = TypeVar("T")
_made: dict[object, object] = {}
_making: dict[object, threading.Lock] = {}


def once(make: Callable[[], T], key: object = None) -> T:
    """As functools.cache, but visitors who come at the same time wait for one build."""
    key = key or make
    with _making.setdefault(key, threading.Lock()):
        if key not in _made:
            _made[key] = make()
    return cast(T, _made[key])


def backup_of(workspace: sv.Workspace) -> bytes:
    with TemporaryDirectory(prefix="solvi-prepared-") as folder:
        workspace.backup(file := Path(folder, "backup.db"))
        return file.read_bytes()


def backup_after(build: Callable[[sv.Workspace], object]) -> bytes:
    def make() -> bytes:
        with TemporaryDirectory(prefix="solvi-prepared-") as folder, sv.Workspace(folder) as workspace:
            build(workspace)
            return backup_of(workspace)

    return once(make, build)
