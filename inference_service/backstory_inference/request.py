"""What a `GenerateRequest` may hold, and what its fields mean together."""

import json
import math
import re
from typing import Any

from google.protobuf.json_format import MessageToDict

from backstory.errors import InvalidArgument
from backstory.messages import ROLES, to_dict
from backstory.nesting import MAX_JSON_DEPTH, is_deeper
from backstory.v1.inference_pb2 import GenerateRequest, Sampling
from backstory.v1.message_pb2 import Tool

_RANGES = {
    "temperature": (0, 10),
    "top_p": (0, 1),
    "top_k": (0, math.inf),
    "min_p": (0, 1),
    "repeat_penalty": (0.01, 10),
    "frequency_penalty": (-2, 2),
    "presence_penalty": (-2, 2),
    "max_tokens": (0, math.inf),
}
_MAX_STOPS = 16
_MAX_STOP_LENGTH = 256
# With these a caller could replace the conversation, or the template itself.
_NOT_VARIABLES = {
    *("messages", "tools", "documents", "chat_template", "add_generation_prompt", "tokenize"),
    *("bos_token", "eos_token", "raise_exception", "strftime_now"),
}
_TOOL_NAME = re.compile(r"[\w.:-]{1,128}")


def check_request(request: GenerateRequest) -> None:
    if not request.messages:
        raise InvalidArgument("MESSAGES_MISSING", "there is nothing to answer; send a message")
    if any(message.role not in ROLES for message in request.messages):
        raise InvalidArgument("BAD_ROLE", f"a role must be one of {', '.join(ROLES)}")
    check_sampling(request.sampling)
    _check_tools(request)
    for name in ("json_schema", "response_format"):
        if (text := getattr(request, name)) and not _is_json_object(text):
            raise InvalidArgument(
                "BAD_SCHEMA",
                f"{name} must be a JSON object, as text, of at most {MAX_JSON_DEPTH} levels",
            )


def template_variables(request: GenerateRequest) -> dict[str, Any]:
    """What the request tells the chat template. Templates name these as they please."""
    effort = request.sampling.reasoning_effort
    implied = {"reasoning_effort": effort, "enable_thinking": effort != "none"} if effort else {}
    # A job's few tokens are for its answer, unless the operator says otherwise.
    usual = {"enable_thinking": False} if request.background else {}
    return usual | implied | to_dict(request.sampling.chat_template_kwargs)


def callable_tools(request: GenerateRequest) -> list[Tool]:
    if request.required_tool:
        return [tool for tool in request.tools if tool.function.name == request.required_tool]
    return [] if request.tool_choice == "none" else list(request.tools)


def must_call(request: GenerateRequest) -> bool:
    return bool(request.required_tool) or request.tool_choice == "required"


def answer_limit(request: GenerateRequest, prompt_tokens: int, context_tokens: int) -> int:
    """The most tokens to generate. Refuses a prompt that leaves no room for them."""
    wanted = request.sampling.max_tokens or max(context_tokens - prompt_tokens, 1)
    if (excess := prompt_tokens + wanted - context_tokens) > 0:
        raise InvalidArgument(
            "CONTEXT_OVERFLOW",
            f"a prompt of {prompt_tokens} tokens and an answer of {wanted} exceed the model's "
            f"context of {context_tokens} by {excess}; shorten the prompt or lower max_tokens",
            excess_tokens=excess,
        )
    return wanted


def check_sampling(sampling: Sampling) -> None:
    for field, value in sampling.ListFields():
        if field.name in _RANGES:
            low, high = _RANGES[field.name]
            if not low <= value <= high:
                allowed = f"{low} or more" if high == math.inf else f"from {low} to {high}"
                raise InvalidArgument("BAD_SAMPLING", f"{field.name} must be {allowed}")
    if len(sampling.stop) > _MAX_STOPS or not all(
        0 < len(stop) <= _MAX_STOP_LENGTH for stop in sampling.stop
    ):
        raise InvalidArgument(
            "BAD_SAMPLING",
            f"stop takes at most {_MAX_STOPS} strings, of 1 to {_MAX_STOP_LENGTH} characters",
        )
    for name, value in sampling.chat_template_kwargs.fields.items():
        is_plain = value.WhichOneof("kind") in ("bool_value", "number_value", "string_value")
        if name in _NOT_VARIABLES or not (is_plain and math.isfinite(value.number_value)):
            raise InvalidArgument(
                "BAD_SAMPLING",
                f"chat_template_kwargs can't set {name[:80]!r} so; give a template's own "
                "variables, each as text, a number, true or false",
            )


def _check_tools(request: GenerateRequest) -> None:
    for tool in request.tools:
        if not _TOOL_NAME.fullmatch(tool.function.name):
            raise InvalidArgument(
                "BAD_TOOL", "a tool's name must be 1 to 128 letters, digits, or any of _.:-"
            )
        try:
            MessageToDict(tool.function.parameters)
        except ValueError:
            raise InvalidArgument(
                "BAD_TOOL", f"the numbers in the schema of {tool.function.name} must be finite"
            ) from None
    if request.tool_choice not in ("", "auto", "none", "required"):
        raise InvalidArgument("BAD_TOOL_CHOICE", "tool_choice must be auto, none or required")
    if must_call(request) and not callable_tools(request):
        raise InvalidArgument(
            "BAD_TOOL_CHOICE",
            f"a call of {request.required_tool or 'a tool'} is required; add it to tools",
        )


def _is_json_object(text: str) -> bool:
    try:
        schema = json.loads(text)
        # Python also reads NaN and half a surrogate pair, which no other parser takes.
        json.dumps(schema, allow_nan=False, ensure_ascii=False).encode()
        return isinstance(schema, dict) and not is_deeper(schema, MAX_JSON_DEPTH)
    except (ValueError, RecursionError):
        return False
