"""Hashes that outlive their text have a key, since a plain one gives a short text away to guessing.

A keyed hash is made from the plain one, and begins with an id of its key. Each owner has a key of
their own, so that nobody can test a guess by storing and deleting it as another user.
"""

import hmac
from functools import lru_cache

from pydantic import SecretStr

from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner

PLAIN_BYTES, _KEY_ID_BYTES = 16, 4
KEYED_BYTES = _KEY_ID_BYTES + PLAIN_BYTES
_ROWS_AT_ONCE = 1000

_secret: bytes


async def load_hash_key(database: Database, given: SecretStr | None) -> None:
    """Call it once, before serving. With no key given, the database's own is used."""
    global _secret
    async with database.all_owners_transaction() as connection:
        own = await connection.fetchval("SELECT key FROM hash_key")
    _secret = (given.get_secret_value() if given else own).encode()


def keyed(owner: Owner, digest: bytes) -> bytes:
    """A digest that has a key already stays as it is."""
    if len(digest) == KEYED_BYTES:
        return digest
    key_id, key = _key_of(owner)
    return key_id + hmac.digest(key, digest, "sha256")[:PLAIN_BYTES]


def has_unknown_key(owner: Owner, digest: bytes) -> bool:
    """True of one from another server's export, or from before a change of key."""
    return len(digest) == KEYED_BYTES and not digest.startswith(_key_of(owner)[0])


@lru_cache(1024)
def _key_of(owner: Owner) -> tuple[bytes, bytes]:
    derived = hmac.digest(_secret, "\0".join(owner).encode(), "sha256")
    return derived[:_KEY_ID_BYTES], derived[_KEY_ID_BYTES:]


async def key_plain_hashes(database: Database) -> None:
    """Replaces the plain hashes that version 0.1 left of deleted messages."""
    while True:
        async with database.all_owners_transaction() as connection:
            rows = await connection.fetch(
                "SELECT tenant, user_id, seq, text_hash FROM messages"
                f" WHERE deleted AND length(text_hash) = {PLAIN_BYTES} LIMIT {_ROWS_AT_ONCE}"
            )
            await connection.executemany(
                "UPDATE messages SET text_hash = $4"
                " WHERE tenant = $1 AND user_id = $2 AND seq = $3 AND deleted",
                [(*row[:3], keyed(Owner(*row[:2]), row[3])) for row in rows],
            )
        if len(rows) < _ROWS_AT_ONCE:
            return
