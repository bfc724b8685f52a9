"""The body of `POST /v1/responses`, as far as we can honour it."""

import json
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from backstory.v1.context_pb2 import AssembleContextRequest
from backstory.v1.message_pb2 import Message, Tool
from backstory_gateway.access.limits import Limits
from backstory_gateway.agents.preset import Effort, PositiveCount
from backstory_gateway.openai.options import (
    ANY_JSON_OBJECT,
    Asked,
    Echoed,
    Function,
    Options,
    bad_parameter,
    format_text,
    unsupported,
    validate,
)
from backstory_gateway.openai.response_input import Item, answer_of, read_items
from backstory_gateway.web import proto_json
from backstory_gateway.web.bodies import parse_object

# A context always fits its budget, and `max_tool_calls` counts only hosted tools.
_IGNORED = {"max_tool_calls", "stream_options", "truncation"}
_HARMLESS: dict[str, list[object]] = {"background": [False], "top_logprobs": [0]}
_LOGPROBS = "message.output_text.logprobs"


class FunctionTool(Function):
    type: Literal["function"]


class Format(Echoed):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str | None = None
    definition: dict[str, Any] | None = Field(default=None, alias="schema")
    strict: bool | None = None


class Text(Echoed):
    format: Format = Format()


class Reasoning(Echoed):
    effort: Effort | None = None


def _as_items(sent: object) -> object:
    return [{"role": "user", "content": sent}] if isinstance(sent, str) else sent


def _as_id(conversation: object) -> object:
    return conversation.get("id") if isinstance(conversation, dict) else conversation


class ResponseRequest(Options):
    input: Annotated[list[Item], BeforeValidator(_as_items, str | list[Item])]
    instructions: str | None = None
    previous_response_id: str | None = None
    conversation: Annotated[str, BeforeValidator(_as_id, str | dict[str, str])] = ""
    store: bool = True
    max_output_tokens: PositiveCount | None = None
    tools: list[FunctionTool] = Field([])
    tool_choice: Literal["auto", "none", "required"] | FunctionTool = "auto"
    text: Text = Text()
    reasoning: Reasoning = Reasoning()
    include: list[str] = Field([])


def parse_response(body: bytes, limits: Limits) -> Asked[ResponseRequest]:
    fields = parse_object(body, limits)
    limits.check_json(fields | {"messages": fields.get("input")})
    _refuse_hosted_tools(fields)
    request = validate(ResponseRequest, fields, _IGNORED, _HARMLESS)
    if _LOGPROBS in request.include:
        raise unsupported("include", _LOGPROBS)
    messages, after = read_items(request.input)
    if request.previous_response_id and not after:
        after = answer_of(request.previous_response_id)
    functions = [tool.model_dump(exclude={"type"}, exclude_none=True) for tool in request.tools]
    conversation = AssembleContextRequest(
        messages=[Message(role="system", content=request.instructions), *messages],
        tools=[proto_json.parse({"type": "function", "function": one}, Tool) for one in functions],
    )
    limits.check(conversation)
    json_schema = _json_schema(request.text.format)
    limits.check_schema(len(json_schema.encode()))
    choice = request.tool_choice
    ours: dict[str, Any] = {
        "input": [],
        "thread_id": request.thread_id or request.conversation,
        "remember": request.remember if "remember" in request.model_fields_set else request.store,
    }
    if request.reasoning.effort:
        ours["reasoning_effort"] = request.reasoning.effort
    return Asked(
        options=request.model_copy(update=ours),
        conversation=conversation,
        json_schema=json_schema,
        response_format=format_text(request.text.format.type, request.text.format),
        max_tokens=request.max_output_tokens,
        tool_choice=choice if isinstance(choice, str) else "required",
        required_tool="" if isinstance(choice, str) else choice.name,
        after_message_id=after,
    )


def _refuse_hosted_tools(fields: dict[str, Any]) -> None:
    tools = fields["tools"] if isinstance(fields.get("tools"), list) else []
    named = {f"tools.{index}": tool for index, tool in enumerate(tools)}
    for place, tool in (named | {"tool_choice": fields.get("tool_choice")}).items():
        if isinstance(tool, dict) and (kind := tool.get("type", "function")) != "function":
            what = f"{place} of the type {str(kind)[:100]!r}, which is not a function,"
            raise unsupported(f"{place}.type", what)


def _json_schema(wanted: Format) -> str:
    if wanted.type != "json_schema":
        return ANY_JSON_OBJECT if wanted.type == "json_object" else ""
    if wanted.definition is None:
        raise bad_parameter("text.format.schema", "required")
    return json.dumps(wanted.definition, ensure_ascii=False)
