"""API keys and their tenants, from a setting and from a file that may change."""

import hashlib
import logging
import time
from collections.abc import Iterable
from pathlib import Path

from backstory.errors import InvalidArgument

log = logging.getLogger(__name__)

_RELOAD_SECONDS = 1


class ApiKeys:
    def __init__(self, listed: str, file: Path | None) -> None:
        self._listed = _parse(listed.split(","), "BACKSTORY_API_KEYS, entry")
        self._file = file
        self._from_file = _read(file) if file else {}
        self._read_at = time.monotonic()

    def tenant_of(self, key: str) -> str | None:
        if self._file and time.monotonic() - self._read_at >= _RELOAD_SECONDS:
            self._read_at = time.monotonic()
            try:
                self._from_file = _read(self._file)
            except InvalidArgument as broken:
                log.error("keeping the earlier API keys", extra={"detail": broken.message})
        digest = _digest(key)
        return self._listed.get(digest) or self._from_file.get(digest)


def _digest(key: str) -> bytes:
    # Keys are looked up by hash, so that the time taken says nothing about them.
    return hashlib.sha256(key.encode(errors="backslashreplace")).digest()


def _read(file: Path) -> dict[bytes, str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError):
        raise InvalidArgument("BAD_SETTING", f"{file} can't be read as UTF-8 text") from None
    return _parse(lines, f"{file}, line")


def _parse(entries: Iterable[str], place: str) -> dict[bytes, str]:
    tenants: dict[bytes, str] = {}
    for number, entry in enumerate(map(str.strip, entries), 1):
        if not entry or entry.startswith("#"):
            continue
        tenant, _, key = map(str.strip, entry.partition(":"))
        if not (tenant and key and key.isascii()):
            raise InvalidArgument(
                "BAD_SETTING", f"{place} {number}: write `tenant:key`, with the key in ASCII"
            )
        if tenants.setdefault(_digest(key), tenant) != tenant:
            raise InvalidArgument(
                "BAD_SETTING", f"{place} {number}: another tenant has this key; give each its own"
            )
    return tenants
