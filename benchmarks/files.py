"""CPU time and memory of reading each kind of synthetic file, at a usual size and at ten times that."""

import gzip
import io
import json
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import options, table
from solvi_engine.errors import TableError
from solvi_engine.tables.reading import load_table

TEAMS = ("hardware", "access", "billing")


def text(n: int) -> str:
    return f"Printer on floor {n % 9} jams again in room {n}"


def lines(count: int, line: Callable[[int], str], above: str = "", below: str = "") -> str:
    return above + "".join(line(n) + "\n" for n in range(count)) + below


def plain(count: int, above: str = "text,amount,team\n", below: str = "") -> bytes:
    return lines(count, lambda n: f"{text(n)},{n % 977}.5,{TEAMS[n % 3]}", above, below).encode()


def zipped(content: bytes) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("cases.csv", content)
    return stream.getvalue()


def task(n: int) -> dict[str, object]:
    result = {"from_name": "team", "type": "choices", "value": {"choices": [TEAMS[n % 3]]}}
    return {"data": {"text": text(n)}, "annotations": [{"result": [result]}]}


def times(n: int) -> str:
    moment = f"2024/03/{n % 28 + 1:02} {n % 12 + 1}:{n % 59:02}:{n % 53:02} PM GMT+1"
    return f"{n // 3600}:{n // 60 % 60:02}:{n % 60:02},{1_700_000_000 + n * 7},{moment}"


def long_lists(count: int) -> bytes:
    """30 rows, whose lists hold 1,000 zeros for each of `count`."""
    stream, row = io.BytesIO(), pa.array([np.zeros(count * 1_000 // 30, np.int8)])
    pq.write_table(pa.table({"a": pa.chunked_array([row] * 30)}), stream, row_group_size=1)
    return stream.getvalue()


FILES: dict[str, tuple[str, Callable[[int], bytes]]] = {
    "Plain CSV": (".csv", plain),
    "No header": (".csv", lambda count: plain(count, "")),
    "Titles, units and a footer": (".csv", lambda count: plain(count, "Cases\n\na,b,c\n,kg,\n", "\nSource: us\n")),
    "One text a line": (".txt", lambda count: lines(count, lambda n: text(n) + ", sadly" * (n % 2)).encode()),
    "Row names": (".csv", lambda count: lines(count, lambda n: f'"{n + 1}",{n % 977}.5,1', '"a","b"\n').encode()),
    "Stray cells": (".csv", lambda count: lines(count, lambda n: f"{n if n % 20 else f'ask {n}'},a", "n,l\n").encode()),
    "Windows-1250": (
        ".csv",
        lambda count: lines(count, "Zboží přišlo poškozené {};a".format, "t;l\n").encode("cp1250"),
    ),
    "gzip": (".csv.gz", lambda count: gzip.compress(plain(count))),
    "ZIP": (".zip", lambda count: zipped(plain(count))),
    "Web table": (
        ".xls",
        lambda count: lines(count, lambda n: f"<tr><td>{text(n)}<td>a", "<table><tr><th>t<th>l").encode(),
    ),
    "Lists of labels": (
        ".jsonl",
        lambda count: lines(count, lambda n: json.dumps({"t": text(n), "l": TEAMS[n % 3 :]})).encode(),
    ),
    "Label Studio": (".json", lambda count: json.dumps(list(map(task, range(count)))).encode()),
    "Durations, epochs, zones": (".csv", lambda count: lines(count, times, "spent,created_at,sent\n").encode()),
    "Parquet of long lists (refused)": (".parquet", long_lists),
}


def memory(field: str) -> float:
    """In MB. Unlike `ru_maxrss`, Linux's own count does not include the parent process."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1_000


def measure(path: Path) -> None:
    load_table(plain(30))
    before, start = memory("VmRSS"), time.process_time()
    with suppress(*[TableError] * (path.suffix == ".parquet")):
        load_table(path)
    children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{time.process_time() - start + children:.2f} s, {memory('VmHWM') - before:,.0f} MB")


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=20_000, help="the usual size")
    parser.add_argument("--measure", type=Path, help="only read this file; each is read in a process of its own")
    given = parser.parse_args()
    if given.measure:
        measure(given.measure)
        return
    sizes, rows = (given.rows, 10 * given.rows), []
    with tempfile.TemporaryDirectory() as folder:
        for name, (suffix, make) in FILES.items():
            path, cells = Path(folder, f"cases{suffix}"), []
            for count in sizes:
                path.write_bytes(make(count))
                command = [sys.executable, "-m", "benchmarks.files", "--measure", str(path)]
                cells.append(subprocess.check_output(command, text=True).strip())
            rows.append([name, *cells])
    table(["File", *(f"{count:,} rows" for count in sizes)], rows)


if __name__ == "__main__":
    main()
