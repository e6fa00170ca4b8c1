"""The Playground's examples. It runs these functions, and shows their source as the Python that does the same."""

from datetime import date
from typing import Any

from msgspec import convert

import solvi_engine as sv
from solvi_engine.charts import ChartSpecialist, RuleProposer
from solvi_engine.layer.service import Layer
from solvi_workbench.data import refunds, tickets
from solvi_workbench.showcase.sentences import is_clipped


def leave_request(workspace: sv.Workspace, case: dict[str, Any], conditions: list[Any]) -> Any:
    catalog = sv.Catalog()

    @catalog.fn
    def days(start: date, end: date) -> int:
        return (end - start).days + 1

    @catalog.check(hard=True)
    def ends_after_it_starts(days: int) -> bool:
        return days > 0

    @catalog.check(hard=True, then={"leave": "reject"})
    def enough_balance(balance: int, days: int) -> bool:
        return balance >= days

    @catalog.check
    def enough_notice(start: date, asked_on: date, days: int) -> bool:
        return days < 5 or (start - asked_on).days >= 14

    @catalog.rule("leave")
    def leave(enough_notice: bool) -> str:
        return "approve" if enough_notice else "ask the manager"

    question = sv.Question("leave", "Grant the leave?", sv.Answer.choice(["approve", "ask the manager", "reject"]))
    return sv.System(catalog, [question], storage=workspace, conditions=conditions).ask(case)


def build_refunds(workspace: sv.Workspace) -> None:
    question = sv.Question("decision", "Refund or refuse?", sv.Answer.choice(["refund", "refuse"]))
    examples = refunds.examples().drop(columns=["request_id", "received"])  # synthetic
    sv.build(question, examples, max_error=0.05, conditions=refunds.CONDITIONS, name="refunds", storage=workspace)


def build_tickets(workspace: sv.Workspace) -> None:
    question = sv.Question("topic", "What is this ticket about?", sv.Answer.choice(tickets.TOPICS))
    examples = tickets.examples().drop(columns="ticket_id")  # synthetic
    sv.build(question, examples, max_error=0.05, name="tickets", storage=workspace)


def revised(workspace: sv.Workspace, conditions: list[Any], max_error: float) -> Any:
    system = workspace.built(workspace.systems()[0])
    table = convert(conditions, list[sv.Condition])
    same = [(row.when, row.then) for row in table] == [(row.when, row.then) for row in system.conditions]
    if not same or max_error != system.report.promise.level:
        system = system.revise(conditions=table, max_error=max_error)  # sets the promise again
    return system


def ask_built(workspace: sv.Workspace, case: dict[str, Any], conditions: list[Any], max_error: float) -> Any:
    return revised(workspace, conditions, max_error).ask(case)


def contract_quote(workspace: sv.Workspace, case: dict[str, Any]) -> Any:
    catalog = sv.Catalog()

    @catalog.check(hard=True)
    def quote_is_not_cut_short(contract: str) -> bool:
        return not is_clipped(contract, case["model_quote"])  # a part of a sentence may say its opposite

    @catalog.rule("may_terminate")
    def may_terminate(contract: str) -> sv.Cited:
        return sv.Cited(case["model_answer"], case["model_quote"])  # a model's reply would go here

    question = sv.Question("may_terminate", "May the customer end the contract early?", sv.Answer.yes_no())
    return sv.System(catalog, [question], storage=workspace).ask({"contract": case["contract"]})


def typed_questions(workspace: sv.Workspace, case: dict[str, Any], conditions: list[Any]) -> Any:
    facts = {  # The encoder must pick one of a fact's options, so each fact has some for ordinary messages.
        "topic": {
            "billing": "a charge, an invoice or a refund",
            "outage": "the server or the app fails with errors and will not load",
            "information": "Could you tell me where, when or how? Do you offer this?",
            "other": "hello, thanks, or something else",
        },
        "tone": {
            "angry": "I am furious, this is outrageous, the worst, I have had enough",
            "calm": "hello, I have a question, could you please help me, thank you",
        },
    }
    rules = [
        {"when": [{"fact": c["column"], "op": c["op"], "value": c["value"]} for c in row["when"]], "then": row["then"]}
        for row in conditions
    ]
    question = {
        "type": "choice",
        "instructions": "Who takes this message?",
        "criteria": dict.fromkeys(["on-call engineer", "account manager", "support desk"]),
        "conditions": {
            "version": 1,
            "facts": {name: {"type": "choice", "criteria": options} for name, options in facts.items()},
            "rules": rules,
            "default": "support desk",
        },
    }
    route = Layer(workspace).evaluate(case["message"], {"route": question}, "encoder").as_json()["answers"]["route"]
    is_clear = route["probabilities"][route["choice"]] >= 0.7  # nobody is woken on a close call
    return route | {"team": route["choice"] if is_clear else "support desk"}


def verified_chart(workspace: sv.Workspace, case: dict[str, Any]) -> Any:
    def careless_model(source: str, question: str | None) -> Any:
        misread = case["the_model_misreads"]
        return RuleProposer()(source.replace(misread, case["as"]) if misread else source, question)

    return ChartSpecialist(careless_model, storage=workspace).run(case["source"], case["question"])


def retraction(workspace: sv.Workspace, case: dict[str, Any]) -> Any:
    catalog, knowledge = sv.Catalog(), workspace.knowledge

    @catalog.rule("lane")
    def lane(customer: str, amount: float, knowledge: Any) -> str:
        is_vip = knowledge.value(customer, "tier") == "vip"
        return "priority" if is_vip or amount >= case["priority_from"] else "standard"

    question = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
    system = sv.System(catalog, [question], storage=workspace)
    fact = knowledge.tell((case["wrongly_vip"], "tier", "vip"), source="person", by="CRM import")
    for customer, amount in (("C-17", 40), ("C-42", 75), ("C-17", 900), ("C-17", 120), ("C-42", 2_000)):
        system.ask({"customer": customer, "amount": amount})
    return knowledge.retract(fact, by="A visitor", why="The import was wrong.", systems=[system])
