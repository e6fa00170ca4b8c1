"""Changing one entry of another program's configuration file, and nothing else in it."""

import json
import os
import re
import shutil
from collections.abc import MutableMapping
from copy import deepcopy
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from solvi_workbench.integrations.targets import NAME

_MANAGED = ("type", "command", "args")
_COMMAND_KEYS = ("command", "bash")


class LeftAlone(Exception):
    """The file cannot be edited safely. The message says why, without quoting the file, which may hold keys."""


def merged(path: Path, text: str, table: str, key: str, entry: Any, *, listed: bool = False) -> str:
    """`text` with `entry` under `table` and `key`, or with None, without it. A `listed` entry is found by its name."""
    document = _parsed(path, text)
    if table not in document:
        if entry is None:
            return text
        document[table] = tomlkit.aot() if listed else tomlkit.table(True) if path.suffix == ".toml" else {}
    entries = document[table]
    if not isinstance(entries, list if listed else MutableMapping):
        raise LeftAlone(f"its “{table}” has an unexpected form")
    held: Any = entries
    named = [n for n, item in enumerate(held) if isinstance(item, dict) and item.get("name") == key] if listed else []
    slot = named[0] if named else key
    old = held[slot] if named or (not listed and key in held) else None
    if old is not None and not _is_ours(key, old):
        raise LeftAlone(f"it has another entry called “{key}”")
    if entry is None:
        if old is None:
            return text
        del held[slot]
        if not held:
            del document[table]
    elif isinstance(old, dict):  # what the user added to our entry stays, such as its variables
        changes = {name: value for name, value in entry.items() if old.get(name) != value and name in _MANAGED}
        if not changes:
            return text
        old.update(changes)
    elif old is not None:
        return text
    elif listed:
        held.append(entry)
    else:
        held[key] = entry
    return _written(path, text, document)


def with_hook(path: Path, text: str, event: str, entry: dict[str, Any] | None) -> str:
    """`text` with `entry` among the hooks of `event`, or with None, without ours. An entry is a handler or a group."""
    document = _parsed(path, text)
    before = deepcopy(document)
    events = document.setdefault("hooks", {})
    if not isinstance(events, dict) or not isinstance(entries := events.setdefault(event, []), list):
        raise LeftAlone("its “hooks” has an unexpected form")
    groups = [each for each in entries if isinstance(each, dict) and isinstance(each.get("hooks"), list)]
    ours = [(held, one) for held in (entries, *(group["hooks"] for group in groups)) for one in held if _runs_hook(one)]
    if entry is None:
        if not ours:
            return text
        for held, handler in ours:
            held.remove(handler)
            entries[:] = [each for each in entries if held or each not in groups or each["hooks"] is not held]
        if not entries:
            del events[event]
        if not events:
            del document["hooks"]
    elif not ours:
        entries.append(entry)
    else:  # what the user added to our entry stays, such as a matcher
        new = entry.get("hooks", [entry])[0]
        for _, handler in ours:
            handler.update({key: new[key] for key in _COMMAND_KEYS if key in new})
    return text if document == before else _written(path, text, document)


def _runs_hook(handler: object) -> bool:
    commands = [str(handler.get(key)) for key in _COMMAND_KEYS] if isinstance(handler, dict) else []
    return any(f"{NAME} hook " in command.replace("_", "-") for command in commands)


def _is_ours(key: str, entry: object) -> bool:
    if not isinstance(entry, dict):
        return isinstance(entry, bool) and key != NAME  # a plugin location, whose key is our folder
    words = f"{entry.get('command')} {entry.get('args')}"
    return NAME in words.replace("_", "-") and "'mcp'" in words


def _parsed(path: Path, text: str) -> Any:
    try:
        if path.suffix == ".toml":
            return tomlkit.parse(text)
        text = text.removeprefix("\ufeff").strip() or "{}"
        document = json.loads(text, object_pairs_hook=_without_repeats, parse_float=_exactly)
    except (ValueError, ArithmeticError, RecursionError, tomlkit.exceptions.TOMLKitError):
        raise LeftAlone("it cannot be parsed, or it has comments that would be lost") from None
    if not isinstance(document, dict):
        raise LeftAlone("it is not a JSON object")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise LeftAlone("it has a key twice, and one would be lost")
    return dict(pairs)


def _exactly(number: str) -> float:
    if Decimal(number) != Decimal(repr(float(number))):
        raise LeftAlone("it has a number that would lose digits")
    return float(number)


def _written(path: Path, before: str, document: Any) -> str:
    if path.suffix == ".toml":
        text = tomlkit.dumps(document)
        if _parsed(path, text).unwrap() != document.unwrap():
            raise LeftAlone("its layout cannot take the entry")
        return text
    indent = re.search(r"^[ \t]+", before, re.MULTILINE)
    text = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # A lone surrogate is written as an escape again.
    return text.replace("\n", "\r\n") if "\r\n" in before else text


def back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.bak{f'.{number}' if number else ''}") for number in count())
    backup = next(name for name in names if not os.path.lexists(name))
    backup.touch(0o600)  # so that it is never more open than the file
    return Path(shutil.copy2(path, backup))
