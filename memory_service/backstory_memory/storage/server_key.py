"""Opens the database's secrets with the server's key, which the database never holds.

Changing that key encrypts the secrets again, so nothing that they protect has to be rewritten.
"""

import json
import secrets

from cryptography.fernet import InvalidToken
from pydantic import Field, SecretStr

from backstory.errors import FailedPrecondition
from backstory.serving.server_key import cipher_of
from backstory.serving.settings import Settings
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import PLAIN_BYTES, keyed, keyed_source, use_secrets
from backstory_memory.storage.owners import OWNED, Owner
from backstory_memory.storage.tombstones import add_tombstones


class KeySettings(Settings):
    server_key: SecretStr | None = Field(
        None,
        description="Protects sealed phone numbers and the hashes of deleted text: 32 random "
        "characters or more, the same on every memory replica. To change it, give the new key, a "
        "comma and the old one. `backstory up` makes one in its data folder.",
    )
    hash_key: SecretStr | None = Field(
        None,
        description="The key that a database of format 2 was given for its hashes, if it was given "
        "one. Only the first start on that database reads it.",
    )


async def unlock(database: Database, settings: KeySettings) -> None:
    keys = cipher_of(settings.server_key.get_secret_value() if settings.server_key else "")
    async with database.all_owners_transaction() as connection:
        (row,) = await connection.fetch("SELECT * FROM hash_key FOR UPDATE")
        try:
            opened = (
                json.loads(keys.decrypt(row["wrapped"]))
                if row["wrapped"]
                else await _first_secrets(connection, row["key"], settings.hash_key)
            )
        except InvalidToken:
            raise FailedPrecondition(
                "SERVER_KEY_WRONG",
                "the server's key is not the one that this database was last opened with; give "
                "that one in BACKSTORY_SERVER_KEY, or put back the data folder's server.key",
            ) from None
        use_secrets(opened)
        if not row["wrapped"]:
            await _key_what_is_plain(connection)
        wrapped = keys.encrypt(json.dumps(opened).encode())
        await connection.execute("UPDATE hash_key SET key = NULL, wrapped = $1", wrapped)


async def _first_secrets(
    connection: Connection, own: str, given: SecretStr | None
) -> dict[str, str]:
    """Hashes that are stored already must go on matching, so their key is taken over."""
    made = {"hash": secrets.token_hex(), "seal": secrets.token_hex()}
    if await connection.fetchval("SELECT true FROM owners LIMIT 1"):
        made["hash"] = given.get_secret_value() if given else own
    return made


async def _key_what_is_plain(connection: Connection) -> None:
    """Formats 1 and 2 left hashes without a key, and no tombstones."""
    for row in await connection.fetch("SELECT * FROM messages WHERE deleted"):
        owner = Owner(row["tenant"], row["user_id"])
        await add_tombstones(connection, owner, [row])
        await connection.execute(
            f"UPDATE messages SET text_hash = $4, source_id = $5 WHERE {OWNED} AND seq = $3",
            *owner,
            row["seq"],
            keyed(owner, row["text_hash"]),
            keyed_source(owner, row["source_id"]),
        )
    for table, name in (("requests", "request_id"), ("deleted_facts", "digest")):
        rows = await connection.fetch(
            f"SELECT tenant, user_id, {name}, digest FROM {table}"
            f" WHERE length(digest) = {PLAIN_BYTES}"
        )
        await connection.executemany(
            f"UPDATE {table} SET digest = $4 WHERE {OWNED} AND {name} = $3",
            [(*row[:3], keyed(Owner(*row[:2]), row[3])) for row in rows],
        )
