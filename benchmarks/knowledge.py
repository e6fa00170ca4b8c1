"""Knowledge at scale: whether retractions are exact, and what a million items and decisions cost."""

import random
import resource
import tempfile
import threading
import time
from contextlib import suppress
from statistics import median
from typing import Any

import solvi_engine as sv
from benchmarks.common import options, table
from solvi_engine.errors import StorageError

CRM: dict[str, Any] = {"source": "person", "by": "crm"}
Item = tuple[tuple[str, str, int], list[int]]  # a claim, and the places of its premises


def exactness(count: int, retractions: int) -> None:
    """After each retraction, what fell and what stands are held against a brute-force model. After every hundredth,
    the fingerprint is held against a store that is built anew from the model's survivors."""
    draw = random.Random(0)
    families: list[list[Item]] = []
    for family in range(count // 10):  # ten items: new values, second values, further grounds and derived items
        claims = [(f"{family} {draw.randrange(6)}", "level", draw.randrange(2)) for _ in range(10)]
        families.append(
            [(claim, draw.sample(range(n), min(n, draw.choice([0, 0, 0, 0, 1, 2])))) for n, claim in enumerate(claims)]
        )
    store, out = sv.Knowledge(), set()
    ids: list[list[str]] = [[] for _ in families]
    for own, items in zip(ids, families, strict=True):
        for claim, premises in items:
            own.append(store.tell(claim, derived_from=[own[place] for place in premises], **CRM))

    def survivors(family: int) -> list[tuple[str, str, int]]:
        items = families[family]
        live: list[tuple[str, str, int]] = []
        while True:
            holds = [
                claim
                for n, (claim, premises) in enumerate(items)
                if (family, n) not in out and all((family, p) not in out and items[p][0] in live for p in premises)
            ]
            if holds == live:
                return live
            live = holds

    exact = whole = derived = 0
    picks = draw.sample([(family, n) for family in range(len(families)) for n in range(10)], retractions)
    for number, (family, n) in enumerate(picks, 1):
        before = len(survivors(family))
        out.add((family, n))
        result = store.retract(ids[family][n], why="benchmark", by="benchmark")
        left = survivors(family)
        values = {subject: value for subject, _, value in left}
        same = all(store.value(f"{family} {s}", "level") == values.get(f"{family} {s}") for s in range(6))
        exact += same and result.count == before - len(left)
        derived += result.count > 1
        if number % 100 == 0:
            rebuilt = sv.Knowledge()
            rebuilt.tell_many([claim for each in range(len(families)) for claim in survivors(each)], **CRM)
            whole += rebuilt.fingerprint() == store.fingerprint()
    row = [f"{count:,}", f"{exact:,} of {retractions:,}", derived, f"{whole} of {retractions // 100}"]
    table(["Items", "Exact retractions", "That took derived items", "Fingerprint equals a full rebuild"], [row])


def scale(count: int) -> list[str]:
    catalog, draw = sv.Catalog(), random.Random(0)
    catalog.rule("lane")(lambda knowledge, customer: "priority" if knowledge.value(customer, "tier") else "standard")
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        knowledge, start = workspace.knowledge, time.process_time()
        ids = knowledge.tell_many(((f"c{number}", "tier", "vip") for number in range(count)), **CRM)[:20]
        rate = count / (time.process_time() - start)
        system = sv.System(
            catalog, [sv.Question("lane", "?", sv.Answer.choice(["priority", "standard"]))], storage=workspace
        )
        for _ in range(100):  # each of the first customers is decided once in every batch
            system.ask_many({"customer": f"c{n if n < 20 else draw.randrange(20, count)}"} for n in range(count // 100))
        subjects, start = [f"c{draw.randrange(count)}" for _ in range(20_000)], time.process_time()
        assert all(knowledge.value(subject, "tier") for subject in subjects)
        lookup, previews = (time.process_time() - start) / len(subjects), []
        for id in ids:
            start = time.perf_counter()
            assert len(knowledge.retract(id, preview=True).answer_changes) == 100
            previews.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [
        f"{count:,}",
        f"{rate:,.0f}",
        f"{lookup * 1e6:.1f} µs",
        f"{median(previews) * 1e3:.0f} ms",
        f"{peak:,.0f} MB",
    ]


def beside_a_feed(built: bool, rate: int, count: int = 5_000) -> list[object]:
    """A batch in which every case looks a fact up, while a feed changes `rate` of those facts a second. Synthetic."""
    draw, stop, waits = random.Random(0), threading.Event(), [0.0]
    cases = [{"customer": f"c{number}", "amount": draw.randrange(500)} for number in range(count)]
    with tempfile.TemporaryDirectory() as folder, sv.Workspace(folder) as workspace:
        workspace.knowledge.tell_many([(f"c{n}", "tier", ["vip", "basic"][n % 2]) for n in range(count)], **CRM)
        if built:
            examples = [(case, ["priority", "standard"][n % 2]) for n, case in enumerate(cases[:1_000])]
            lookups = [sv.Lookup("customer", "tier")]
            system: sv.System = sv.build("lane", examples, max_error=0.05, storage=workspace, lookups=lookups)
        else:
            catalog = sv.Catalog()
            catalog.rule("lane")(lambda knowledge, customer: knowledge.value(customer, "tier"))
            system = sv.System(
                catalog, [sv.Question("lane", "?", sv.Answer.choice(["vip", "basic"]))], storage=workspace
            )

        def feed() -> None:
            due = time.perf_counter()
            while rate and not stop.wait((due := due + 1 / rate) - time.perf_counter()):
                start = time.perf_counter()
                workspace.knowledge.tell((f"c{draw.randrange(count)}", "tier", draw.choice(["vip", "basic"])), **CRM)
                waits.append(time.perf_counter() - start)

        feeder, times, finished = threading.Thread(target=feed), [], 0
        feeder.start()
        for _ in range(5):
            start = time.perf_counter()
            with suppress(StorageError):
                finished += bool(system.ask_many(cases))
            times.append(time.perf_counter() - start)
        stop.set()
        feeder.join()
    return ["Built" if built else "Rules", rate, f"{finished} of 5", f"{median(times):.2f} s", f"{max(waits):.2f} s"]


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("--only", choices=["scale", "exactness", "feed"])
    only = parser.parse_args().only
    if only in (None, "scale"):
        header = [
            "Items, and decisions",
            "Facts imported a CPU second",
            "Lookup",
            "Preview of 100 decisions",
            "Peak memory",
        ]
        table(header, [scale(10_000), scale(1_000_000)])
    if only in (None, "exactness"):
        exactness(100_000, 1_000)
    if only in (None, "feed"):
        header = ["System", "Facts a second", "Batches of 5,000 stored", "Median time", "The feed's longest wait"]
        table(header, [beside_a_feed(built, rate) for built in (False, True) for rate in (0, 4, 40)])


if __name__ == "__main__":
    main()
