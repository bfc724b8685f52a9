"""The agents that run the hook, and their settings."""

from backstory.coding.transcripts import Json

_COMMON_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd")
EVENTS = {
    "claude-code": (*_COMMON_EVENTS, "PostToolUseFailure"),
    "codex": (*_COMMON_EVENTS, "PostToolUse", "Interrupt"),
}
# In the home folder, or in a repository.
SETTINGS_FILES = {
    "claude-code": (".claude/settings.json", ".claude/settings.local.json"),
    "codex": (".codex/hooks.json",),
}


def settings(host: str, command: str) -> Json:
    def group(event: str) -> Json:
        # Codex allows these two no more than 3 seconds.
        timeout = 3 if event in ("SessionEnd", "Interrupt") else 10
        matcher = {"matcher": "Bash"} if event.startswith("PostToolUse") else {}
        return {**matcher, "hooks": [{"type": "command", "command": command, "timeout": timeout}]}

    return {"hooks": {event: [group(event)] for event in EVENTS[host]}}
