"""Texts in other languages that a command carries. They are not parsed: only what they spell out is seen."""

import os
import re
import shlex

from solvi_engine.hook.actions import Access, ShellText

_TEXT = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_NAME = re.compile(r"""["']([\w./-]{3,200})["']""")
_RUNS = re.compile(rf"\b(?:system|subprocess\.\w+|execSync)\(\s*({_TEXT}(?=\s*[,)])|\[(?:\s*{_TEXT}\s*,?)++\s*\])")
_DELETES = re.compile(
    rf"\b(?:rmtree|os\.remove|(?:unlink|rmdir|rm)(?:Sync)?|rm_rf)\(\s*(?:[\w.]+\()?({_TEXT})"  # also within Path(...)
)
_PATCHED = re.compile(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): *(.+)", re.MULTILINE)


def named_in(code: str) -> list[ShellText]:
    """The quoted words that may be files."""
    return [ShellText(name) for name in dict.fromkeys(_NAME.findall(code))]


def deleted_by(code: str) -> list[ShellText]:
    return [ShellText(os.path.expanduser(path[1:-1])) for path in _DELETES.findall(code)]


def commands_in(code: str) -> str:
    """Those that it hands to the system, as a script."""
    lists = ([text[1:-1] for text in re.findall(_TEXT, given)] for given in _RUNS.findall(code))
    return "\n".join(shlex.join(words) if len(words) > 1 else words[0] for words in lists)


def patched_files(patch: str) -> list[tuple[Access, str]]:
    """Of a patch in the format of apply_patch."""
    return [("delete" if how == "Delete File" else "write", path.strip()) for how, path in _PATCHED.findall(patch)]
