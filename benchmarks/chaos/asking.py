"""Sends one chat turn, as the `openai` package does or as a plain client would."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import uuid4

import httpx
import openai

from benchmarks.chaos.record import Client, Stored, Try, Turn
from benchmarks.client import Json

_RETRIES, _TIMEOUT_SECONDS, _RETRY_PAUSE_SECONDS = 6, 90, 1.5
# What a killed gateway may lose of an answer.
_LAST_SECONDS = 2
_CURED_BY_RETRY = (409, 429, 503, 504)


class Reply(NamedTuple):
    answer: Stored
    degraded: bool


class Refused(Exception):
    """With a status that a fault or an erase doesn't explain."""


class SdkAsker:
    """The retries are the package's own, so they stay with one gateway, and a stream gets none."""

    def __init__(self, url: str, api_key: str) -> None:
        hooks: Any = {"request": [self._note_try], "response": [self._note_status]}
        self._client = openai.AsyncOpenAI(
            base_url=f"{url}/v1",
            api_key=api_key,
            max_retries=_RETRIES,
            timeout=_TIMEOUT_SECONDS,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks=hooks, trust_env=False),
        )
        self._tries: list[Try] = []

    async def ask(self, turn: Turn, messages: Any, stream: bool) -> Reply | None:
        self._tries = turn.tries
        try:
            reply: Any = await self._client.chat.completions.create(
                model="default",
                messages=messages,
                user=turn.user.id,
                stream=stream,
                extra_body={"thread_id": turn.thread},
            )
        except openai.APIStatusError as error:
            _check_refusal(error.status_code, error.code)
            return None
        except openai.APIConnectionError:
            return None
        if stream:
            return await _read_stream((chunk.model_dump() async for chunk in reply), turn.tries[-1])
        return _whole(reply.model_dump())

    async def aclose(self) -> None:
        await self._client.close()

    async def _note_try(self, _: object) -> None:
        self._tries.append(Try(time.monotonic()))

    async def _note_status(self, response: httpx.Response) -> None:
        self._tries[-1].status = response.status_code


class PlainAsker:
    """It sends the same again after any failure that may pass, to any gateway."""

    def __init__(self, pick_url: Callable[[], str], api_key: str) -> None:
        self._pick_url = pick_url
        self._http = httpx.AsyncClient(
            headers={"authorization": f"Bearer {api_key}"},
            timeout=_TIMEOUT_SECONDS,
            trust_env=False,
        )

    async def ask(self, turn: Turn, messages: Any, stream: bool) -> Reply | None:
        body = {
            "model": "default",
            "messages": messages,
            "user": turn.user.id,
            "thread_id": turn.thread,
            "stream": stream,
        }
        headers = {"idempotency-key": uuid4().hex} if turn.client is Client.KEYED else {}
        for _ in range(1 + _RETRIES):
            turn.tries.append(this := Try(time.monotonic()))
            url = f"{self._pick_url()}/v1/chat/completions"
            with suppress(httpx.TransportError):
                async with self._http.stream("POST", url, json=body, headers=headers) as response:
                    this.status = response.status_code
                    if response.is_error:
                        error = json.loads(await response.aread())["error"]
                        _check_refusal(this.status, error["code"])
                        if this.status == 404 or response.headers.get("x-should-retry") == "false":
                            return None
                    elif not stream:
                        return _whole(json.loads(await response.aread()))
                    else:
                        try:
                            if reply := await _read_stream(_events(response), this):
                                return reply
                        except _Final:
                            return None
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
        return None

    async def aclose(self) -> None:
        await self._http.aclose()


class _Final(Exception):
    """A stream ended with an error that says not to send the turn again."""


def _check_refusal(status: int, code: str | None) -> None:
    if status not in _CURED_BY_RETRY and code != "turn_deleted":
        raise Refused(f"{status} {code}")


def _whole(completion: Json) -> Reply:
    text = completion["choices"][0]["message"]["content"]
    return Reply(Stored(completion["message_id"], text), completion["degraded"])


async def _events(response: httpx.Response) -> AsyncIterator[Json]:
    async for line in response.aiter_lines():
        if line.startswith("data: {"):
            event = json.loads(line.removeprefix("data: "))
            if "error" not in event:
                yield event
            elif event["error"]["code"] in ("turn_deleted", "answer_pending"):
                raise _Final


async def _read_stream(chunks: AsyncIterator[Json], this: Try) -> Reply | None:
    pieces: list[tuple[float, str]] = []
    reply = None
    try:
        with suppress(openai.APIError, httpx.TransportError):
            async for chunk in chunks:
                (choice,) = chunk["choices"]
                pieces.append((time.monotonic(), choice["delta"].get("content") or ""))
                if choice["finish_reason"]:
                    answer = Stored(chunk["message_id"], "".join(text for _, text in pieces))
                    reply = Reply(answer, chunk["degraded"])
    finally:
        if not reply:
            earlier = time.monotonic() - _LAST_SECONDS
            this.seen = "".join(text for _, text in pieces)
            this.seen_earlier = "".join(text for at, text in pieces if at < earlier)
    return reply
