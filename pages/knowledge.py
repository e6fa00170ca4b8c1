"""Who said this, and what changes if it is taken back?"""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.core.wording import counted
from solvi_engine.errors import Forbidden
from solvi_engine.files import value_like
from solvi_engine.knowledge.items import Fact
from solvi_engine.knowledge.view import DISPUTES
from solvi_engine.retraction import Retraction
from solvi_workbench import demo, forms, ui
from solvi_workbench.cards import gist, summary
from solvi_workbench.markup import link

SOURCES = {"person": "A person or their records", "spec": "A written policy", "outcome": "What really happened"}
TREE_DEPTH, TREE_WIDTH = 3, 6


def draw(workspace: sv.Workspace) -> None:
    knowledge, asked = workspace.knowledge, st.query_params
    if "retract" in asked:
        _take_back(
            workspace, f"Retract {_named(workspace, asked['retract'])}", partial(knowledge.retract, asked["retract"])
        )
    elif "undo" in asked:
        _take_back(workspace, "Undo a retraction", partial(knowledge.undo, asked["undo"]))
    elif "correct" in asked:
        value = value_like(knowledge.item(asked["correct"]).value, asked.get("value", ""))
        _take_back(
            workspace,
            f"Correct {_named(workspace, asked['correct'])} to {value}",
            partial(knowledge.correct, asked["correct"], value),
        )
    elif "teller" in asked:
        period: dict[str, Any] = {name: asked.get(name) for name in ("since", "until")}
        _take_back(
            workspace,
            f"Take back what {asked['teller']} said",
            partial(knowledge.retract_teller, asked["teller"], **period),
        )
    elif "item" in asked:
        _item(knowledge, knowledge.item(asked["item"]))
    else:
        _all(knowledge)


def _named(workspace: sv.Workspace, id: str) -> str:
    record = workspace.records.get(id)
    return str(workspace.knowledge.item(id))[:120] if record.kind == "fact" else f"the {summary(record)['about']}"


def _all(knowledge: sv.Knowledge) -> None:
    ui.heading("Knowledge", "Who said this, and what changes if it is taken back?")
    ui.show("team.proposals", knowledge.storage.proposals.open(), ui.can("admin"))
    if demo.has_wrong_import(knowledge):
        ui.notice("Demo: good customers complain of refused refunds. One import is wrong. Find it under “Take back”.")
    disputes = knowledge.disputes()
    names = ["Facts", "Import", f"Disputes ({len(disputes)})" if disputes else "Disputes", "Take back"]
    facts, importing, disputed, taking = st.tabs(names, default=None if knowledge.relations() else "Import")
    with facts:
        text = st.text_input("Search", placeholder="A subject, a value or a name", width=420)
        ui.show(
            "knowledge.facts",
            knowledge.search(text),
            "No item matches." if text else "Nothing is known yet. Import a table of facts.",
        )
    with disputed:
        ui.show("knowledge.facts", [fact for claims in disputes for fact in claims], "No two sources disagree.")
        if disputes:
            ui.show("parts.button", link("review", system=DISPUTES), "Settle them in Review")
    with taking:
        _choose_what(knowledge)
    with importing:
        _import(knowledge)


def _import(knowledge: sv.Knowledge) -> None:
    if not ui.can("knowledge"):
        ui.show("parts.text", "An admin imports facts.")
        return
    upload = forms.upload("A table with one row for each customer, product or other subject", "facts")
    if upload is None:
        ui.show(
            "parts.text",
            "A system can then look these facts up by one of its columns: see Conditions on the Report page.",
        )
        return
    names = [column.name for column in upload.read("columns").columns]
    with st.container(horizontal=True):
        key = st.selectbox("Key column", names, width=200)
        others = [name for name in names if name != key]
        columns = st.multiselect("Value columns", others, others, width=360)
        source = st.selectbox("Source", list(SOURCES), format_func=SOURCES.__getitem__, width=230)
        teller = st.text_input(
            "Said by", ui.person() or "", help="Use the same name next time, and new values replace the old.", width=200
        )
    if not columns or not teller.strip():
        ui.show("parts.text", "Choose the value columns, and say who or what they come from.")
        return
    load = partial(
        knowledge.import_table,
        upload.read(kinds={key: "id"}),
        key,
        columns,
        source=source,
        by=ui.who().passing_on(teller),
        name=upload.name,
    )
    preview = upload.once(
        "import", (key, columns, teller, knowledge.storage.records.count()), partial(load, preview=True)
    )
    ui.show("parts.lines", [f"This would add: {preview}", *preview.notes])
    ui.show("knowledge.changes", preview)
    if st.button("Import", type="primary"):
        with st.spinner("Importing"):
            ui.flash(f"Imported: {load()}")
        st.rerun()


def _choose_what(knowledge: sv.Knowledge) -> None:
    ui.show("parts.section", "A whole import", "To take back or correct one item, open it under Facts.")
    ui.show("knowledge.imports", knowledge.imports())
    ui.show("parts.section", "Everything that one source said", "Its facts, its review answers and its outcomes.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        teller = st.selectbox("Who", knowledge.tellers(), None, width=260)
        days = st.date_input("In the period (UTC)", [], format="YYYY-MM-DD", width=240)
        if st.button("Preview", disabled=teller is None):
            ui.go("knowledge", teller=str(teller), **dict(zip(("since", "until"), map(str, days), strict=False)))
    ui.show("parts.section", "Earlier retractions")
    ui.show("knowledge.retractions", knowledge.retractions())


def _item(knowledge: sv.Knowledge, fact: Fact) -> None:
    def node(fact: Fact, depth: int) -> Any:
        derived = knowledge.derived(fact.id, TREE_WIDTH) if depth else []
        readers = [(record, summary(record)) for record in knowledge.readers(fact.id, TREE_WIDTH)]
        return fact, [node(child, depth - 1) for child in derived], readers

    ui.show("knowledge.title", fact)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if fact.state != "retracted":
            ui.show("parts.button", link("knowledge", retract=fact.id), "Preview retracting it", width="content")
        if fact.import_id:
            ui.show(
                "parts.button",
                link("knowledge", retract=fact.import_id),
                "… or its whole import",
                False,
                width="content",
            )
        if fact.state in ("stands", "disputed"):
            value = st.text_input("The right value", width=220)
            if st.button("Preview correcting it", disabled=not value.strip()):
                ui.go("knowledge", correct=fact.id, value=value)
    ui.show("knowledge.picture", knowledge.premises(fact), node(fact, TREE_DEPTH), gist)
    ui.show("parts.section", "History of this fact")
    ui.show("knowledge.facts", knowledge.history(fact.subject, fact.relation)[-200:])


def _take_back(workspace: sv.Workspace, title: str, act: Callable[..., Retraction]) -> None:
    if not ui.can("review"):
        raise Forbidden("A reviewer can propose this, and an admin can confirm it.")
    address = repr(st.query_params.to_dict())
    done: Retraction | None = st.session_state.get("taken back", {}).get(address)
    ui.heading(
        title, "Done. The stored decisions stay as they were." if done else "A preview: nothing has changed yet."
    )
    result = done or ui.kept("retraction", (address, workspace.records.count()), partial(act, preview=True))
    counts = {
        "Answer changes": result.answer_changes,
        "Only the justification changes": result.justification_only,
        "Cannot be run again": result.not_rerun,
    }
    tiles = [(label, f"{len(affected):,}", "stored decisions") for label, affected in counts.items()]
    ui.show("parts.tiles", [("Items taken back", f"{result.count:,}", "derived ones included"), *tiles])
    if result.labels:
        ui.show("parts.lines", result.lines()[:-1])
    queued = len(result.answer_changes) + len(result.not_rerun)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if not done:
            _confirm(workspace, address, act, queued)
        elif queued:
            system = [*result.answer_changes, *result.not_rerun][0].system
            ui.show(
                "parts.button",
                link("review", system=system, cause="changed"),
                "Review the changed cases",
                width="content",
            )
        forms.downloads(result.table, "retraction diff", "diff")
    *decisions, taken, restored = st.tabs([*counts, "Items taken back", "Items that stand instead"])
    for tab, affected in zip(decisions, counts.values(), strict=True):
        with tab:
            ui.show("knowledge.affected", affected, gist)
    for tab, facts in ((taken, result.taken_back), (restored, result.restored)):
        with tab:
            ui.show("knowledge.facts", facts[:200], "None.")


def _confirm(workspace: sv.Workspace, address: str, act: Callable[..., Retraction], queued: int) -> None:
    admin, item = ui.can("admin"), st.query_params.get("retract")
    if not (admin or item):
        return
    why = st.text_input("Why?", max_chars=2_000, width=420)
    if admin and st.button(
        "Confirm", type="primary", help=f"{counted(queued, 'decision goes', 'decisions go')} to the queue."
    ):
        st.session_state["taken back"] = {address: act(why=why, by=ui.named_person())}
        st.rerun()
    proposed = item in [proposal.item for proposal in workspace.proposals.open()]
    if item and admin == proposed and st.button("Decline the proposal" if admin else "Propose it to an admin"):
        workspace.proposals.add(item, by=ui.named_person(), why=why, declines=admin)
        ui.go("knowledge")
