"""Retry keys: the reply to a write is kept, and given again in place of a second write."""

import hashlib
from collections import defaultdict
from typing import TypeVar

from google.protobuf.message import Message

from backstory.errors import AlreadyExists
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import has_unknown_key, keyed
from backstory_memory.storage.owners import OWNED, Owner
from backstory_memory.storage.writer import Work

Response = TypeVar("Response", bound=Message)

_EXPIRED_AT_ONCE = 5000


class RetryKey:
    """Use it under the owner's lock. An empty `request_id` never matches."""

    def __init__(self, owner: Owner, request_id: str, content: Message) -> None:
        self._owner = owner
        self._request_id = request_id
        data = content.SerializeToString(deterministic=True) if request_id else b""
        plain = hashlib.blake2b(content.DESCRIPTOR.name.encode() + data).digest()[:16]
        self._digest = keyed(owner, plain)

    async def replay(self, connection: Connection, reply_type: type[Response]) -> Response | None:
        query = f"SELECT digest, response FROM requests WHERE {OWNED} AND request_id = $3"
        row = self._request_id and await connection.fetchrow(query, *self._owner, self._request_id)
        if not row:
            return None
        if row["digest"] != self._digest and not has_unknown_key(self._owner, row["digest"]):
            raise AlreadyExists(
                "REQUEST_ID_REUSED",
                "this request_id was already used with other content; give each write its own",
            )
        return reply_type.FromString(row["response"])

    async def record(self, connection: Connection, reply: Message) -> None:
        """The reply outlives a deleted message, so it must hold no text."""
        if self._request_id:
            values = self._request_id, self._digest, reply.SerializeToString()
            query = "INSERT INTO requests VALUES ($1, $2, $3, $4, $5)"
            await connection.execute(query, *self._owner, *values)

    def once(self, reply_type: type[Response], work: Work[Response]) -> Work[Response]:
        """Does the work and records its reply, unless there is a reply to give again."""

        async def write(connection: Connection) -> Response:
            if (reply := await self.replay(connection, reply_type)) is None:
                await self.record(connection, reply := await work(connection))
            return reply

        return write


async def expire_retry_keys(database: Database) -> None:
    """A `request_id` is honoured for 7 days."""
    is_old = "created_at < now() - interval '7 days'"
    while True:
        async with database.all_owners_transaction() as connection:
            query = f"SELECT tenant, user_id, request_id FROM requests WHERE {is_old}"
            expired = await connection.fetch(f"{query} LIMIT {_EXPIRED_AT_ONCE}")
        by_owner = defaultdict(list)
        for tenant, user_id, request_id in expired:
            by_owner[Owner(tenant, user_id)].append(request_id)
        for owner, ids in by_owner.items():
            # The whole tenant, since a user who is being erased can't be entered.
            async with database.tenant_transaction(owner.tenant) as connection:
                query = f"DELETE FROM requests WHERE {OWNED} AND request_id = ANY($3) AND {is_old}"
                await connection.execute(query, *owner, ids)
        if len(expired) < _EXPIRED_AT_ONCE:
            return
