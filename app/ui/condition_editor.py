"""The condition table as a form: one line a clause."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from secrets import token_hex

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import OPERATORS, TAKES_LIST, TAKES_NOTHING, Operator, Option, VersionBody, typed_clause
from solvi_workbench import ui

TYPED, PERSON, AND = -3, -2, -1  # a line's outcome; from 0 up, the answer at that place


@dataclass
class ClauseLine:
    column: str
    op: Operator = "eq"
    value: str = ""
    then: int = PERSON
    answer: str = ""  # where it is TYPED
    sentence: str | None = None  # of the policy, on the last line of an accepted rule
    id: str = field(default_factory=lambda: token_hex(4), compare=False)


def forceable_answers(body: VersionBody) -> tuple[Option, ...] | None:
    """What a condition may force. None where that is typed."""
    answer = body.questions[0].answer
    return answer.options if answer.is_listed else () if answer.is_quote else None


def edit_conditions(
    key: str,
    stored: Sequence[sv.Condition],
    columns: Sequence[str],
    options: Sequence[Option] | None,
    add: str = "Add a condition",
) -> list[ClauseLine]:
    """Draw the lines, which start from `stored` for each new `key`. Returns a copy of them as they are now.

    Without `options`, an answer is typed.
    """
    lines: list[ClauseLine] = st.session_state.setdefault(key, _lines(stored, options))
    outcomes = {PERSON: "send to a person", AND: "and also the next line"}
    outcomes |= {place: f"answer: {option}" for place, option in enumerate(options or ())}
    outcomes |= {TYPED: "answer with"} if options is None else {}
    operators = {name: words for name, (words, _) in OPERATORS.items()}
    start = 0  # of the row that is being drawn
    for place, line in enumerate(lines):
        with st.container(border=True, horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            columns = list(dict.fromkeys([*columns, line.column]))  # its lookup may just have been removed
            line.column = st.selectbox("If column", columns, columns.index(line.column), key=f"{line.id} column")
            line.op = ui.choice("Test", operators, line.op, key=f"{line.id} op")
            hint = "first, second, third" if line.op in TAKES_LIST else ""
            line.value = st.text_input(
                "Value", line.value, key=f"{line.id} value", placeholder=hint, disabled=line.op in TAKES_NOTHING
            )
            line.then = ui.choice("Then", outcomes, line.then, key=f"{line.id} then")
            if line.then == TYPED:
                line.answer = st.text_input("Answer", line.answer, key=f"{line.id} answer")
            st.button(
                "Up",
                key=f"{line.id} up",
                disabled=not place,
                on_click=lambda place=place: lines.insert(place - 1, lines.pop(place)),
            )
            st.button("Remove", key=f"{line.id} remove", on_click=lines.__delitem__, args=(place,))
        if line.sentence:
            kept = _rule_in(lines[start : place + 1], stored, options)
            ui.note(f"{'The policy says' if kept else 'It was changed, so it will no longer quote'}: “{line.sentence}”")
        start = start if line.then == AND else place + 1
    st.button(add, icon=":material/add:", on_click=lambda: lines.append(ClauseLine(columns[0])))
    return [replace(line) for line in lines]


def conditions_of(
    lines: Sequence[ClauseLine], options: Sequence[Option] | None, in_force: Sequence[sv.Condition] = ()
) -> list[sv.Condition]:
    """A rule of the policy keeps its sentence only if it is one of those `in_force`, unchanged."""
    conditions, clauses = [], []
    for end, line in enumerate(lines, 1):
        clauses.append(typed_clause(line.column, line.op, line.value))
        if line.then != AND:
            if line.then == TYPED and not line.answer.strip():
                raise InputError("A line says “answer with”, and has no answer.")
            then = None if line.then == PERSON else options[line.then] if options else line.answer
            rule = _rule_in(lines[end - len(clauses) : end], in_force, options)
            conditions.append(rule or sv.Condition(tuple(clauses), then))
            clauses = []
    if clauses:
        raise InputError("The last line says “and also the next line”, but no line follows it.")
    return conditions


def _rule_in(
    lines: Sequence[ClauseLine], conditions: Sequence[sv.Condition], options: Sequence[Option] | None
) -> sv.Condition | None:
    quoting = (row for row in conditions if row.sentence and row.sentence == lines[-1].sentence)
    return next((row for row in quoting if _lines([row], options) == list(lines)), None)


def _lines(conditions: Sequence[sv.Condition], options: Sequence[Option] | None) -> list[ClauseLine]:
    lines = []
    for condition in conditions:
        lines += [ClauseLine(clause.column, clause.op, _typed(clause.value), AND) for clause in condition.when]
        lines[-1].then = PERSON if condition.then is None else options.index(condition.then) if options else TYPED
        lines[-1].answer = str(condition.then) if lines[-1].then == TYPED else ""
        lines[-1].sentence = condition.sentence
    return lines


def _typed(value: object) -> str:
    if not isinstance(value, tuple):
        return "" if value is None else str(value)
    items = map(str, value)
    return ", ".join('"' + item.replace('"', '""') + '"' if "," in item or '"' in item else item for item in items)
