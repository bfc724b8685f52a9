"""The body of `POST /v1/chat/completions`, as far as we can honour it."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from google.protobuf.struct_pb2 import Struct
from pydantic import BeforeValidator, Field

from backstory.messages import to_message
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory.v1.message_pb2 import Message, Tool
from backstory.v1.message_pb2 import ToolCall as Call
from backstory_gateway.access.limits import Limits
from backstory_gateway.agents.preset import PositiveCount
from backstory_gateway.openai.options import (
    ANY_JSON_OBJECT,
    Asked,
    Echoed,
    Function,
    Options,
    bad_parameter,
    format_text,
    validate,
)
from backstory_gateway.validation import StrictModel
from backstory_gateway.web import proto_json
from backstory_gateway.web.bodies import parse_object

_IGNORED = {"prediction", "store"}
_HARMLESS: dict[str, list[object]] = {
    "function_call": ["none"],
    "functions": [[]],
    "logit_bias": [{}],
    "logprobs": [False],
    "modalities": [["text"]],
    "n": [1],
    "top_logprobs": [0],
    "verbosity": ["medium"],
}
_TEXT_PARTS = ("text", "refusal")


class FunctionCall(Echoed):
    name: str
    arguments: str


class ToolCall(Echoed):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall
    extra_content: dict[str, Any] | None = None


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class ChatMessage(Echoed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[
        list[dict[str, Any]], BeforeValidator(_as_parts, str | list[dict[str, Any]] | None)
    ] = Field([])
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None


class FunctionTool(Echoed):
    type: Literal["function"]
    function: Function


class JsonSchema(Echoed):
    definition: dict[str, Any] = Field({"type": "object"}, alias="schema")
    name: str | None = None
    description: str | None = None
    strict: bool | None = None


class ResponseFormat(StrictModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(Echoed):
    include_usage: bool | None = None


def _as_list(stop: object) -> object:
    return [stop] if isinstance(stop, str) else stop


class CompletionRequest(Options):
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    stop: Annotated[list[str], BeforeValidator(_as_list, str | list[str])] = Field([])
    max_completion_tokens: PositiveCount | None = None
    stream_options: StreamOptions = StreamOptions()
    tools: list[FunctionTool] = Field([])
    tool_choice: Literal["auto", "none", "required"] | FunctionTool = "auto"
    response_format: ResponseFormat = ResponseFormat(type="text")


def parse_completion(body: bytes, limits: Limits) -> Asked[CompletionRequest]:
    fields = parse_object(body, limits)
    limits.check_json(fields)
    request = validate(CompletionRequest, fields, _IGNORED, _HARMLESS)
    conversation = AssembleContextRequest(
        messages=[_message(sent, index) for index, sent in enumerate(request.messages)],
        tools=[
            proto_json.parse(tool.model_dump(exclude_none=True), Tool) for tool in request.tools
        ],
    )
    limits.check(conversation)
    json_schema = _json_schema(request.response_format)
    limits.check_schema(len(json_schema.encode()))
    choice = request.tool_choice
    return Asked(
        options=request.model_copy(update={"messages": [], "tools": []}),
        conversation=conversation,
        json_schema=json_schema,
        response_format=format_text(
            request.response_format.type, request.response_format.json_schema
        ),
        max_tokens=request.max_completion_tokens,
        tool_choice=choice if isinstance(choice, str) else "required",
        required_tool="" if isinstance(choice, str) else choice.function.name,
    )


def _message(sent: ChatMessage, index: int) -> Message:
    texts, parts = [], []
    for part in sent.content:
        kind = part.get("type")
        if kind not in _TEXT_PARTS and isinstance(kind, str):
            parts.append(part)
        elif isinstance(kind, str) and isinstance(part.get(kind), str):
            texts.append(part[kind])
        else:
            raise bad_parameter(f"messages.{index}.content", "a part lacks its type or its text")
    if sent.role == "tool" and not sent.tool_call_id:
        raise bad_parameter(f"messages.{index}.tool_call_id", "required for a tool's result")
    message = Message(
        role="system" if sent.role == "developer" else sent.role,
        content="\n".join(texts),
        name=sent.name,
        tool_calls=_calls(sent),
        tool_call_id=sent.tool_call_id,
    )
    message.parts.extend(proto_json.parse(part, Struct) for part in parts)
    return message


def _calls(sent: ChatMessage) -> Sequence[Call]:
    """With what the provider gave the client to send back."""
    if not sent.tool_calls:
        return ()
    return to_message(sent.model_dump(include={"tool_calls", "reasoning_content"})).tool_calls


def _json_schema(wanted: ResponseFormat) -> str:
    if wanted.type == "text":
        return ""
    if wanted.type == "json_object":
        return ANY_JSON_OBJECT
    if wanted.json_schema is None:
        raise bad_parameter("response_format.json_schema", "required")
    return json.dumps(wanted.json_schema.definition, ensure_ascii=False)
