"""Reads one plain message: `role`, `content`, and optionally `thread_id`, `name`, `created_at`."""

import re
from typing import Any

from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.entries import (
    Entry,
    Skipped,
    fields_of,
    first_of,
    holds_words,
    unknown_role,
)
from backstory.messages import to_message
from backstory.storable import storable, text_of
from backstory.v1.message_pb2 import Message

THREAD_NAMES = ("threadid", "thread", "conversationid", "sessionid", "chatid")
_CONTENT_NAMES = ("content", "text", "message", "value")
_DATE_NAMES = ("createdat", "timestamp", "createtime", "created", "datetime", "date", "time")
_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "gpt", "chatgpt", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}


def read_message(value: object, place: str, thread_id: str, dates: DateReader) -> Entry | Skipped:
    """`thread_id` is for a message that names none."""
    if not isinstance(value, dict):
        return Skipped(place, "not a JSON object", is_wordless=not isinstance(value, str | list))
    fields = fields_of(value)
    try:
        message = _message(fields)
    except (ValueError, InvalidArgument) as problem:
        return Skipped(place, str(problem))
    if message.role == "system":
        return Skipped(place, "a system prompt", by_design=True)
    if not (message.content.strip() or message.tool_calls or message.parts or message.tool_call_id):
        is_empty = any(name in fields for name in _CONTENT_NAMES) and not holds_words(value)
        return Skipped(place, "no content", is_wordless=is_empty)
    try:
        if moment := dates.read(_date_of(fields)):
            message.created_at.FromDatetime(moment)
    except ValueError as problem:
        return Skipped(place, str(problem))
    return Entry(place, thread_of(fields, *THREAD_NAMES) or thread_id, message)


def thread_of(fields: dict[str, Any], *names: str) -> str:
    value = first_of(fields, *names)
    # A table with gaps in a column of whole numbers writes them as 7.0.
    return text_of(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _message(fields: dict[str, Any]) -> Message:
    role = text_of(first_of(fields, "role", "sender", "from")).strip().lower()
    if not role:
        raise ValueError("no role; a message needs `role` and `content`")
    if role not in _ROLES:
        raise ValueError(unknown_role(role))
    content = first_of(fields, *_CONTENT_NAMES)
    if isinstance(content, dict):
        content = [content]
    return to_message(
        {
            "role": _ROLES[role],
            "content": _storable_parts(content) if isinstance(content, list) else text_of(content),
            "name": text_of(fields.get("name")).strip(),
            "tool_calls": fields.get("toolcalls") or None,
            "tool_call_id": text_of(fields.get("toolcallid")),
            "metadata": fields["metadata"] if fields_of(fields.get("metadata")) else None,
        }
    )


def _storable_parts(parts: list[Any]) -> list[Any]:
    texts = (part.get("text", part) if isinstance(part, dict) else part for part in parts)
    return [storable(text) if isinstance(text, str) else text for text in texts]


def _date_of(fields: dict[str, Any]) -> object:
    date = first_of(fields, *_DATE_NAMES)
    time = text_of(fields.get("time"))
    if date is fields.get("date") and re.match(r"\d\d?:\d\d", time) and ":" not in text_of(date):
        return f"{date} {time}"
    return date
