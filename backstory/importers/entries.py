"""What every format is read into."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from backstory.v1.message_pb2 import Message


@dataclass(frozen=True)
class Entry:
    place: str
    thread_id: str
    message: Message
    project: str = ""
    """Of a coding agent's session."""
    is_whole: bool = False
    """The file holds its whole conversation, and `source_id` is the source's own."""


@dataclass(frozen=True)
class Skipped:
    place: str
    reason: str
    by_design: bool = False
    """It is not part of the conversation, so nothing is amiss: counted, and not listed."""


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
