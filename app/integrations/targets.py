"""The clients that the installer knows, as one table."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

NAME = "solvi-workbench"
SUMMARY = "Typed decisions with probabilities, each recorded in a ledger that anyone can verify."
GUIDE = (
    "Call evaluate to route, gate or score a case: give its state and typed questions, and describe every option. "
    "Its confidence is a margin, not the chance of being right; act on a low one by asking the user. "
    "When the truth is known, call record_outcome with the decision_id; decision_stats then shows what a confidence "
    "is worth. Where list_systems shows a system for the question, prefer ask_system: it answers alone only under a "
    "measured promise, and otherwise hands the case to a person, whose answer get_decision fetches later."
)


class ConfigFile(NamedTuple):
    """A path starts at the project, at `~`, or at one of the installer's roots, such as `{config}`."""

    path: str
    holds: Literal[
        "server", "typed server", "local server", "listed server", "location", "skill", "plugin", "market", "hook"
    ]
    table: str = "mcpServers"  # the key of a configuration file under which the entry goes
    only_if: tuple[str, ...] = ()  # it is left out unless one of these exists


class Target(NamedTuple):
    title: str
    kind: Literal["native", "skill", "plugin"]
    places: Mapping[str, tuple[ConfigFile, ...]]  # by scope
    manual: str = ""  # what is left for the user to do


def _native(title: str, project: ConfigFile, user: str | ConfigFile) -> Target:
    home = project._replace(path=user) if isinstance(user, str) else user
    return Target(title, "native", {"project": (project,), "user": (home,)})


def _skill(title: str, folder: str, manual: str, *user: ConfigFile) -> Target:
    skill = ConfigFile(f"{folder}/skills/{NAME}", "skill")
    return Target(title, "skill", {"project": (skill,)} | ({"user": (skill, *user)} if user else {}), manual)


def _plugin(title: str, manual: str, *places: ConfigFile) -> Target:
    return Target(title, "plugin", {"user": places or (_PLUGIN,)}, manual)


def _editor(folder: str) -> ConfigFile:
    user = f"{{settings}}/{folder}/User"
    return ConfigFile(f"{user}/settings.json", "location", "chat.pluginLocations", (user,))


PLUGIN = f"~/.{NAME}/plugin"
_PLUGIN = ConfigFile(PLUGIN, "plugin")
_SHARED = ConfigFile(".mcp.json", "server")
_REASONIX = ConfigFile("{reasonix}/config.toml", "listed server", "plugins")
_PI = ConfigFile("~/.pi/agent/mcp.json", "server", only_if=("~/.pi/agent/mcp.json", "~/.pi/agent/npm"))
_IMPORT = "Add the plugin in {plugin} to the client, or register the server."
_JAVASCRIPT = "Its own plugins are JavaScript, so register the server instead."

TARGETS = {
    "claude": _native("Claude Code", _SHARED, "{claude}/.claude.json"),
    "codex": _native("Codex", ConfigFile(".codex/config.toml", "server", "mcp_servers"), "{codex}/config.toml"),
    "opencode": _native("OpenCode", ConfigFile("opencode.json", "local server", "mcp"), "{xdg}/opencode/opencode.json"),
    "qwen": _native("Qwen Code", ConfigFile(".qwen/settings.json", "server"), "~/.qwen/settings.json"),
    "reasonix": _native("Reasonix", _SHARED, _REASONIX),
    "kilo": _native("Kilo", ConfigFile(".kilo/kilo.json", "local server", "mcp"), "~/.config/kilo/kilo.json"),
    "workbuddy": _native("WorkBuddy", ConfigFile(".mcp.json", "typed server"), "~/.codebuddy/.mcp.json"),
    "devin": _native("Devin", ConfigFile(".devin/mcp_config.json", "server"), "{config}/devin/mcp_config.json"),
    "trae": _skill("Trae", ".trae", "Import the skill in Trae, and register the server."),
    "pi": _skill("pi", ".agents", "pi needs pi-mcp-adapter, with the server in ~/.pi/agent/mcp.json.", _PI),
    "omp": _skill("OMP", ".agents", "Register the server."),
    "dsh": _skill("DSH", ".agents", _JAVASCRIPT),
    "copilot": _plugin("GitHub Copilot", _IMPORT),
    "cursor": _plugin("Cursor", "", ConfigFile(f"~/.cursor/plugins/local/{NAME}", "plugin", only_if=("~/.cursor",))),
    "kiro": _plugin("Kiro", _IMPORT),
    "openclaw": _plugin("OpenClaw", f"{_JAVASCRIPT} Then run: openclaw gateway restart"),
    "hermes": _plugin("Hermes", _IMPORT),
    "vscode": _plugin("VS Code", "", _PLUGIN, _editor("Code"), _editor("Code - Insiders")),
    "chatgpt-codex": _plugin(
        "ChatGPT and Codex",
        f'Run: codex plugin marketplace add "{{home}}/.{NAME}/marketplace" && codex plugin add {NAME}@{NAME}',
        ConfigFile(f"~/.{NAME}/marketplace", "market"),
    ),
    "grok": _plugin("Grok", 'If you trust the plugin, run: grok plugin install "{plugin}" --trust'),
    "nanoclaw": _plugin("NanoClaw", "Wire the template into an agent.", ConfigFile(f"{{templates}}/{NAME}", "plugin")),
    "other": _plugin("Any Agent Plugins client", _IMPORT),
}
