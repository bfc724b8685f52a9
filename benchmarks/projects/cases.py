"""Reads a project's file, and writes its sessions as the agent would have.

In a session, `user:` and `assistant:` begin a message and an indented line goes on with it. `$` is
a command, `>` its output, and `!` its output when it fails.

The lists after the sessions hold what one line must have: each of the words, where `a|b` is either.
"""

import re
import tomllib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tests.client.sessions import ClaudeCode, Codex

_STEP = re.compile(r"^(user|assistant): (.*(?:\n  .*)*)|^\$ (.*)((?:\n[>!] .*)+)", re.MULTILINE)


@dataclass(frozen=True)
class Project:
    name: str
    agent: str
    sessions: list[str]
    conventions: list[str]
    decisions: list[str]
    open: list[str]
    failed: list[str]
    # Said for one task, or in jest.
    passing: list[str]
    # Decisions that were reversed and work that was finished, as `old` and `new`.
    outdated: list[dict[str, str]]
    # Rules that the user gave for all projects.
    everywhere: list[str] = field(default_factory=list)
    questions: list[dict[str, str]] = field(default_factory=list)
    # Prompts that nothing in the sessions bears on.
    idle: list[str] = field(default_factory=list)
    # Those with a `fix` were met before.
    errors: list[dict[str, Any]] = field(default_factory=list)

    def begin(self, folder: Path) -> ClaudeCode | Codex:
        (folder / self.name / ".git").mkdir(parents=True, exist_ok=True)
        kind = Codex if self.agent == "codex" else ClaudeCode
        return kind(folder / "sessions", folder / self.name)

    def write_session(self, number: int, folder: Path, hour: int) -> Path:
        """The sessions lie three days apart, and the last was three days ago."""
        session = self.begin(folder)
        ago = timedelta(days=3 * (len(self.sessions) - number), hours=-hour)
        session.time = (datetime.now(UTC) - ago).isoformat()
        for role, text, command, output in _STEP.findall(self.sessions[number]):
            if role:
                session.say(role, text.replace("\n  ", "\n"))
            else:
                lines = [line[2:] for line in output.strip().splitlines()]
                session.use_tool(command, "\n".join(lines), status=int(output[1] == "!"))
        return session.path


def read_projects(*, unseen: bool) -> list[Project]:
    files = sorted(Path(__file__).parent.glob("unseen/*.toml" if unseen else "*.toml"))
    return [Project(file.stem, **tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]


def holds(text: str, wanted: str) -> bool:
    """Whether one line has all the words, each at the start of a word."""
    starts = ["|".join(map(re.escape, word.split("|"))) for word in wanted.split()]
    return any(
        all(re.search(rf"(?<![^\W_])({start})", line) for start in starts)
        for line in text.lower().replace("\\n", " ").splitlines()
    )
