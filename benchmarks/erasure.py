"""Wall time of an erasure in small and large SQLite ledgers of synthetic claims, facts and reviews."""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from typing import Any

import solvi_engine as sv
from benchmarks.common import options, table

WHO: dict[str, Any] = {"by": "Lead", "why": "Asked"}
REPEATS, AT_ONCE = 9, 20_000
catalog = sv.Catalog()


@catalog.check(hard=True)
def within_limit(amount: float) -> bool:
    return amount < 900


@catalog.rule("route")
def route(amount: float) -> str:
    return "pay" if amount < 500 else "refuse"


def fill(workspace: sv.Workspace, records: int, draw: random.Random) -> tuple[list[str], int]:
    """A tenth of the records are facts, and each person has about five claims. Returns some reviewed decisions."""
    people = records // 6
    names = [(f"C-{number}", "name", f"Person{number} Example") for number in range(min(people, records // 10))]
    workspace.knowledge.tell_many(names, source="person", by="CRM")
    question = sv.Question("route", "Who handles this claim?", sv.Answer.choice(["pay", "refuse"]))
    system = sv.System(catalog, [question], storage=workspace, key="claim")
    for first in range(len(names), records, AT_ONCE):
        numbers = range(first, min(first + AT_ONCE, records))
        system.ask_many(
            {"claim": number, "customer": f"C-{draw.randrange(people)}", "amount": draw.randrange(100_000) / 100}
            for number in numbers
        )
    claims = workspace.reviews.claim("Ann", REPEATS + 1)
    for claim in claims:
        workspace.reviews.answer(claim, "pay", note="Called them.")
    return [claim.decision_id for claim in claims], len(names)


def median_of(work: Callable[[Any], Any], arguments: list[Any]) -> str:
    times = []
    for argument in arguments:
        start = time.perf_counter()
        erasure = work(argument)
        times.append(1_000 * (time.perf_counter() - start))
        assert erasure.records and not erasure.pending
    return f"{statistics.median(times):,.0f} ms (most {max(times):,.0f})"


def measure(records: int) -> list[object]:
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        (first, *ids), named = fill(workspace, records, draw)
        workspace.erase(first, **WHO)  # loads the code, and makes the signing key
        names = [f"Person{number} Example" for number in draw.sample(range(named), REPEATS + 50)]
        row = [
            f"{workspace.records.count():,}",
            median_of(lambda id: workspace.erase(id, **WHO), ids),
            median_of(lambda name: workspace.erase_value(name, **WHO), names[:REPEATS]),
            median_of(lambda some: workspace.erase_value(some, **WHO), [names[REPEATS:]]),
        ]
        return [*row, workspace.verify().ok]


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 1_000_000])
    header = ["Records", "By id", "By name, with the person's id", "50 people at once", "Verifies afterwards"]
    table(header, [measure(size) for size in parser.parse_args().sizes])


if __name__ == "__main__":
    main()
