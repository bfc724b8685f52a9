"""A database opens only with the server's key that its secrets are wrapped in."""

from cryptography.fernet import InvalidToken

from backstory.backup.transaction import Transaction
from backstory.serving.server_key import cipher_of


async def read_wrapped(database: Transaction) -> str | None:
    """None for a database that no server with a key has opened yet."""
    if not await database.has("hash_key"):
        return None
    wrapped: str | None = await database.fetchval(
        "SELECT convert_from((to_jsonb(k) ->> 'wrapped')::bytea, 'UTF8') FROM backstory.hash_key k"
    )
    return wrapped


def opens(key: str, wrapped: str) -> bool:
    try:
        cipher_of(key).decrypt(wrapped)
    except InvalidToken:
        return False
    return True


async def wrap_again(database: Transaction, new_key: str, old_key: str) -> None:
    if wrapped := await read_wrapped(database):
        again = cipher_of(f"{new_key},{old_key}").rotate(wrapped)
        await database.execute("UPDATE backstory.hash_key SET wrapped = $1", again)
