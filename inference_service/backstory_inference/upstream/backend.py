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
from backstory.v1.message_pb2 import Usage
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
# A prompt may be this many times as long as that count.
_ESTIMATE_FACTOR = 3
_REASONING_TOKENS = 8000
# Among a model's quirks.
_REASONS = "room to reason in jobs"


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
        exchange = Exchange(self._client, model, request, tenant, pace, prompt_tokens)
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
            name=found.name,
            context_tokens=found.context_tokens,
            device="upstream",
            calls_tools=True,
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


async def _whole_answer(exchange: Exchange) -> list[GenerateResponse]:
    """A job's `max_tokens` is for its JSON, so a model that is seen to reason gets more."""
    model, sampling = exchange.model, exchange.request.sampling
    # Without the tokenizer, the prompt was counted as short as it can be.
    prompt_tokens = exchange.prompt_tokens * (1 if model.prompts else _ESTIMATE_FACTOR)
    with_reasoning = min(
        sampling.max_tokens + _REASONING_TOKENS, model.context_tokens - prompt_tokens
    )
    can_grow = exchange.request.background and 0 < sampling.max_tokens < with_reasoning
    if can_grow and _REASONS in model.quirks:
        sampling.max_tokens, can_grow = with_reasoning, False
    events = [event async for event in exchange.events()]
    first = events[-1].finish
    # Some providers keep the reasoning to themselves, and then nothing arrives at all.
    has_reasoned = any(one.reasoning for one in events) or not any(one.text for one in events)
    if can_grow and first.reason == "length" and has_reasoned:
        sampling.max_tokens = with_reasoning
        events = [event async for event in exchange.events()]
        _add_usage(events[-1], first.usage)
        model.quirks.add(_REASONS)
    return events


def _add_usage(last: GenerateResponse, earlier: Usage) -> None:
    last.finish.usage.prompt_tokens += earlier.prompt_tokens
    last.finish.usage.completion_tokens += earlier.completion_tokens


async def _bare_json(exchange: Exchange) -> AsyncGenerator[GenerateResponse, None]:
    """The answer is held back, since a model that isn't held to the schema may wrap it."""
    *events, last = await _whole_answer(exchange)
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
        _add_usage(last, first.usage)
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
