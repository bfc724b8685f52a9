"""The secrets that key the hashes of deleted text, and seal phone numbers.

A plain hash gives a short text away to guessing, so one that outlives its text has a key. A keyed
hash is made from the plain one, and begins with an id of its key. Each owner has keys of their own,
so that nobody can test a guess by storing and deleting it as another user.
"""

import hashlib
import hmac
from functools import lru_cache

from backstory_memory.storage.owners import Owner

PLAIN_BYTES, _KEY_ID_BYTES = 16, 4
KEYED_BYTES = _KEY_ID_BYTES + PLAIN_BYTES
_DELETED_SOURCE = "backstory:deleted:"

_secrets: dict[str, str] = {}


def use_secrets(secrets: dict[str, str]) -> None:
    """Call it once, before serving."""
    _secrets.update(secrets)


def keyed(owner: Owner, digest: bytes) -> bytes:
    """A digest that has a key already stays as it is."""
    if len(digest) == KEYED_BYTES:
        return digest
    key = _key_of(owner, "hash")
    return key[:_KEY_ID_BYTES] + hmac.digest(key[_KEY_ID_BYTES:], digest, "sha256")[:PLAIN_BYTES]


def keyed_source(owner: Owner, source_id: str) -> str:
    """What a deleted message keeps of its source id, which an importer may make from its text."""
    if not source_id or source_id.startswith(_DELETED_SOURCE):
        return source_id
    return _DELETED_SOURCE + keyed(owner, hashlib.blake2b(source_id.encode()).digest()).hex()


def has_unknown_key(owner: Owner, digest: bytes) -> bool:
    """True of one from another user's export, or another server's."""
    key_id = _key_of(owner, "hash")[:_KEY_ID_BYTES]
    return len(digest) == KEYED_BYTES and not digest.startswith(key_id)


def import_key(owner: Owner) -> str:
    """Clients are given it, so it tells nothing of the key that it is made from."""
    return hmac.digest(_key_of(owner, "hash"), b"import", "sha256").hex()


def sealing_key(owner: Owner) -> bytes:
    return _key_of(owner, "seal")


@lru_cache(1024)
def _key_of(owner: Owner, purpose: str) -> bytes:
    return hmac.digest(_secrets[purpose].encode(), "\0".join(owner).encode(), "sha256")
