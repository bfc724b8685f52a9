"""Messages and tools in OpenAI's shape, to and from the contract's."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message as Proto
from google.protobuf.struct_pb2 import Struct
from google.protobuf.timestamp_pb2 import Timestamp

from backstory.errors import InvalidArgument
from backstory.nesting import MAX_STRUCT_DEPTH, is_deeper
from backstory.v1.message_pb2 import Message, Tool, ToolCall


class Model(Protocol):
    """A Pydantic model, such as the message in an OpenAI reply."""

    def model_dump(self) -> dict[str, Any]: ...


MessageLike = Mapping[str, Any] | Message | Model
_Parsed = TypeVar("_Parsed", bound=Proto)

ROLES = ("system", "user", "assistant", "tool")
_ROLE_ALIASES = {"developer": "system", "function": "tool"}
# Some providers refuse a tool loop unless these come back with the message that made the calls.
_REASONING_FIELDS = ("reasoning_content", "reasoning_details")


def to_message(given: MessageLike) -> Message:
    """Reads the fields of `Message`, and drops the rest, such as OpenAI's `annotations`."""
    if isinstance(given, Message):
        return given
    if not isinstance(given, Mapping):
        if not hasattr(given, "model_dump"):
            raise InvalidArgument(
                "BAD_MESSAGE",
                f"a message can't be a {type(given).__name__}; "
                "pass a list of dicts such as {'role': 'user', 'content': 'Hello'}",
            )
        given = given.model_dump()
    fields = {key: value for key, value in given.items() if value is not None}
    role = str(fields.get("role", ""))
    fields["role"] = _ROLE_ALIASES.get(role, role)
    content = fields.get("content", fields.get("refusal", ""))
    if isinstance(content, list):
        texts = [_text_of(part) for part in content]
        fields["parts"] = [part for part in content if _text_of(part) is None]
        content = "\n".join(text for text in texts if text is not None)
    fields["content"] = content
    if isinstance(calls := fields.get("tool_calls"), list):
        reasoning = {key: fields[key] for key in _REASONING_FIELDS if key in fields}
        fields["tool_calls"] = [
            _with_provider_fields(call, {} if index else reasoning)
            for index, call in enumerate(calls)
        ]
    moment = fields.pop("created_at") if isinstance(fields.get("created_at"), datetime) else None
    message = _parse(fields, Message())
    if moment:
        message.created_at.FromDatetime(moment)
    return message


def _with_provider_fields(call: object, of_message: Mapping[str, Any]) -> object:
    if not isinstance(call, Mapping):
        return call
    kept = dict(call)
    if call.get("extra_content"):
        kept["provider_fields"] = {"extra_content": call["extra_content"]}
    if of_message:
        kept["provider_message_fields"] = of_message
    return kept


def _text_of(part: object) -> str | None:
    if isinstance(part, Mapping):
        part = part.get("text")
    return part if isinstance(part, str) else None


def to_timestamp(moment: datetime | None) -> Timestamp | None:
    if moment is None:
        return None
    timestamp = Timestamp()
    timestamp.FromDatetime(moment)
    return timestamp


def to_tool(given: Mapping[str, Any]) -> Tool:
    return _parse(given, Tool())


def _parse(fields: Mapping[str, Any], into: _Parsed) -> _Parsed:
    reason = f"BAD_{into.DESCRIPTOR.name.upper()}"
    for name, value in fields.items():
        if name in into.DESCRIPTOR.fields_by_name and is_deeper(value, MAX_STRUCT_DEPTH):
            raise InvalidArgument(
                reason, f"{name} is nested deeper than {MAX_STRUCT_DEPTH} levels; flatten it"
            )
    try:
        return json_format.ParseDict(dict(fields), into, ignore_unknown_fields=True)
    except (json_format.ParseError, OverflowError, RecursionError, SystemError) as problem:
        raise InvalidArgument(reason, str(problem)) from None


def to_openai(message: Message) -> dict[str, Any]:
    """The message with only what a chat completions API accepts."""
    shaped: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.parts:
        text = [{"type": "text", "text": message.content}] if message.content else []
        shaped["content"] = text + [json_format.MessageToDict(part) for part in message.parts]
    if message.name:
        shaped["name"] = re.sub(r"[\s<|\\/>]", "_", message.name)  # OpenAI refuses these
    if message.tool_calls:
        shaped["tool_calls"] = [to_openai_call(call) for call in message.tool_calls]
        shaped = to_dict(message.tool_calls[0].provider_message_fields) | shaped
    if message.role == "tool":
        shaped["tool_call_id"] = message.tool_call_id
    return shaped


def to_openai_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.function.name, "arguments": call.function.arguments or "{}"}
    return to_dict(call.provider_fields) | {"id": call.id, "type": "function", "function": function}


def to_dict(struct: Struct) -> dict[str, Any]:
    """A `Struct` forgets the order of keys, and turns integers into floats. This sorts the keys."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(value[key]) for key in sorted(value)}
        if isinstance(value, list):
            return [restored(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return dict(restored(json_format.MessageToDict(struct))) if struct.fields else {}
