"""Build time and memory as the examples grow. Each size is built and stored in a process of its own."""

import multiprocessing
import random
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import solvi_engine as sv
from benchmarks.common import options, table

SIZES = {"table": (100_000, 1_000_000), "text": (10_000, 100_000)}


def synthetic(kind: str, count: int, data: Path) -> pd.DataFrame:
    """Adult's rows drawn again with a fresh weight; Banking77's requests, each with two words added."""
    source = sv.read_table(data / ("adult" if kind == "table" else "banking77") / "train.csv")
    frame = source.sample(count, replace=True, random_state=0, ignore_index=True).set_axis(
        [*source.columns[:-1], "label"], axis=1
    )
    if kind == "table":
        return frame.assign(fnlwgt=np.random.default_rng(0).integers(20_000, 900_000, count))
    draw, words = random.Random(0), " ".join(source["text"]).split()
    return frame.assign(text=[f"{text} {draw.choice(words)} {draw.choice(words)}" for text in frame["text"]])


def build(kind: str, count: int, data: Path) -> list[str]:
    frame = synthetic(kind, count, data)
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        wall, cpu = time.perf_counter(), time.process_time()
        sv.build("label", frame, max_error=0.05, storage=workspace)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return [
        kind,
        f"{count:,}",
        f"{cpu:.0f} s",
        f"{wall:.0f} s",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB",
    ]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=SIZES)
    given = parser.parse_args()
    work = [
        (kind, count, given.data) for kind, counts in SIZES.items() if given.only in (None, kind) for count in counts
    ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        table(["Examples", "Rows", "CPU time", "Wall time", "Peak memory"], pool.starmap(build, work, chunksize=1))


if __name__ == "__main__":
    main()
