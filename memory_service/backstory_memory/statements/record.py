"""Each owner's statements, in a cache that the owner's state keeps honest."""

import asyncio
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from backstory.errors import Unavailable
from backstory.v1.search_pb2 import SearchFilter
from backstory_memory.heavy_work import giving_way
from backstory_memory.statements.columns import pack
from backstory_memory.statements.intake import LABEL_JOB
from backstory_memory.statements.profile import profile_of
from backstory_memory.statements.reader import Reader
from backstory_memory.statements.view import View
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.owners import Owner, OwnerState, lock_owner
from backstory_memory.storage.snapshot import read_snapshot
from backstory_memory.storage.statement_reads import read_numbered, read_record
from backstory_memory.storage.statement_writes import count_uses, read_changes
from backstory_memory.storage.statements import Statement

SAVE_SECONDS = 5
_CACHED_STATEMENTS, _VIEWS_OF_AN_OWNER = 50_000, 4
# A view of more statements than this is built in a thread, so that other users' reads go on.
_BUILT_AT_ONCE = 600


@dataclass(slots=True)
class _Record:
    state: OwnerState = field(default_factory=OwnerState)
    statements: dict[int, Statement] = field(default_factory=dict)
    views: dict[Hashable, View] = field(default_factory=dict)
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    building: asyncio.Lock = field(default_factory=asyncio.Lock)
    # By thread, the latest message that states something.
    last_seqs: dict[int | None, int] = field(default_factory=dict)
    # What it adds to the count of cached statements.
    size: int = 0

    def covers(self, state: OwnerState) -> bool:
        return self.state.epoch == state.epoch and self.state.facts_version >= state.facts_version


class Records:
    def __init__(self, database: Database, reader: Reader) -> None:
        self.reader = reader
        self._database = database
        self._cache: OrderedDict[Owner, _Record] = OrderedDict()
        self._size = 0
        self._shown: defaultdict[Owner, Counter[int]] = defaultdict(Counter)
        self._unlabelled: set[Owner] = set()
        self._preparing: dict[Owner, asyncio.Task[None]] = {}

    def is_current(self, owner: Owner, state: OwnerState) -> bool:
        """Whether `view` can do without Postgres."""
        if not state.facts_version:
            self.forget(owner)
        return not state.facts_version or (
            owner in self._cache and self._cache[owner].covers(state)
        )

    async def view(
        self,
        owner: Owner,
        state: OwnerState,
        agent: str,
        wanted: SearchFilter,
        now: datetime,
        turn: tuple[int | None, int | None] = (None, None),
    ) -> View:
        """`turn` is a thread and a message in it. What follows that is about to be replaced."""
        record = self._cache.setdefault(owner, self._cache.get(owner) or _Record())
        self._cache.move_to_end(owner)
        if state.facts_version and not record.covers(state):
            # A read that gives up leaves the work for the next one to find.
            await asyncio.shield(self._catch_up(owner, record, state))
        elif not state.facts_version:
            self.forget(owner)
        thread_no, seq = turn
        # Whoever asks while a view is being built waits for that one.
        async with record.building:
            cut = turn if seq and record.last_seqs.get(thread_no, 0) > seq else None
            key, views = (agent, wanted.SerializeToString(), now.date(), cut), record.views
            if not (view := views.get(key)):
                statements = list(record.statements.values())
                if cut and seq:
                    statements = [
                        s
                        for s in statements
                        if s.thread_no != thread_no or (s.message_seq or 0) <= seq
                    ]
                build = partial(self._build, statements, agent, wanted, now)
                is_large = len(statements) > _BUILT_AT_ONCE
                view = views[key] = await asyncio.to_thread(build) if is_large else build()
                if len(views) > _VIEWS_OF_AN_OWNER:
                    del views[next(iter(views))]
        return view

    def prepare(self, owner: Owner, agent: str) -> None:
        """After a write, starts on the view that the next context of a cached owner will need."""

        async def work() -> None:
            with suppress(Unavailable):
                state = (await read_snapshot(self._database, owner, "", "", 0, 0)).state
                await self.view(owner, state, agent, SearchFilter(), datetime.now(UTC))

        if owner in self._cache and owner not in self._preparing:
            task = self._preparing[owner] = asyncio.create_task(work())
            task.add_done_callback(lambda _: self._preparing.pop(owner))

    async def read(self, connection: Connection, owner: Owner, agent: str) -> View:
        """As this transaction sees it, and so past the cache."""
        given = await read_record(connection, owner), self.reader, agent, SearchFilter()
        return await asyncio.to_thread(View, *given, datetime.now(UTC))

    def note_shown(self, owner: Owner, numbers: Iterable[int]) -> None:
        """The counts are saved later, so that a read writes nothing."""
        for number in numbers:
            self._shown[owner][number] += 1

    def forget(self, owner: Owner) -> None:
        if record := self._cache.pop(owner, None):
            self._size -= record.size

    async def save(self) -> None:
        for owner in {*self._shown, *self._unlabelled}:
            async with self._database.transaction(owner) as connection:
                if await lock_owner(connection, owner, create=False):
                    await count_uses(connection, owner, self._shown[owner])
                    if owner in self._unlabelled:
                        await enqueue(connection, owner, LABEL_JOB)
            self._shown.pop(owner, None)
            self._unlabelled.discard(owner)

    def _build(
        self, statements: list[Statement], agent: str, wanted: SearchFilter, now: datetime
    ) -> View:
        view = View(statements, self.reader, agent, wanted, now)
        # The view keeps its profile. A search, which names no agent, needs none.
        if agent:
            profile_of(view)
            view.prepare()
        return view

    async def _catch_up(self, owner: Owner, record: _Record, state: OwnerState) -> None:
        """Reads the statements that have changed, or all of them if that can't be told."""
        async with record.reading:
            if record.covers(state):
                return
            changed, versions = None, (record.state.facts_version, state.facts_version)
            async with self._database.transaction(owner) as connection:
                if record.state.epoch == state.epoch:
                    changed = await read_changes(connection, owner, *versions)
                if changed is None:
                    read = await read_record(connection, owner)
                else:
                    read = await read_numbered(connection, owner, changed)
            # A thread would contend for the interpreter's lock at each of a read's NumPy calls.
            async for one in giving_way(read):
                pack(one, self.reader)
            # Nothing is awaited from here on, so no view is built of half a record.
            if changed is None:
                record.statements = {}
            for number in changed or ():
                record.statements.pop(number, None)
            for one in read:
                record.statements[one.number] = one
                last = record.last_seqs.get(one.thread_no, 0)
                record.last_seqs[one.thread_no] = max(last, one.message_seq or 0)
                if one.model not in (None, self.reader.embedder.name):
                    self._unlabelled.add(owner)
            record.state, record.views = state, {}
        if self._cache.get(owner) is record:
            self._size += len(record.statements) + 1 - record.size
            record.size = len(record.statements) + 1
        while len(self._cache) > 1 and self._size > _CACHED_STATEMENTS:
            self.forget(next(iter(self._cache)))
