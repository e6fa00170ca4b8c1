"""How time and memory grow when texts and documents are ten times as large. The files are synthetic.

python -m benchmarks.documents
"""

import random
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.heads.encoder import get_encoder
from solvi_engine.tables.documents import pdfs
from solvi_engine.tables.documents.archives import zipped
from solvi_engine.tables.messages import own_words

papers = import_module("tests.texts.papers")
WORDS = " ".join(sentence for each in papers.SENTENCES.values() for sentence in each).split()
Work = Callable[[], Any]


def prose(lines: int) -> str:
    return "\n".join(" ".join(random.choices(WORDS, k=12)) for _ in range(lines))


def reading(content: bytes, name: str) -> Work:
    return lambda: sv.read_table(content, name=name)


def folder(count: int) -> Work:
    kept = tempfile.TemporaryDirectory()
    for _, name, content in papers.letters(count):
        Path(kept.name, name).write_bytes(content)
    return lambda: sv.read_table(kept.name)


def storing(count: int) -> Work:
    """A system of rules decides the files, so that storing them is what is measured."""
    files = ((f"{number}.pdf", papers.pdf(prose(5)) + b"\n%" + random.randbytes(50_000)) for number in range(count))
    cases, catalog = sv.read_table(zipped(files)), sv.Catalog()
    catalog.rule("urgent")(lambda text: "broken" in text)

    def work() -> None:
        with tempfile.TemporaryDirectory() as place, sv.Workspace(place) as workspace:
            sv.System(catalog, [sv.Question("urgent", "Urgent?", sv.Answer.yes_no())], storage=workspace).ask_many(
                cases
            )

    return work


def thread(replies: int) -> Work:
    text = prose(3) + "".join(f"\n\nOn Monday, Bo wrote:\n> {prose(1)}\n> {prose(1)}" for _ in range(replies))
    html = "<html>" + "".join(f"<p>{line}</p>" for line in text.splitlines())
    return lambda: [own_words(each) for each in (text, html) * 10]


def encoding(name: str, lines: int, count: int) -> Work:
    encoder, texts = get_encoder(name=name), [prose(lines) for _ in range(count)]
    return lambda: encoder.encode(texts)


# What is measured, its usual size, and how to prepare it for a size.
INPUTS: dict[str, tuple[int, Callable[[int], Work]]] = {
    "A PDF, pages": (25, lambda pages: reading(papers.pdf(*(prose(45) for _ in range(pages))), "a.pdf")),
    "A Word file, paragraphs": (1_000, lambda lines: reading(papers.word(prose(lines)), "a.docx")),
    "An e-mail, attached PDFs": (
        10,
        lambda count: reading(papers.mail("Hi", {f"{n}.pdf": papers.pdf(prose(45)) for n in range(count)}), "a.eml"),
    ),
    "A ZIP, files": (500, lambda count: reading(zipped(file[1:] for file in papers.letters(count)), "a.zip")),
    "A folder, files": (500, folder),
    "Deciding and storing PDFs of 50 KB": (100, storing),
    "20 threads, replies in each": (50, thread),
    "English encoder, lines in each of 3 texts": (28, lambda lines: encoding("english", lines, 3)),
    "Multilingual encoder, lines in each of 3 texts": (28, lambda lines: encoding("multilingual", lines, 3)),
    "Multilingual encoder, short texts": (50, lambda count: encoding("multilingual", 1, count)),
}


def measure(title: str, size: int) -> tuple[float, float]:
    """Seconds of CPU, and the MB by which the work raises the peak. The process that reads PDFs counts too."""
    INPUTS[title][1](4)()  # so that imports do not count
    work = INPUTS[title][1](size)
    processes = [Path("/proc/self"), *(Path(f"/proc/{worker.pid}") for worker in pdfs._idle.values())]
    for process in processes:
        (process / "clear_refs").write_text("5")  # Linux resets the peak.
    before, start = _peak(processes), _seconds(processes)
    work()
    return _seconds(processes) - start, (_peak(processes) - before) / 1_024


def _seconds(processes: list[Path]) -> float:
    return time.process_time() + sum(int((each / "schedstat").read_text().split()[0]) for each in processes[1:]) / 1e9


def _peak(processes: list[Path]) -> int:
    return sum(int((each / "status").read_text().partition("VmHWM:")[2].split()[0]) for each in processes)


if __name__ == "__main__":
    options(__doc__, data=False).parse_args()
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for title, (usual, _) in INPUTS.items():
            (small, little), (large, much) = (pool.submit(measure, title, n).result() for n in (usual, 10 * usual))
            times = f"{small:.3f} → {large:.2f} ({large / small:.1f}×)"
            rows.append([title, f"{usual:,} → {10 * usual:,}", times, f"{little:.0f} → {much:.0f}"])
    table(["Input", "Size", "Seconds of CPU", "More memory, MB"], rows)
