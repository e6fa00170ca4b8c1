"""The Policy page: from a system's written policy to rules, which are tried on past cases and accepted one by one."""

from secrets import token_hex

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import MOST_CHARACTERS, Edition, Version, backend_named, counted, missing_step
from solvi_workbench import ui
from solvi_workbench.data import refunds
from solvi_workbench.presentation import policy as words, wording
from solvi_workbench.ui import changing, policy_rules


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Policy", "Turn a written policy into rules. Each is tried on past cases before you accept it.")
    name = ui.pick_system(workspace)
    policy, live = workspace.policy(name), workspace.versions.find(name)
    editions, above = policy.editions(), st.container()
    if not editions:
        if ui.can("admin"):
            _edition_form(workspace, policy, live, 0)
        else:
            ui.notice("This system has no written policy yet. An admin can add one.")
        return
    rules = ui.cached("policy rules", (name, workspace.records.count()), policy.rules)
    uncovered = policy.not_covered()
    in_force, drafts = (sum(rule.state in states for rule in rules) for states in (("in force", "lost"), ("draft",)))
    edition = f"Edition {len(editions)}: {counted(in_force, 'rule')} in force, {counted(drafts, 'draft')}"
    ui.note(f"{edition}, {counted(len(uncovered), 'sentence')} not covered. {words.PROMISE}")
    with st.container():
        if ui.can("admin"):
            _drafting(policy, live)
    titles = ["Rules", "Not covered", *["Write a rule"] * ui.can("admin"), "Settled cases", "Text and editions"]
    tabs = dict(zip(titles, st.tabs(titles, key=f"policy tabs {st.session_state.get('rules made', 0)}"), strict=True))
    with tabs["Rules"]:
        policy_rules.rules(workspace, policy, rules)
    with tabs["Not covered"]:
        ui.note("No rule and no draft comes from these sentences, so the system does not follow them as rules.")
        ui.show("policy.sentences", uncovered, "Every sentence has a rule or a draft.")
        if others := [each for each in policy.refusals() if each not in uncovered]:
            ui.section("Covered, with further drafts that failed the checks")
            ui.show("policy.sentences", others, "")
    if ui.can("admin"):
        with tabs["Write a rule"]:
            policy_rules.form(workspace, policy, live, rules)
    with tabs["Settled cases"]:
        policy_rules.settled(workspace, policy)
    with tabs["Text and editions"]:
        _editions(editions)
        if ui.can("admin"):
            _edition_form(workspace, policy, live, len(editions))
    with above:
        if not ui.can("admin"):
            changing.abandon(live)
        elif changing.panel(workspace, live):
            st.session_state.pop("drafting", None)  # what it says of the drafts is no longer news
            st.rerun()


def _drafting(policy: sv.WrittenPolicy, live: Version) -> None:
    """All colleagues see the same job, so a second click starts no second one."""
    job_id, by = f"policy/{live.system}", ui.person()
    if (running := ui.site().jobs.get(job_id)) and not running.finished.is_set():
        st.session_state["drafting"] = running.token
    if running and st.session_state.get("drafting") == running.token:
        was_over = running.finished.is_set()
        if job := ui.follow_job(job_id):
            ui.notice(words.drafted_words(job.result))
        if not was_over:
            return st.rerun() if running.finished.is_set() else None
    if step := missing_step("openai"):
        return ui.note(f"No LLM is set up to draft rules, so write them under “Write a rule”. To use one: {step}")

    def start() -> None:
        job = ui.site().jobs.start(lambda progress: policy.draft(by=by, progress=progress), job_id)
        st.session_state["drafting"] = job.token

    with ui.errors_as_notices():
        model = backend_named("openai").settings()["model"]
        if due := sum(model not in each.read_by for each in policy.not_covered()):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button("Draft rules", type="primary", on_click=start)
                ui.note(f"This sends {counted(due, 'sentence')} to {model}, with the columns and their categories.")
    return None


def _editions(editions: list[Edition]) -> None:
    rows = [(each.number, wording.moment(each.time), each.by, each.source) for each in reversed(editions)]
    ui.table(["Edition", "Added", "By", "File"], rows, "")
    ui.show("policy.text", editions[-1].text)


def _edition_form(workspace: sv.Workspace, policy: sv.WrittenPolicy, live: Version, count: int) -> None:
    """Only a first edition is added at once, as it can change no rule."""
    ui.section(
        "A new edition" if count else "Add its policy",
        f"Paste it, or upload a text, Markdown, PDF or Word file. It has at most {MOST_CHARACTERS:,} characters.",
    )
    key = f"edition {live.system} {st.session_state.setdefault('edition form', token_hex(4))}"
    text = st.text_area("The policy's text", key=f"{key} text", height=200)
    file = st.file_uploader("Or its file", key=f"{key} file")
    columns = {column.name for column in workspace.built(live.system).columns}
    with ui.row():
        pressed = st.button("Compare it" if count else "Add it", type="primary")
        sample = not count and columns >= refunds.request(0)[0].keys() and st.button("Use the sample refund policy")
    if not (pressed or sample):
        return
    with ui.errors_as_notices():
        if not sample and bool(file) == bool(text.strip()):
            raise InputError("Either paste the text or upload a file.")
        given = refunds.POLICY if sample else file.getvalue() if file else text
        source = "the synthetic sample" if sample else file.name if file else None
        if count or policy.editions():  # A colleague may just have added one.
            changing.propose(workspace, live.system, "new edition", policy.prepare_edition, text=given, source=source)
            return
        policy.prepare_edition(given, source=source).apply(by=ui.person())
        del st.session_state["edition form"]
        ui.done(f"The policy is added, with {counted(len(policy.sentences()), 'sentence')}. It has no rules yet.")
