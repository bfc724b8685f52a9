"""Chooses which of the hook's failures the user is shown: each cause once in a session."""

import re

from backstory.coding.state import load, save, state_folder
from backstory.coding.transcripts import Json, digest


def notice(problems: list[str], event: Json) -> str:
    """A problem's cause is its text up to the first detail or remedy."""
    if not problems:
        return ""
    file = state_folder("told") / digest(event.get("session_id"))
    told = load(file)
    causes = {digest(re.split(r" \(|; ", problem)[0]): problem for problem in reversed(problems)}
    new = [problem for cause, problem in causes.items() if cause not in told]
    try:
        save(file, told | dict.fromkeys(causes, True))
    except OSError:
        # With no record, every event would repeat it.
        if event.get("hook_event_name") != "SessionStart":
            return ""
    return "\n".join(f"Backstory's hook: {problem}" for problem in reversed(new))
