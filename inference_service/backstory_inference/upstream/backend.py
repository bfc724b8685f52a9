"""Serves the models of an OpenAI-compatible server."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from backstory.errors import BackstoryError, ResourceExhausted, Unavailable
from backstory.v1.inference_pb2 import (
    GenerateRequest,
    GenerateResponse,
    GetModelResponse,
    GetTokenizerResponse,
)
from backstory.v1.message_pb2 import Usage
from backstory_inference import metrics
from backstory_inference.request import answer_limit
from backstory_inference.scheduling.gate import Gate
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.client import Json, UpstreamClient
from backstory_inference.upstream.discovery import UpstreamModel, discover
from backstory_inference.upstream.wire import ChunkReader, completion_body

log = logging.getLogger(__name__)

_DEFAULT_SLOTS = 64
_ATTEMPTS = 3
# A longer `Retry-After` is passed on to the caller.
_LONGEST_WAIT_SECONDS = 2
# Ordinary text has fewer, so a prompt counted this way is refused only if it surely overflows.
_MOST_BYTES_PER_TOKEN = 6


class UpstreamBackend:
    def __init__(self, settings: InferenceSettings) -> None:
        self.slots = settings.model_slots or _DEFAULT_SLOTS
        self._settings = settings
        self._client = UpstreamClient(settings)
        self._gate = Gate(self.slots)
        self._models: dict[str, UpstreamModel] = {}

    @classmethod
    async def connect(cls, settings: InferenceSettings) -> Self:
        backend = cls(settings)
        model = await backend._model("")
        detail = f"{model.name} on the upstream, {model.context_tokens} tokens of context"
        log.info("model loaded", extra={"detail": detail, "device": "upstream"})
        return backend

    async def generate(
        self, request: GenerateRequest, tenant: str
    ) -> AsyncGenerator[GenerateResponse, None]:
        pace = metrics.Pace(request.background, time.monotonic())
        model = await self._model(request.model)
        prompt_tokens = await asyncio.to_thread(_count_prompt, model, request)
        answer_limit(request, prompt_tokens, model.context_tokens)
        body, reader = completion_body(request, model.name, model.guard), ChunkReader()
        async with self._gate.slot(request.background), aclosing(self._chunks(body)) as chunks:
            async for chunk in chunks:
                try:
                    events = reader.read(chunk)
                except (AttributeError, LookupError, TypeError, ValueError):
                    raise self._client.broken("sent a chunk that isn't in OpenAI's form") from None
                if events:
                    pace.token()
                for event in events:
                    yield event
        if not reader.reason:
            raise self._client.broken("ended its stream before the answer's end")
        estimate = Usage(prompt_tokens=prompt_tokens, completion_tokens=pace.tokens)
        for event in reader.finish(reader.usage or estimate):
            yield event

    async def describe(self, model: str) -> GetModelResponse:
        found = await self._model(model)
        return GetModelResponse(
            name=found.name, context_tokens=found.context_tokens, device="upstream"
        )

    async def tokenizer(self, model: str) -> GetTokenizerResponse:
        return (await self._model(model)).tokenizer

    async def is_ready(self) -> bool:
        # Every replica shares the upstream, so leaving the pool would only hide its error.
        return True

    async def close(self) -> None:
        await self._client.close()

    async def _model(self, name: str) -> UpstreamModel:
        name = name or self._settings.model
        if name not in self._models:
            self._models[name] = await discover(self._client, name, self._settings)
        return self._models[name]

    async def _chunks(self, body: Json) -> AsyncGenerator[Json, None]:
        """Tries again only while nothing has been received."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            received = False
            try:
                async with aclosing(self._client.stream(body)) as chunks:
                    async for chunk in chunks:
                        received = True
                        yield chunk
                return
            except BackstoryError as error:
                if received or not attempts_left:
                    raise
                await _prepare_retry(error, body)


async def _prepare_retry(error: BackstoryError, body: Json) -> None:
    """Raises `error` if another attempt can't help."""
    if "max_completion_tokens" in error.message and "max_tokens" in body:
        # OpenAI's newer models insist on a name that older servers ignore.
        body["max_completion_tokens"] = body.pop("max_tokens")
        return
    is_busy = isinstance(error, ResourceExhausted | Unavailable)
    if not is_busy or error.retry_after is None or error.retry_after > _LONGEST_WAIT_SECONDS:
        raise error
    await asyncio.sleep(error.retry_after)


def _count_prompt(model: UpstreamModel, request: GenerateRequest) -> int:
    if model.prompts:
        return len(model.prompts.build(request).tokens)
    texts = (message.content.encode() for message in request.messages)
    return sum(map(len, texts)) // _MOST_BYTES_PER_TOKEN
