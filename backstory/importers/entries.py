"""What every format is read into."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from backstory.coding.repositories import Repository
from backstory.v1.message_pb2 import Message

_TEXT_FIELDS = {"body", "content", "message", "output", "parts", "refusal", "text", "transcript"}
_NOT_SPEECH = re.compile(r"think|thought|reason|tool|call|error|image|file|code")


@dataclass(frozen=True)
class Origin:
    """Where a message of a coding agent's session comes from, as `TranscriptReader` gives it."""

    repository: Repository
    ancestors: list[str]
    copied_from: str
    replaces: str


@dataclass(frozen=True)
class Entry:
    place: str
    thread_id: str
    message: Message
    project: str = ""
    """Of a coding agent's session."""
    is_whole: bool = False
    """The file holds its whole conversation, and `source_id` is the source's own."""
    source_user: str | None = None
    """Whose it was in the other product. None in a format that never says."""
    origin: Origin | None = None
    thread_is_hash: bool = False
    source_is_hash: bool = False
    """Whether `thread_id`, and the message's `source_id`, were made from text."""


@dataclass(frozen=True)
class Skipped:
    place: str
    reason: str
    by_design: bool = False
    """It is not part of the conversation, so nothing is amiss: counted, and not listed."""
    is_wordless: bool = False
    """It is amiss, and yet nobody's words are lost with it."""
    source_user: str | None = None


def holds_words(message: object) -> bool:
    """Whether a message that gave no text has some, in a form that its reader doesn't know."""
    waiting = [("", message)]
    for name, value in waiting:  # it grows by what each value holds
        if isinstance(value, str) and name in _TEXT_FIELDS and value.strip():
            return True
        if isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif not _NOT_SPEECH.search(str((fields := fields_of(value)).get("type"))):
            waiting += [field for field in fields.items() if field[0] in _TEXT_FIELDS]
    return False


def unknown_role(role: str) -> str:
    return f"the role {role[:40]!r} is not user, assistant, tool or system"


def fields_of(value: object) -> dict[str, Any]:
    """An object's fields, named so that `thread_id`, `threadId` and `Thread ID` are one."""
    if not isinstance(value, dict):
        return {}
    return {re.sub(r"[\s_-]", "", key).lower(): item for key, item in value.items()}


def first_of(fields: Mapping[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def objects_in(value: object) -> Iterator[dict[str, Any]]:
    return map(fields_of, value if isinstance(value, list) else ())
