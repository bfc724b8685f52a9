"""Counts how often messages are recalled, and writes the counts away from any read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from backstory_memory.storage.database import Database, WorkerUnavailable
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.passages import add_access_counts

FLUSH_SECONDS = 10


class AccessCounts:
    """A crash or an outage loses some counts, which only nudge a score."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: defaultdict[Owner, Counter[str]] = defaultdict(Counter)

    def add(self, owner: Owner, message_ids: Iterable[str]) -> None:
        for message_id in message_ids:
            self._unwritten[owner][message_id] += 1

    async def flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, defaultdict(Counter)
        for owner, times in unwritten.items():
            with suppress(WorkerUnavailable):
                async with self._database.transaction(owner) as connection:
                    await add_access_counts(connection, owner, times)
