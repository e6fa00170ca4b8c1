"""The files in a folder, a ZIP or a tar archive, within the limits on their number, size and nesting."""

import os
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.packed import is_tar, unpacking

MOST_FILES = 50_000
DEEPEST = 3  # ZIPs and attachments within one another
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini"}
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1  # flags of a ZIP's entry

NamedFile = tuple[str, bytes]


class Allowance:
    """Counts all that one reading unpacks, at any depth."""

    def __init__(self) -> None:
        self._files = self._bytes = 0

    def take(self, size: int, files: int = 1) -> None:
        self._files, self._bytes = self._files + files, self._bytes + size
        limits.check_unpacked(self._bytes)
        if self._files > MOST_FILES:
            raise TableError(f"There are more than {MOST_FILES:,} files, which is the limit. Use a part of them.")


def names_in(content: bytes) -> list[str]:
    """Those of an archive's files. There are none in anything else, or in a damaged ZIP."""
    if is_tar(content):
        with unpacking(), _tar(content) as tape:
            return [name for name, _ in _members(tape)]
    try:
        with ZipFile(BytesIO(content)) as archive:
            return list(map(_name_of, _entries(archive))) if content.startswith(b"PK") else []
    except (BadZipFile, ValueError, NotImplementedError):
        return []


def in_archive(content: bytes, allowance: Allowance) -> Iterator[NamedFile]:
    """Nothing is written to the disk."""
    return (_untarred if is_tar(content) else _unzipped)(content, allowance)


def _tar(content: bytes) -> tarfile.TarFile:
    return tarfile.TarFile(fileobj=BytesIO(content), encoding="utf-8", errors="replace")


def _members(tape: tarfile.TarFile) -> list[tuple[str, tarfile.TarInfo]]:
    """By name, and one more than the limit at most. Links are not followed."""
    files = ((PurePosixPath(member.name.lstrip("/")), member) for member in tape if member.isfile())
    named = ((str(path), member) for path, member in files if all(map(_counts, path.parts)))
    return sorted(islice(named, MOST_FILES + 1), key=lambda each: each[0])


def _untarred(content: bytes, allowance: Allowance) -> Iterator[NamedFile]:
    with unpacking(), _tar(content) as tape:
        members = _members(tape)
        allowance.take(sum(member.size for _, member in members), len(members))
        files = [(name, stream.read()) for name, member in members if (stream := tape.extractfile(member))]
    yield from files


def _unzipped(content: bytes, allowance: Allowance) -> Iterator[NamedFile]:
    try:
        with ZipFile(BytesIO(content)) as archive:
            entries = sorted(_entries(archive), key=_name_of)
            allowance.take(sum(entry.file_size for entry in entries), len(entries))
            if any(entry.flag_bits & _ENCRYPTED for entry in entries):
                raise TableError("The ZIP is protected by a password. Unpack it, or pack it again without one.")
            for entry in entries:
                yield _name_of(entry), read_entry(archive, entry)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise TableError(f"The ZIP cannot be unpacked ({error}).") from error


def read_entry(archive: ZipFile, entry: ZipInfo) -> bytes:
    """No more bytes are unpacked than it declares, which Python ensures only for these two methods."""
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("it is not packed with Deflate, the usual method")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def in_folder(folder: Path, allowance: Allowance) -> Iterator[NamedFile]:
    """Links to other folders are not followed."""

    def refuse(error: OSError) -> None:
        raise TableError(f"Cannot read {error.filename}: {error.strerror}.") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(filter(_counts, folders))
        for path in (Path(parent, name) for name in sorted(names) if _counts(name)):
            try:
                if path.is_file():
                    allowance.take(path.stat().st_size)
                    yield os.fsencode(path.relative_to(folder).as_posix()).decode(errors="replace"), path.read_bytes()
            except OSError as error:
                refuse(error)


def zipped(files: Iterable[NamedFile]) -> bytes:
    """Several files as one upload. The same files give the same bytes."""
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, content in files:
            while name in archive.NameToInfo:
                name = str((path := PurePosixPath(name)).with_stem(f"{path.stem} (2)"))
            archive.writestr(ZipInfo(name), content)
    return buffer.getvalue()


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _entries(archive: ZipFile) -> list[ZipInfo]:
    files = (entry for entry in archive.infolist() if not _name_of(entry).endswith("/"))
    return [entry for entry in files if all(map(_counts, PurePosixPath(_name_of(entry)).parts))]


def _name_of(entry: ZipInfo) -> str:
    """Some programs write UTF-8 without saying so, and some write backslashes."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME and "\ufffd" not in (
        own := name.encode("cp437", "replace").decode(errors="replace")
    ):
        name = own
    return name.replace("\\", "/").removeprefix("./")


def _counts(name: str) -> bool:
    """Hidden files, Word's lock files and what file managers leave behind do not."""
    return name == ".." or not (name.startswith((".", "~$")) or name.lower() in _CLUTTER)
