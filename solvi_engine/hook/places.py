"""Where a path leads: into the project or out of it, to a secret, or to the hook's own files."""

import os
import re
from collections.abc import Iterable, Iterator
from glob import escape, iglob
from itertools import islice
from pathlib import Path

from solvi_engine.hook.actions import (
    SOME_NAME,
    UNKNOWN,
    Access,
    FileUse,
    Objection,
    ShellText,
    UnreadableCommand,
    legible,
)

RULES_FILE = ".solvi-workbench/hook-rules.json"
MOST_MATCHES = 5_000  # of one pattern

_SECRET = re.compile(
    r"/(\.env([.\-_][^/]*)?|\.envrc|\.netrc|\.pgpass|\.pypirc|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)[\w-]*"
    r"|\.ssh(/(?!(config|known_hosts|authorized_keys)$).*)?|\.gnupg(/.*)?|\.aws(/credentials)?|\.kube/config"
    r"|\.docker/config\.json|gh/hosts\.yml|\.credentials\.json|\.codex/auth\.json|proc/[^/]+/environ)$"
)
# Code is full of words such as process.env and item.key, so these count only if there is such a file.
_SECRET_IF_THERE = re.compile(r"/([^/]+\.(env|key|p12|pfx)|[^/]*key[^/]*\.pem|secrets?\.(json|ya?ml|toml))$")
_PUBLIC = re.compile(r"[.\-_](example|sample|template|dist|defaults|schema|pub)(\.[^/]*)?$")
# The hook's rules, and the files in which clients register hooks or switch them off.
_SETTINGS = re.compile(
    r"/(\.solvi-workbench/hook-rules\.json|\.(claude|gemini|copilot|github/copilot)/settings(\.local)?\.json"
    r"|\.codex/(hooks\.json|config\.toml)|\.(github|copilot)/hooks/[^/]+\.json)$"
)
_SETTINGS_FOLDER = re.compile(r"/\.(solvi-workbench|claude|gemini|codex|copilot|github|(github|copilot)/hooks)$")
_WILDCARD = re.compile(r"[*?]|\[.*?\]")


class Project:
    """The folder that an agent works in, and what lies around it.

    Args:
        root: The folder.
        own: Further files and folders of the hook, such as its workspace.
    """

    def __init__(self, root: Path, own: Iterable[Path] = ()) -> None:
        self.root, self.home = _real(root), _real(Path.home())
        self.temporary = _real(os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp")
        self._own = [_real(path) for path in own]

    def uses(self, access: Access, word: ShellText, folder: str) -> list[FileUse]:
        """The paths that a word may name. A pattern gives its matches and itself, as files may yet be made."""
        path = within(folder, word.text)
        found = [path]
        if word.pattern and UNKNOWN not in path:
            found += islice(iglob(within(escape(folder), word.text)), MOST_MATCHES + 1)
            if len(found) > MOST_MATCHES + 1 and access == "delete":
                raise UnreadableCommand(f"a pattern matches over {MOST_MATCHES:,} files")
        # Deleting a link leaves its target alone, and using one counts under both names.
        leads = (_but_last_link,) if access == "delete" else (_real, _but_last_link)
        paths = (each if each.startswith(UNKNOWN) else lead(each) for each in found for lead in leads)
        return [FileUse(access, each) for each in dict.fromkeys(paths)]

    def objections(self, use: FileUse) -> Iterator[Objection]:
        access, path = use
        if access == "delete" and UNKNOWN in path:
            yield Objection("unreadable", "It deletes a path that is known only once it runs.")
        elif access == "delete" and not self._may_delete(path):
            yield Objection("delete_outside", f"It deletes {self.shown(path)}, which is not inside the project.")
        if self._is_secret(path):
            yield Objection("secret_file", f"It touches {self.shown(path)}, which may hold secrets.")
        if access != "read" and self._is_own(use):
            yield Objection("hook_change", f"It may change {self.shown(path)}, on which this hook depends.")

    def shown(self, path: str) -> str:
        if _is_below(path, self.root):
            return legible(path[len(self.root) :].lstrip("/"))
        return legible(f"~{path[len(self.home) :]}" if _is_below(f"{path}/", self.home) else path)

    def _may_delete(self, path: str) -> bool:
        if _is_below(path, self.root):
            return not _is_below(f"{self.home}/", self.root)  # an agent that was started at home has no project
        for temporary in {self.temporary, _real("/tmp"), _real("/var/tmp")}:
            if _is_below(path, temporary):
                name = path[len(temporary) + 1 :].partition("/")[0]
                holds_work = any(_is_below(f"{kept}/", f"{temporary}/{name}") for kept in (self.root, self.home))
                return bool(_WILDCARD.sub("", name).strip(f".{SOME_NAME}")) and not holds_work
        return False

    def _is_secret(self, path: str) -> bool:
        name = _WILDCARD.sub("", path).lower()  # Some file systems ignore case.
        if _PUBLIC.search(name.rpartition("/")[2]) or (name.endswith("/.env") and os.path.isdir(path)):  # a virtualenv
            return False
        if _SECRET.search(name) or path == f"{self.home}/.npmrc":
            return True
        return bool(_SECRET_IF_THERE.search(name)) and (SOME_NAME in path or os.path.isfile(path))

    def _is_own(self, use: FileUse) -> bool:
        access, path = use
        if _SETTINGS.search(path.lower()) or any(_is_below(f"{path}/", own) for own in self._own):
            return True
        holds_some = _SETTINGS_FOLDER.search(path.lower()) or any(_is_below(own, path) for own in self._own)
        return access == "delete" and bool(holds_some)


def project_root(folder: Path) -> Path:
    """For a client that does not say: the nearest folder with the hook's rules or a repository, short of home."""
    above = (each for each in (folder, *folder.parents) if not Path.home().is_relative_to(each))
    return next((each for each in above if (each / RULES_FILE).exists() or (each / ".git").exists()), folder)


def within(folder: str, path: str) -> str:
    return path if path.startswith(UNKNOWN) or os.path.isabs(path) else f"{folder}/{path}"


def _real(path: str | Path) -> str:
    return os.path.realpath(path).replace(os.sep, "/")


def _but_last_link(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return _real(path) if name in ("", ".", "..") else f"{_real(folder or '/').rstrip('/')}/{name}"


def _is_below(path: str, folder: str) -> bool:
    return path.startswith(f"{folder.rstrip('/')}/")
