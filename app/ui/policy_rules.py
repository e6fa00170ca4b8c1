"""A policy's rules as cards, with the cases to settle, and the form for writing one."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Forbidden, InputError
from solvi_engine.public import Option, PastCase, PolicyChange, PolicyRule, Version, counted, shown
from solvi_workbench import ui
from solvi_workbench.presentation import policy as words
from solvi_workbench.ui import changing
from solvi_workbench.ui.condition_editor import ClauseLine, conditions_of, edit_conditions, forceable_answers

PAGE = 15  # cards at a time
_MOST_BUTTONS = 6  # answers; more are offered as a list


def rules(workspace: sv.Workspace, policy: sv.WrittenPolicy, found: list[PolicyRule]) -> None:
    if not found:
        return ui.notice("There is no rule yet.")
    ordered = sorted(found, key=lambda rule: ("lost", "draft", "in force", "rejected").index(rule.state))
    pages = {start: f"{start + 1} to {min(start + PAGE, len(found))}" for start in range(0, len(found), PAGE)}
    start = ui.choice(f"Of {len(found):,} rules", pages, 0, width=200) if len(pages) > 1 else 0
    for rule in ordered[start : start + PAGE]:
        with st.container(border=True, key=f"rule-{rule.number}"):
            ui.show(
                "policy.rule", rule, words.STATES[rule.state], words.rule_words(rule.condition), words.trial_words(rule)
            )
            if rule.trial and rule.trial.disputed:
                with st.expander(f"Cases to settle for rule {rule.number}"):
                    for case, rivals in rule.trial.disputed:
                        forced = {} if rule.condition.then is None else {"this rule": rule.condition.then}
                        _case(workspace, policy, case, forced | rivals, f"{policy.name} {rule.number}")
            if ui.can("admin"):
                _actions(workspace, policy, rule)
    return None


def settled(workspace: sv.Workspace, policy: sv.WrittenPolicy) -> None:
    cases = ui.cached("settled cases", (policy.name, workspace.records.count()), policy.settled)
    ui.note(
        f"{counted(len(cases), 'case')} settled. A settlement takes the past answer's place in every trial, sets the "
        "order of rules that disagree, and no rule is accepted against it. The case itself stays as it was decided."
    )
    for case in cases[: 4 * PAGE]:
        with st.container(border=True):
            _case(workspace, policy, case, {}, f"{policy.name} settled")
    if len(cases) > 4 * PAGE:
        ui.note("The API and `policy show --json` list the others.")


def form(workspace: sv.Workspace, policy: sv.WrittenPolicy, live: Version, found: list[PolicyRule]) -> None:
    body, made = workspace.versions.body(live.id), st.session_state.setdefault("rules made", 0)
    sentences = {each.text: f"{each.number}. {each.text[:150]}" for each in policy.sentences()}
    key, answers = f"rule {live.system} {made} {workspace.latest_erasure()}", forceable_answers(body)
    if sentence := ui.choice("Sentence", sentences, key=f"{key} sentence", placeholder="Choose it, or type some words"):
        ui.show("policy.quoted", sentence)
    columns = policy.columns()
    st.session_state.setdefault(key, [ClauseLine(columns[0])])
    lines = edit_conditions(key, (), columns, answers, "Add a line")
    if st.button("Save as a draft", type="primary"):
        with ui.errors_as_notices():
            if not sentence:
                raise InputError("Choose the sentence that the rule comes from.")
            if len(rows := conditions_of(lines, answers)) != 1:
                raise InputError("Write one rule. Each line but the last says “and also the next line”.")
            known = {rule.number: rule.state for rule in found}
            number = policy.write(sentence, rows[0].when, rows[0].then, by=ui.person())
            if known.get(number, "rejected") != "rejected":
                raise InputError(f"That is rule {number} already ({words.STATES[known[number]][0].lower()}).")
            st.session_state["rules made"] += 1
            ui.done(f"It passed the checks, and is rule {number}.")


def _actions(workspace: sv.Workspace, policy: sv.WrittenPolicy, rule: PolicyRule) -> None:
    number = rule.number

    def button(label: str, work: Callable[[], str | None], **look: Any) -> None:
        st.button(label, key=f"{label} {policy.name} {number}", on_click=_act, args=(work,), **look)

    def propose(outcome: str, prepare: Callable[..., PolicyChange]) -> None:
        changing.propose(workspace, policy.name, f"rule {number} {outcome}", prepare, rule=number)

    def reject(undo: bool = False) -> str:
        policy.reject(number, by=ui.person(), undo=undo)
        return f"Rule {number} is {'no longer ' * undo}rejected."

    with ui.row():
        if rule.state == "draft":
            blocked = bool(rule.trial and rule.trial.blocked)
            button("Accept", partial(propose, "accepted", policy.prepare_acceptance), type="primary", disabled=blocked)
            button("Reject", reject)
        elif rule.state == "rejected":
            button("Make it a draft again", partial(reject, undo=True))
        else:
            button("Remove", partial(propose, "removed", policy.prepare_removal))


def _case(
    workspace: sv.Workspace, policy: sv.WrittenPolicy, case: PastCase, rules: Mapping[str, Option], key: str
) -> None:
    ui.show("policy.past_case", case, words.case_title(case), words.past_answer(case), rules)
    if not ui.can("admin"):
        return
    options = forceable_answers(workspace.versions.body(workspace.versions.find(policy.name).id))
    key = f"{key} {case.id} {case.answer}"

    def settle(answer: Option | None = None) -> str:
        answer = st.session_state[f"{key} answer"] if answer is None else answer
        policy.settle(case.id, answer, by=ui.named_person(), overrule=bool(case.settled_by))
        return f"{words.case_title(case)} is settled as {shown(answer)}."

    with ui.row():
        if options and len(options) <= _MOST_BUTTONS:
            for each in options:
                label = f"Settle as {ui.literal(str(each))}"
                st.button(label, key=f"{key} {each}", on_click=_act, args=(partial(settle, each),))
        else:
            ask = partial(st.selectbox, options=options, index=None) if options else st.text_input
            answer = ask("The right answer", key=f"{key} answer")
            st.button("Settle", key=key, disabled=answer in (None, ""), on_click=_act, args=(settle,))


def _act(work: Callable[[], str | None]) -> None:
    """A button's callback, which runs even if a colleague's step has taken the button away.

    What it has to say comes as a toast, since the card may be far down the page.
    """
    try:
        if not ui.can("admin"):
            raise Forbidden("Only an admin can change a policy.")
        if done := work():
            st.toast(ui.literal(done))
    except sv.SolviError as error:
        st.toast(ui.literal(str(error)), duration="infinite")
