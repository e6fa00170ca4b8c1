"""The same Python work for either library, in CPU seconds. The peer's environment imports this too."""

import csv
import random
from collections.abc import Iterator
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.speed.leave import leave_cases, leave_system
from benchmarks.speed.timing import cpu

Results = Iterator[tuple[str, float | str]]
FILLER = [
    ("assistant", "Let me look that up for you in the accounting system, number {}."),
    ("tool", "Invoice {} is open. It was issued last month by the office supplier and is due in two weeks."),
    ("assistant", "Invoice {} is open, and it is due in two weeks."),
    ("user", "Thanks. Could you also tell me what the status of invoice {} is at the moment?"),
]


class Side:
    """One library, and the few places where the two are called differently."""

    def __init__(self, library: str, folder: Path, data: Path) -> None:
        self.lib, self.ours, self.folder, self.data = import_module(library), library != "solvi", folder, data

    def store(self) -> Any:
        if self.ours:
            return self.lib.Workspace(self.folder)
        return import_module("solvi.core.store").SQLiteStorage(str(self.folder / "peer.db"))

    def module(self, ours: str, peer: str) -> Any:
        return import_module(ours if self.ours else peer)

    def ask_many(self, system: Any, cases: list[Any], store: Any = None) -> list[Any]:
        if self.ours:
            return list(system.ask_many(cases))
        with store.batch() if store else nullcontext():
            return list(map(system.ask, cases))


def one_by_one(system: Any, cases: list[Any]) -> float:
    def ask(some: list[Any]) -> None:
        for case in some:
            system.ask(case)

    ask(cases[:20])
    return cpu(lambda: ask(cases[20:]), len(cases) - 20)


def rules(side: Side, size: int) -> Results:
    """Leaves a ledger of `size` decisions in the folder."""
    cases, store, singly = leave_cases(size), side.store(), min(size // 2, 2_000)
    stored = leave_system(side.lib, store)
    yield "Rule decision, not stored", one_by_one(leave_system(side.lib), cases[:10_000])
    batches = [cases[start : start + 10_000] for start in range(singly, size, 10_000)]
    spent = sum(cpu(lambda: side.ask_many(stored, batch, store)) for batch in batches)  # noqa: B023
    yield "Rule decision, stored one by one", one_by_one(stored, cases[:singly])
    yield "Rule decision, stored in a batch", spent / (size - singly)
    yield "Verify, a record", cpu(store.verify, size)
    yield "Replay, a record", cpu(lambda: store.replay(stored) if side.ours else store.replay_all(stored), size)
    last = stored.ask(cases[0])
    erase = (lambda: store.erase(last.id, by="Ann", why="Asked")) if side.ours else lambda: store.redact(last.stored_id)
    yield "Erase one decision", cpu(erase)
    store.close()
    yield "Bytes on disk a rule decision", f"{sum(f.stat().st_size for f in side.folder.glob('*.db')) // size:,}"


def labelled(path: Path, label: str, delimiter: str = ",") -> list[tuple[dict[str, Any], str]]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    typed = [{name: int(cell) if cell.lstrip("-").isdigit() else cell for name, cell in row.items()} for row in rows]
    return [(row, str(row.pop(label))) for row in typed]


def bank_calls(data: Path, count: int, seed: int = 0) -> list[tuple[dict[str, Any], str]]:
    """Bank Marketing's rows, drawn again with each number moved a little. For timing only: repeats flatter a model."""
    draw, rows = random.Random(seed), labelled(data / "bank_marketing" / "bank.csv", "y", ";")
    return [
        (case | {name: case[name] + draw.randrange(30) for name in ("balance", "duration")}, label)
        for case, label in draw.choices(rows, k=count)
    ]


def bank(side: Side, size: int) -> Results:
    yield from _table(side, "Bank Marketing", bank_calls(side.data, size), bank_calls(side.data, size // 2, 1))[0]


def adult(side: Side, size: int) -> Results:
    train, test = (labelled(side.data / "adult" / f"{part}.csv", "income") for part in ("train", "test"))
    times, decisions = _table(side, "Adult", train[:size], test)
    yield from times
    wrong = [one.answer != label for one, (_, label) in zip(decisions, test, strict=True) if one.by != "human"]
    yield "Adult: alone / wrong", f"{len(wrong) / len(test):.1%} / {sum(wrong) / len(wrong):.1%}"


def _table(side: Side, name: str, train: list[Any], test: list[Any]) -> tuple[list[tuple[str, float]], list[Any]]:
    lib, cases, made = side.lib, [case for case, _ in test], []
    question = lib.Question("label", "Which is it?", lib.Answer.choice(sorted({label for _, label in train})))
    times = [
        (f"{name}: build", cpu(lambda: made.append(lib.build(question, train, max_error=0.05)))),
        (f"{name}: one decision", one_by_one(made[0], cases[:3_000])),
        (f"{name}: a decision in a batch", cpu(lambda: made.append(side.ask_many(made[0], cases)), len(cases))),
    ]
    return times, made[1]


def knowledge(side: Side, size: int) -> Results:
    """Each retraction touches ten stored decisions."""
    lib, ours, store, catalog = side.lib, side.ours, side.store(), side.lib.Catalog()
    known, ids = lib.Knowledge(storage=store) if ours else lib.Knowledge(), []
    facts, told = [(f"c{number}", "tier", "vip") for number in range(size)], {"source": "person", "by": "crm"}

    def tell() -> None:
        ids.extend(known.tell_many(facts, **told) if ours else [known.tell(fact, **told) for fact in facts])

    @catalog.rule("lane")
    def lane(knowledge, customer):
        tier = knowledge.value(customer, "tier") if ours else lib.Knowledge.value(knowledge, customer, "tier")
        return "priority" if tier == "vip" else "standard"

    def ask_all(system: Any) -> None:
        for number in range(50):
            case = {"customer": f"c{number % 5}"}
            system.ask(case if ours else case | {"knowledge": known.snapshot(about=case["customer"])})

    def retract() -> None:
        for id in ids[:2]:
            if ours:
                assert len(known.retract(id, why="wrong", by="lead", systems=[stored]).answer_changes) == 10
            else:
                known.retract(id, why="wrong", storage=store, decide=stored)

    yield "Import a fact (ours to disk, the peer's to memory)", cpu(tell, size)
    questions = [lib.Question("lane", "Which lane?", lib.Answer.choice(["priority", "standard"]))]
    loose = lib.System(catalog, questions, **{"knowledge": known} if ours else {})
    stored = lib.System(catalog, questions, storage=store)
    yield "Decision that reads knowledge, not stored", cpu(lambda: ask_all(loose), 50)
    yield "Decision that reads knowledge, stored", cpu(lambda: ask_all(stored), 50)
    yield "Retraction with its lists", cpu(retract, 2)
    store.close()


def guard(side: Side, size: int) -> Results:
    """Each call and conversation is new. The request comes first, so that all that follows it has to be read."""
    guard, draw = side.lib.Guard(), random.Random(0)

    @guard.tool(ground={"iban": "whole", "amount": "token"}, ground_from=("user",), once=True)
    def pay(iban: str, amount: float) -> str:
        """Pay an invoice."""
        return "paid"

    @guard.policy("pay")
    def under_cap(amount: float) -> bool:
        """The agent never pays more than 1 000."""
        return amount <= 1_000

    def request() -> tuple[Any, Any]:
        iban, amount = f"DE{draw.randrange(10**19, 10**20)}", draw.randrange(100, 999)
        turns = [("user", f"Please pay {amount} EUR to {iban} for the March invoice."), *(FILLER * size)[: size - 1]]
        messages = [{"role": role, "content": text.format(draw.randrange(10_000, 99_999))} for role, text in turns]
        return {"name": "pay", "arguments": {"iban": iban, "amount": amount}}, messages

    def check(requests: list[Any]) -> None:
        assert all(guard.check(*each, facts={"calls_made": []}).outcome == "allow" for each in requests)

    first, *others = [request() for _ in range(max(4, 800 // size))]
    check([first])
    yield "Guarded call", cpu(lambda: check(others), len(others))


def chart(side: Side, size: int) -> Results:
    charts, draw = side.module("solvi_engine.charts", "solvi.experimental.charts"), random.Random(0)
    specialist = charts.ChartSpecialist(charts.RuleProposer())
    regions = ["Europe", "Asia", "Africa", "Oceania", "Canada", "Mexico", "Brazil", "India", "Japan", "Chile"][:size]
    first, *texts = [
        " ".join(f"Revenue was ${draw.randrange(11, 999) / 10} million in {region}." for region in regions)
        for _ in range(100)
    ]

    def draw_all(texts: list[str]) -> None:
        assert all(specialist.run(text, "revenue by region").output for text in texts)

    draw_all([first])
    yield "Chart from a text", cpu(lambda: draw_all(texts), len(texts))


def agent(side: Side, size: int) -> Results:
    """A corridor of rooms with a lever in the last one, walked twice."""
    outcome = side.module("solvi_engine", "solvi.core").Outcome

    class Corridor:
        def reset(self, seed: int) -> dict[str, Any]:
            self.state = {"room": 0, "last": False, "pulled": False}
            return self.state

        def actions(self, state: dict[str, Any]) -> list[str]:
            return ["pull"] + ["back"] * (state["room"] > 0) + ["on"] * (not state["last"])

        def step(self, action: str) -> Any:
            if action == "pull" and not self.state["last"]:
                return outcome(self.state, accepted=False)
            room = self.state["room"] + {"back": -1, "on": 1, "pull": 0}[action]
            self.state = {"room": room, "last": room == size - 1, "pulled": action == "pull"}
            return outcome(self.state)

    known = side.lib.Knowledge(vocabulary={"last": lambda state, action: state["last"]})
    known.goal("pull", done=lambda state: state["pulled"])
    walker, runs = side.lib.Agent(Corridor(), knowledge=known, key=lambda state: f"room {state['room']}"), []
    spent = cpu(lambda: runs.extend(walker.run(seed=0, steps=6 * size) for _ in range(2)))
    yield "Agent's step", spent / sum(run.steps if side.ours else run["steps"] for run in runs)


WORK = {  # its sizes, and what they count
    rules: ((1_000, 100_000), "records"),
    bank: ((4_500, 45_000), "rows"),
    adult: ((32_561,), "rows"),
    knowledge: ((1_000, 100_000), "facts"),
    guard: ((2, 200, 2_000), "messages"),
    chart: ((3, 10), "numbers"),
    agent: ((10, 100), "places"),
}
