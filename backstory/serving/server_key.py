"""The server's key, in which a database's own secrets are wrapped."""

import hashlib
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, MultiFernet

from backstory.errors import FailedPrecondition

_SHORTEST_KEY = 32


def cipher_of(given: str) -> MultiFernet:
    """Of several keys, with commas between them, the first encrypts and each may decrypt."""
    keys = [key.strip() for key in given.split(",")]
    if min(map(len, keys)) < _SHORTEST_KEY:
        raise FailedPrecondition(
            "SERVER_KEY_MISSING",
            f"BACKSTORY_SERVER_KEY must be {_SHORTEST_KEY} characters or more; give the key that "
            "this database was opened with or, for its first start, the output of "
            "`openssl rand -hex 32`, and keep a copy",
        )
    return MultiFernet(Fernet(urlsafe_b64encode(hashlib.sha256(k.encode()).digest())) for k in keys)
