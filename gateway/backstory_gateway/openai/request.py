"""The body of `POST /v1/chat/completions`, as far as we can honour it."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from backstory.errors import InvalidArgument
from backstory_gateway.agents.preset import PositiveCount, Sampling
from backstory_gateway.validation import StrictModel, problems

# These change neither the answer nor what we store.
_IGNORED = {
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "service_tier",
    "store",
}
# These would change the answer, unless they ask for what happens anyway.
_UNSUPPORTED: dict[str, list[object]] = {
    "audio": [],
    "function_call": ["none"],
    "functions": [[]],
    "logit_bias": [{}],
    "logprobs": [False],
    "modalities": [["text"]],
    "moderation": [],
    "n": [1],
    "reasoning_effort": [],
    "top_logprobs": [0],
    "verbosity": ["medium"],
    "web_search_options": [],
}


class _Echoed(StrictModel):
    """Clients send replies back as they got them, with keys that mean nothing on input."""

    model_config = ConfigDict(extra="ignore")


class FunctionCall(_Echoed):
    name: str
    arguments: str


class ToolCall(_Echoed):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class ChatMessage(_Echoed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[dict[str, Any]], BeforeValidator(_as_parts)] = Field([])
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None


class Function(_Echoed):
    name: Annotated[str, Field(min_length=1)]
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class FunctionTool(_Echoed):
    type: Literal["function"]
    function: Function


class JsonSchema(_Echoed):
    definition: dict[str, Any] = Field({"type": "object"}, alias="schema")


class ResponseFormat(StrictModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(_Echoed):
    include_usage: bool | None = None


def _as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class CompletionRequest(Sampling):
    model: str = ""
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stop: Annotated[list[str], BeforeValidator(_as_list)] = Field([])
    max_completion_tokens: PositiveCount | None = None
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    tools: list[FunctionTool] = Field([])
    tool_choice: Literal["auto", "none", "required"] | FunctionTool = "auto"
    parallel_tool_calls: bool = True
    response_format: ResponseFormat = ResponseFormat(type="text")
    user: str = ""
    safety_identifier: str = ""
    metadata: dict[str, Any] = Field({})
    # Our own.
    user_id: str = ""
    thread_id: str = ""
    remember: bool = True
    time_zone: str = ""


def validate(fields: dict[str, Any]) -> CompletionRequest:
    kept = {}
    for name, value in fields.items():
        if value is None or name in _IGNORED or value in _UNSUPPORTED.get(name, []):
            continue
        if name not in CompletionRequest.model_fields:
            raise InvalidArgument(
                "UNSUPPORTED_PARAMETER",
                f"the parameter {name[:100]!r} is not supported; leave it out",
                param=name[:100],
            )
        kept[name] = value
    try:
        return CompletionRequest.model_validate(kept)
    except ValidationError as invalid:
        raise bad_parameter(*problems(invalid)[0]) from None


def bad_parameter(name: str, problem: str) -> InvalidArgument:
    return InvalidArgument("BAD_PARAMETER", f"{name}: {problem}", param=name[:100])
