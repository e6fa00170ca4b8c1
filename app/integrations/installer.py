"""Registering the MCP server or the hook with clients, and undoing it. No key is written, and no client is run."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import solvi_engine as sv
from solvi_engine.public import overwrite
from solvi_workbench.integrations.config_edits import LeftAlone, back_up, merged, with_hook
from solvi_workbench.integrations.hook_clients import DEFAULT_WORKSPACE, HOOK_CLIENTS, reply_to
from solvi_workbench.integrations.targets import GUIDE, NAME, PLUGIN, SUMMARY, TARGETS, ConfigFile

MARK = f".{NAME}"  # a file that says that we made its folder
_MARKET = ".agents/plugins/marketplace.json"
_FOLDERS = ("skill", "plugin", "market")
_PLUGIN_STAYS = "The shared plugin stays; --target all --purge-config removes it."
_SKILL = f"---\nname: {NAME}\ndescription: {SUMMARY} Use it to route, gate or score a case.\n---\n\n{GUIDE}\n"


@dataclass
class InstallResult:
    target: str
    status: Literal["changed", "unchanged", "manual", "left alone", "skipped"] = "unchanged"
    files: list[str] = field(default_factory=list)  # written or removed
    backups: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Installer:
    """Without a `scope`, a target gets the project's if it has one. A dry run makes its changes in memory only."""

    def __init__(self, scope: str | None, workspace: Path | None = None, *, dry_run: bool = False) -> None:
        self._scope, self._workspace, self._dry_run = scope, workspace, dry_run
        self._planned: dict[Path, str | None] = {}
        home, windows = Path.home(), sys.platform == "win32"
        xdg = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
        config = Path(os.environ.get("APPDATA") or home / "AppData/Roaming") if windows else xdg
        self._roots = {
            "home": home,
            "config": config,
            "xdg": xdg,  # for the clients that keep to it on Windows too
            "claude": os.environ.get("CLAUDE_CONFIG_DIR") or home,
            "claude_folder": os.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude",
            "copilot": os.environ.get("COPILOT_HOME") or home / ".copilot",
            "codex": os.environ.get("CODEX_HOME") or home / ".codex",
            "settings": home / "Library/Application Support" if sys.platform == "darwin" else config,
            "reasonix": config / "reasonix" if windows else home / ".reasonix",
            "templates": os.environ.get("NANOCLAW_TEMPLATES_DIR") or home / f".{NAME}/nanoclaw-templates",
            "plugin": Path(PLUGIN).expanduser(),
        }

    def registration(self, scope: str | None = None) -> dict[str, Any]:
        """The entry that any stdio client takes. It names this Python, since a client's PATH may lack the command."""
        return {"command": sys.executable, "args": ["-P", "-m", "solvi_workbench", *self._arguments(scope)]}

    def install(self, name: str) -> InstallResult:
        report, scope, places = self._start(name)
        for place in places:
            self._apply(report, place, scope)
        target = TARGETS[name]
        if report.status in ("changed", "unchanged"):
            sought = [place.only_if[0] for place in target.places[scope] if place.only_if]
            if target.manual:
                report.notes.append(target.manual.format_map(self._roots))
            elif sought and not any(place.only_if for place in places):
                report.notes.append(f"{self._path(sought[0])} does not exist. Start the client once, then try again.")
            report.status = "manual" if report.notes else report.status
        return report

    def uninstall(self, name: str, *, purge: bool = False) -> InstallResult:
        """The plugin folder that many clients share stays, unless `purge` is set."""
        report, scope, places = self._start(name)
        for place in places:
            if purge or place.path != PLUGIN:
                self._apply(report, place, None)
            elif self._text(self._path(PLUGIN) / MARK) is not None:
                report.notes.append(_PLUGIN_STAYS)
        paths = {place.path for place in places if place.path != PLUGIN}
        others = [n for n, t in TARGETS.items() if n != name and paths & {p.path for p in t.places.get(scope, ())}]
        if report.files and others:
            report.notes.append(f"This was shared with {', '.join(others)}.")
        if TARGETS[name].manual and places:
            report.notes.append("If you added it to the client by hand, remove it there too.")
        return report

    def hooks_left(self, name: str) -> Iterator[str]:
        """A note for each scope in which this client still runs the hook."""
        for scope, pattern in HOOK_CLIENTS[name].files.items() if name in HOOK_CLIENTS else ():
            with suppress(LeftAlone, OSError, UnicodeError):
                text = self._text(path := self._path(pattern))
                if text and with_hook(path, text, HOOK_CLIENTS[name].event, None) != text:
                    yield f"The hook stays in {path}. To remove it: uninstall --hook --target {name} --scope {scope}"

    def _start(self, name: str) -> tuple[InstallResult, str, list[ConfigFile]]:
        report, scopes = InstallResult(name), TARGETS[name].places
        scope = self._scope or next(iter(scopes))
        if scope not in scopes:
            report.status, report.notes = "skipped", [f"It has only the {next(iter(scopes))} scope."]
        places = scopes.get(scope, ())
        return report, scope, [p for p in places if not p.only_if or any(self._path(n).exists() for n in p.only_if)]

    def _apply(self, report: InstallResult, place: ConfigFile, scope: str | None) -> None:
        """Write our entry or folder at `place`, or without a `scope`, remove it."""
        path = self._path(place.path)
        try:
            changes = self._folder(path, place, scope) if place.holds in _FOLDERS else self._entry(path, place, scope)
            for file, text in [(file, text) for file, text in changes if text != self._text(file)]:
                self._write(report, file, text, path, keep_old=place.holds not in _FOLDERS)
                report.status = "changed" if report.status == "unchanged" else report.status
        except (LeftAlone, OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else error if type(error) is LeftAlone else "not UTF-8"
            report.status = "left alone"
            report.notes.append(f"{path}: {why}.")

    def _entry(self, path: Path, place: ConfigFile, scope: str | None) -> Iterator[tuple[Path, str | None]]:
        server = self.registration(scope)
        entries = {
            "server": server,
            "typed server": {"type": "stdio"} | server,
            "listed server": {"name": NAME, "type": "stdio"} | server,
            "local server": {"type": "local", "command": [server["command"], *server["args"]], "enabled": True},
            "location": True,
        }
        key, before = str(self._roots["plugin"]) if place.holds == "location" else NAME, self._text(path)
        if scope or before:
            entry = entries[place.holds] if scope else None
            yield path, merged(path, before or "", place.table, key, entry, listed=place.holds == "listed server")

    def _folder(self, path: Path, place: ConfigFile, scope: str | None) -> Iterator[tuple[Path, str | None]]:
        files = {MARK: f"{NAME} made this folder, and replaces or removes its own files in it.\n"}
        files |= self._contents(place.holds, scope)
        if self._text(path / MARK) is None and any(self._text(path / name) is not None for name in files):
            raise LeftAlone("it holds files that were not made by this installer")
        for name in files if scope else reversed(files):  # the mark comes first and goes last
            yield path / name, files[name] if scope else None

    def _contents(self, holds: str, scope: str | None) -> dict[str, str]:
        if holds == "skill":
            return {"SKILL.md": _SKILL}
        server = {"type": "stdio", "command": NAME, "args": self._arguments(scope)}  # the format wants a bare name
        plugin = {
            "plugin.json": _json(_schema("plugin") | {"name": NAME, "version": version(NAME), "description": SUMMARY}),
            "mcp.json": _json(_schema("mcp") | {"mcpServers": {NAME: server}}),
            f"skills/{NAME}/SKILL.md": _SKILL,
        }
        if holds == "plugin":
            return plugin
        offer = {"source": {"source": "local", "path": "./plugin"}, "policy": {"installation": "AVAILABLE"}}
        listing = {"name": NAME, "plugins": [{"name": NAME} | offer]}
        return {f"plugin/{name}": text for name, text in plugin.items()} | {_MARKET: _json(listing)}

    def _arguments(self, scope: str | None) -> list[str]:
        usual = Path.home() / f".{NAME}/workspace" if (scope or self._scope) == "user" else Path("workspace")
        return ["mcp", "--workspace", str((self._workspace or usual).expanduser().absolute())]

    def _path(self, pattern: str) -> Path:
        return Path(pattern.format_map(self._roots)).expanduser().absolute()

    def _text(self, path: Path) -> str | None:
        if path in self._planned:
            return self._planned[path]
        return path.read_bytes().decode() if path.exists() else None

    def _write(self, report: InstallResult, file: Path, text: str | None, top: Path, *, keep_old: bool) -> None:
        if self._dry_run:
            pass
        elif text is None:
            file.unlink()
            with suppress(OSError):  # a folder that holds anything else stays
                for folder in (parent for parent in file.parents if parent.is_relative_to(top)):
                    folder.rmdir()
        else:
            if file.exists() and not os.access(file, os.W_OK):
                raise LeftAlone("it is read-only")
            if keep_old and file.exists() and file not in self._planned:
                report.backups.append(str(back_up(file)))
            file.resolve().parent.mkdir(parents=True, exist_ok=True)
            overwrite(file, text.encode())
        self._planned[file] = text
        report.files.append(str(file))


class HookInstaller(Installer):
    """Registers the hook in place of the server. Its ledger lies outside the project, where no commit takes it in."""

    def install(self, name: str) -> InstallResult:
        if not self._dry_run:  # So a folder that cannot be used is refused now, and the first call is quick.
            sv.Workspace(self._ledger_folder()).close()
        report = self._change(name, self._scope or "project")
        if report.status == "changed":
            report.notes += [f"Verdicts are recorded in {self._ledger_folder()}.", HOOK_CLIENTS[name].next_step]
        return report

    def uninstall(self, name: str, *, purge: bool = False) -> InstallResult:
        return self._change(name, None)

    def _change(self, name: str, scope: str | None) -> InstallResult:
        place = ConfigFile(HOOK_CLIENTS[name].files[self._scope or "project"], "hook", name)
        self._apply(report := InstallResult(name), place, scope)
        return report

    def _entry(self, path: Path, place: ConfigFile, scope: str | None) -> Iterator[tuple[Path, str | None]]:
        client, before = HOOK_CLIENTS[place.table], self._text(path)
        if scope or before:
            entry = client.entry(self._command(place.table)) if scope else None
            yield path, with_hook(path, before or "", client.event, entry)

    def _ledger_folder(self) -> Path:
        return (self._workspace or Path(DEFAULT_WORKSPACE)).expanduser().absolute()

    def _command(self, name: str) -> str:
        """A client goes on when its hook breaks down, so in that case the shell gives the reply."""
        workspace = self._ledger_folder().as_posix()
        words = [Path(sys.executable).as_posix(), "-P", "-m", "solvi_workbench", "hook", name, "-w", workspace]
        reply = reply_to(name, "ask", "The hook could not start or finish. If that lasts, install it again.")
        return f"{shlex.join(words)} || echo {shlex.quote(reply)}"


def uninstall_all(installer: Installer, names: Sequence[str], *, purge: bool) -> list[InstallResult]:
    """With `purge`, also remove the shared plugin, unless a client's settings may still refer to it."""
    reports = [installer.uninstall(name) for name in names]
    for report in reports:
        report.notes += installer.hooks_left(report.target)
    if not purge or any(report.status == "left alone" for report in reports):
        return reports
    for report in reports:
        report.notes = [note for note in report.notes if note != _PLUGIN_STAYS]
    return [installer.uninstall("other", purge=True) if report.target == "other" else report for report in reports]


def _schema(name: str) -> dict[str, Any]:
    return {"$schema": f"https://agent-plugins.org/schemas/1.0.0/{name}.schema.json"}


def _json(content: object) -> str:
    return json.dumps(content, indent=2) + "\n"
