"""From an OpenAI request to a chat turn."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from google.protobuf.struct_pb2 import Struct
from starlette.requests import Request

from backstory.serving.call import Call
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory.v1.message_pb2 import Message, Tool
from backstory_gateway.access.credentials import permitted_user
from backstory_gateway.access.limits import Limits
from backstory_gateway.agents.catalogue import Agent
from backstory_gateway.agents.preset import Sampling
from backstory_gateway.chat.request import AUTO_THREAD, TurnRequest
from backstory_gateway.openai.request import (
    ChatMessage,
    CompletionRequest,
    ResponseFormat,
    bad_parameter,
    validate,
)
from backstory_gateway.web import proto_json
from backstory_gateway.web.bodies import parse_object
from backstory_gateway.web.headers import header

_TEXT_PARTS = ("text", "refusal")


@dataclass(frozen=True)
class Asked:
    """A checked request, in a shape that is cheap to send from a worker process."""

    # Without its messages and tools.
    options: CompletionRequest
    # Only `messages` and `tools` are set.
    conversation: AssembleContextRequest
    json_schema: str


def parse_completion(body: bytes, limits: Limits) -> Asked:
    fields = parse_object(body, limits)
    limits.check_json(fields)
    request = validate(fields)
    conversation = AssembleContextRequest(
        messages=[_message(sent, index) for index, sent in enumerate(request.messages)],
        tools=[
            proto_json.parse(tool.model_dump(exclude_none=True), Tool) for tool in request.tools
        ],
    )
    limits.check(conversation)
    json_schema = _json_schema(request.response_format)
    limits.check_schema(len(json_schema.encode()))
    options = request.model_copy(update={"messages": [], "tools": []})
    return Asked(options, conversation, json_schema)


def to_turn(asked: Asked, http: Request, agent: Agent, call: Call) -> TurnRequest:
    body, messages = asked.options, list(asked.conversation.messages)
    instructions = [message.content for message in messages if message.role == "system"]
    messages = [message for message in messages if message.role != "system"]
    if not messages or (agent.remembers and messages[-1].role == "assistant"):
        raise bad_parameter("messages", "end them with a user's message or a tool's result")

    user_id = (
        body.user_id
        or _metadata(body, "user_id")
        or header(http, "x-backstory-user", "x-openwebui-user-id")
        or body.user
        or body.safety_identifier
    )
    thread_id = (
        body.thread_id
        or _metadata(body, "thread_id")
        or header(http, "x-backstory-thread", "x-openwebui-chat-id")
        or agent.preset.memory.default_thread
        or ""
    )
    resent_history = thread_id == AUTO_THREAD or not _is_only_the_new_turn(messages)

    sampling = body.model_dump(include=set(Sampling.model_fields), exclude_unset=True)
    if body.max_completion_tokens:
        sampling["max_tokens"] = body.max_completion_tokens
    choice = body.tool_choice

    return TurnRequest(
        agent=agent,
        user_id=permitted_user(call, user_id),
        thread_id=thread_id,
        messages=messages,
        resent_history=resent_history,
        retry=not resent_history and header(http, "x-stainless-retry-count") not in ("", "0"),
        # A front end's request for a title or tags is no part of the conversation.
        remember=body.remember and not header(http, "x-backstory-task", "x-openwebui-task"),
        asked_time_zone=body.time_zone
        or _metadata(body, "time_zone")
        or header(http, "x-backstory-time-zone"),
        client_prompt="\n\n".join(filter(None, instructions)),
        sampling=sampling,
        client_tools=asked.conversation.tools,
        tool_choice=choice if isinstance(choice, str) else "required",
        required_tool="" if isinstance(choice, str) else choice.function.name,
        parallel_tool_calls=body.parallel_tool_calls,
        json_schema=asked.json_schema,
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
        tool_calls=[call.model_dump() for call in sent.tool_calls or ()],
        tool_call_id=sent.tool_call_id,
    )
    message.parts.extend(proto_json.parse(part, Struct) for part in parts)
    return message


def _is_only_the_new_turn(messages: Sequence[Message]) -> bool:
    return len(messages) == 1 or all(message.role == "tool" for message in messages)


def _metadata(body: CompletionRequest, key: str) -> str:
    value = body.metadata.get(key, "")
    if not isinstance(value, str):
        raise bad_parameter(f"metadata.{key}", "must be a string")
    return value


def _json_schema(wanted: ResponseFormat) -> str:
    if wanted.type == "text":
        return ""
    if wanted.type == "json_object":
        return '{"type": "object"}'
    if wanted.json_schema is None:
        raise bad_parameter("response_format.json_schema", "required")
    return json.dumps(wanted.json_schema.definition, ensure_ascii=False)
