"""Serves the models of an OpenAI-compatible server."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Self

from backstory.errors import (
    FailedPrecondition,
    InvalidArgument,
    ResourceExhausted,
    Unavailable,
)
from backstory.v1.inference_pb2 import (
    GenerateRequest,
    GenerateResponse,
    GetModelResponse,
    GetTokenizerResponse,
)
from backstory.v1.message_pb2 import Usage
from backstory_inference import metrics
from backstory_inference.request import answer_limit, must_call
from backstory_inference.scheduling.gate import Gate
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.chunks import ChunkReader
from backstory_inference.upstream.client import Json, UpstreamClient
from backstory_inference.upstream.conversation import well_formed
from backstory_inference.upstream.discovery import UpstreamModel, discover
from backstory_inference.upstream.quirks import Quirk, find_quirk
from backstory_inference.upstream.wire import call_as_json_body, completion_body, read_call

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
        messages = well_formed(request.messages)
        del request.messages[:]
        request.messages.extend(messages)
        prompt_tokens = await asyncio.to_thread(_count_prompt, model, request)
        answer_limit(request, prompt_tokens, model.context_tokens)
        body = completion_body(request, model.name, model.guard)
        complete = partial(self._complete, model, pace, prompt_tokens)
        async with self._gate.slot(request.background):
            if must_call(request):
                for event in await _required_call(request, body, complete):
                    yield event
                return
            async with aclosing(complete(body, ChunkReader())) as events:
                async for event in events:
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

    async def _complete(
        self,
        model: UpstreamModel,
        pace: metrics.Pace,
        prompt_tokens: int,
        body: Json,
        reader: ChunkReader,
    ) -> AsyncGenerator[GenerateResponse, None]:
        async with aclosing(self._chunks(model, body)) as chunks:
            async for chunk in chunks:
                try:
                    events = reader.read(chunk)
                except (AttributeError, LookupError, TypeError, ValueError):
                    raise self._client.broken("sent a chunk that isn't in OpenAI's form") from None
                if events:
                    pace.token(time.monotonic())
                for event in events:
                    yield event
        if not reader.reason:
            raise self._client.broken("ended its stream before the answer's end")
        estimate = Usage(prompt_tokens=prompt_tokens, completion_tokens=pace.tokens)
        for event in reader.finish(reader.usage or estimate):
            yield event

    async def _chunks(self, model: UpstreamModel, body: Json) -> AsyncGenerator[Json, None]:
        """Tries again only while nothing has been received."""
        for known in model.quirks.values():
            known.adapt(body)
        found: list[Quirk] = []
        attempts_left, received = _ATTEMPTS, False
        while True:
            try:
                async with aclosing(self._client.stream(body)) as chunks:
                    async for chunk in chunks:
                        if not received:
                            # They cured the refusal, so later requests needn't meet it.
                            model.quirks.update((q.sign, q) for q in found if q.lasts)
                        received = True
                        yield chunk
                return
            except InvalidArgument as refusal:
                quirk = find_quirk(refusal.message, body)
                if not quirk or quirk in found:
                    raise
                found.append(quirk)
                quirk.adapt(body)
            except (ResourceExhausted, Unavailable) as error:
                attempts_left, wait = attempts_left - 1, error.retry_after
                if received or not attempts_left or wait is None or wait > _LONGEST_WAIT_SECONDS:
                    raise
                await asyncio.sleep(wait)


async def _required_call(
    request: GenerateRequest,
    body: Json,
    complete: Callable[[Json, ChunkReader], AsyncGenerator[GenerateResponse, None]],
) -> list[GenerateResponse]:
    """The answer is held back until it is known to be a call."""
    reader = ChunkReader()
    events = [event async for event in complete(body, reader)]
    if reader.has_begun_a_call:
        return events
    wasted = events[-1].finish.usage
    *events, last = [event async for event in complete(call_as_json_body(body), ChunkReader())]
    last.finish.usage.prompt_tokens += wasted.prompt_tokens
    last.finish.usage.completion_tokens += wasted.completion_tokens
    if call := read_call("".join(event.text for event in events), request):
        last.finish.reason = "tool_calls"
        return [GenerateResponse(tool_call=call), last]
    if last.finish.reason == "length":
        return [last]
    raise FailedPrecondition(
        "TOOL_NOT_CALLED",
        "a call was required, and the upstream's model twice answered without one; "
        "use tool_choice auto, or another model",
    )


def _count_prompt(model: UpstreamModel, request: GenerateRequest) -> int:
    if model.prompts:
        return len(model.prompts.build(request).tokens)
    texts = (message.content.encode() for message in request.messages)
    return sum(map(len, texts)) // _MOST_BYTES_PER_TOKEN
