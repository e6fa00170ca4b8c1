"""Reading small documents that were kept elsewhere, and writing files whole or not at all."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from solvi_engine.atomic import replacing
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError, StorageError

T = TypeVar("T")
Location = str | os.PathLike[str]
Document = str | bytes | os.PathLike[str]  # the text itself, or the Path of a file that holds it


@contextmanager
def private_file(location: Location, *, replace: bool = False) -> Iterator[Path]:
    """An empty file that only its owner can read. It takes the given name once it is whole and on disk."""
    path = Path(location).expanduser()
    if not replace and os.path.lexists(path):
        raise InputError(f"{path} is there already, and is not overwritten. Choose another name.")
    try:
        with replacing(path, 0o600) as temporary:
            yield temporary
    except OSError as error:
        raise StorageError(f"{path} could not be written: {error.strerror}.") from None


def set_aside(path: Path) -> None:
    """Free the name, and keep the file, if there is one."""
    with suppress(FileNotFoundError):
        path.rename(path.with_stem(f"{path.stem}-before-{time.time_ns()}"))


def write_text(location: Location, text: str, *, replace: bool = False) -> None:
    with private_file(location, replace=replace) as temporary:
        temporary.write_text(text, encoding="utf-8")


@contextmanager
def reading(location: Location) -> Iterator[Path]:
    try:
        yield Path(location).expanduser()
    except OSError as error:
        raise InputError(f"{location} could not be read: {error.strerror}.") from None


def text_of(document: Document, what: str, most_bytes: int) -> str:
    """Mail and editors change encodings, so UTF-16 and byte-order marks are read too."""
    if isinstance(document, os.PathLike):
        with reading(document) as path, path.open("rb") as stream:
            document = stream.read(most_bytes + 1)
    if not isinstance(document, str | bytes):
        raise InputError(f"Pass the {what}'s text, or the Path of its file; got {shown(document)}.")
    if len(document) > most_bytes:
        raise InputError(f"This is not a {what}: one holds at most {most_bytes >> 20} MB.")
    if isinstance(document, bytes):
        document = document.decode(json.detect_encoding(document), errors="replace")
    return document.lstrip("\ufeff")


def parsed(text: str, shape: type[T], what: str, newest: int) -> T:
    """A JSON object whose key `what` gives the version of its format, which may be at most `newest`."""
    try:
        only_version = msgspec.defstruct("Version", [(what, Any, None)])  # whatever else it holds takes no memory
        version = getattr(msgspec.json.decode(text, type=only_version), what) if text.lstrip()[:1] != "[" else None
        if not isinstance(version, int):
            raise InputError(f"This is not a solvi-workbench {what}: it lacks the key “{what}” with a format's number.")
        if version > newest:
            raise InputError(f"This {what} has format {version}, from a newer solvi-workbench. Upgrade to read it.")
        return msgspec.json.decode(text, type=shape)
    except (ValueError, RecursionError) as error:
        raise InputError(f"This is not a whole solvi-workbench {what} ({error}).") from None
