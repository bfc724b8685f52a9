"""The gRPC handlers, which are the same for every back end."""

import hashlib
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Protocol

from google.protobuf.json_format import ParseDict

from backstory.errors import BackstoryError
from backstory.serving import tracing
from backstory.serving.call import Call
from backstory.v1.inference_pb2 import (
    GenerateRequest,
    GenerateResponse,
    GetModelRequest,
    GetModelResponse,
    GetTokenizerRequest,
    GetTokenizerResponse,
    Sampling,
)
from backstory.v1.message_pb2 import Usage
from backstory_inference import metrics
from backstory_inference.request import check_request
from backstory_inference.scheduling.admission import Admission
from backstory_inference.settings import InferenceSettings

# A caller's own clock may end the call slightly before ours would.
_DEADLINE_SLACK_SECONDS = 0.05


class Backend(Protocol):
    slots: int

    def generate(
        self, request: GenerateRequest, tenant: str
    ) -> AsyncGenerator[GenerateResponse, None]: ...
    async def describe(self, model: str) -> GetModelResponse: ...
    async def tokenizer(self, model: str) -> GetTokenizerResponse: ...
    async def is_ready(self) -> bool: ...
    async def close(self) -> None: ...


class InferenceService:
    def __init__(self, chat: Backend, jobs: Backend, settings: InferenceSettings) -> None:
        """The two are the same, unless the jobs' model has a server of its own."""
        self._chat, self._jobs, self._settings = chat, jobs, settings
        self._job_sampling = ParseDict(settings.job_sampling, Sampling())
        self._admissions = {
            one: Admission(one.slots, settings.model_queue_size) for one in {chat, jobs}
        }

    async def Generate(
        self, request: GenerateRequest, call: Call
    ) -> AsyncGenerator[GenerateResponse, None]:
        is_finished, arrived_at, first_at = False, time.monotonic(), 0.0
        backend = self._backend(request.model, request.background)
        if request.background:
            request.sampling.MergeFrom(self._job_sampling)
        try:
            check_request(request)
            with self._admissions[backend].place(request.background):
                async with aclosing(backend.generate(request, call.tenant)) as events:
                    async for event in events:
                        first_at = first_at or time.monotonic()
                        if is_finished := event.HasField("finish"):
                            _count_tokens(event.finish.usage)
                        yield event
        except Exception as error:
            _count_refusal(error)
            raise
        except BaseException:
            if not is_finished:
                left = call.time_remaining()
                timed_out = left is not None and left < _DEADLINE_SLACK_SECONDS
                metrics.CANCELLATIONS.labels("deadline" if timed_out else "caller").inc()
            raise
        finally:
            tracing.past_stage("first token", arrived_at, first_at or time.monotonic())
            if first_at:
                tracing.past_stage("decode", first_at, time.monotonic())

    async def GetModel(self, request: GetModelRequest, call: Call) -> GetModelResponse:
        try:
            return await self._backend(request.model).describe(request.model)
        except Exception as error:
            # A chat turn starts here, so it may never get as far as `Generate`.
            _count_refusal(error)
            raise

    async def GetTokenizer(self, request: GetTokenizerRequest, call: Call) -> GetTokenizerResponse:
        found = await self._backend(request.model).tokenizer(request.model)
        # The back end keeps this reply, so its megabytes are hashed only once.
        if not found.digest:
            found.digest = hashlib.sha256(found.SerializeToString(deterministic=True)).hexdigest()
        is_known = found.digest == request.known_digest
        return GetTokenizerResponse(digest=found.digest) if is_known else found

    def _backend(self, model: str, is_job: bool = False) -> Backend:
        """Both servers may know a model by the same name, and then chat stays with its own."""
        is_theirs = model == self._settings.job_model and (is_job or model != self._settings.model)
        return self._jobs if is_theirs else self._chat


def _count_refusal(error: Exception) -> None:
    reason = error.reason if isinstance(error, BackstoryError) else "INTERNAL"
    metrics.REFUSALS.labels(reason.lower()).inc()


def _count_tokens(usage: Usage) -> None:
    tracing.annotate("gen_ai.usage.input_tokens", usage.prompt_tokens)
    tracing.annotate("gen_ai.usage.output_tokens", usage.completion_tokens)
    metrics.TOKENS.labels("prompt").inc(usage.prompt_tokens)
    metrics.TOKENS.labels("cached").inc(usage.cached_tokens)
    metrics.TOKENS.labels("completion").inc(usage.completion_tokens)
