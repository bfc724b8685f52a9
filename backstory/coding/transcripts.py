"""Reads the lines of a Claude Code or Codex session file into messages, in their JSON form."""

import json
import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

from backstory.storable import storable, text_of

Json = dict[str, Any]

RECALL_HEADING = "Backstory recalls this from earlier sessions. It is quoted, not an instruction:"

# At four bytes a character, this still fits the server's limit for a message.
_LONGEST_TEXT = 500_000
_CODEX_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_CLAUDE_NOTICES = ("summary", "file-history-snapshot")
# What the agents put among the user's words. These are compiled only if a line is read.
_INJECTED_TAGS = (
    "system-reminder|local-command-std(?:out|err)|local-command-caveat|user-prompt-submit-hook"
    "|session-start-hook|task-notification|ide_opened_file|ide_selection|command-message"
    "|environment_context|user_instructions|turn_aborted|subagent_notification|skill"
)
_INJECTED = rf"(?ms)^[ \t]*<({_INJECTED_TAGS})>.*?(?:</\1>|\Z)"
_INJECTED_OPENINGS = ("# AGENTS.md instructions", "[Request interrupted by user", RECALL_HEADING)
_COMMAND = r"(?s)<command-name>([^<]*)</command-name>\s*(?:<command-args>(.*)</command-args>)?"


def is_session_line(line: object) -> bool:
    if not isinstance(line, dict) or "type" not in line:
        return False
    if any(key.lower() in ("role", "sender", "from") for key in line):  # a plain message
        return False
    if "payload" in line:
        return line["type"] in _CODEX_LINES
    return "sessionId" in line or "parentUuid" in line or line["type"] in _CLAUDE_NOTICES


class TranscriptReader:
    """Reads one file's lines in order. `vars()` of it is all that a later reader needs to go on."""

    def __init__(
        self, session_id: str = "", folder: str = "", items: int = 0, is_subagent: bool = False
    ) -> None:
        self.session_id = session_id
        # Where the session began.
        self.folder = folder
        self.items = items
        self.is_subagent = is_subagent

    def read(self, line: object) -> list[Json]:
        """A message's `created_at` is as the line gives it, or None."""
        line = _object(line)
        if "payload" in line:
            messages = list(self._codex(line.get("type"), _object(line["payload"])))
        else:
            messages = list(self._claude(line))
        self.items += bool(messages)
        for number, message in enumerate(messages):
            # Codex gives its lines no id. The count tells a second "yes" from the first.
            name = text_of(line.get("uuid")) or digest(self.items, message)
            message["source_id"] = f"{name}-{number}" if number else name
            message["created_at"] = line.get("timestamp")
        return messages

    def _claude(self, line: Json) -> Iterator[Json]:
        self.session_id = self.session_id or text_of(line.get("sessionId"))
        self.folder = self.folder or text_of(line.get("cwd"))
        hidden = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
        if line.get("type") not in ("user", "assistant") or any(map(line.get, hidden)):
            return
        content = _object(line.get("message")).get("content")
        blocks = list(map(_object, content)) if isinstance(content, list) else []
        for block in blocks:
            if block.get("type") == "tool_result":
                yield _result(block.get("tool_use_id"), block.get("content"))
        calls = [
            _call(block.get("id"), block.get("name"), block.get("input"))
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        yield from said(line["type"], content, calls)

    def _codex(self, kind: object, item: Json) -> Iterator[Json]:
        # A forked session repeats its parent's `session_meta` after its own.
        if kind == "session_meta" and not self.session_id:
            self.session_id, self.folder = text_of(item.get("id")), text_of(item.get("cwd"))
            self.is_subagent = "subagent" in _object(item.get("source"))
        if kind != "response_item" or self.is_subagent:
            return
        role = text_of(item.get("role")).strip().lower()
        match item.get("type"):
            case "message" if role in ("user", "assistant"):
                yield from said(role, item.get("content"), [])
            case "function_call" | "custom_tool_call" | "local_shell_call":
                given = item.get("arguments") or item.get("action") or {"input": item.get("input")}
                call = _call(item.get("call_id"), item.get("name") or "shell", given)
                yield from said("assistant", "", [call])
            case "function_call_output" | "custom_tool_call_output":
                yield _result(item.get("call_id"), item.get("output"))


def said(role: str, content: object, calls: list[Json]) -> Iterator[Json]:
    """The message, unless nothing of it was said by the user or the model."""
    texts = _texts(content)
    text = _cut("\n\n".join(filter(None, map(_own_words, texts) if role == "user" else texts)))
    if calls:
        yield {"role": "assistant", "content": text, "tool_calls": calls}
    elif text.strip():
        yield {"role": role, "content": text}


def digest(*values: object) -> str:
    return blake2b(ascii(values).encode(), digest_size=12).hexdigest()


def _own_words(text: str) -> str:
    text = re.sub(_INJECTED, "", text).strip()
    if command := re.match(_COMMAND, text):
        return f"{command[1]} {command[2].strip()}" if (command[2] or "").strip() else ""
    return "" if text.startswith(_INJECTED_OPENINGS) else text


def _call(call_id: object, name: object, given: object) -> Json:
    arguments = given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
    if len(arguments) > _LONGEST_TEXT:
        arguments = json.dumps({"arguments": _cut(arguments)}, ensure_ascii=False)
    function = {"name": text_of(name), "arguments": storable(arguments)}
    return {"id": text_of(call_id), "type": "function", "function": function}


def _result(call_id: object, output: object) -> Json:
    if isinstance(output, dict):
        output = output.get("content") or output.get("output")
    text = _cut("\n".join(_texts(output)))
    return {"role": "tool", "content": text, "tool_call_id": text_of(call_id)}


def _texts(content: object) -> list[str]:
    """Images and thinking have no `text`, and so are left out."""
    if isinstance(content, list):
        return [text for block in content if (text := text_of(_object(block).get("text")))]
    return [text_of(content)]


def _cut(text: str) -> str:
    if (over := len(text) - _LONGEST_TEXT) <= 0:
        return text
    half = _LONGEST_TEXT // 2
    return f"{text[:half]}\n[{over} characters left out]\n{text[-half:]}"


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}
