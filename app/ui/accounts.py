"""The parts of the Team page that let people and programs in: accounts, API tokens and webhooks."""

from collections.abc import Callable
from urllib.parse import urljoin

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import INVITATION_DAYS, ROLES, SCOPES
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.server.login import invitation_link, uses_oidc


def draw_people(workspace: sv.Workspace) -> None:
    accounts = workspace.accounts
    people = accounts.people()
    rows = [(person.name, person.role, "password" if person.has_password else "company sign-in") for person in people]
    ui.table(
        ["Name", "Role", "Signs in by"],
        rows,
        "No accounts: on this machine, no login is asked for. The first account, an admin, turns it on.",
    )
    ui.note(
        "A viewer reads and verifies. A reviewer also decides and reviews. An admin also builds, promotes, "
        "retracts and erases."
    )
    with st.form("add person", clear_on_submit=True), ui.row():
        name = st.text_input("Name or e-mail address", width=240)
        role = st.selectbox("Role", list(ROLES), 1 if people else 2, width=140)
        password = st.text_input(
            "Password",
            type="password",
            autocomplete="new-password",
            help="Leave it empty for the company's sign-in.",
            width=240,
        )
        if st.form_submit_button("Add", type="primary"):
            if not (people or password):
                raise InputError("Give the first admin a password, or nobody could sign in.")
            accounts.add(name, role, password or None, by=ui.person())
            ui.done(f"Added {name}.")
    if people:
        with st.form("change person", clear_on_submit=True), ui.row():
            name = st.selectbox("Account", [person.name for person in people], None, width=240) or ""
            new_role = st.selectbox("New role", list(ROLES), None, placeholder="As it is", width=140)
            password = st.text_input("New password", type="password", autocomplete="new-password", width=240)
            change, remove = st.form_submit_button("Change"), st.form_submit_button("Remove")
            invite = uses_oidc() and st.form_submit_button("Invite", help="A link for the company's sign-in.")
            if (change or remove or invite) and not name:
                raise InputError("Choose an account first.")
            if change:
                if not (new_role or password):
                    raise InputError("Give a new role or a new password.")
                accounts.change(name, role=new_role, password=password or None, by=ui.person())
                ui.done(f"Changed {name}.")
            if remove:
                accounts.remove(name, by=ui.person())
                ui.done(f"Removed {name}.")
        if invite:
            site = ui.site().access.public_url or urljoin(st.context.url or "", "/")
            words = (
                f"Send this to {name} alone. Within {INVITATION_DAYS} days, whoever signs in with it gets the account."
            )
            ui.show("team.secret", words, invitation_link(site, accounts.invite(name, by=ui.person())))


def draw_tokens(workspace: sv.Workspace) -> None:
    accounts = workspace.accounts
    if not (people := [person.name for person in accounts.people()]):
        ui.note("Without accounts the API needs no token. It is described at /api/v1/openapi.json.")
        return
    with st.form("add token", clear_on_submit=True), ui.row():
        label = st.text_input("What is it for?", width=220)
        name = st.selectbox("Acts as", people, width=200)
        scopes = st.multiselect("Scopes", SCOPES, ["read", "ask"], width=320)
        made = st.form_submit_button("Make a token", type="primary")
    if made:
        secret = accounts.add_token(name, label, scopes, by=ui.person())
        ui.show("team.secret", "Send this as “Authorization: Bearer …”.", secret)
    tokens = accounts.tokens()
    ui.table(
        ["For", "Acts as", "Scopes", "Made"],
        [(t.label, t.person, t.scopes, wording.moment(t.made)) for t in tokens],
        "No tokens.",
    )
    if tokens:
        with ui.row():
            names = {token.id: f"{token.label} ({token.person})" for token in tokens}
            _action("Revoke", ui.choice("Token", names, width=360), accounts.revoke, "The token is revoked.")


def draw_webhooks(workspace: sv.Workspace) -> None:
    ui.note(
        "Each address is told when a case is reviewed, reopened, replaced or withdrawn, when a flag goes up or down, "
        "and when a system is changed. While it is paused, its events wait."
    )
    with st.form("add webhook", clear_on_submit=True), ui.row():
        url = st.text_input("Address", placeholder="https://", width=460)
        added = st.form_submit_button("Add the webhook", type="primary")
    if added:
        secret = workspace.webhooks.add(url, by=ui.person())[1]
        ui.show("team.secret", "Check each event's signature with this secret.", secret)
    hooks = workspace.webhooks.all()
    rows = [(hook.url, "Paused" if hook.paused else "On", hook.waiting, hook.problem) for hook in hooks]
    ui.table(["Address", "State", "Events waiting", "Last problem"], rows, "No webhooks.")
    if hooks:
        with ui.row():
            id = ui.choice("Webhook", {hook.id: hook.url for hook in hooks}, key="webhook", width=360)
            if any(hook.id == id and hook.paused for hook in hooks):
                _action("Resume", id, workspace.webhooks.resume, "The webhook is on again.")
            else:
                _action("Pause", id, workspace.webhooks.pause, "The webhook is paused. Its events wait.")
            _action("Remove the webhook", id, workspace.webhooks.remove, "The webhook is removed.")


def _action(label: str, id: str | None, act: Callable[..., None], done: str) -> None:
    if st.button(label, disabled=id is None) and id:
        act(id, by=ui.person())
        ui.done(done)
