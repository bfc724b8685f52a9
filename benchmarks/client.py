"""A lean client of the gateway's JSON routes. It shares the cores with what it measures."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from backstory.errors import from_json

Json = dict[str, Any]

SERVICE = "/backstory.v1.MemoryService"
BUDGET = 1024
BATCH = 100
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
# The server may be closing a connection that has rested for longer.
_IDLE_SECONDS = 2


class _Idle(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    since: float


class Gateway:
    """Raises the errors of `backstory.errors`, and OSError where no answer came."""

    def __init__(self, url: str, api_key: str = "", timeout: float = 300) -> None:
        self._url = urlsplit(url)
        self._timeout = timeout
        self._headers = f"Host: {self._url.netloc}\r\nContent-Type: application/json\r\n"
        if api_key:
            self._headers += f"Authorization: Bearer {api_key}\r\n"
        self._idle: list[_Idle] = []

    async def call(self, method: str, **fields: object) -> Json:
        return await self.post(f"{SERVICE}/{method}", fields)

    async def post(self, route: str, fields: Json) -> Json:
        body = json.dumps(fields)
        request = (
            f"POST {route} HTTP/1.1\r\n{self._headers}Content-Length: {len(body)}\r\n\r\n{body}"
        )
        async with asyncio.timeout(self._timeout):
            head, content = await self._exchange(request.encode())
        reply: Json = json.loads(content)
        if not head.startswith(b"HTTP/1.1 200"):
            raise from_json(reply)
        return reply

    async def append(self, user: str, thread: str, messages: Sequence[Json]) -> list[str]:
        """Stores the messages in batches, and returns their ids."""
        ids = []
        for start in range(0, len(messages), BATCH):
            batch = messages[start : start + BATCH]
            reply = await self.call(
                "AppendMessages", user_id=user, thread_id=thread, messages=batch
            )
            ids += reply["message_ids"]
        return ids

    async def context(
        self,
        user: str,
        question: str,
        *,
        thread: str = "questions",
        budget: int = BUDGET,
        cached: bool = True,
    ) -> tuple[Json, float]:
        """The context for a question, and the seconds that it took."""
        started = time.perf_counter()
        reply = await self.call(
            "AssembleContext",
            user_id=user,
            thread_id=thread,
            messages=[{"role": "user", "content": question}],
            token_budget=budget,
            **({} if cached else {"recall": {"retrieval": {"index_cache": False}}}),
        )
        return reply, time.perf_counter() - started

    def close(self) -> None:
        while self._idle:
            self._idle.pop().writer.close()

    async def _exchange(self, request: bytes) -> tuple[bytes, bytes]:
        reader, writer = await self._connect()
        try:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            content = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        except BaseException as failure:
            writer.close()
            if isinstance(failure, asyncio.IncompleteReadError):
                raise ConnectionResetError("the gateway closed the connection") from None
            raise
        self._idle.append(_Idle(reader, writer, time.monotonic()))
        return head, content

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer, since = self._idle.pop()
            is_open = not (reader.at_eof() or writer.is_closing())
            if is_open and time.monotonic() - since < _IDLE_SECONDS:
                return reader, writer
            writer.close()
        return await asyncio.open_connection(self._url.hostname, self._url.port)
