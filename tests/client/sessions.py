"""Writes session files and hook events as Claude Code and Codex document them."""

import json
import uuid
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

    def event(self, name: str, **fields) -> str:
        common = {"session_id": self.id, "transcript_path": str(self.path), "cwd": str(self.cwd)}
        return json.dumps({**common, "hook_event_name": name, **fields})


class ClaudeCode(ScriptedSession):
    def begin(self) -> None:
        self.write(type="file-history-snapshot", snapshot={})
        self.say("user", "Injected caveat", isMeta=True)
        self.say("assistant", "Injected subagent", isSidechain=True)
        self.say("user", "Injected summary", isCompactSummary=True)
        self.say("user", "<command-name>/clear</command-name>\n<command-args></command-args>")
        self.say("user", [{"type": "text", "text": "<system-reminder>Injected</system-reminder>"}])
        self.say("assistant", [{"type": "thinking", "thinking": "Injected thought"}])

    def say(self, role: str, content, **flags) -> None:
        ids = {"uuid": str(uuid.uuid4()), "parentUuid": None, "sessionId": self.id}
        message = {"role": role, "content": content}
        self.write(type=role, cwd=str(self.cwd), message=message, **ids, **flags)

    def use_tool(self, command: str, output: str) -> None:
        call = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": command}}
        self.say("assistant", [call])
        self.say("user", [{"type": "tool_result", "tool_use_id": "c1", "content": output}])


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

    def use_tool(self, command: str, output: str) -> None:
        arguments = json.dumps({"command": command})
        self._item(type="function_call", name="Bash", arguments=arguments, call_id="c1")
        self._item(type="function_call_output", call_id="c1", output=output)

    def _item(self, **payload) -> None:
        self.write(type="response_item", payload=payload)
