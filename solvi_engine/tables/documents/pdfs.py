"""The pages of a PDF. PDFium reads them in a process of its own, so a file that hangs or crashes it stops no other."""

import atexit
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import NamedTuple

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.documents.original import Unreadable

MOST_PAGES, MOST_SECONDS, MOST_MEMORY = 500, 30, 2 * 10**9

_idle: dict[int, Popen[bytes]] = {}  # one worker that waits for the next file, by process, as a fork must not share it


class PdfPage(NamedTuple):
    text: str
    has_picture: bool


def pages_of(content: bytes) -> list[PdfPage]:
    """They end once their text is beyond the limit for a cell. Raises ValueError with PDFium's reason for a refusal."""
    worker, reply = _worker(), b""
    assert worker.stdin and worker.stdout
    try:
        with suppress(OSError):
            request = json.dumps([len(content), MOST_SECONDS, MOST_PAGES, limits.CELL_CHARACTERS])
            worker.stdin.writelines([request.encode(), b"\n", content])
            worker.stdin.flush()
            reply = worker.stdout.readline()
    finally:
        if not (answered := reply.endswith(b"\n")) or _idle.setdefault(os.getpid(), worker) is not worker:
            _end(worker)
    if not answered:
        raise Unreadable(
            f"The file is damaged, or needs more than {MOST_SECONDS} seconds or {MOST_MEMORY // 10**9} GB to read."
        )
    if (pages := json.loads(reply)) is None:
        raise Unreadable(f"The file has more than {MOST_PAGES} pages, which is the limit.")
    if isinstance(pages, str):
        raise ValueError(pages)
    return [PdfPage(*page) for page in pages]


def _worker() -> Popen[bytes]:
    if worker := _idle.pop(os.getpid(), None):
        if worker.poll() is None:
            return worker
        _end(worker)
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_worker.py")), str(MOST_MEMORY)]
    with suppress(OSError):
        worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        if worker.stdout and worker.stdout.readline():
            return worker
        _end(worker)
    raise TableError("The process that reads PDFs did not start. Check that pypdfium2 is installed.")


def _end(worker: Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()
    worker.wait()


@atexit.register
def _end_idle() -> None:
    if worker := _idle.pop(os.getpid(), None):
        _end(worker)
