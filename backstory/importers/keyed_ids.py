"""Puts the user's key on the ids that an import makes from text.

Such an id names a thread, or covers a thread's opening, and so it outlives that text. A plain hash
would give a deleted or redacted text away to guessing.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from backstory.client import Client
from backstory.errors import InvalidArgument
from backstory.importers.entries import Entry
from backstory.keyed_ids import KEYED, keyed_id
from backstory.v1.lifecycle_pb2 import GetImportKeyRequest

_HASH = re.compile(rf"({KEYED})?[0-9a-f]{{24}}\b")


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
            entry.message.source_id = self.keyed(entry.message.source_id)
        if entry.thread_is_hash:
            return replace(entry, thread_id=self.keyed(entry.thread_id))
        return entry

    def keyed(self, plain: str) -> str:
        return keyed_id(self._key, plain)

    @cached_property
    def _key(self) -> str:
        reply = self.client.call("GetImportKey", GetImportKeyRequest(user_id=self.user_id))
        return str(reply.key)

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
