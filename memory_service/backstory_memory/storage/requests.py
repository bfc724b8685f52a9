"""Retry keys: the reply to a write is kept, and given again in place of a second write."""

import hashlib
from typing import TypeVar

from google.protobuf.message import Message

from backstory.errors import AlreadyExists
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner

Response = TypeVar("Response", bound=Message)


class RetryKey:
    """Use it under the owner's lock. An empty `request_id` never matches."""

    def __init__(self, owner: Owner, request_id: str, content: Message) -> None:
        self._key = (*owner, request_id) if request_id else None
        data = content.SerializeToString(deterministic=True) if request_id else b""
        self._digest = hashlib.blake2b(content.DESCRIPTOR.name.encode() + data).digest()[:16]

    async def replay(self, connection: Connection, reply_type: type[Response]) -> Response | None:
        if self._key is None:
            return None
        row = await connection.fetchrow(
            "SELECT digest, response FROM requests"
            " WHERE tenant = $1 AND user_id = $2 AND request_id = $3",
            *self._key,
        )
        if row and row["digest"] != self._digest:
            raise AlreadyExists(
                "REQUEST_ID_REUSED",
                "this request_id was already used with other content; give each write its own",
            )
        return reply_type.FromString(row["response"]) if row else None

    async def record(self, connection: Connection, reply: Message) -> None:
        """The reply outlives a deleted message, so it must hold no text."""
        if self._key is not None:
            await connection.execute(
                "INSERT INTO requests VALUES ($1, $2, $3, $4, $5)",
                *self._key,
                self._digest,
                reply.SerializeToString(),
            )
