"""Writing a file whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Give an empty temporary file, which replaces `path` when the block ends without an error.

    Args:
        path: The file to create or replace.
        mode: The new file's permissions, less the umask. `tempfile` is not used because it always gives 0o600.
    """
    temporary = path.with_name(f".{secrets.token_hex(8)}.part")
    temporary.touch(mode, exist_ok=False)
    try:
        yield temporary
        with temporary.open("rb+") as stream:
            _sync(stream.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Syncing the folder makes the rename durable, but not every system allows it.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def overwrite(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    """Write a file whole or not at all. An existing file keeps its permissions, and a link to it stays a link.

    Args:
        path: The file. Its folder must exist.
        content: All that the file is to hold.
        mode: The permissions, less the umask, if the file is new.
    """
    target = path.expanduser().resolve()
    with replacing(target, mode) as temporary:
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.write_bytes(content)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the data in the drive's own cache.
        import fcntl

        with suppress(OSError):  # Network file systems refuse it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
