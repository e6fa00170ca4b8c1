"""A policy's rules as cards, with the cases to settle, and the form for writing one."""

from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import Option, PastCase, PolicyRule, Version, counted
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


def form(workspace: sv.Workspace, policy: sv.WrittenPolicy, live: Version) -> None:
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
            number = policy.write(sentence, rows[0].when, rows[0].then, by=ui.person())
            st.session_state["rules made"] += 1
            ui.done(f"It passed the checks, and is rule {number}.")


def _actions(workspace: sv.Workspace, policy: sv.WrittenPolicy, rule: PolicyRule) -> None:
    number, key = rule.number, f"{policy.name} {rule.number}"
    with ui.row():
        if rule.state == "draft":
            blocked = bool(rule.trial and rule.trial.blocked)
            if st.button("Accept", key=f"accept {key}", type="primary", disabled=blocked):
                changing.propose(
                    workspace, policy.name, f"rule {number} accepted", policy.prepare_acceptance, rule=number
                )
            if st.button("Reject", key=f"reject {key}"):
                _do(partial(policy.reject, number, by=ui.person()), f"Rule {number} is rejected.")
        elif rule.state == "rejected":
            if st.button("Make it a draft again", key=f"restore {key}"):
                _do(partial(policy.reject, number, by=ui.person(), undo=True), f"Rule {number} is no longer rejected.")
        elif st.button("Remove", key=f"remove {key}"):
            changing.propose(workspace, policy.name, f"rule {number} removed", policy.prepare_removal, rule=number)


def _case(
    workspace: sv.Workspace, policy: sv.WrittenPolicy, case: PastCase, rules: Mapping[str, Option], key: str
) -> None:
    ui.show("policy.past_case", case, words.case_title(case), words.past_answer(case), rules)
    if not ui.can("admin"):
        return
    options = forceable_answers(workspace.versions.body(workspace.versions.find(policy.name).id))
    key, chosen = f"{key} {case.id} {case.answer}", None
    with ui.row():
        if options and len(options) <= _MOST_BUTTONS:
            pressed = [st.button(f"Settle as {ui.literal(str(each))}", key=f"{key} {each}") for each in options]
            chosen = next((each for each, clicked in zip(options, pressed, strict=True) if clicked), None)
        else:
            ask = partial(st.selectbox, options=options, index=None) if options else st.text_input
            answer = ask("The right answer", key=f"{key} answer")
            chosen = answer if st.button("Settle", key=key, disabled=answer in (None, "")) else None
    if chosen is not None:
        overrule = bool(case.settled_by)
        _do(lambda: policy.settle(case.id, chosen, by=ui.named_person(), overrule=overrule), "The case is settled.")


def _do(work: Callable[[], None], done: str) -> None:
    with ui.errors_as_notices():
        work()
        ui.done(done)
