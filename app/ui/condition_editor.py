"""The condition table as a form: one line a clause."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from secrets import token_hex

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import OPERATORS, TAKES_LIST, TAKES_NOTHING, Operator, Option
from solvi_workbench import ui

TYPED, PERSON, AND = -3, -2, -1  # a line's outcome; from 0 up, the answer at that place


@dataclass
class ClauseLine:
    column: str
    op: Operator = "eq"
    value: str = ""
    then: int = PERSON
    answer: str = ""  # where it is TYPED
    id: str = field(default_factory=lambda: token_hex(4), compare=False)


def edit_conditions(
    key: str, stored: Sequence[sv.Condition], columns: Sequence[str], options: Sequence[Option] | None
) -> list[ClauseLine]:
    """Draw the lines, which start from `stored` for each new `key`. Returns a copy of them as they are now.

    Without `options`, an answer is typed.
    """
    lines: list[ClauseLine] = st.session_state.setdefault(key, _lines(stored, options))
    outcomes = {PERSON: "send to a person", AND: "and also the next line"}
    outcomes |= {place: f"answer: {option}" for place, option in enumerate(options or ())}
    outcomes |= {TYPED: "answer with"} if options is None else {}
    operators = {name: words for name, (words, _) in OPERATORS.items()}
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
    st.button("Add a condition", icon=":material/add:", on_click=lambda: lines.append(ClauseLine(columns[0])))
    return [replace(line) for line in lines]


def conditions_of(lines: Sequence[ClauseLine], options: Sequence[Option] | None) -> list[sv.Condition]:
    conditions, clauses = [], []
    for line in lines:
        items = tuple(item.strip() for item in next(csv.reader([line.value], skipinitialspace=True), []))
        value = None if line.op in TAKES_NOTHING else items if line.op in TAKES_LIST else line.value.strip()
        clauses.append(sv.Clause(line.column, line.op, value))
        if line.then != AND:
            if line.then == TYPED and not line.answer.strip():
                raise InputError("A line says “answer with”, and has no answer.")
            then = None if line.then == PERSON else options[line.then] if options else line.answer
            conditions.append(sv.Condition(tuple(clauses), then))
            clauses = []
    if clauses:
        raise InputError("The last line says “and also the next line”, but no line follows it.")
    return conditions


def _lines(conditions: Sequence[sv.Condition], options: Sequence[Option] | None) -> list[ClauseLine]:
    lines = []
    for condition in conditions:
        lines += [ClauseLine(clause.column, clause.op, _typed(clause.value), AND) for clause in condition.when]
        lines[-1].then = PERSON if condition.then is None else options.index(condition.then) if options else TYPED
        lines[-1].answer = str(condition.then) if lines[-1].then == TYPED else ""
    return lines


def _typed(value: object) -> str:
    if not isinstance(value, tuple):
        return "" if value is None else str(value)
    items = map(str, value)
    return ", ".join('"' + item.replace('"', '""') + '"' if "," in item or '"' in item else item for item in items)
