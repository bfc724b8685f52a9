"""Serves a GGUF model with llama.cpp."""

import asyncio
import logging
from collections.abc import AsyncGenerator

from backstory.errors import NotFound
from backstory.v1.inference_pb2 import (
    GenerateRequest,
    GenerateResponse,
    GetModelResponse,
    GetTokenizerResponse,
)
from backstory_inference.llama.engine import Engine
from backstory_inference.llama.generation import UNREADABLE_CALLS, Generation
from backstory_inference.llama.grammar import Grammars
from backstory_inference.llama.model import Model, choose_device
from backstory_inference.prompt.overhead import measure_overhead
from backstory_inference.scheduling.cores import FreeCores
from backstory_inference.scheduling.prefix_cache import PrefixCache
from backstory_inference.settings import InferenceSettings
from backstory_inference.weights.locate import ModelFile

log = logging.getLogger(__name__)


class LlamaBackend:
    def __init__(self, file: ModelFile, settings: InferenceSettings, repack: bool) -> None:
        device = choose_device(settings.model_device)
        self._model = Model(file.path, device, settings, repack)
        threads = self._model.max_threads
        self._description = GetModelResponse(
            name=file.name, context_tokens=self._model.context_tokens, device=device
        )
        vocabulary = self._model.vocabulary
        self._prompts = vocabulary.prompt_builder()
        self._description.calls_tools = self._prompts.template.knows_tools
        self._grammars = Grammars(vocabulary)
        self._tokenizer = GetTokenizerResponse(
            tokenizer_json=vocabulary.tokenizer_json, overhead=measure_overhead(self._prompts)
        )
        cache = PrefixCache(settings.prefix_cache_mb * 2**20)
        self._engine = Engine(self._model, cache, FreeCores(threads))
        self.slots = self._model.limits.slots
        where = "the GPU" if device == "gpu" else f"the CPU ({threads} threads)"
        detail = f"{file.name} on {where}, {self._model.context_tokens} tokens of context"
        log.info("model loaded", extra={"detail": detail, "device": device})
        if not self._prompts.template.has_readable_calls:
            log.warning("tools will be refused", extra={"detail": UNREADABLE_CALLS})

    async def generate(
        self, request: GenerateRequest, tenant: str
    ) -> AsyncGenerator[GenerateResponse, None]:
        self._check_name(request.model)
        generation = await asyncio.to_thread(
            Generation, request, tenant, self._model, self._prompts, self._grammars
        )
        self._engine.submit(generation)
        try:
            while not isinstance(event := await generation.outbox.get(), Exception):
                yield event
                if event.HasField("finish"):
                    return
            raise event
        finally:
            self._engine.cancel(generation)

    async def describe(self, model: str) -> GetModelResponse:
        self._check_name(model)
        return self._description

    async def tokenizer(self, model: str) -> GetTokenizerResponse:
        self._check_name(model)
        return self._tokenizer

    async def is_ready(self) -> bool:
        return self._engine.is_alive

    async def close(self) -> None:
        await asyncio.to_thread(self._engine.stop)
        self._model.close()

    def _check_name(self, model: str) -> None:
        if model and model != self._description.name:
            raise NotFound(
                "MODEL_NOT_SERVED",
                f"this server runs {self._description.name} alone, not {model}; "
                "leave the model's name out, or start it with --upstream",
            )
