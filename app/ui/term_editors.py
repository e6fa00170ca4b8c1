"""The forms that change a built system's terms. Each proposes only what its user has touched."""

from typing import Any

import streamlit as st

from solvi_engine.public import (
    KINDS,
    Spec,
    VersionBody,
    backend_named,
    missing_step,
    question_about,
    slow_path_name,
    spec_of,
)
from solvi_workbench import ui
from solvi_workbench.presentation import changes
from solvi_workbench.presentation.markup import link
from solvi_workbench.ui import changing, forms
from solvi_workbench.ui.condition_editor import conditions_of, edit_conditions, forceable_answers
from solvi_workbench.ui.editing import TermForms
from solvi_workbench.ui.promise_form import promise_fields

_NOBODY, _AS_IT_IS = "nobody", "as it is"  # the choices of a slow path that are not the name of a back end


def conditions(terms: TermForms, spec: Spec) -> None:
    ui.note(
        "Conditions come before the model, and it cannot overrule them. They are tried from the top, and the first "
        "that matches wins. If a tested value is blank or unreadable, the case goes to a person."
    )
    workspace, names = terms.workspace, [column.name for column in spec.columns]
    relations = workspace.knowledge.relations()
    lookups = terms.edit("lookups", lambda key, body: forms.lookups(key, names, relations, body.lookups))
    steps = [step.name for step in workspace.versions.body(terms.live.id).steps if step.role != "rule"]
    tested = [*names, *(lookup.relation for lookup in lookups.value), *steps]
    table = terms.edit(
        "conditions", lambda key, body: edit_conditions(key, body.conditions, tested, forceable_answers(body))
    )
    _cost(terms)
    if st.button("Save conditions", type="primary"):
        with ui.errors_as_notices():
            answers = forceable_answers(workspace.versions.body(table.opened_on.id))
            in_force = workspace.versions.body(terms.live.id).conditions
            rows = conditions_of(table.value, answers, in_force) if table.touched else None
            terms.propose(lookups, table, conditions=rows, lookups=lookups.value if lookups.touched else None)


def promise(terms: TermForms, spec: Spec) -> None:
    def fields(key: str, body: VersionBody) -> dict[str, Any]:
        old = _spec(body)
        return promise_fields(key, old.settings.promise, old.report.answers, old.columns)

    ui.note("The model stays as it is; only how sure it must be changes.")
    edit = terms.edit("promise", fields)
    _cost(terms)
    if st.button("Use this promise", type="primary"):
        terms.propose(edit, **(edit.value if edit.touched else {}))


def learning(terms: TermForms, spec: Spec) -> None:
    ui.note(
        "The system learns new versions from the reviewers' answers. Each keeps today's terms, is in the ledger, and "
        "can be rolled back. Its threshold is an estimate, which follows the mistakes that spot checks find."
    )
    edit = terms.edit("keep_learning", lambda key, body: forms.keep_learning(key, _spec(body).settings.keep_learning))
    _cost(terms)
    if st.button("Use this setting", type="primary"):
        terms.propose(edit, keep_learning=edit.value if edit.touched else None)


def columns(terms: TermForms, spec: Spec) -> None:
    if spec.report.clauses or spec.settings.pairs:
        ui.pointer("Documents and pairs are read whole.", link("build"), "Build from another file")
    else:
        _left_out(terms, spec)
    _key(terms, spec)
    _cost(terms)


def slow_path(terms: TermForms, spec: Spec) -> None:
    names = [name for name in KINDS if not missing_step(name) and name != "encoder"]

    def fields(key: str, body: VersionBody) -> Any:
        old = _spec(body).slow
        choices = {_AS_IT_IS: f"As it is: {slow_path_name(old.identity)}"} if old else {}
        choices |= {_NOBODY: "Nobody"} | {name: name for name in names}
        return ui.choice("Try before a person", choices, next(iter(choices)), key=key, width=480)

    ui.note(
        "A second model (System 2), such as an LLM, is asked when the first is unsure. It answers only where it keeps "
        "the promise too. The stored examples are used, so you need no file."
    )
    if not names:
        ui.pointer("No LLM is set up on this server.", link("backends"), "See how to add one")
    edit = terms.edit("slow", fields)
    with ui.errors_as_notices():
        if edit.value in names:
            workspace, live = terms.workspace, terms.live
            most = ui.cached(
                "cost of a slow path",
                (live.id, edit.value),
                lambda: changes.most_it_costs(workspace.built(live.system), backend_named(edit.value)),
            )
            ui.notice(most, "warn")
        if st.button(
            "Use this second model" if edit.value != _NOBODY or not spec.slow else "Do without it", type="primary"
        ):
            terms.propose(edit, slow=(edit.value != _NOBODY and edit.value) if edit.touched else None)


def _cost(terms: TermForms) -> None:
    if words := changing.cost(terms.workspace, terms.live):
        ui.note(words)


def _left_out(terms: TermForms, spec: Spec) -> None:
    shares = spec.report.fit.telling
    before = [name for name in shares if name in spec.settings.exclude]

    def fields(key: str, body: VersionBody) -> set[str]:
        old = _spec(body)
        names = list(dict.fromkeys([*old.report.fit.telling, *old.settings.exclude]))
        return set(st.multiselect("Columns to leave out", names, list(old.settings.exclude), key=key))

    if words := question_about(shares, before):
        ui.notice(words)
    edit = terms.edit("exclude", fields)
    if st.button("Build again", type="primary"):
        terms.propose(edit, exclude=sorted(edit.value) if edit.touched else None)
    ui.show("build.telling", shares, before, [column.name for column in spec.columns if column.kind == "text"])


def _key(terms: TermForms, spec: Spec) -> None:
    def fields(key: str, body: VersionBody) -> Any:
        names = [*(column.name for column in _spec(body).columns), *filter(None, [body.key])]
        choices = {"": "No key"} | {name: name for name in names}
        return ui.choice("The column with your own id of a case", choices, body.key or "", key=key, width=380)

    ui.section("Key", "A case that comes again under its key is not decided or queued twice. No model reads the key.")
    edit = terms.edit("key", fields)
    if st.button("Use this key"):
        terms.propose(edit, key=edit.value if edit.touched else None)


def _spec(body: VersionBody) -> Spec:
    spec = spec_of(body)
    assert spec
    return spec
