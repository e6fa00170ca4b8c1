"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty file that takes the place of `path` once it is whole and on disk."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        with draft.open("rb+") as stream:
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every system can open or sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def overwrite(path: Path, content: bytes) -> None:
    """A file that is there keeps its permissions, and a link to it stays a link."""
    target = path.expanduser().resolve()
    with replacing(target) as draft:
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.write_bytes(content)
