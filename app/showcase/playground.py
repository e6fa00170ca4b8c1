"""Ready examples with inputs and conditions to edit. Visitors send values, never code."""

import inspect
from base64 import b64encode
from collections.abc import Callable, Sequence
from pprint import pformat
from typing import Any, ClassVar

import msgspec
from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.public import OPERATORS, TAKES_LIST, TAKES_NOTHING, guessed, promise_sentence, value_like
from solvi_workbench.data import tickets
from solvi_workbench.presentation.cards import nearest_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.showcase import examples
from solvi_workbench.showcase.prebuilt import backup_after
from solvi_workbench.showcase.shows import OPEN, Press, Show

Row = tuple[str, str, str, str]  # a condition: the column, the test, the value, and the answer or "" for a person
MOST_ROWS = 6
_SALES = "Revenue by region: Europe $4.2 million, Asia $3.1 million, Africa $1.5 million, Oceania $0.8 million."


class PlaygroundExample(Show):
    lead: ClassVar[str]
    hint: ClassVar[str]
    function: ClassVar[Callable[..., Any]]
    build: ClassVar[Callable[[sv.Workspace], None] | None] = None
    case: ClassVar[dict[str, Any]]
    rows: ClassVar[Sequence[Row]] = ()
    columns: ClassVar[Sequence[str]] = ()  # that a condition may test; without any, there is no condition table
    answers: ClassVar[Sequence[str]] = ()
    otherwise: ClassVar[str | None] = "to a person"  # what a condition without an answer does

    def play(self, press: Press) -> Markup:
        kind, first = type(self), press.button == OPEN
        typed = {name: press.text(name, str(value)) for name, value in self.case.items()}
        rows = list(self.rows) if first else _rows(press)
        case = {name: self._value(name, text) for name, text in typed.items()}
        arguments: dict[str, Any] = {"case": case} | ({"conditions": _conditions(rows)} if self.columns else {})
        promise = press.number("promise", 5, 30, least=1) if kind.build else None
        if promise:
            arguments["max_error"] = promise / 100
        if press.button != "replay":
            if first or not kind.build:
                self.reset_workspace(backup_after(kind.build) if kind.build else None)
            self._drawn = Markup()  # if this run fails, the last result has no records any more
            self._drawn = self.draw(kind.function(self.workspace, **arguments))
            self._python = python_for(kind.function, kind.build, arguments)
        records = [record for record in self.workspace.records.search(limit=12) if len(record.body or b"") < 6_000]
        return render(
            "show_playground.example",
            example=self,
            typed=typed,
            rows=[*rows, ("", "eq", "", "")][:MOST_ROWS],
            operators={name: words for name, (words, _) in OPERATORS.items()},
            promise=promise,
            result=self._drawn,
            python=self._python,
            records=[(record, summary(record), msgspec.json.format(record.body or b"").decode()) for record in records],
            replayed=self.workspace.replay() if press.button == "replay" else None,
        )

    def draw(self, decision: Any) -> Markup:
        version = self.workspace.records.decision(decision.id).version
        question = self.workspace.versions.body(version).questions[0]
        nearest = nearest_card(self.workspace, version, decision[question])
        system = self.workspace.built(self.workspace.systems()[0]) if type(self).build else None
        promise = promise_sentence(system.report.promise) if system and system.report.promised else None
        return render("show_playground.decision", question, decision, nearest, promise)

    def _value(self, name: str, text: str) -> object:
        return text if isinstance(self.case[name], str) else value_like(self.case[name], text)


def python_for(function: Callable[..., Any], build: Callable[..., Any] | None, arguments: dict[str, Any]) -> str:
    """For reading and copying. The visitor's values are written as literals, and this text is never run here."""
    sources = [inspect.getsource(each) for each in (build, function) if each]
    header = inspect.getsource(examples).partition("\n\n\n")[0].splitlines()[2:]
    imports = [line for line in header if any(name.strip(",") in "".join(sources) for name in line.split()[3:])]
    calls = [f"{build.__name__}(workspace)"] if build else []
    calls.append(f"result = {function.__name__}(workspace, {', '.join(arguments)})")
    values = [f"{name} = {pformat(value, width=100, sort_dicts=False)}" for name, value in arguments.items()]
    run = [*values, 'with sv.Workspace("example") as workspace:', *(f"    {call}" for call in calls), "print(result)"]
    return "\n\n".join(["\n".join(imports) + "\n", *sources, "\n".join(run)])


def _rows(press: Press) -> list[Row]:
    rows = (
        (press.text(f"column {n}"), press.text(f"test {n}"), press.text(f"value {n}"), press.text(f"then {n}"))
        for n in range(MOST_ROWS)
    )
    return [row for row in rows if row[0]]


def _conditions(rows: Sequence[Row]) -> list[dict[str, Any]]:
    def value(test: str, text: str) -> object:
        if test in TAKES_LIST:
            return [item.strip() for item in text.split(",")]
        if test in TAKES_NOTHING:
            return None
        return number if isinstance(number := guessed(text), int | float) else text.strip()

    return [
        {"when": [{"column": column, "op": test, "value": value(test, text)}], "then": then or None}
        for column, test, text, then in rows
    ]


class Leave(PlaygroundExample):
    title = "Leave request"
    lead = "Plain functions decide. Hard checks and your conditions come first, and no rule can overrule them."
    hint = "Lower the balance to 3, or ask on 2027-05-15."
    function = examples.leave_request
    case = {"start": "2027-05-20", "end": "2027-05-27", "asked_on": "2027-05-01", "balance": 20}
    rows = (("days", "gt", "15", ""),)
    columns, answers = ("days", *case), ("approve", "ask the manager", "reject")


class Refunds(PlaygroundExample):
    title = "Refunds"
    lead = "A model, built from 4,000 synthetic decisions, answers alone only where it can keep its promise."
    hint = "Make the reason “changed mind”. Changing the promise or a condition builds a new version."
    function, build = examples.ask_built, examples.build_refunds
    case = {
        "amount": 48.5,
        "reason": "damaged",
        "customer_tier": "regular",
        "days_since_delivery": 6,
        "earlier_refunds": 0,
        "photo_attached": "yes",
    }
    rows = (("amount", "gt", "600", ""), ("days_since_delivery", "gt", "90", "refuse"))
    columns, answers = tuple(case), ("refund", "refuse")


class Tickets(PlaygroundExample):
    title = "Ticket routing"
    lead = "A text model, built from 1,500 synthetic tickets, with the examples that it leaned on."
    hint = "Write about something that the shop has never heard of. Changing the promise or a condition builds anew."
    function, build = examples.ask_built, examples.build_tickets
    case = {"message": "Hello, I was charged twice for the lamp that I ordered on Monday."}
    columns, answers = tuple(case), tuple(tickets.TOPICS)


class Contract(PlaygroundExample):
    title = "Contract quote"
    lead = "You play the model. An answer counts only with a quote that is really in the (invented) contract."
    hint = "Change “60 days” to “30 days” in the quote."
    function = examples.contract_quote
    case = {
        "contract": "7.1 This agreement runs for 24 months. 7.2 The customer may terminate it at any time on 60 days' "
        "written notice. 7.3 Fees that were paid in advance are not refunded.",
        "model_answer": "yes",
        "model_quote": "The customer may terminate it at any time on 60 days' written notice",
    }


class Typed(PlaygroundExample):
    title = "Typed questions"
    lead = "The sentence encoder is asked for simple facts, and your conditions turn them into the answer."
    hint = "A topic is billing or outage, and a tone is angry or calm. The encoder's chances are not calibrated."
    function = examples.typed_questions
    case = {"message": "The dashboard has been down for an hour and every page gives an error."}
    rows = (("topic", "eq", "outage", "on-call engineer"), ("tone", "eq", "angry", "account manager"))
    columns, answers = ("topic", "tone"), ("on-call engineer", "account manager", "support desk")
    otherwise = None

    def draw(self, evaluation: Any) -> Markup:
        return render("show_playground.typed", evaluation["answers"]["route"])


class Chart(PlaygroundExample):
    title = "Verified chart"
    lead = "A model proposes a chart, and code keeps only the numbers that the (invented) source states."
    hint = "The model misread Asia. Mend its reading, or invent another region."
    function = examples.verified_chart
    case = {"source": _SALES, "question": "Revenue by region", "model_reading": _SALES.replace("3.1", "7.9")}

    def draw(self, run: Any) -> Markup:
        return render("show_playground.chart", run, b64encode((run.output or "").encode()).decode())


class RetractionExample(PlaygroundExample):
    title = "Retraction"
    lead = "Five orders of C-17 and C-42 are decided. Then a fact turns out to be wrong, and is taken back."
    hint = "Make it C-42, or let priority start from 100."
    function = examples.retraction
    case = {"wrongly_vip": "C-17", "priority_from": 500}

    def draw(self, retraction: Any) -> Markup:
        return render("show_playground.retraction", retraction)
