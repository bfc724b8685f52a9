"""Writers and readers that record all they send and are told."""

import asyncio
import itertools
import time
from collections import Counter, deque
from uuid import uuid4

from backstory.errors import NotFound
from benchmarks.chaos.caller import Caller
from benchmarks.chaos.cluster import API_KEYS
from benchmarks.chaos.record import Fate, Record, Removal, Stored, User, Write

_THREAD = "chaos"
# A tenant's writers share one user's thread, and move on to a new user when it is this long.
_WRITERS, _MESSAGES_PER_USER = "abc", 1000
# Regenerates and deletes need to know what a thread holds, so they have a user to themselves.
_REVISED_USER = 9999
_BATCH_SIZES = (1, 2, 25, 50, 100)
# A reader rests for this share of a writer's pause.
_READERS, _READ_PAUSE = 2, 0.4


class Writers:
    def __init__(self, caller: Caller, record: Record) -> None:
        self._caller, self._record, self._random = caller, record, caller.random
        self._sent: Counter[str] = Counter()
        self._latest: deque[Write] = deque(maxlen=4)

    async def run(self) -> None:
        """Returns once the caller has stopped, and every batch begun has been acknowledged."""
        async with asyncio.TaskGroup() as tasks:
            for tenant, writer in itertools.product(API_KEYS, _WRITERS):
                tasks.create_task(self._keep_writing(tenant, writer))
            for tenant in API_KEYS:
                tasks.create_task(self._keep_revising(User(tenant, _REVISED_USER)))
            for _ in range(_READERS):
                tasks.create_task(self._keep_reading())

    async def read_thread(self, user: User) -> list[Stored]:
        thread, token = [], ""
        while True:
            page, _ = await self._caller.insist(
                user, "ListMessages", thread_id=_THREAD, page_size=1000, page_token=token
            )
            thread += [Stored(message["id"], message["content"]) for message in page["messages"]]
            if not (token := page["next_page_token"]):
                return thread

    async def ask_for_undone(self, since: float) -> None:
        """Looks for what the latest put-back has undone, which only a stale cache could give."""
        for write in self._record.writes[:]:
            if write.sent_at > since and self._fate(write) is Fate.UNDONE:
                await self._read(write.user, write.texts[-1])

    async def _keep_writing(self, tenant: str, writer: str) -> None:
        while await self._caller.rest():
            number, first = divmod(self._sent[tenant], _MESSAGES_PER_USER)
            user, size = User(tenant, number), self._random.choice(_BATCH_SIZES)
            self._sent[tenant] += size
            texts = [f"{user.tag} {writer}{key}" for key in range(first, first + size)]
            write = Write(user, texts, time.monotonic())
            await self._send(write)
            self._latest.append(write)
            await self._read(user, texts[-1])

    async def _keep_revising(self, user: User) -> None:
        """Appends a question and its answer, regenerates the answer, and deletes some message."""
        texts = (f"{user.tag} r{key}" for key in itertools.count())
        thread: list[tuple[Stored, Write]] = []
        while await self._caller.rest():
            thread += await self._send(Write(user, [next(texts), next(texts)], time.monotonic()))
            for is_regenerate in (True, False):
                old, its_write = thread.pop(
                    -1 if is_regenerate else self._random.randrange(len(thread))
                )
                removal = Removal(user, old.text, is_regenerate, sent_at=time.monotonic())
                self._record.removals.append(removal)
                try:
                    if is_regenerate:
                        again = Write(user, [next(texts)], time.monotonic())
                        thread += await self._send(again, replaces_message_id=old.id)
                    else:
                        await self._caller.insist(user, "DeleteMessage", message_id=old.id)
                except NotFound:
                    if self._fate(its_write) is Fate.STANDS:
                        self._record.unexpected_errors.append(f"{old.text!r} is not found")
                    break
                removal.acknowledged_at = time.monotonic()
                await self._read(user, thread[-1][0].text, also_asking=old.text)

    async def _send(self, write: Write, **fields: object) -> list[tuple[Stored, Write]]:
        self._record.writes.append(write)
        messages = [{"role": "user", "content": text} for text in write.texts]
        request = {"thread_id": _THREAD, "messages": messages, "request_id": uuid4().hex, **fields}
        reply, write.tries = await self._caller.insist(write.user, "AppendMessages", **request)
        write.ids, write.acknowledged_at = reply["message_ids"], time.monotonic()
        return [(stored, write) for stored in map(Stored, write.ids, write.texts)]

    async def _keep_reading(self) -> None:
        while await self._caller.rest(_READ_PAUSE):
            if self._latest:
                write = self._random.choice(self._latest)
                await self._read(write.user, write.texts[-1])

    async def _read(self, user: User, wanted: str, also_asking: str = "") -> None:
        if read := await self._caller.read(user, wanted, also_asking, window_of=_THREAD):
            self._record.reads.append(read)

    def _fate(self, write: Write) -> Fate:
        return self._record.fate(write.sent_at, write.acknowledged_at)
