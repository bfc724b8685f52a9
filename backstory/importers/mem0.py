"""Reads one of the memories that mem0's `get_all` returns."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, first_of
from backstory.importers.plain import read_message
from backstory.storable import text_of

_SCOPES = {"userid": "mem0_user_id", "agentid": "mem0_agent_id", "runid": "mem0_run_id"}


def read_memory(fields: dict[str, Any], place: str, dates: DateReader) -> Iterator[Entry | Skipped]:
    """A memory is a thread of its own, so that a later wording replaces it and nothing else."""
    text, own = text_of(fields["memory"]), fields.get("metadata")
    scopes = {name: text_of(fields[key]) for key, name in _SCOPES.items() if fields.get(key)}
    message = {
        "role": "assistant" if fields.get("role") == "assistant" else "user",
        "content": text,
        "created_at": first_of(fields, "createdat", "updatedat"),
        "metadata": (own if isinstance(own, dict) else {}) | scopes,
    }
    name = text_of(fields.get("id")) or blake2b(text.encode(), digest_size=12).hexdigest()
    item = read_message(message, place, f"mem0-{name}", dates)
    if isinstance(item, Entry):
        item.message.source_id = name
        is_hash = not text_of(fields.get("id"))
        item = replace(item, is_whole=True, thread_is_hash=is_hash, source_is_hash=is_hash)
    yield replace(item, source_user=text_of(fields.get("userid")))
