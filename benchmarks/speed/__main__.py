"""Every feature through every interface, on small and large inputs, beside the peer where it has the feature."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import options, table
from benchmarks.speed.bench import OURS, PEER, Bench
from benchmarks.speed.timing import Figure, shown

PARTS = {  # the module, and its table's title
    "commands": "Command line",  # first, since a command's peak memory is never below this process's
    "in_both": "Python, CPU time",
    "in_python": "Python, wall time",
    "over_http": "HTTP",
    "on_postgres": "PostgreSQL, 16 connections",
    "over_mcp": "MCP",
    "pages": "Pages",
}


def figures(bench: Bench, part: str, works: list[str]) -> Iterator[Figure]:
    module = import_module(f"benchmarks.speed.{part}")
    if not hasattr(module, "WORK"):
        yield from module.measure(bench)
        return
    libraries = (OURS, PEER) if part == "in_both" else (OURS,)
    for work, (sizes, unit) in module.WORK.items():
        for size in bench.sizes(sizes) if not works or work.__name__ in works else ():
            results = [bench.work(part, work.__name__, library, size) for library in libraries]
            yield from (Figure(name, f"{size:,} {unit}", *(side[name] for side in results)) for name in results[0])


def rows(figures: Iterable[Figure]) -> list[list[str]]:
    """One for each work, with its sizes side by side."""
    works: dict[str, list[Figure]] = {}
    for figure in figures:
        print(figure.work, figure.size, shown(figure.ours), file=sys.stderr)
        works.setdefault(figure.work, []).append(figure)
    return [
        [
            work,
            " · ".join([*(each.size.partition(" ")[0] for each in sizes[:-1]), sizes[-1].size]),
            " · ".join(shown(each.ours) for each in sizes),
            " · ".join(shown(each.peer) for each in sizes if each.peer),
            " · ".join(_times(each.peer / each.ours) for each in sizes if isinstance(each.peer, float)),
        ]
        for work, sizes in works.items()
    ]


def _times(ratio: float) -> str:
    """Bold where we are not twice as fast."""
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 2 else f"**{ratio:.2g}x**"


def main() -> None:
    parser = options(__doc__, peer=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--work", nargs="+", default=[], help="only these functions of the two Python parts")
    parser.add_argument("--quick", action="store_true", help="only the smallest size of each work")
    parser.add_argument("--keep", help="a folder for the filled workspaces and Python results, which later runs reuse")
    given = parser.parse_args()
    with nullcontext(given.keep) if given.keep else TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), given.data, given.peer, given.quick)
        for part in given.only:
            found = rows(figures(bench, part, given.work))
            header = [PARTS[part], "Size", "solvi-workbench", "Peer", "Faster by"]
            width = 5 if any(row[3] for row in found) else 3
            table(header[:width], [row[:width] for row in found])


if __name__ == "__main__":
    main()
