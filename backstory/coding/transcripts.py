"""Reads the lines of a Claude Code or Codex session file into messages, in their JSON form."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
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
# A Codex message's id is a digest of its place and its text, as the patterns above leave them. If
# those changed, a second import would store old sessions again. So add new patterns here instead.
_ALSO_INJECTED = (
    r"(?ms)^(?:[ \t]*<(bash-input|bash-stdout|bash-stderr|user_shell_command|recommended_plugins"
    r"|goal_context|codex_internal_context|hook_prompt|user_action)(?: [^<>]*)?>.*?(?:</\1>|\Z))+"
    r"|\A# (?:Context from my IDE setup|Files mentioned by the user):.*^## My request[ \w]*:"
    r"|\AWarning: (?:apply_patch was requested via|The maximum number of unified exec).*"
)
_EARLY_CODEX_HEADER = {"id", "timestamp", "instructions", "git"}
_EARLY_CODEX_FOLDER = r"<cwd>(.+)</cwd>|Current working directory: (.+)"
_REWINDABLE_TURNS = 200


def is_session_line(line: object) -> bool:
    if not isinstance(line, dict):
        return False
    if "type" not in line:
        return _is_early_codex_header(line)
    if any(key.lower() in ("role", "sender", "from") for key in line):  # a plain message
        return False
    if "payload" in line:
        return line["type"] in _CODEX_LINES
    return "sessionId" in line or "parentUuid" in line or line["type"] in _CLAUDE_NOTICES


class TranscriptReader:
    """Reads one file's lines in order. `vars()` of it is all that a later reader needs to go on."""

    def __init__(self, **state: Any) -> None:
        self.session_id = ""
        # Where the session began.
        self.folder = ""
        self.items = 0
        self.is_subagent = False
        # The sessions that a Codex session was forked from.
        self.ancestors: list[str] = []
        # The prompts that are not rewound, each as its parent line's id and its own `source_id`.
        self.turns: list[list[str]] = []
        # The `source_id` of the prompt whose place the next message takes.
        self.rewound = ""
        # Until September 2025, Codex dated only a file's first line, and wrapped no line.
        self.early_codex_start = ""
        vars(self).update(state)

    def read(self, line: object) -> list[Json]:
        """A message's `created_at` is as the line gives it, or None.

        The first message after a rewind has `replaces`, which is another message's `source_id`.
        One that is marked as a fork's copy has `copied_from`, which is a session's id.
        """
        line = _object(line)
        if self.early_codex_start or _is_early_codex_header(line):
            line = self._as_later_codex(line)
        if "payload" in line:
            messages = list(self._codex(line.get("type"), _object(line["payload"])))
        else:
            messages = list(self._claude(line))
        self.items += bool(messages)
        original = _object(line.get("forkedFrom"))
        own_id = text_of(original.get("messageUuid") or line.get("uuid"))
        for number, message in enumerate(messages):
            # Codex gives its lines no id. The count tells a second "yes" from the first.
            name = own_id or digest(self.items, message)
            message["source_id"] = f"{name}-{number}" if number else name
            message["created_at"] = line.get("timestamp")
            if original:
                message["copied_from"] = text_of(original.get("sessionId"))
            if message["role"] == "user":
                message["content"] = re.sub(_ALSO_INJECTED, "", message["content"]).strip()
        messages = [one for one in messages if one["role"] != "user" or one["content"]]
        if messages and messages[0]["role"] == "user" and line.get("type") != "attachment":
            self._begin_turn(text_of(line.get("parentUuid")), messages[0]["source_id"])
        if messages and self.rewound:
            messages[0]["replaces"], self.rewound = self.rewound, ""
        return messages

    def _begin_turn(self, parent: str, source_id: str) -> None:
        # Claude Code records no rewind. The new prompt has the same parent as the one it replaces.
        for at, turn in enumerate(self.turns):
            if parent and parent == turn[0] and source_id != turn[1]:
                self._rewind(len(self.turns) - at)
                break
        self.turns = [*self.turns[-_REWINDABLE_TURNS:], [parent, source_id]]

    def _rewind(self, turns: object) -> None:
        if isinstance(turns, int) and turns > 0 and self.turns:
            self.rewound = self.turns[-turns:][0][1]
            del self.turns[-turns:]

    def _as_later_codex(self, line: Json) -> Json:
        from datetime import datetime, timedelta

        if "payload" in line:  # a later Codex resumed the session
            return line
        if _is_early_codex_header(line):
            self.early_codex_start = text_of(line["timestamp"])
            return {"type": "session_meta", "payload": line}
        for text in _texts(line.get("content")):
            if text.startswith("<environment_context>") and not self.folder:
                found = re.search(_EARLY_CODEX_FOLDER, text)
                self.folder = found[1] or found[2] if found else ""
        stamp = line.get("timestamp")
        with suppress(ValueError, OverflowError):
            # A millisecond for each message keeps them in order by date too.
            start = datetime.fromisoformat(self.early_codex_start)
            stamp = stamp or (start + timedelta(milliseconds=self.items)).isoformat()
        return {"type": "response_item", "payload": line, "timestamp": stamp}

    def _descends_from(self, session_id: object) -> None:
        if (ancestor := text_of(session_id)) and ancestor not in (self.session_id, *self.ancestors):
            self.ancestors.append(ancestor)

    def _claude(self, line: Json) -> Iterator[Json]:
        self.session_id = self.session_id or text_of(line.get("sessionId"))
        self.folder = self.folder or text_of(line.get("cwd"))
        hidden = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
        if any(map(line.get, hidden)):
            return
        # What the user types while the agent works is attached to the turn. So are notifications.
        queued = _object(line.get("attachment"))
        if (
            queued.get("type") == "queued_command"
            and queued.get("commandMode", "prompt") == "prompt"
            and _object(queued.get("origin")).get("kind", "human") == "human"
            and not queued.get("isMeta")
        ):
            yield from said("user", queued.get("prompt"), [])
        if line.get("type") not in ("user", "assistant"):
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
        if kind == "session_meta":
            self._descends_from(item.get("id"))
            self._descends_from(item.get("forked_from_id"))
        if kind == "event_msg" and item.get("type") == "thread_rolled_back":
            self._rewind(item.get("num_turns"))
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
    text = _cut("\n\n".join(filter(None, map(_stripped, texts) if role == "user" else texts)))
    if calls:
        yield {"role": "assistant", "content": text, "tool_calls": calls}
    elif text.strip():
        yield {"role": role, "content": text}


def digest(*values: object) -> str:
    return blake2b(ascii(values).encode(), digest_size=12).hexdigest()


def own_words(prompt: str) -> str:
    """A prompt without what the agent has put in it."""
    return re.sub(_ALSO_INJECTED, "", _stripped(prompt)).strip()


def _is_early_codex_header(line: Json) -> bool:
    return {"id", "timestamp"} <= line.keys() <= _EARLY_CODEX_HEADER


def _stripped(text: str) -> str:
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
