"""Accounts, API tokens and webhooks. These commands need no login: whoever runs them has the database."""

import sys

import click

import solvi_engine as sv
from solvi_workbench.cli.common import as_json, by_whom, in_workspace, print_result, say

ROLE = click.Choice(["viewer", "reviewer", "admin"])

commands = click.Group()


def _password() -> str:
    """Read a password from the terminal or a pipe. As an argument, it would show in the list of processes."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")


@commands.group()
def team() -> None:
    """Accounts, API tokens and webhooks."""


@team.command()
@click.argument("name")
@click.option("--role", type=ROLE, required=True)
@click.option("--oidc", is_flag=True, help="No password: NAME is their address at the company's sign-in.")
@by_whom
@in_workspace(create=True)
def add(workspace: "sv.Workspace", name: str, role: str, oidc: bool, by: str | None) -> None:
    """Add an account. The first one, an admin, turns the login on."""
    workspace.accounts.add(name, role, None if oidc else _password(), by=by)
    say(f"Added {name} as {role}.")


@team.command()
@click.argument("name")
@click.option("--public-url", envvar="SOLVI_PUBLIC_URL", required=True, help="Where people open the workbench.")
@by_whom
@in_workspace()
def invite(workspace: "sv.Workspace", name: str, public_url: str, by: str | None) -> None:
    """Print a link with which one sign-in through OIDC takes this account, within a week."""
    from solvi_workbench.server.login import invitation_link

    say(invitation_link(public_url, workspace.accounts.invite(name, by=by)))


@team.command()
@click.argument("name")
@click.option("--role", type=ROLE, help="The new role. Without it, a new password is asked for.")
@by_whom
@in_workspace()
def change(workspace: "sv.Workspace", name: str, role: str | None, by: str | None) -> None:
    """Give an account another role or password."""
    workspace.accounts.change(name, role=role, password=None if role else _password(), by=by)
    say(f"Changed {name}.")


@team.command()
@click.argument("name")
@by_whom
@in_workspace()
def remove(workspace: "sv.Workspace", name: str, by: str | None) -> None:
    """Remove an account, with its sign-ins and tokens."""
    workspace.accounts.remove(name, by=by)
    say(f"Removed {name}.")


@team.command()
@click.argument("name")
@click.option("--label", required=True, help="What it is for.")
@click.option(
    "--scope", "scopes", multiple=True, required=True, help="read, ask, review, knowledge or admin. Repeatable."
)
@by_whom
@in_workspace()
def token(workspace: "sv.Workspace", name: str, label: str, scopes: tuple[str, ...], by: str | None) -> None:
    """Print a new API token that acts as NAME."""
    say(workspace.accounts.add_token(name, label, scopes, by=by))


@team.command()
@click.argument("url")
@by_whom
@in_workspace()
def webhook(workspace: "sv.Workspace", url: str, by: str | None) -> None:
    """Add a webhook, and print its signing secret."""
    say(workspace.webhooks.add(url, by=by)[1])


@team.command()
@click.argument("id")
@by_whom
@in_workspace()
def revoke(workspace: "sv.Workspace", id: str, by: str | None) -> None:
    """Revoke a token or remove a webhook, by the id that `team list` shows."""
    is_hook = id in [hook.id for hook in workspace.webhooks.all()]
    (workspace.webhooks.remove if is_hook else workspace.accounts.revoke)(id, by=by)
    say(f"Revoked {id}.")


@team.command()
@click.argument("id")
@by_whom
@in_workspace()
def pause(workspace: "sv.Workspace", id: str, by: str | None) -> None:
    """Pause a webhook, by the id that `team list` shows. Its events wait."""
    workspace.webhooks.pause(id, by=by)
    say(f"Paused {id}.")


@team.command()
@click.argument("id", required=False)
@click.option("--all", "every", is_flag=True, help="In place of an id: every paused webhook.")
@by_whom
@in_workspace()
def resume(workspace: "sv.Workspace", id: str | None, every: bool, by: str | None) -> None:
    """Resume a paused webhook, by the id that `team list` shows. It gets the events that have waited."""
    if bool(id) == every:
        raise click.UsageError("Give either a webhook's id or --all.")
    ids = [id] if id else [hook.id for hook in workspace.webhooks.all() if hook.paused]
    for each in ids:
        workspace.webhooks.resume(each, by=by)
    say("\n".join(f"Resumed {each}." for each in ids) or "No webhook is paused.")


@team.command("list")
@as_json
@in_workspace()
def show(workspace: "sv.Workspace") -> None:
    """List the accounts, tokens and webhooks, and each reviewer's work."""
    people, tokens, hooks = workspace.accounts.people(), workspace.accounts.tokens(), workspace.webhooks.all()
    reviewers = workspace.teamwork.standings()
    parts = {"people": people, "tokens": tokens, "webhooks": hooks, "reviewers": reviewers}
    print_result(
        {title: [row._asdict() for row in rows] for title, rows in parts.items()},  # type: ignore[attr-defined]
        *[f"{person.name}: {person.role}" for person in people] or ["No accounts, so no login."],
        *(f"Token {t.id}: {t.label}, as {t.person} ({t.scopes})" for t in tokens),
        *(f"Webhook {h.id}: {h.url}, {'paused, ' * h.paused}{h.waiting:,} waiting. {h.problem or ''}" for h in hooks),
        *(f"Reviewer {r.reviewer}: {r.answers:,} answers; agreed on {r.agreed:,} of {r.compared:,}" for r in reviewers),
    )
