"""Reads PDFs for `pdfs.py`, one after another. It is run by its path and imports nothing of ours, to start quickly."""

import faulthandler
import json
import sys
from contextlib import closing, suppress


def _pages(content: bytes, most_pages: int, most_characters: int) -> list[tuple[str, bool]] | None:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(content)) as document:
        if len(document) > most_pages:
            return None
        pages, length = [], 0
        for page in document:
            with closing(page), closing(page.get_textpage()) as words:
                text = words.get_text_range().strip()[: most_characters + 1]
                pictures = page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
                pages.append((text, next(pictures, None) is not None))
            if (length := length + len(text)) > most_characters:
                break
    return pages


def _serve(memory: int) -> None:
    import pypdfium2

    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold the user's file.
        with suppress(ValueError, OSError):  # macOS refuses, and a lower limit may be in force.
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    print("ready", flush=True)
    while request := sys.stdin.buffer.readline():
        size, seconds, most_pages, most_characters = json.loads(request)
        faulthandler.dump_traceback_later(seconds, exit=True)  # It ends this process even inside PDFium.
        try:
            reply: object = _pages(sys.stdin.buffer.read(size), most_pages, most_characters)
        except pypdfium2.PdfiumError as error:
            reply = str(error)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
