"""CPU time beside the peer: the same work, one thread, in turns; the median of the rounds."""

import json
import os
import subprocess
import sys
from statistics import median

from benchmarks import workloads
from benchmarks.common import ONE_THREAD, options, table

OTHER_FIGURES = {
    "bytes": ("Bytes on disk a rule decision", "{:,.0f}"),
    "alone": ("Adult: answered alone", "{:.1%}"),
    "wrong": ("Adult: wrong among those", "{:.1%}"),
}


def duration(seconds: float) -> str:
    return (
        f"{seconds:.2f} s"
        if seconds > 0.5
        else f"{seconds * 1e3:.1f} ms"
        if seconds > 2e-3
        else f"{seconds * 1e6:,.1f} µs"
    )


def main() -> None:
    parser = options(__doc__, peer=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=workloads.WORK)
    given = parser.parse_args()
    rows = []
    for work in [given.only] if given.only else workloads.WORK:
        runs: dict[str, list[dict[str, float]]] = {"ours": [], "peer": []}
        for _ in range(given.rounds):
            for side, python in (("ours", sys.executable), ("peer", given.peer)):
                command = [python, "-P", workloads.__file__, side, work, str(given.data)]
                runs[side].append(json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD)))
        for name in runs["ours"][0]:
            ours, peer = (median(run[name] for run in side) for side in runs.values())
            if name in OTHER_FIGURES:
                title, form = OTHER_FIGURES[name]
                rows.append([title, form.format(ours), form.format(peer), ""])
            else:
                rows.append([name, duration(ours), duration(peer), f"{peer / ours:.1f}x"])
    table(["Work", "solvi-workbench", "Peer", "Faster by"], rows)


if __name__ == "__main__":
    main()
