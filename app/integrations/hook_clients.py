"""The coding agents that the hook serves: how each is told a verdict. It loads nothing that could fail."""

import json
from typing import Literal, NamedTuple

DEFAULT_WORKSPACE = "~/.solvi-workbench/workspace"
DEADLINE_SECONDS = 10  # Clients let a call through when its hook times out, so the hook gives up first.


class HookClient(NamedTuple):
    event: str
    can_ask: bool
    root_variable: str  # in which it names the project's folder
    files: dict[str, str]  # where the hook is registered, by scope; see the installer's roots
    timeout: dict[str, int]
    reply: Literal["nested", "flat", "decision"] = "nested"


HOOK_CLIENTS = {
    "claude": HookClient(
        "PreToolUse",
        True,
        "CLAUDE_PROJECT_DIR",
        {"project": ".claude/settings.local.json", "user": "{claude_folder}/settings.json"},
        {"timeout": 30},
    ),
    "codex": HookClient(
        "PreToolUse", False, "", {"project": ".codex/hooks.json", "user": "{codex}/hooks.json"}, {"timeout": 30}
    ),
    "gemini": HookClient(
        "BeforeTool",
        False,
        "GEMINI_PROJECT_DIR",
        {"project": ".gemini/settings.json", "user": "~/.gemini/settings.json"},
        {"timeout": 30_000},
        "decision",
    ),
    "copilot": HookClient(
        "preToolUse",
        True,
        "",
        {"project": ".github/copilot/settings.local.json", "user": "{copilot}/settings.json"},
        {"timeoutSec": 30},
        "flat",
    ),
}


def reply_to(name: str, verdict: str, why: str) -> str:
    """What the hook prints. No objection is silence, which leaves the call to the client's own permissions."""
    if verdict == "pass":
        return ""
    client, why = HOOK_CLIENTS[name], f"solvi-workbench: {why}"
    if verdict == "ask" and not client.can_ask:
        verdict, why = "deny", f"{why} This needs a person: ask the user to do it, and try no other way."
    decision = {"permissionDecision": verdict, "permissionDecisionReason": why}
    replies = {
        "nested": {"hookSpecificOutput": {"hookEventName": client.event} | decision},
        "flat": decision,
        "decision": {"decision": verdict, "reason": why},
    }
    return json.dumps(replies[client.reply])
