"""Files that are compressed, or lie in an archive."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from solvi_engine.errors import TableError
from solvi_engine.tables import limits

_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(pa.BufferReader(stream.getvalue()), "zstd"),
}
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml", "xl/sharedStrings.xml"}
TABLE_NAME = re.compile(r".*\.([ct]sv|tab|data?|xls[xmb]?|ods|jsonl?|ndjson|parquet|db|sqlite3?)(\.(gz|bz2|xz|zst))?")
_ASIDE = re.compile(r"(.*/)?(__macosx/.*|[.~][^/]*|(readme|licen[cs]e)[^/]*)")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)
_PIECE = 2**22

Members = dict[str, Callable[[], bytes]]  # for a file's name, what unpacks it


def is_packed(content: bytes) -> bool:
    """Whether the file may unpack to far more than it weighs."""
    return content.startswith(_ZIP) or any(re.match(start, content) for start in _OPENERS)


def is_tar(content: bytes) -> bool:
    return content[257:263] in (b"ustar\0", b"ustar ")


def decompressed(content: bytes, name: str) -> tuple[bytes, str]:
    """`cases.csv.gz` as `cases.csv`. A file that is not compressed comes back as it is."""
    for start, opener in _OPENERS.items():
        if re.match(start, content):
            return _read(lambda: opener(io.BytesIO(content))), re.sub(r"\.\w{2,4}$", "", name)  # noqa: B023
    return content, name


def tables_in(content: bytes) -> Members | None:
    """The files in a ZIP or tar archive that may be tables. None if it is no archive; a workbook is none."""
    files: dict[str, Callable[[], Any]]
    with unpacking():
        if content.startswith(_ZIP) and zipfile.is_zipfile(io.BytesIO(content)):
            archive = zipfile.ZipFile(io.BytesIO(content))
            if _OFFICE_PARTS.intersection(archive.namelist()):
                return None
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise TableError("The archive is protected by a password. Unpack it first.")
            files = {each.filename: partial(archive.open, each) for each in archive.infolist() if not each.is_dir()}
        elif is_tar(content):
            tape = tarfile.TarFile(fileobj=io.BytesIO(content))
            files = {each.name: partial(tape.extractfile, each) for each in tape if each.isfile()}
        else:
            return None
    names = [name for name in files if not _ASIDE.fullmatch(name.lower())]
    texts = [name for name in names if PurePosixPath(name).suffix.lower() in ("", ".txt")]
    tables = [name for name in names if TABLE_NAME.fullmatch(name.lower())] or texts or names[: len(names) == 1]
    if not tables:
        raise TableError("The archive holds no table.")
    return {name: partial(_read, files[name]) for name in tables}


def _read(opened: Callable[[], Any]) -> bytes:
    """It is unpacked twice, the first time only to measure it, so that one that is too large takes no memory."""
    size = 0
    with unpacking():
        with opened() as stream:
            while piece := stream.read(_PIECE):
                limits.check_unpacked(size := size + len(piece))
        with opened() as stream:
            content: bytes = stream.read(size)
    return content


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except _DAMAGE as error:
        raise TableError(f"The file cannot be unpacked, and may be cut short: {error}.") from error
