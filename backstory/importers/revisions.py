"""Finds where a conversation was edited since its last import, so that the edit starts a branch."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from backstory.coding.transcripts import digest
from backstory.importers.chatgpt import without_citations
from backstory.importers.entries import Entry
from backstory.keyed_ids import KEYED
from backstory.v1.message_pb2 import Message

_PLACEHOLDER = re.compile(r"\[REDACTED_[A-Z]+\]")
# A thread holds a `source_id` once, so a message that is stored again on a branch gets a suffix.
_SUFFIX = re.compile(rf"~({KEYED})?[0-9a-f]{{24}}$")
# A shorter answer, such as "Hello!", may open two conversations by chance.
_TELLING_CHARACTERS = 12


class _Stored(NamedTuple):
    id: str
    source_id: str
    role: str
    seconds: int
    digest: str
    # What lies around the redacted parts of its text, if it has any.
    pieces: list[str]

    @classmethod
    def of(cls, message: Message) -> "_Stored":
        text = _comparable(message.content)
        return cls(
            message.id,
            _SUFFIX.sub("", message.source_id),
            message.role,
            message.created_at.seconds,
            digest(text),
            _PLACEHOLDER.split(text) if _PLACEHOLDER.search(text) else [],
        )

    def says(self, message: Message) -> bool:
        """Whether the server may have made this of the message."""
        text = _comparable(message.content)
        if digest(text) == self.digest or re.search("</?think(ing)?>", text):
            return True
        if not (self.pieces and text.startswith(self.pieces[0]) and text.endswith(self.pieces[-1])):
            return False
        position = 0
        for piece in self.pieces:
            if (position := text.find(piece, position)) < 0:
                return False
            position += len(piece)
        return True


class StoredThread:
    """A thread's active branch, along which the messages of a file are followed in order."""

    def __init__(self, messages: Iterable[Message], keyed: Callable[[str], str]) -> None:
        self._keyed = keyed
        self.follow(messages)

    def follow(self, messages: Iterable[Message], after_id: str = "") -> bool:
        """Takes them for the active branch, and goes on after one. Returns whether it is there."""
        self._stored = [_Stored.of(message) for message in messages if message.source_id]
        self._places = {stored.source_id: at for at, stored in enumerate(self._stored)}
        self._next = next((at for at, one in enumerate(self._stored, 1) if one.id == after_id), 0)
        self._branch = ""
        return self._next > 0

    def place(self, entry: Entry, following: Entry | None) -> str:
        """The id of the message that the entry replaces, if any. It may change its `source_id`."""
        message = entry.message
        at = self._places.get(message.source_id)
        if self._branch:
            if at is not None:
                message.source_id += f"~{self._branch}"
            return ""
        if at is None:
            is_edit = self._next < len(self._stored) and (
                entry.is_whole or self._looks_edited(message, following)
            )
            return self._stored[self._next].id if is_edit else ""
        self._next = at + 1
        if not entry.is_whole or self._stored[at].says(message):
            return ""
        message.source_id += f"~{self._keyed(digest(self._stored[at].id, message.content))}"
        return self._stored[at].id

    def branch_at(self, message_id: str) -> None:
        """The rest of the file's messages follow this one."""
        self._branch = digest(message_id)

    def _looks_edited(self, message: Message, following: Entry | None) -> bool:
        """A file of plain messages may as well hold more of the thread, so an edit needs a sign."""
        stored, *later = self._stored[self._next : self._next + 2]
        if stored.role != message.role:
            return False
        if (
            self._next
            and message.HasField("created_at")
            and message.created_at.seconds == stored.seconds
        ):
            return True
        if not (following and later):
            return False
        # Without dates, a new opening changes the ids of all the messages after it.
        is_known = following.message.source_id == later[0].source_id
        return is_known or (
            not self._next
            and not message.HasField("created_at")
            and len(following.message.content) >= _TELLING_CHARACTERS
            and digest(_comparable(following.message.content)) == later[0].digest
        )


def _comparable(text: str) -> str:
    """The first release kept citation marks."""
    return "".join(without_citations(text).split())
