"""The same work for either library, in a process of its own: `workloads.py ours|peer WORK DATA` prints CPU seconds.

It also runs in the peer's environment, so it imports only the standard library and the library under test.
"""

import csv
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

Figures = dict[str, float]


def leave_system(lib: Any, storage: Any = None) -> Any:
    """A rule decision of five steps."""
    catalog = lib.Catalog()

    @catalog.fn
    def days(start, end):
        return (end - start).days + 1

    @catalog.fn
    def left_over(balance, days):
        return balance - days

    @catalog.check(hard=True, then={"verdict": "reject"})
    def within_balance(left_over):
        return left_over >= 0

    @catalog.check
    def early_enough(start, today, days):
        return days < 5 or (start - today).days >= 14

    @catalog.rule("verdict")
    def verdict(early_enough):
        return "grant" if early_enough else "manager"

    question = lib.Question("verdict", "Grant the leave?", lib.Answer.choice(["grant", "manager", "reject"]))
    return lib.System(catalog, [question], storage=storage)


def leave_cases(count: int) -> list[dict[str, Any]]:
    draw, today = random.Random(1), date(2026, 3, 2)
    starts = [today + timedelta(draw.randrange(40)) for _ in range(count)]
    return [
        {"start": start, "end": start + timedelta(draw.randrange(12)), "today": today, "balance": draw.randrange(30)}
        for start in starts
    ]


def cpu(work: Callable[[], Any], count: int = 1) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) / count


def one_by_one(system: Any, cases: list[Any]) -> None:
    for case in cases:
        system.ask(case)


def open_store(ours: bool, folder: Path) -> Any:
    if ours:
        return import_module("solvi_engine").Workspace(folder)
    return import_module("solvi.core.store").SQLiteStorage(str(folder / "peer.db"))


def rules(lib: Any, ours: bool, folder: Path, data: Path) -> Figures:
    cases, store = leave_cases(10_000), open_store(ours, folder)
    loose, stored = leave_system(lib), leave_system(lib, store)
    one_by_one(loose, cases[:100])
    one_by_one(stored, cases[:100])

    def batch() -> None:
        if ours:
            stored.ask_many(cases)
        else:
            with store.batch():
                one_by_one(stored, cases)

    figures = {
        "Rule decision, not stored": cpu(lambda: one_by_one(loose, cases), len(cases)),
        "Rule decision, stored one by one": cpu(lambda: one_by_one(stored, cases[:1_900]), 1_900),
        "Rule decision, stored in a batch": cpu(batch, len(cases)),
        "Verify, a record": cpu(store.verify, 12_000),
        "Replay, a record": cpu(lambda: store.replay(stored) if ours else store.replay_all(stored), 12_000),
    }
    store.close()
    return figures | {"bytes": sum(file.stat().st_size for file in folder.glob("*.db")) / 12_000}


def adult(lib: Any, ours: bool, folder: Path, data: Path) -> Figures:
    def pairs(name: str) -> list[tuple[dict[str, Any], str]]:
        with (data / "adult" / name).open(newline="") as file:
            rows = [{k: int(v) if v.isdigit() else v for k, v in row.items()} for row in csv.DictReader(file)]
        return [(row, str(row.pop("income"))) for row in rows]

    train, test = pairs("train.csv"), pairs("test.csv")
    cases = [case for case, _ in test]
    question = lib.Question("income", "What is the income?", lib.Answer.choice(["<=50K", ">50K"]))
    built: list[Any] = []
    figures = {"Adult: build": cpu(lambda: built.append(lib.build(question, train, max_error=0.05)))}
    system = built[0]
    one_by_one(system, cases[:50])
    figures["Adult: one decision"] = cpu(lambda: one_by_one(system, cases[:3_000]), 3_000)
    figures["Adult: a decision in a batch"] = cpu(
        lambda: built.append(system.ask_many(cases) if hasattr(system, "ask_many") else list(map(system.ask, cases))),
        len(cases),
    )
    alone = [
        decision.answer != label for decision, (_, label) in zip(built[1], test, strict=True) if decision.by != "human"
    ]
    return figures | {"alone": len(alone) / len(test), "wrong": sum(alone) / len(alone)}


def knowledge(lib: Any, ours: bool, folder: Path, data: Path) -> Figures:
    """10,000 items, 200 stored decisions, and retractions that each touch ten of them."""
    store, catalog = open_store(ours, folder), lib.Catalog()
    known = lib.Knowledge(storage=store) if ours else lib.Knowledge()
    facts = [(f"c{number}", "tier", "vip") for number in range(10_000)]
    if ours:
        ids = known.tell_many(facts, source="person", by="crm")
    else:
        ids = [known.tell(fact, source="person", by="crm") for fact in facts]

    @catalog.rule("lane")
    def lane(knowledge, customer):
        tier = knowledge.value(customer, "tier") if ours else lib.Knowledge.value(knowledge, customer, "tier")
        return "priority" if tier == "vip" else "standard"

    def ask_all(system: Any) -> None:
        for number in range(200):
            case = {"customer": f"c{number % 20}"}
            system.ask(case if ours else case | {"knowledge": known.snapshot(about=case["customer"])})

    def retract() -> None:
        for id in ids[:10]:
            if ours:
                assert len(known.retract(id, why="wrong", by="lead", systems=[stored]).answer_changes) == 10
            else:
                known.retract(id, why="wrong", storage=store, decide=stored)

    questions = [lib.Question("lane", "Which lane?", lib.Answer.choice(["priority", "standard"]))]
    loose = lib.System(catalog, questions, **{"knowledge": known} if ours else {})
    stored = lib.System(catalog, questions, storage=store)
    ask_all(loose)
    figures = {
        "Decision that reads knowledge, not stored": cpu(lambda: ask_all(loose), 200),
        "Decision that reads knowledge, stored": cpu(lambda: ask_all(stored), 200),
        "Retraction with its lists": cpu(retract, 10),
    }
    store.close()
    return figures


WORK = {"rules": rules, "adult": adult, "knowledge": knowledge}

if __name__ == "__main__":
    side, work, data = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        library = import_module("solvi_engine" if side == "ours" else "solvi")
        print(json.dumps(WORK[work](library, side == "ours", Path(scratch), Path(data))))
