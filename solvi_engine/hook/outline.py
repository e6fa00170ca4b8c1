"""A command as the ledger keeps it. No pattern finds every secret, so only words of safe kinds are kept."""

import os
import re
from collections.abc import Iterator, Sequence

from solvi_engine.hook.actions import Deed, legible
from solvi_engine.hook.places import Project

MOST_CHARACTERS = 1_000
_LEFT_OUT = "…"
# How many of a program's first operands name what it is to do.
_VERBS = dict.fromkeys(["git", "cargo", "go", "make", "pip", "terraform", "kubectl", "helm", "solvi-workbench"], 1)
_VERBS |= dict.fromkeys(["npm", "pnpm", "yarn", "bun", "uv", "docker", "gh", "aws"], 2)
_OPTION = re.compile(r"--[a-z][a-z-]{0,30}(?==|$)|-[a-zA-Z]{1,3}$|-(delete|exec|name|type)$|-[a-zA-Z]")
_HOST = re.compile(r"([a-z]+://)(?:.*@)?([\w.-]+)(?::\d+)?(?:[/?#][^@]*)?")


def outline(deeds: Sequence[Deed], project: Project) -> str:
    """Programs with their verbs and the names of their options, hosts, and the files that are there or are deleted."""
    lines = []
    for deed in deeds:
        is_program = not (deed.is_input and deed.words) or _is_installed(deed.words[0])
        words = [*(_words(deed.words) if is_program else [_LEFT_OUT]), *dict.fromkeys(_files(deed, project))]
        lines.append(" ".join(w for w, before in zip(words, ["", *words], strict=False) if w != before))
    return clipped(legible("; ".join(filter(None, lines))))


def clipped(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + _LEFT_OUT


def _is_installed(program: str) -> bool:
    return any(os.path.isfile(f"{folder}/{program}") for folder in os.get_exec_path())


def _words(words: Sequence[str]) -> Iterator[str]:
    if not words:
        return
    program, *arguments = words
    yield program if re.fullmatch(r"[\w.+\[:-]{1,24}", program) else _LEFT_OUT
    verbs = _VERBS.get(program, 0)
    while program == "git" and arguments[:1] in (["-C"], ["-c"]):
        arguments = arguments[2:]
    for word in arguments if program not in ("echo", "printf") else ():
        is_verb = verbs > 0 and re.fullmatch(r"[a-z][a-z:-]{0,19}", word)
        verbs = verbs - 1 if is_verb else 0  # After an option, a word may be its value.
        if is_verb:
            yield word
        elif option := _OPTION.match(word):
            yield option[0] + _LEFT_OUT * (option[0] != word)
        elif host := _HOST.fullmatch(word):
            yield host[1] + host[2]


def _files(deed: Deed, project: Project) -> Iterator[str]:
    for use in deed.files[:20]:
        if use.access == "delete" or not (deed.words or deed.is_input) or os.path.lexists(use.path):
            yield ("" if deed.words else "< " if use.access == "read" else "> ") + project.shown(use.path)
