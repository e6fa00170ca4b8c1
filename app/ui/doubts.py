"""The Report page's tab for the labels that look wrong."""

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Spec, counted
from solvi_workbench import ui
from solvi_workbench.presentation import money
from solvi_workbench.presentation.cards import examples_in_words
from solvi_workbench.presentation.markup import link
from solvi_workbench.ui import changing
from solvi_workbench.ui.editing import TermForms


def doubted_labels(terms: TermForms, spec: Spec) -> None:
    workspace, live, name = terms.workspace, terms.live, terms.live.system
    ui.note(
        "Do not delete these examples: some are only hard. Reviewers answer them without seeing the label, and their "
        "answers are the labels of the next version, also when it is built from the same file again."
    )
    found = workspace.doubts.of(name)
    quotes = examples_in_words(workspace, spec, [each.number for each in found])
    rows = [
        (f"#{one.number}", quotes[one.number][1][:160], one.label, one.likelier, money.state_of(one)) for one in found
    ]
    ui.table(["Example", "The case", "Labelled", "Likelier", "What became of it"], rows, "No label stands out.")
    if unsent := [each.number for each in found if each.state == "not sent"]:
        with st.form(f"doubts {live.id} {len(unsent)}", border=False), ui.row(), ui.errors_as_notices():
            chosen = st.multiselect("Examples to send", unsent, None, "#{}".format, placeholder="All", width=360)
            if st.form_submit_button("Send to the queue", type="primary"):
                sent = workspace.doubts.send(name, chosen or unsent, by=ui.named_person())
                ui.done(f"Sent {counted(sent, 'example')} to the queue.")
    if waiting := workspace.reviews.backlog(sv.Filter(name, cause="doubted")).waiting:
        words = f"{counted(waiting, 'example waits', 'examples wait')} for a reviewer."
        ui.pointer(words, link("review", system=name, cause="doubted"), "Review them")
    if unlearned := workspace.doubts.unlearned(name):
        with ui.row():
            if st.button("Fit again with the corrections"):
                changing.propose(workspace, name, "fitted on corrected labels", based_on=live.number, corrections=True)
            ui.note(f"The next version will have {counted(unlearned, 'label')} changed.")
