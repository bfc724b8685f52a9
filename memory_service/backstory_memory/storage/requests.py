"""Retry keys: the reply to a write is kept, and given again in place of a second write."""

import hashlib
from collections import defaultdict
from typing import TypeVar

from google.protobuf.message import Message

from backstory.errors import AlreadyExists
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import has_unknown_key, keyed
from backstory_memory.storage.owners import Owner

Response = TypeVar("Response", bound=Message)

_EXPIRED_AT_ONCE = 5000


class RetryKey:
    """Use it under the owner's lock. An empty `request_id` never matches."""

    def __init__(self, owner: Owner, request_id: str, content: Message) -> None:
        self._owner = owner
        self._key = (*owner, request_id) if request_id else None
        data = content.SerializeToString(deterministic=True) if request_id else b""
        plain = hashlib.blake2b(content.DESCRIPTOR.name.encode() + data).digest()[:16]
        self._digest = keyed(owner, plain)

    async def replay(self, connection: Connection, reply_type: type[Response]) -> Response | None:
        if self._key is None:
            return None
        row = await connection.fetchrow(
            "SELECT digest, response FROM requests"
            " WHERE tenant = $1 AND user_id = $2 AND request_id = $3",
            *self._key,
        )
        if row is None:
            return None
        if row["digest"] != self._digest and not has_unknown_key(self._owner, row["digest"]):
            raise AlreadyExists(
                "REQUEST_ID_REUSED",
                "this request_id was already used with other content; give each write its own",
            )
        return reply_type.FromString(row["response"])

    async def record(self, connection: Connection, reply: Message) -> None:
        """The reply outlives a deleted message, so it must hold no text."""
        if self._key is not None:
            await connection.execute(
                "INSERT INTO requests VALUES ($1, $2, $3, $4, $5)",
                *self._key,
                self._digest,
                reply.SerializeToString(),
            )


async def expire_retry_keys(database: Database) -> None:
    """A `request_id` is honoured for 7 days."""
    while True:
        async with database.all_owners_transaction() as connection:
            expired = await connection.fetch(
                "SELECT tenant, user_id, request_id FROM requests"
                f" WHERE created_at < now() - interval '7 days' LIMIT {_EXPIRED_AT_ONCE}"
            )
        by_owner = defaultdict(list)
        for tenant, user_id, request_id in expired:
            by_owner[Owner(tenant, user_id)].append(request_id)
        for owner, ids in by_owner.items():
            # The whole tenant, since a user who is being erased can't be entered.
            async with database.tenant_transaction(owner.tenant) as connection:
                await connection.execute(
                    "DELETE FROM requests WHERE tenant = $1 AND user_id = $2"
                    " AND request_id = ANY($3) AND created_at < now() - interval '7 days'",
                    *owner,
                    ids,
                )
        if len(expired) < _EXPIRED_AT_ONCE:
            return
