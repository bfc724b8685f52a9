"""Puts the user's key on the ids that an import makes from text.

Such an id names a thread, or covers a thread's opening, and so it outlives that text. A plain hash
would give a deleted or redacted text away to guessing.
"""

import hmac
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from backstory.client import Client
from backstory.errors import InvalidArgument
from backstory.importers.entries import Entry
from backstory.v1.lifecycle_pb2 import GetImportKeyRequest

_KEYED = "import-"
_HASH = re.compile(rf"({_KEYED})?[0-9a-f]{{24}}\b")


@dataclass
class KeyedIds:
    client: Client
    user_id: str
    agent: str
    _plain_threads: dict[str, bool] = field(default_factory=dict)

    def apply(self, entry: Entry) -> Entry:
        if not (entry.thread_is_hash or entry.source_is_hash) or self._has_plain_ids(entry):
            return entry
        if entry.source_is_hash:
            entry.message.source_id = self._keyed(entry.message.source_id)
        if entry.thread_is_hash:
            return replace(entry, thread_id=self._keyed(entry.thread_id))
        return entry

    @cached_property
    def _key(self) -> bytes:
        reply = self.client.call("GetImportKey", GetImportKeyRequest(user_id=self.user_id))
        return str(reply.key).encode()

    def _keyed(self, plain: str) -> str:
        return _KEYED + hmac.digest(self._key, plain.encode(), "sha256")[:12].hex()

    def _has_plain_ids(self, entry: Entry) -> bool:
        """A thread that 0.2 imported keeps to its ids, or its messages would be stored twice."""
        if entry.thread_id not in self._plain_threads:
            agent = self.agent or entry.project
            try:
                held = self.client.messages(self.user_id, entry.thread_id, agent=agent)
                first = next(filter(None, (_HASH.match(one.source_id) for one in held)), None)
            except InvalidArgument:  # a bad id, which the append reports for each message
                first = None
            self._plain_threads[entry.thread_id] = bool(first and not first[1])
        return self._plain_threads[entry.thread_id]
