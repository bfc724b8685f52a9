"""The inference service's settings."""

from typing import Any, Literal, Self

from google.protobuf.json_format import ParseDict, ParseError
from pydantic import Field, HttpUrl, SecretStr, field_validator, model_validator

from backstory.errors import InvalidArgument
from backstory.serving.settings import Settings
from backstory.v1.inference_pb2 import Sampling
from backstory_inference.request import check_sampling


class InferenceSettings(Settings):
    model: str = Field(
        "",
        description="A GGUF file, or a GGUF or safetensors folder or repository; "
        "with an upstream, its name for the model.",
    )
    model_context_tokens: int | None = Field(
        None,
        ge=128,
        description="The most tokens of prompt and answer together. "
        "By default the model's own up to 8,192, or what the upstream reports.",
    )
    model_slots: int | None = Field(
        None,
        ge=1,
        le=256,
        description="How many requests run at once. By default 8, or 64 with an upstream.",
    )
    model_queue_size: int = Field(
        64, ge=0, description="How many more requests may wait before the next is refused."
    )

    model_device: Literal["auto", "cpu", "gpu"] = Field(
        "auto", description="Where the model runs. `gpu` fails if there is none."
    )
    model_threads: int | None = Field(
        None, ge=1, le=512, description="The most CPU threads. By default the usable cores."
    )
    model_kv_tokens: int | None = Field(
        None,
        ge=128,
        description="How many tokens all running requests may hold. By default two contexts.",
    )
    prefix_cache_mb: int = Field(
        1024, ge=0, description="Main memory for prompts already read; 0 turns the cache off."
    )

    upstream_url: HttpUrl | None = Field(
        None, description="An OpenAI-compatible server to use in place of llama.cpp."
    )
    upstream_api_key: SecretStr | None = Field(None, description="The upstream's bearer token.")
    upstream_tokenizer: str = Field(
        "",
        description="A folder or repository with the upstream model's `tokenizer.json`. "
        "By default the repository of the model's name, if there is one.",
    )
    upstream_timeout_seconds: float = Field(
        120, gt=0, description="How long the upstream may stay silent."
    )

    job_model: str = Field(
        "", description="The model that is sent to the jobs' own server, if they have one."
    )
    job_upstream_url: HttpUrl | None = Field(
        None, description="An OpenAI-compatible server for the jobs' model alone."
    )
    job_upstream_api_key: SecretStr | None = Field(None, description="That server's bearer token.")
    job_model_context_tokens: int | None = Field(
        None, ge=128, description="The jobs' model's window, if that server doesn't report it."
    )
    job_sampling: dict[str, Any] = Field(
        {},
        description="The jobs' sampling, as JSON with the keys of a preset's, such as "
        '`{"reasoning_effort": "low"}`. By default jobs are greedy.',
    )

    def for_jobs(self) -> Self:
        """Nothing is taken over from chat's upstream but the timeout, and least of all its key."""
        return self.model_construct(
            model=self.job_model,
            model_context_tokens=self.job_model_context_tokens,
            upstream_url=self.job_upstream_url,
            upstream_api_key=self.job_upstream_api_key,
            upstream_timeout_seconds=self.upstream_timeout_seconds,
        )

    @field_validator("job_sampling")
    @classmethod
    def _is_sampling(cls, given: dict[str, Any]) -> dict[str, Any]:
        try:
            check_sampling(sampling := ParseDict(given, Sampling()))
        except (ParseError, InvalidArgument) as mistake:
            raise ValueError(str(mistake)) from None
        if sampling.max_tokens or sampling.stop:
            raise ValueError("leave out max_tokens and stop, since each job needs its whole answer")
        return given

    @model_validator(mode="after")
    def _upstream_has_a_model(self) -> Self:
        if self.upstream_url and not self.model:
            raise ValueError("with BACKSTORY_UPSTREAM_URL, name its model in BACKSTORY_MODEL")
        if self.job_upstream_url and not self.job_model:
            raise ValueError(
                "with BACKSTORY_JOB_UPSTREAM_URL, name its model in BACKSTORY_JOB_MODEL"
            )
        return self
