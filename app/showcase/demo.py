"""The demo: synthetic data that comes in by each of the three ways. `story` plays with one of its systems."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Progress, part_of
from solvi_workbench.data import predictions, refunds, tickets

TICKETS, REFUNDS = "Support tickets (demo)", "Refunds (demo)"
OWN_MODEL, RAW_FILE = "A model's predictions (demo)", "Raw tickets (demo)"
REVIEWER, LABELLER = "Simulated reviewer", "Simulated labeller"  # Two, as the story may be played meanwhile.
_FIRST_LIVE = 100_000  # examples have lower numbers
_FIRST_RAW, _RAW_ROWS = 60_000, 1_500
_REVIEWED, _WAITING = 300, 200  # tickets: before the first reviews, and after them
JOB = "demo"
_WRONG_FILE = "newsletter subscribers (demo).csv"


def begin(workspace: sv.Workspace) -> None:
    """Add the refund system, which is quick to build. A workspace that holds other systems is refused."""
    if _was_built(workspace, REFUNDS):
        return
    if set(workspace.systems()) - {TICKETS}:
        raise InputError(
            f"{workspace.folder} holds other systems. Name an empty folder with --workspace, or use `serve`."
        )
    _fill_refunds(workspace)


def finish(workspace: sv.Workspace, progress: Progress) -> None:
    """Add the rest, which is slower as it encodes texts. An interrupted run goes on where it stopped."""
    _fill_own_model(workspace)
    _fill_tickets(workspace, part_of(progress, 0, 0.7))
    _label_raw_file(workspace, part_of(progress, 0.7, 1))


def _fill_own_model(workspace: sv.Workspace) -> None:
    if not _was_built(workspace, OWN_MODEL):
        topics = sv.Question("truth", "What is this ticket about?", sv.Answer.choice(tickets.TOPICS))
        options: dict[str, Any] = {"max_error": 0.1, "scores": True, "exclude": ["message"]}
        system = sv.build(topics, _with_messages(2_000, 1), name=OWN_MODEL, storage=workspace, **options)
        system.ask_many(_with_messages(200, _FIRST_LIVE).drop(columns="truth"), source="synthetic predictions")


def _with_messages(count: int, first: int) -> pd.DataFrame:
    """A model's results, with the tickets for reviewers to read."""
    messages = [tickets.ticket(number)[0]["message"] for number in range(first, first + count)]
    return predictions.results(count, first).assign(message=messages)


def _label_raw_file(workspace: sv.Workspace, progress: Progress) -> None:
    if RAW_FILE not in workspace.labellings() + workspace.labellings(archived=True):
        rows = tickets.examples(_RAW_ROWS, first=_FIRST_RAW).drop(columns="topic")
        workspace.label(rows, name=RAW_FILE, answers=tickets.TOPICS, max_error=0.1, by=LABELLER)
    job = workspace.labelling(RAW_FILE)
    while (status := job.advance()).stage not in ("done", "archived"):
        progress(f"The simulated labeller has labelled {status.by_people} raw tickets", status.by_people / status.rows)
        if not review(workspace, job.queue, topic_of, LABELLER):
            time.sleep(0.5)  # The server is preparing the next round, or a visitor holds the rest.


def _fill_tickets(workspace: sv.Workspace, progress: Progress) -> None:
    if not _was_built(workspace, TICKETS):
        topics = sv.Question("topic", "What is this ticket about?", sv.Answer.choice(tickets.TOPICS))
        sv.build(
            topics,
            tickets.examples(),
            max_error=0.05,
            name=TICKETS,
            storage=workspace,
            keep_learning=True,
            progress=progress,
        )
    if TICKETS in workspace.systems() and not is_ready(workspace):
        arrive(workspace, _FIRST_LIVE, _REVIEWED - _decided(workspace), progress)
        review(workspace, TICKETS, topic_of)
        arrive(workspace, _FIRST_LIVE, _WAITING, progress)


def is_ready(workspace: sv.Workspace) -> bool:
    return TICKETS in workspace.systems() and _decided(workspace) >= _REVIEWED + _WAITING


def _was_built(workspace: sv.Workspace, name: str) -> bool:
    """A system that a visitor has archived or renamed is not built again."""
    return workspace.versions.current_name(name) in (*workspace.systems(), *workspace.systems(archived=True))


def _decided(workspace: sv.Workspace) -> int:
    return sum(workspace.records.routes(TICKETS).values())


def _fill_refunds(workspace: sv.Workspace) -> None:
    """Six weeks of refunds, with a mistake to find: in week 5, a mailing list is imported as blocked accounts."""
    knowledge = workspace.knowledge

    def block(customers: range, file: str) -> None:
        table = pd.DataFrame({"customer_id": [f"C-{number:04}" for number in customers], "account": "blocked"})
        knowledge.import_table(table, "customer_id", source="person", by="Fraud desk (demo)", name=file)
        for customer in table["customer_id"][::5]:
            premise = knowledge.history(customer, "account")[-1].id
            claim = (customer, "may pay by invoice", False)
            knowledge.tell(claim, source="spec", by="Credit policy (demo)", derived_from=[premise])

    block(range(1, 5_000, 97), "blocked accounts (demo).csv")
    blocked = {
        "when": [{"column": "account", "op": "not_blank"}, {"column": "account", "op": "eq", "value": "blocked"}],
        "then": "refuse",
    }
    examples = refunds.examples()
    examples.insert(1, "customer_id", [f"C-{number:04}" for number in range(5_000, 5_000 + len(examples))])
    question = sv.Question("decision", "Refund or refuse?", sv.Answer.choice(["refund", "refuse"]))
    options: dict[str, Any] = {
        "conditions": [*refunds.CONDITIONS, blocked],
        "lookups": [sv.Lookup("customer_id", "account")],
    }
    system = sv.build(question, examples, max_error=0.05, name=REFUNDS, storage=workspace, **options)
    for week in range(6):
        if week == 4:
            review(workspace, REFUNDS, lambda case: refunds.request(int(case["request_id"][2:]))[1])
            block(range(14, 5_000, 21), _WRONG_FILE)
        numbers = range(200 * week, 200 * week + 200)
        cases = [refunds.request(_FIRST_LIVE + n)[0] | {"customer_id": f"C-{n * 37 % 5_000:04}"} for n in numbers]
        system.ask_many(cases, source=f"synthetic refunds, week {week + 1}")
    knowledge.tell(("C-0035", "account", "in good standing"), source="person", by="Account manager (demo)")


def arrive(workspace: sv.Workspace, base: int, count: int, progress: Progress) -> None:
    system, first = workspace.system(TICKETS), base + _decided(workspace)
    for done in range(0, count, 20):
        progress(f"{done} of {count} tickets have come in", done / count)
        system.ask_many([tickets.ticket(first + done + number)[0] for number in range(20)], source="synthetic tickets")


def topic_of(case: Mapping[str, Any]) -> str | None:
    return (
        tickets.true_topic(case["ticket_id"]) if str(case.get("ticket_id", "")).removeprefix("T-").isdecimal() else None
    )


def review(
    workspace: sv.Workspace, name: str, truth: Callable[[dict[str, str]], str | None], by: str = REVIEWER
) -> int:
    """Answer the queue from the generator's own labels. A visitor's own cases are left to the visitor."""
    answered = 0
    for claim in workspace.reviews.claim(by, 10_000, filter=sv.Filter(name)):
        if label := truth(claim.input):
            workspace.reviews.answer(claim, label, new_label=True)
            answered += 1
    workspace.reviews.release(by)
    return answered


def has_wrong_import(knowledge: sv.Knowledge) -> bool:
    return any(one.name == _WRONG_FILE and not one.retracted for one in knowledge.imports())
