"""Writes session files and hook events as Claude Code and Codex document them."""

import json
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path


class ScriptedSession:
    def __init__(self, folder: Path, cwd: Path) -> None:
        self.id, self.cwd = str(uuid.uuid4()), cwd
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{self.id}.jsonl"
        self.time = "2025-03-04T10:00:00.000Z"
        self.begin()

    def write(self, **line) -> None:
        with self.path.open("a") as file:
            print(json.dumps({"timestamp": self.time, **line}), file=file)
        with suppress(ValueError):
            self.time = (datetime.fromisoformat(self.time) + timedelta(seconds=1)).isoformat()

    def event(self, name: str, **fields) -> str:
        common = {"session_id": self.id, "transcript_path": str(self.path), "cwd": str(self.cwd)}
        return json.dumps({**common, "hook_event_name": name, **fields})


class ClaudeCode(ScriptedSession):
    _last = None

    def begin(self) -> None:
        self.write(type="file-history-snapshot", snapshot={})
        self.say("user", "Injected caveat", isMeta=True)
        self.say("assistant", "Injected subagent", isSidechain=True)
        self.say("user", "Injected summary", isCompactSummary=True)
        self.say("user", "<command-name>/clear</command-name>\n<command-args></command-args>")
        self.say("user", [{"type": "text", "text": "<system-reminder>Injected</system-reminder>"}])
        self.say("assistant", [{"type": "thinking", "thinking": "Injected thought"}])

    def say(self, role: str, content, **flags) -> None:
        if role == "user" and isinstance(content, str):
            self._before_prompt = self._last
        self.link(type=role, message={"role": role, "content": content}, **flags)

    def link(self, **line) -> None:
        parent, self._last = self._last, str(uuid.uuid4())
        self.write(uuid=self._last, parentUuid=parent, sessionId=self.id, cwd=str(self.cwd), **line)

    def use_tool(self, command: str, output: str, status: int = 0) -> None:
        name = uuid.uuid4().hex
        call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}
        self.say("assistant", [call])
        content = f"Exit code {status}\n{output}" if status else output
        result = {"tool_use_id": name, "content": content, "is_error": bool(status)}
        self.say("user", [{"type": "tool_result", **result}])

    def failure(self, command: str, output: str) -> dict:
        """The name and the fields of the event for a command that fails."""
        fields = {"tool_name": "Bash", "tool_input": {"command": command}}
        return {"name": "PostToolUseFailure", "error": f"Exit code 1\n{output}", **fields}

    def rewind(self) -> None:
        """Takes the last turn back."""
        self._last = self._before_prompt


class Codex(ScriptedSession):
    def begin(self) -> None:
        self.write(type="session_meta", payload={"id": self.id, "cwd": str(self.cwd)})
        self.say("developer", "Injected permissions")
        self.say("user", "# AGENTS.md instructions for /shop\n\nInjected rules")
        self.say("user", "<environment_context>\n  <cwd>Injected</cwd>\n</environment_context>")
        self._item(type="reasoning", summary=[{"type": "summary_text", "text": "Injected"}])

    def say(self, role: str, text: str) -> None:
        kind = "output_text" if role == "assistant" else "input_text"
        self._item(type="message", role=role, content=[{"type": kind, "text": text}])
        self.write(type="event_msg", payload={"type": "agent_message", "message": text})

    def use_tool(self, command: str, output: str, status: int = 0) -> None:
        name, arguments = uuid.uuid4().hex, json.dumps({"command": command})
        self._item(type="function_call", name="Bash", arguments=arguments, call_id=name)
        output = f"Process exited with code {status}\nOutput:\n{output}" if status else output
        self._item(type="function_call_output", call_id=name, output=output)

    def failure(self, command: str, output: str) -> dict:
        fields = {"tool_name": "Bash", "tool_input": {"command": command}}
        return {"name": "PostToolUse", "tool_response": output, **fields}

    def rewind(self) -> None:
        self.write(type="event_msg", payload={"type": "thread_rolled_back", "num_turns": 1})

    def _item(self, **payload) -> None:
        self.write(type="response_item", payload=payload)
