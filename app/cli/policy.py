"""From a written policy to rules."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import solvi_engine as sv
from solvi_workbench.cli.changing import go_live, only_preview
from solvi_workbench.cli.common import FILE, Command, as_json, by_whom, in_workspace, print_result, progress_line

if TYPE_CHECKING:
    from solvi_engine.public import PolicyChange

commands = click.Group()
rule_number = click.argument("rule", type=int)


@commands.group()
def policy() -> None:
    """Turn a system's written policy into rules, try them on past cases, and accept them one by one."""


def policy_command(command: Command) -> click.Command:
    """Its first argument is the system's name."""
    command = as_json(in_workspace(code=True)(command))
    made = policy.command()(command)
    made.params.insert(0, click.Argument(["name"]))
    return made


def _finish(
    workspace: "sv.Workspace", change: "PolicyChange", preview: bool, by: str | None, why: str, *more: str
) -> None:
    from solvi_workbench.presentation.policy import change_data, change_lines

    data, lines = go_live(workspace, change, preview, by, why, change_lines(change))
    print_result(data | change_data(change), *lines, *more)


@policy_command
@click.argument("file", type=FILE)
@click.option("--confirm", is_flag=True, help="Apply it even if rules lose their sentence.")
@only_preview
@by_whom
def add(workspace: "sv.Workspace", name: str, file: Path, confirm: bool, preview: bool, by: str | None) -> None:
    """Add a first or a new edition, from a text, Markdown, PDF or Word file.

    If rules would lose their sentence, this is only a preview unless you pass --confirm.
    """
    with progress_line() as progress:
        change = workspace.policy(name).prepare_edition(file, progress=progress)
    waits = bool(change.lost) and not confirm
    _finish(workspace, change, preview or waits, by, "new edition", *["To apply it, pass --confirm."] * waits)


@policy_command
@click.option("--cases", type=click.IntRange(0, 100), default=3, show_default=True, help="To settle, for each rule.")
def show(workspace: "sv.Workspace", name: str, cases: int) -> None:
    """Print each rule with its trial on the past cases, and the sentences that are not covered."""
    from solvi_workbench.presentation.policy import as_data, lines

    found = workspace.policy(name)
    rules = found.rules(cases)
    print_result(as_data(found, rules), *lines(found, rules))


@policy_command
@click.option("--again", is_flag=True, help="Also ask about the sentences that this model has read before.")
@click.option("--limit", type=click.IntRange(1), help="Ask about at most so many sentences.")
@by_whom
def draft(workspace: "sv.Workspace", name: str, again: bool, limit: int | None, by: str | None) -> None:
    """Ask the LLM of the DECISION_* variables for rules, one sentence at a time. After Ctrl+C, run it again."""
    from solvi_workbench.presentation.policy import drafted_words

    with progress_line() as progress:
        drafted = workspace.policy(name).draft(again=again, limit=limit, by=by, progress=progress)
    print_result(drafted._asdict(), drafted_words(drafted))


@policy_command
@click.argument("sentence")
@click.option(
    "--when",
    nargs=3,
    multiple=True,
    required=True,
    metavar="COLUMN OP VALUE",
    help='Such as: amount gt 500. A list has commas, and "blank" takes "". Repeatable; all must hold.',
)
@click.option("--then", metavar="ANSWER", help="The answer that it forces. Without one, a person decides.")
@by_whom
def write(
    workspace: "sv.Workspace", name: str, sentence: str, when: list[tuple[str, ...]], then: str | None, by: str | None
) -> None:
    """Draft a rule yourself, for a sentence's number or all of its words."""
    from solvi_engine.public import typed_clause

    given = int(sentence) if sentence.isascii() and sentence.isdigit() and len(sentence) < 9 else sentence
    number = workspace.policy(name).write(given, [typed_clause(*each) for each in when], then, by=by)
    print_result({"rule": number}, f"It is rule {number}. `policy show` has its trial on the past cases.")


@policy_command
@click.argument("case")
@click.argument("answer")
@click.option("--overrule", is_flag=True, help="Replace a settlement with another answer.")
@click.option("--by", required=True, help="Your name, for the ledger.")
def settle(workspace: "sv.Workspace", name: str, case: str, answer: str, overrule: bool, by: str) -> None:
    """Say what the right answer to a past case is. No rule is then accepted against it."""
    workspace.policy(name).settle(case, answer, by=by, overrule=overrule)
    print_result({"case": case, "answer": answer}, "It is settled, and counts in every trial.")


@policy_command
@rule_number
@click.option("--despite-concerns", is_flag=True, help="Accept it although its trial has concerns.")
@only_preview
@by_whom
def accept(
    workspace: "sv.Workspace", name: str, rule: int, despite_concerns: bool, preview: bool, by: str | None
) -> None:
    """Put a draft in force. Its answers are outside the promise, which is set again for the other cases."""
    with progress_line() as progress:
        change = workspace.policy(name).prepare_acceptance(rule, progress=progress)
    change.require_consent(despite_concerns or preview, "--despite-concerns")
    _finish(workspace, change, preview, by, f"rule {rule} accepted")


@policy_command
@rule_number
@click.option("--undo", is_flag=True, help="Make it a draft again.")
@by_whom
def reject(workspace: "sv.Workspace", name: str, rule: int, undo: bool, by: str | None) -> None:
    """Put a draft aside."""
    workspace.policy(name).reject(rule, by=by, undo=undo)
    print_result({"rule": rule, "rejected": not undo}, f"Rule {rule} is {'not ' * undo}rejected.")


@policy_command
@rule_number
@only_preview
@by_whom
def remove(workspace: "sv.Workspace", name: str, rule: int, preview: bool, by: str | None) -> None:
    """Take a rule out of force. It is then a draft again."""
    with progress_line() as progress:
        change = workspace.policy(name).prepare_removal(rule, progress=progress)
    _finish(workspace, change, preview, by, f"rule {rule} removed")
