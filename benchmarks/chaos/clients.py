"""Writers and readers that record all they send and are told."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter, deque
from collections.abc import Sequence
from uuid import uuid4

from backstory.errors import BackstoryError, DeadlineExceeded, ResourceExhausted, Unavailable
from benchmarks.chaos.cluster import API_KEYS
from benchmarks.chaos.record import MESSAGE, Read, Record, Removal, Stored, User, Write
from benchmarks.client import Gateway, Json

_THREAD = "chaos"
# A tenant's writers share one user's thread, and move on to a new user when it is this long.
_WRITERS, _MESSAGES_PER_USER = "abc", 1000
# Regenerates and deletes need to know what a thread holds, so they have a user to themselves.
_REVISED_USER = 9999
_BATCH_SIZES = (1, 2, 25, 50, 100)
_READERS, _READ_PAUSE_SECONDS = 2, 0.2
_CALL_SECONDS, _RETRY_PAUSE_SECONDS = 30, 0.1
_CURED_BY_RETRY = (OSError, Unavailable, DeadlineExceeded, ResourceExhausted)


class Clients:
    """Each call goes to a gateway at random."""

    def __init__(self, urls: Sequence[str], record: Record, seed: int) -> None:
        self._record = record
        self._random = random.Random(seed)
        self._gateways = {
            tenant: [Gateway(url, key, _CALL_SECONDS) for url in urls]
            for tenant, key in API_KEYS.items()
        }
        self._sent: Counter[str] = Counter()
        self._latest: deque[Write] = deque(maxlen=4)
        self._stopping = False

    async def run(self) -> None:
        """Returns after `stop`, once the batches that were begun have been acknowledged."""
        async with asyncio.TaskGroup() as tasks:
            for tenant, writer in itertools.product(API_KEYS, _WRITERS):
                tasks.create_task(self._keep_writing(tenant, writer))
            for tenant in API_KEYS:
                tasks.create_task(self._keep_revising(User(tenant, _REVISED_USER)))
            for _ in range(_READERS):
                tasks.create_task(self._keep_reading())

    def stop(self) -> None:
        self._stopping = True

    def close(self) -> None:
        for gateway in itertools.chain(*self._gateways.values()):
            gateway.close()

    async def read_thread(self, user: User) -> list[Stored]:
        gateway, thread, token = self._gateways[user.tenant][0], [], ""
        while True:
            page = await gateway.call(
                "ListMessages", user_id=user.id, thread_id=_THREAD, page_size=1000, page_token=token
            )
            thread += [Stored(message["id"], message["content"]) for message in page["messages"]]
            if not (token := page["next_page_token"]):
                return thread

    async def _keep_writing(self, tenant: str, writer: str) -> None:
        while not self._stopping:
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
        texts, thread = (f"{user.tag} r{key}" for key in itertools.count()), list[Stored]()
        while not self._stopping:
            thread += await self._send(Write(user, [next(texts), next(texts)], time.monotonic()))
            for is_regenerate in (True, False):
                old = thread.pop(-1 if is_regenerate else self._random.randrange(len(thread)))
                self._record.removals.append(removal := Removal(user, old.text, is_regenerate))
                if is_regenerate:
                    again = Write(user, [next(texts)], time.monotonic())
                    thread += await self._send(again, replaces_message_id=old.id)
                else:
                    await self._insist(user, "DeleteMessage", message_id=old.id)
                removal.acknowledged_at = time.monotonic()
                await self._read(user, thread[-1].text, also_asking=old.text)

    async def _send(self, write: Write, **fields: object) -> list[Stored]:
        self._record.writes.append(write)
        messages = [{"role": "user", "content": text} for text in write.texts]
        request = {"thread_id": _THREAD, "messages": messages, "request_id": uuid4().hex, **fields}
        reply, write.tries = await self._insist(write.user, "AppendMessages", **request)
        write.ids, write.acknowledged_at = reply["message_ids"], time.monotonic()
        return list(map(Stored, write.ids, write.texts))

    async def _insist(self, user: User, method: str, **fields: object) -> tuple[Json, int]:
        """The reply, and how many tries it took."""
        tries = 1
        while (reply := await self._call(user, method, **fields)) is None:
            tries += 1
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
        return reply, tries

    async def _keep_reading(self) -> None:
        while not self._stopping:
            await asyncio.sleep(_READ_PAUSE_SECONDS)
            if self._latest:
                write = self._random.choice(self._latest)
                await self._read(write.user, write.texts[-1])

    async def _read(self, user: User, wanted: str, also_asking: str = "") -> None:
        """Looks for a message: by a search, by recall, or in the window."""
        key = " ".join(text.split()[1] for text in (wanted, also_asking) if text)
        way, sent_at = self._random.choice(("search", "recall", "window")), time.monotonic()
        if way == "search":
            reply = await self._call(user, "Search", query=key, limit=20)
        else:
            reply = await self._call(
                user,
                "AssembleContext",
                thread_id=_THREAD if way == "window" else "another",
                messages=[{"role": "user", "content": f"What about {key}?"}],
                token_budget=512,
                recall={"max_tokens": 0} if way == "window" else {},
            )
        if reply:
            shown = reply["hits" if way == "search" else "messages"]
            texts = MESSAGE.findall(json.dumps(shown).replace(r"\n", " "))
            read = Read(user, wanted, texts, reply["degraded"], way == "window", sent_at)
            self._record.reads.append(read)

    async def _call(self, user: User, method: str, **fields: object) -> Json | None:
        gateway = self._random.choice(self._gateways[user.tenant])
        try:
            return await gateway.call(method, user_id=user.id, **fields)
        except _CURED_BY_RETRY:
            self._record.refusals += 1
        except BackstoryError as error:
            self._record.unexpected_errors.append(f"{method}: {error.reason}: {error}")
        return None
