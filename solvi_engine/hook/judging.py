"""From a tool call to its verdict."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from solvi_engine.errors import DefinitionError
from solvi_engine.hook.actions import Access, Deed, Objection, ShellText, legible
from solvi_engine.hook.outline import clipped, outline
from solvi_engine.hook.places import RULES_FILE, Project
from solvi_engine.hook.records import HookBody

MOST_REASONS = 3


class AgentCall(NamedTuple):
    """What a coding agent is about to do, whichever client it is."""

    client: str
    tool: str
    started_in: str  # the agent's folder
    folder: str  # the call's
    session: str = ""
    command: str | None = None
    files: Sequence[tuple[Access, str]] = ()  # of a file tool; a path may be a pattern
    is_known: bool = True  # Otherwise its `files` are a guess, and may be any text.
    unreadable: str = ""  # why the call cannot be checked


def judge_call(call: AgentCall, project: Project) -> HookBody:
    deeds = _deeds(call, project)
    objections = [each for deed in deeds for each in deed.objections]
    objections += [each for deed in deeds for use in deed.files for each in project.objections(use)]
    matches = _rule_matches(call, deeds, project) if os.path.lexists(Path(project.root, RULES_FILE)) else []
    denials = [why for denies, why in matches if denies]
    reasons = list(dict.fromkeys([*denials, *(each.why for each in objections), *(why for _, why in matches)]))
    return HookBody(
        call.client,
        "deny" if denials else "ask" if reasons else "pass",
        why=clipped(" ".join(reasons[:MOST_REASONS])),
        dangers=sorted({each.danger for each in objections}),
        tool=legible(call.tool[:200]),
        outline=outline(deeds, project),
        project=legible(project.root),
        session=legible(call.session[:200]),
    )


def _rule_matches(call: AgentCall, deeds: Sequence[Deed], project: Project) -> list[tuple[bool, str]]:
    from solvi_engine.hook.rules import ProjectRules  # Most projects have none, and need not load the tables.

    try:
        rules = ProjectRules(project)
    except DefinitionError as error:
        return [(False, legible(str(error)))]
    return [match for deed in deeds or [Deed()] for match in rules.matches(deed, call.client, call.tool)]


def _deeds(call: AgentCall, project: Project) -> list[Deed]:
    if call.unreadable:
        return [Deed(objections=(Objection("unreadable", call.unreadable),))]
    deeds = []
    for access, path in call.files:
        word = ShellText(os.path.expanduser(path), pattern=access == "read")
        deeds.append(Deed(files=tuple(project.uses(access, word, call.folder)), is_input=not call.is_known))
    if call.command is not None:
        from solvi_engine.hook.shell import deeds_of  # File tools need no parser.

        deeds += deeds_of(call.command, project, call.folder)
    return deeds
