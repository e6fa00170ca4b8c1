"""The coding agents that the hook serves: how each is told a verdict. It loads nothing that could fail."""

import json
from typing import Any, Literal, NamedTuple

DEFAULT_WORKSPACE = "~/.solvi-workbench/workspace"
DEADLINE_SECONDS = 10  # Clients let a call through when its hook times out, so the hook gives up first.


class HookClient(NamedTuple):
    event: str
    files: dict[str, str]  # where the hook is registered, by scope; see the installer's roots
    can_ask: bool
    style: Literal["claude", "gemini", "copilot"]  # of its settings and of the reply
    root_variable: str = ""  # in which it names the project's folder
    next_step: str = "Start the client again for this to count."

    def entry(self, command: str) -> dict[str, Any]:
        seconds = 3 * DEADLINE_SECONDS
        if self.style == "copilot":
            return {"type": "command", "bash": command, "timeoutSec": seconds}
        timeout = seconds * 1_000 if self.style == "gemini" else seconds
        return {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}


HOOK_CLIENTS = {
    "claude": HookClient(
        "PreToolUse",
        {"project": ".claude/settings.local.json", "user": "{claude_folder}/settings.json"},
        can_ask=True,
        style="claude",
        root_variable="CLAUDE_PROJECT_DIR",
    ),
    "codex": HookClient(
        "PreToolUse",
        {"project": ".codex/hooks.json", "user": "{codex}/hooks.json"},
        can_ask=False,
        style="claude",
        next_step="Codex runs it only once you have trusted it, under /hooks.",
    ),
    "copilot": HookClient(
        "preToolUse",
        {"project": ".github/copilot/settings.local.json", "user": "{copilot}/settings.json"},
        can_ask=True,
        style="copilot",
    ),
    "gemini": HookClient(
        "BeforeTool",
        {"project": ".gemini/settings.json", "user": "~/.gemini/settings.json"},
        can_ask=False,
        style="gemini",
        root_variable="GEMINI_PROJECT_DIR",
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
        "claude": {"hookSpecificOutput": {"hookEventName": client.event} | decision},
        "copilot": decision,
        "gemini": {"decision": verdict, "reason": why},
    }
    return json.dumps(replies[client.style])
