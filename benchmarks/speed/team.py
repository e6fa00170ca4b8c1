"""The workspace that commands, requests and pages are timed on."""

import random

import solvi_engine as sv
from benchmarks.speed.in_both import Results, Side
from benchmarks.speed.in_python import bank_frame, requests
from benchmarks.speed.leave import leave_cases, leave_system

FIRST_NAMES = ["Ada", "Ben", "Chen", "Dara", "Emil", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kim", "Lea"]
BATCH = 10_000


def fill(side: Side, size: int) -> Results:
    """Half are a table system's decisions, which each look a fact up. The others are rule decisions with a name and
    an address, facts, and outcomes. A text system stands by."""
    draw, customers, step = random.Random(2), size // 10, min(size // 10, BATCH)
    with side.store() as workspace:
        sv.build("y", requests(side, "clinc150", 3_000, 0), max_error=0.05, name="requests", storage=workspace)
        facts = [(f"c{number}", "tier", draw.choice(["gold", "plain"])) for number in range(customers)]
        fact = workspace.knowledge.tell_many(facts, source="person", by="CRM")[7]
        past = bank_frame(side, 4_500).assign(customer=[f"c{number % customers}" for number in range(4_500)])
        gold = [{"when": [{"column": "tier", "op": "eq", "value": "gold"}, {"column": "age", "op": "gt", "value": 70}]}]
        options = {"lookups": [sv.Lookup("customer", "tier")], "conditions": gold, "exclude": ["customer"]}
        calls = sv.build("y", past, max_error=0.02, name="calls", storage=workspace, **options)
        leave, new = leave_system(sv, workspace), bank_frame(side, step, 1)
        for start in range(0, size // 2, step):
            rows = new.drop(columns="y").assign(customer=[f"c{(start + n) % customers}" for n in range(step)])
            ids = [decision.id for decision in calls.ask_many(rows, source="calls.csv")]
            outcomes = list(zip(ids, new["y"], strict=True))[: step // 10]
            workspace.outcomes.attach_many(outcomes, by="CRM", sample="random")
            leave.ask_many(
                {"email": f"employee{number}@example.org", "name": f"{draw.choice(FIRST_NAMES)} Family{number % 9_000}"}
                | case
                for number, case in enumerate(leave_cases(step * 7 // 10), start)
            )
    yield from {"fact": fact, "decision": ids[-1]}.items()
