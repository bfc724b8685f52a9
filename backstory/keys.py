"""An API key's entry in a setting or a file: `tenant:key name=ci scope=read expires=2027-06-30`."""

import hashlib
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum

MIN_KEY_LENGTH = 16
# A key may hold spaces and colons, so the options begin at the first word that has a value.
_OPTIONS = re.compile(r"\s+(?=[A-Za-z_-]+=)")
_NAME = re.compile(r"[\w.@-]{1,64}")


class Scope(IntEnum):
    """Each may do all that the ones before it may."""

    READ = 1
    WRITE = 2
    ADMIN = 3

    def __str__(self) -> str:
        return self.name.lower()


SCOPES = {str(scope): scope for scope in Scope}


@dataclass(frozen=True)
class Grant:
    """What a key stands for."""

    tenant: str
    name: str
    scope: Scope
    expires: datetime | None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= datetime.now(UTC)


def digest_of(key: str) -> str:
    # Keys are looked up by hash, so that the time taken says nothing about them.
    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()


def parse_entry(entry: str) -> tuple[str, Grant]:
    """The key's digest, and its grant. A ValueError gives the remedy, and quotes nothing."""
    tenant, _, rest = map(str.strip, entry.partition(":"))
    key, *given = _OPTIONS.split(rest)
    if not (tenant and key and key.isascii() and tenant.isprintable() and "\ufffd" not in tenant):
        raise ValueError("write `tenant:key` as UTF-8, with the key in ASCII")
    if len(key) < MIN_KEY_LENGTH:
        raise ValueError(
            f"the key is too short; give it {MIN_KEY_LENGTH} characters or more, "
            "or make one with `backstory key`"
        )
    options = dict(option.split("=", 1) for option in given)
    if len(options) < len(given) or options.keys() - {"name", "scope", "expires"}:
        raise ValueError("after the key, write only name=, scope= and expires=, each once")
    # An entry with options must name its scope, so that one which is cut short is not an admin's.
    scope = SCOPES.get(options.get("scope", "")) if options else Scope.ADMIN
    if scope is None:
        raise ValueError("write scope=read, scope=write or scope=admin after the key")
    name = options.get("name", digest_of(key)[:8])
    if not _NAME.fullmatch(name):
        raise ValueError("the name may have up to 64 letters, digits and any of . _ @ -")
    expires = _parse_expiry(options["expires"]) if "expires" in options else None
    return digest_of(key), Grant(tenant, name, scope, expires)


def _parse_expiry(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("write the expiry as 2027-06-30, or as 2027-06-30T18:00Z") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
