"""The API keys in force, from a setting and from a file that may change."""

import logging
import time
from dataclasses import replace
from pathlib import Path

from backstory.errors import InvalidArgument
from backstory.keys import Grant, digest_of, parse_entry

log = logging.getLogger(__name__)

_RELOAD_SECONDS = 1


class ApiKeys:
    """A fault stops the start. Later, only what the file says now counts, less its faulty lines."""

    def __init__(self, listed: str, file: Path | None) -> None:
        self._listed, self._file = listed, file
        self._grants, self._faults = self._read()
        self._read_at = time.monotonic()
        if self._faults:
            raise InvalidArgument("BAD_SETTING", "; ".join(self._faults))

    def find(self, key: str) -> Grant | None:
        self._reload()
        return self._grants.get(digest_of(key))

    def faults(self) -> list[str]:
        """They quote nothing from the file, so anyone may be told."""
        self._reload()
        return self._faults

    def _reload(self) -> None:
        if self._file and time.monotonic() - self._read_at >= _RELOAD_SECONDS:
            self._read_at, known = time.monotonic(), self._faults
            self._grants, self._faults = self._read()
            if self._faults and self._faults != known:
                log.error("some API keys are not in force", extra={"detail": self._faults})

    def _read(self) -> tuple[dict[str, Grant], list[str]]:
        faults = []
        sources = {"BACKSTORY_API_KEYS, entry": self._listed.split(",")}
        if self._file:
            try:
                text = self._file.read_text(encoding="utf-8-sig", errors="replace")
                sources["BACKSTORY_API_KEYS_FILE, line"] = text.splitlines()
            except OSError as error:
                faults.append(f"BACKSTORY_API_KEYS_FILE can't be read: {error.strerror}")
        grants: dict[str, Grant] = {}
        disputed = set()
        for place, entries in sources.items():
            for number, entry in enumerate(map(str.strip, entries), 1):
                if not entry or entry.startswith("#"):
                    continue
                try:
                    digest, grant = parse_entry(entry)
                    if replace(grants.setdefault(digest, grant), name=grant.name) != grant:
                        disputed.add(digest)
                        raise ValueError("this key is listed with other rights too; list it once")
                except ValueError as fault:
                    faults.append(f"{place} {number}: {fault}")
        return {digest: grants[digest] for digest in grants.keys() - disputed}, faults
