"""How every client calls a gateway, and rests."""

import asyncio
import itertools
import json
import random
import time
from collections.abc import Sequence
from contextlib import suppress

from backstory.errors import (
    BackstoryError,
    DeadlineExceeded,
    NotFound,
    ResourceExhausted,
    Unavailable,
)
from benchmarks.chaos.cluster import API_KEYS
from benchmarks.chaos.record import MESSAGE, Read, Record, User
from benchmarks.client import Gateway, Json

_CALL_SECONDS, _RETRY_PAUSE_SECONDS = 30, 0.5
_CURED_BY_RETRY = (OSError, Unavailable, DeadlineExceeded, ResourceExhausted)


class Caller:
    """Each call goes to a gateway at random."""

    def __init__(self, urls: Sequence[str], record: Record, seed: int, pause: float) -> None:
        self.urls, self.random = urls, random.Random(seed)
        self._record, self._pause = record, pause
        self._gateways = {
            tenant: [Gateway(url, key, _CALL_SECONDS) for url in urls]
            for tenant, key in API_KEYS.items()
        }
        self._stopped = asyncio.Event()

    async def rest(self, share: float = 1) -> bool:
        """Waits for this share of the pause, on average. Returns whether to go on."""
        with suppress(TimeoutError):
            seconds = self.random.uniform(0, 2 * share * self._pause)
            await asyncio.wait_for(self._stopped.wait(), seconds)
        return not self._stopped.is_set()

    def stop(self) -> None:
        self._stopped.set()

    def close(self) -> None:
        for gateway in itertools.chain(*self._gateways.values()):
            gateway.close()

    async def insist(self, user: User, method: str, **fields: object) -> tuple[Json, int]:
        """The reply, and how many tries it took. Only `NotFound` is raised."""
        tries = 1
        while (reply := await self._call(user, method, **fields)) is None:
            tries += 1
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
        return reply, tries

    async def read(
        self, user: User, wanted: str, also_asking: str = "", window_of: str = ""
    ) -> Read | None:
        """Looks for a message: by a search, by recall, or in a thread's window if one is named."""
        key = " ".join(text.split()[1] for text in (wanted, also_asking) if text)
        way = self.random.choice(["search", "recall", *["window"] * bool(window_of)])
        sent_at = time.monotonic()
        if way == "search":
            reply = await self._call(user, "Search", query=key, limit=20)
        else:
            reply = await self._call(
                user,
                "AssembleContext",
                thread_id=window_of if way == "window" else "another",
                messages=[{"role": "user", "content": f"What about {key}?"}],
                token_budget=512,
                recall={"max_tokens": 0} if way == "window" else {},
            )
        if not reply:
            return None
        shown = reply["hits" if way == "search" else "messages"]
        texts = MESSAGE.findall(json.dumps(shown).replace(r"\n", " "))
        is_window = way == "window"
        return Read(user, wanted, texts, reply["degraded"], is_window, sent_at, time.monotonic())

    async def _call(self, user: User, method: str, **fields: object) -> Json | None:
        gateway = self.random.choice(self._gateways[user.tenant])
        try:
            return await gateway.call(method, user_id=user.id, **fields)
        except _CURED_BY_RETRY:
            self._record.refusals += 1
        except NotFound:
            raise
        except BackstoryError as error:
            self._record.unexpected_errors.append(f"{method}: {error.reason}: {error}")
        return None
