"""The conformance check for a store, the database under a workspace."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING

from solvi_engine.core.catalog import Catalog
from solvi_engine.core.questions import Answer, Question
from solvi_engine.errors import InputError
from solvi_engine.knowledge.records import FactBody
from solvi_engine.ledger.chain import remove_bodies
from solvi_engine.ledger.records import seq_of
from solvi_engine.systems.system import System
from solvi_engine.testing.demands import demand, without_raising

if TYPE_CHECKING:
    from solvi_engine.workspace import Workspace

# Values that a store could easily alter: non-ASCII text, quotes, a date, a trailing zero and an integer over 64 bits.
_CASE = {"text": "naïve ✓ 'quoted'", "day": date(2026, 2, 28), "sum": Decimal("0.10"), "large": 2**70, "none": None}


@without_raising("store")
def check_store(open_workspace: Callable[[], "Workspace"]) -> None:
    """Check a store: concurrent writers, rollback, restart, the queue, retraction, replay, erasure and tampering.

    Args:
        open_workspace: Opens a workspace on the same store on each call. The store must be empty at first and
            disposable, since the check corrupts it on purpose.
    """
    catalog = Catalog()
    catalog.rule("known")(lambda knowledge, text: knowledge.value(text, "known"))
    question = Question("known", "Is it known?", Answer.yes_no())
    with open_workspace() as workspace:
        demand(workspace.records.count() == 1, "The check needs an empty store, as it writes records.")
        system = System(catalog, [question], name="conformance", storage=workspace)
        fact = workspace.knowledge.tell((_CASE["text"], "known", True), source="person", by="check")
        first = system.ask(_CASE)
        with ThreadPoolExecutor(4) as pool:
            waiting = list(pool.map(lambda number: system.ask({"text": f"case {number}"}).id, range(20)))
        demand(len(set(waiting)) == 20, "Writers at the same time must each get a record of their own.")
        count = workspace.records.count()
        with suppress(InputError), workspace.ledger.database.write() as connection:
            workspace.ledger.append(connection, [FactBody("half", "done", True, "person", "check")])
            raise InputError("stopped on purpose")
        demand(workspace.records.count() == count, "A transaction that fails must leave nothing behind.")
        checkpoint = workspace.checkpoint()

    with open_workspace() as workspace, open_workspace() as other:
        demand(workspace.records.count() >= count, "Every record must be there after a restart.")
        stored = workspace.records.decision(first.id).trace.input
        demand(repr(stored) == repr(_CASE), "Values must come back as they went in.")
        with ThreadPoolExecutor(2) as pool:
            held = list(pool.map(lambda each, name: each.reviews.claim(name, 10), (workspace, other), ("one", "two")))
        demand(sorted(c.decision_id for claims in held for c in claims) == sorted(waiting), "No two may hold one item.")
        workspace.reviews.answer(held[0][0], "no")
        demand(other.reviews.backlog().waiting == 19, "What one process writes, another must see.")
        taken = workspace.knowledge.retract(fact, by="check", why="check", systems=[system])
        demand([each.decision_id for each in taken.answer_changes] == [first.id], "A retraction must find its readers.")
        replayed = workspace.replay(system)
        demand(replayed.ok and replayed.count == 21, f"Every decision must replay. {replayed.problems[:1]}")
        workspace.erase(first.id, by="check", why="check")
        demand(other.records.get(first.id).body is None, "An erased record must lose its body.")
        verified = workspace.verify(checkpoint)
        demand(verified.ok, f"The ledger and its views must verify. {verified.problems[:1]}")
        with workspace.ledger.database.write() as connection:
            remove_bodies(connection, [seq_of(waiting[-1])])
        demand(not workspace.verify().ok, "verify must notice a record that was emptied without an erasure.")
