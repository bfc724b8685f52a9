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
from benchmarks.chaos.record import MESSAGE, Read, Record, Stored, User, Write
from benchmarks.client import Gateway, Json

_THREAD = "chaos"
# A tenant's writers share one user's thread, and move on to a new user when it is this long.
_WRITERS, _MESSAGES_PER_USER = "abc", 1000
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
            self._record.writes.append(write)
            await self._send(write)
            self._latest.append(write)
            await self._read(write)

    async def _send(self, write: Write) -> None:
        messages = [{"role": "user", "content": text} for text in write.texts]
        request = {"thread_id": _THREAD, "messages": messages, "request_id": uuid4().hex}
        while True:
            write.tries += 1
            if reply := await self._call(write.user, "AppendMessages", **request):
                write.ids, write.acknowledged_at = reply["message_ids"], time.monotonic()
                return
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)

    async def _keep_reading(self) -> None:
        while not self._stopping:
            await asyncio.sleep(_READ_PAUSE_SECONDS)
            if self._latest:
                await self._read(self._random.choice(self._latest))

    async def _read(self, write: Write) -> None:
        """Looks for the batch's last message: by a search, by recall, or in the window."""
        user, wanted = write.user, write.texts[-1]
        key, way = wanted.split()[1], self._random.choice(("search", "recall", "window"))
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
            self._record.reads.append(Read(user, wanted, texts, reply["degraded"], way == "window"))

    async def _call(self, user: User, method: str, **fields: object) -> Json | None:
        gateway = self._random.choice(self._gateways[user.tenant])
        try:
            return await gateway.call(method, user_id=user.id, **fields)
        except _CURED_BY_RETRY:
            self._record.refusals += 1
        except BackstoryError as error:
            self._record.unexpected_errors.append(f"{method}: {error.reason}: {error}")
        return None
