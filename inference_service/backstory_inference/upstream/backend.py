"""Serves the models of an OpenAI-compatible server."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Self

from backstory.errors import FailedPrecondition
from backstory.v1.inference_pb2 import (
    GenerateRequest,
    GenerateResponse,
    GetModelResponse,
    GetTokenizerResponse,
)
from backstory_inference import metrics
from backstory_inference.request import answer_limit, must_call
from backstory_inference.scheduling.gate import Gate
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.client import UpstreamClient
from backstory_inference.upstream.conversation import well_formed
from backstory_inference.upstream.discovery import UpstreamModel, discover
from backstory_inference.upstream.exchange import Exchange
from backstory_inference.upstream.wire import json_in, read_call

log = logging.getLogger(__name__)

_DEFAULT_SLOTS = 64
# Ordinary text has fewer, so a prompt counted this way is refused only if it surely overflows.
_MOST_BYTES_PER_TOKEN = 6


class UpstreamBackend:
    def __init__(self, settings: InferenceSettings, *, is_for_jobs: bool = False) -> None:
        settings = settings.for_jobs() if is_for_jobs else settings
        self.slots = settings.model_slots or _DEFAULT_SLOTS
        self._settings = settings
        self._client = UpstreamClient(settings, "BACKSTORY_JOB_" if is_for_jobs else "BACKSTORY_")
        self._gate = Gate(self.slots, sets_gauges=not is_for_jobs)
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
        if request.background and not request.sampling.HasField("temperature"):
            # A job is greedy, as on a local model. Ollama would sample at 1.0.
            request.sampling.temperature = 0
        prompt_tokens = await asyncio.to_thread(_count_prompt, model, request)
        answer_limit(request, prompt_tokens, model.context_tokens)
        exchange = Exchange(self._client, model, request, pace, prompt_tokens)
        async with self._gate.slot(request.background):
            if must_call(request):
                events = _required_call(exchange)
            elif request.json_schema and not request.response_format:
                events = _bare_json(exchange)
            else:
                events = exchange.events()
            async with aclosing(events):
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


async def _bare_json(exchange: Exchange) -> AsyncGenerator[GenerateResponse, None]:
    """The answer is held back, since a model that isn't held to the schema may wrap it."""
    *events, last = [event async for event in exchange.events()]
    if reasoning := "".join(event.reasoning for event in events):
        yield GenerateResponse(reasoning=reasoning)
    if text := "".join(event.text for event in events):
        yield GenerateResponse(text=json_in(text))
    for event in events:
        if event.HasField("tool_call"):
            yield event
    yield last


async def _required_call(exchange: Exchange) -> AsyncGenerator[GenerateResponse, None]:
    """The answer is held back until it is known to be a call."""
    events = [event async for event in exchange.events()]
    first = events[-1].finish
    # An answer that was cut off before any text may have been on its way to a call.
    if first.reason == "stop" or (first.reason == "length" and any(one.text for one in events)):
        *again, last = [event async for event in exchange.events(call_as_json=True)]
        last.finish.usage.prompt_tokens += first.usage.prompt_tokens
        last.finish.usage.completion_tokens += first.usage.completion_tokens
        events = [last]
        if call := read_call("".join(event.text for event in again), exchange.request):
            last.finish.reason = "tool_calls"
            events.insert(0, GenerateResponse(tool_call=call))
        elif last.finish.reason == "stop":
            raise FailedPrecondition(
                "TOOL_NOT_CALLED",
                "a call was required, and the upstream's model twice answered without one; "
                "use tool_choice auto, or another model",
            )
    for event in events:
        yield event


def _count_prompt(model: UpstreamModel, request: GenerateRequest) -> int:
    if model.prompts:
        sent = GenerateRequest()
        sent.CopyFrom(request)
        del sent.messages[:]
        sent.messages.extend(well_formed(request.messages))
        return len(model.prompts.build(sent).tokens)
    texts = (message.content.encode() for message in request.messages)
    return sum(map(len, texts)) // _MOST_BYTES_PER_TOKEN
