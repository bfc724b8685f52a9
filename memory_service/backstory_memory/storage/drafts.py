"""A message on its way into the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from backstory.v1.message_pb2 import Message
from backstory_memory.index.analysis import Passage
from backstory_memory.storage.database import Connection
from backstory_memory.storage.keys import keyed, keyed_source
from backstory_memory.storage.messages import StoredMessage, reserve_seqs, text_hash, window_bytes
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Statement
from backstory_memory.storage.threads import Link


@dataclass(slots=True)
class Draft:
    """A redacted message that has its id and is not stored yet."""

    id: str
    message: Message
    text_hash: bytes
    redacted: Counter[str] = field(default_factory=Counter)
    reference_summary: str | None = None
    # Its passages, once `Appender.index` has made them.
    prepared: list[Passage] | None = None
    # It comes from the part of a resent history that is before the new turn.
    is_resent: bool = False
    deleted: bool = False
    # The message's statements, which are read when its passages are made.
    statements: list[Statement] = field(default_factory=list)
    # Earlier forgettings hide nothing in a restored message.
    is_restored: bool = False

    @property
    def said_at(self) -> datetime | None:
        is_dated = self.message.HasField("created_at")
        return self.message.created_at.ToDatetime(UTC) if is_dated else None

    def as_deleted(self, owner: Owner) -> "Draft":
        """A placeholder, which keeps only what recognises the message."""
        source_id = keyed_source(owner, self.message.source_id)
        message = Message(role=self.message.role, source_id=source_id)
        if self.said_at:
            message.created_at.CopyFrom(self.message.created_at)
        hashed = keyed(owner, self.text_hash)
        return Draft(self.id, message, hashed, prepared=[], deleted=True)

    @classmethod
    def of(cls, message: Message, redacted: Counter[str] | None = None) -> "Draft":
        return cls(str(uuid4()), message, text_hash(message), redacted or Counter())

    @classmethod
    def copy_of(cls, stored: StoredMessage) -> "Draft":
        # A thread holds a source id once.
        stored.message.ClearField("source_id")
        summary = stored.reference_summary
        return cls(str(uuid4()), stored.message, stored.text_hash, reference_summary=summary)


def place_after(
    parent: Link | StoredMessage | None, seq: int, thread_no: int, draft: Draft
) -> StoredMessage:
    message = Message()
    message.CopyFrom(draft.message)
    message.id = draft.id
    if not message.HasField("created_at"):
        message.created_at.GetCurrentTime()
    size = window_bytes(message, draft.reference_summary)
    return StoredMessage(
        seq=seq,
        thread_no=thread_no,
        parent_seq=parent.seq if parent else None,
        depth=parent.depth + 1 if parent else 0,
        chain_bytes=parent.chain_bytes + size if parent else size,
        text_hash=draft.text_hash,
        message=message,
        reference_summary=draft.reference_summary,
        deleted=draft.deleted,
    )


async def place_in_order(
    connection: Connection,
    owner: Owner,
    thread_no: int,
    parent: Link | StoredMessage | None,
    drafts: Sequence[Draft],
) -> list[StoredMessage]:
    """Gives the drafts their seqs, and chains them from `parent`. Nothing is stored yet."""
    placed: list[StoredMessage] = []
    for seq, draft in zip(await reserve_seqs(connection, owner, len(drafts)), drafts, strict=True):
        placed.append(place_after(placed[-1] if placed else parent, seq, thread_no, draft))
    return placed
