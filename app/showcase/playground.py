"""Ready examples with inputs and conditions to edit. Visitors send values, never code."""

import inspect
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pprint import pformat
from typing import Any, ClassVar

import msgspec
from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.errors import InputError, UnreadableValue
from solvi_engine.public import OPERATORS, ContractError, find_quote, promise_sentence, shown, value_like
from solvi_workbench.data import tickets
from solvi_workbench.presentation.cards import nearest_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.showcase import examples
from solvi_workbench.showcase.condition_rows import MOST_ROWS, Row, conditions_of, rows_in
from solvi_workbench.showcase.prebuilt import backup_after, backup_of
from solvi_workbench.showcase.sentences import sentence_span
from solvi_workbench.showcase.shows import OPEN, Press, Show


class PlaygroundExample(Show):
    lead: ClassVar[str]
    hint: ClassVar[str]
    function: ClassVar[Callable[..., Any]]
    build: ClassVar[Callable[[sv.Workspace], None] | None] = None
    case: ClassVar[dict[str, Any]]
    choices: ClassVar[Mapping[str, Sequence[str]]] = {}  # of the inputs that are picked from a list
    tries: ClassVar[Mapping[str, Mapping[str, str]]] = {}  # ready changes to the case, each on a button
    rows: ClassVar[Sequence[Row]] = ()
    columns: ClassVar[Mapping[str, object]] = {}  # that a condition may test, each with a typical value
    tests: ClassVar[Sequence[str]] = tuple(OPERATORS)
    answers: ClassVar[Sequence[str]] = ()
    otherwise: ClassVar[str | None] = "to a person"  # what a condition without an answer does
    _ran: dict[str, Any] | None = None  # the arguments of the run whose records are in the workspace
    _revised: tuple[object, bytes] | None = None

    def play(self, press: Press) -> Markup:
        """Replay is always of what the form says, so it runs that first if it has not run yet."""
        typed = {name: press.text(name, str(value)) for name, value in self.case.items()}
        if press.button in self.tries:
            typed = {name: str(value) for name, value in self.case.items()} | dict(self.tries[press.button])
        rows = list(self.rows) if press.button == OPEN else rows_in(press)
        arguments: dict[str, Any] = {"case": {name: self._value(name, text) for name, text in typed.items()}}
        if self.columns:
            arguments["conditions"] = conditions_of(rows, self.columns)
        if promise := type(self).build and press.number("promise", 5, 30, least=1):
            arguments["max_error"] = promise / 100
        is_new = arguments != self._ran
        if is_new or press.button != "replay":
            self.run(arguments)
        records = [record for record in self.workspace.records.search(limit=12) if len(record.body or b"") < 6_000]
        return render(
            "show_playground.example",
            example=self,
            typed=typed,
            rows=[*rows, ("", self.tests[0], "", "")][:MOST_ROWS],
            operators={name: words for name, (words, _) in OPERATORS.items() if name in self.tests},
            promise=promise,
            result=self._drawn,
            python=python_for(type(self).function, type(self).build, arguments),
            records=[(record, summary(record), msgspec.json.format(record.body or b"").decode()) for record in records],
            replayed=self.workspace.replay() if press.button == "replay" else None,
            is_new=is_new,
        )

    def run(self, arguments: dict[str, Any]) -> None:
        """Each run starts afresh. Otherwise a built system would take a visitor's experiments for a shift."""
        kind, self._ran = type(self), None
        workspace = self.reset_workspace(self._prepared(kind.build, arguments) if kind.build else None)
        self._drawn = self.draw(kind.function(workspace, **arguments))
        self._ran = arguments

    def _prepared(self, build: Callable[[sv.Workspace], None], arguments: dict[str, Any]) -> bytes:
        """The built system under the visitor's terms, before any case. Revising takes seconds, so the last is kept."""
        terms = (arguments["conditions"], arguments["max_error"])
        if not self._revised or self._revised[0] != terms:
            examples.revised(self.reset_workspace(backup_after(build)), *terms)
            self._revised = terms, backup_of(self.workspace)
        return self._revised[1]

    def draw(self, decision: Any) -> Markup:
        version = self.workspace.records.decision(decision.id).version
        question = self.workspace.versions.body(version).questions[0]
        nearest = nearest_card(self.workspace, version, decision[question])
        system = self.workspace.built(self.workspace.systems()[0]) if type(self).build else None
        promise = promise_sentence(system.report.promise) if system and system.report.promised else None
        return render("show_playground.decision", question, decision, nearest, promise)

    def _value(self, name: str, text: str) -> object:
        label = name.replace("_", " ").capitalize()
        if name in self.choices and text not in self.choices[name]:
            raise InputError(f"“{label}” is {' or '.join(self.choices[name])}, not {shown(text)}.")
        try:
            return text if isinstance(self.case[name], str) else value_like(self.case[name], text)
        except UnreadableValue:
            given = f"not {shown(text)}" if text.strip() else "and is empty"
            raise InputError(f"“{label}” needs a number, such as {self.case[name]}, {given}.") from None


def python_for(function: Callable[..., Any], build: Callable[..., Any] | None, arguments: dict[str, Any]) -> str:
    """For reading and copying. The visitor's values are written as literals, and this text is never run here."""
    sources = [inspect.getsource(each) for each in ((build, examples.revised, function) if build else (function,))]
    header = inspect.getsource(examples).partition("\n\n\n")[0].splitlines()[2:]
    imports = [line for line in header if any(name.strip(",") in "".join(sources) for name in line.split()[3:])]
    calls = [f"{build.__name__}(workspace)"] if build else []
    calls.append(f"result = {function.__name__}(workspace, {', '.join(arguments)})")
    values = [f"{name} = {pformat(value, width=100, sort_dicts=False)}" for name, value in arguments.items()]
    run = [*values, 'with sv.Workspace("example") as workspace:', *(f"    {call}" for call in calls), "print(result)"]
    return "\n\n".join(["\n".join(imports) + "\n", *sources, "\n".join(run)])


class Leave(PlaygroundExample):
    title = "Leave request"
    lead = "Plain functions decide. Hard checks and your conditions come first, and no rule can overrule them."
    hint = "Change the dates, or add a condition."
    function = examples.leave_request
    case = {"start": "2027-05-20", "end": "2027-05-27", "asked_on": "2027-05-01", "balance": 20}
    rows = (("days", "gt", "15", ""),)
    tries = {
        "Too few days left": {"balance": "3"},
        "Short notice": {"asked_on": "2027-05-15"},
        "Three weeks": {"end": "2027-06-08"},
    }
    columns, answers = {"days": 8, **case}, ("approve", "ask the manager", "reject")


class Refunds(PlaygroundExample):
    title = "Refunds"
    lead = "A model, built from 4,000 synthetic decisions, answers alone only where it can keep its promise."
    hint = "Loosen the promise, or change a condition. The promise is then tested anew."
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
    tries = {
        "A close call": {"reason": "changed mind", "days_since_delivery": "20"},
        "A large sum": {"amount": "700"},
        "Far too late": {"days_since_delivery": "120"},
    }
    columns, answers = case, ("refund", "refuse")


class Tickets(PlaygroundExample):
    title = "Ticket routing"
    lead = "A text model, built from 1,500 synthetic tickets, with the examples that it leaned on."
    hint = "Write a message of your own. Each is decided by the system as it was built, whatever you wrote before."
    function, build = examples.ask_built, examples.build_tickets
    case = {"message": "Hello, I was charged twice for the lamp that I ordered on Monday."}
    tries = {
        "Something unheard of": {"message": "Can I bring my parrot to your summer party?"},
        "Two things at once": {"message": "I forgot my password, and I need an invoice for the desk."},
    }
    columns, answers = case, tuple(tickets.TOPICS)
    tests = ("contains", "not_contains", "eq", "neq", "blank", "not_blank")


class Contract(PlaygroundExample):
    title = "Contract quote"
    lead = "You play the model. An answer counts only with whole sentences that are really in the (invented) contract."
    hint = "The sample contract says 60 days, not 30. Write a quote of your own, or paste another contract."
    function = examples.contract_quote
    case = {
        "contract": "7.1 The customer may not terminate this agreement in the first month. 7.2 After that, the "
        "customer may end it on 60 days' written notice. 7.3 Fees that were paid in advance are not refunded.",
        "model_answer": "yes",
        "model_quote": "After that, the customer may end it on 30 days' written notice.",
    }
    choices = {"model_answer": ("yes", "no")}
    tries = {
        "A true quote": {"model_quote": "After that, the customer may end it on 60 days' written notice."},
        "A quote cut short": {"model_quote": "terminate this agreement"},
    }

    def run(self, arguments: dict[str, Any]) -> None:
        self._quoted = arguments["case"]["model_quote"]
        super().run(arguments)

    def draw(self, decision: Any) -> Markup:
        text, parts = decision.input["contract"] or "", None
        if quote := find_quote(text, self._quoted):
            first, last = sentence_span(text, quote.start, quote.end)
            parts = [text[start:end] for start, end in pairwise((0, first, quote.start, quote.end, last, len(text)))]
        return render("show_playground.quoted", decision.answer, parts)


class Typed(PlaygroundExample):
    title = "Typed questions"
    lead = "A small model is asked only for simple facts about a message. Your conditions turn them into the answer."
    hint = "A topic is billing, outage, information or other, and a tone is angry or calm."
    function = examples.typed_questions
    case = {"message": "The dashboard has been down for an hour and every page gives an error."}
    tries = {
        "An ordinary question": {"message": "Could you tell me your opening hours?"},
        "An angry customer": {"message": "This invoice is outrageous. I have had enough of you."},
    }
    rows = (("topic", "eq", "outage", "on-call engineer"), ("tone", "eq", "angry", "account manager"))
    columns = {"topic": "outage", "tone": "calm"}
    tests, answers = ("eq", "neq", "in", "not_in"), ("on-call engineer", "account manager", "support desk")
    otherwise = None

    def run(self, arguments: dict[str, Any]) -> None:
        if not arguments["conditions"]:
            raise InputError("Keep at least one condition. Without any, the facts would decide nothing.")
        try:
            super().run(arguments)
        except ContractError as error:
            number = next((part + 1 for part in error.place if isinstance(part, int)), None)
            raise InputError(f"{f'Condition {number}' if number else 'The message'}: {error.reason}") from None

    def draw(self, route: Any) -> Markup:
        return render("show_playground.typed", route)


class Chart(PlaygroundExample):
    title = "Verified chart"
    lead = "A model proposes a chart. Code draws only what the source says: each number, with its sign and its label."
    hint = "In the (invented) sample, the model takes a fall for a rise. Paste a paragraph of your own into Source."
    function = examples.verified_chart
    case = {
        "source": "Over 12 months, Alderway gained 17%, Birchline lost 9%, Corvane sank 30% and Dunmoor rose 24%.",
        "question": "",
        "the_model_misreads": "Corvane sank",
        "as": "Corvane soared",
    }
    tries = {
        "No misreading": {"the_model_misreads": "", "as": ""},
        "A wrong number": {"the_model_misreads": "24%", "as": "42%"},
        "A survey": {"source": "Of 1,200 commuters, 46% chose rail, 31% chose cars and 23% chose buses."},
    }

    def draw(self, run: Any) -> Markup:
        return render("show_playground.chart", run, b64encode((run.output or "").encode()).decode())


class RetractionExample(PlaygroundExample):
    title = "Retraction"
    lead = "VIPs and large orders go in the priority lane. After five orders, one customer turns out to be no VIP."
    hint = "Make it C-42, or let priority start from 100."
    function = examples.retraction
    case = {"wrongly_vip": "C-17", "priority_from": 500}
    choices = {"wrongly_vip": ("C-17", "C-42")}

    def draw(self, retraction: Any) -> Markup:
        return render("show_playground.retraction", retraction)
