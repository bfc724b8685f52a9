"""From the items of `POST /v1/responses` to messages."""

import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from google.protobuf.struct_pb2 import Struct

from backstory.errors import InvalidArgument
from backstory.v1.message_pb2 import Message
from backstory_gateway.openai.options import bad_parameter, unsupported
from backstory_gateway.web import proto_json

# A response and its items are named after the stored answer, so any replica finds it.
_OUR_ID = re.compile(r"(?:resp|msg|fc|rs)_([0-9a-f]{32})(?:_\d+)?")
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_TEXT_KEYS = {"input_text": "text", "output_text": "text", "text": "text", "refusal": "refusal"}

Item = dict[str, Any]


def answer_of(our_id: str) -> str:
    """The id of the stored answer, from that of its response or of one of its items."""
    if found := _OUR_ID.fullmatch(our_id):
        return str(UUID(found[1]))
    raise unknown_response()


def unknown_response() -> InvalidArgument:
    return InvalidArgument(
        "PREVIOUS_RESPONSE_NOT_FOUND",
        "previous_response_id, or an item_reference, names no response that is stored for this "
        "user, agent and thread; check those, or send the conversation whole",
        param="previous_response_id",
    )


def read_items(items: Sequence[Item]) -> tuple[list[Message], str]:
    """The messages, and the stored answer that they follow if an item refers to one."""
    instructions: list[Message] = []
    messages: list[Message] = []
    after, last_kind = "", ""
    for index, item in enumerate(items):
        place = f"input.{index}"
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "reasoning" or (kind, last_kind) == ("function_call", "item_reference"):
            continue
        if kind == "item_reference":
            # The thread holds that answer, with its calls, and all that came before it.
            after, messages = answer_of(_text(item, "id", place)), []
        elif (message := _message(kind, item, place)).role == "system":
            instructions.append(message)
        elif messages and _is_one_answer(messages[-1], message):
            messages[-1].MergeFrom(message)
        else:
            messages.append(message)
        last_kind = kind
    return instructions + messages, after


def _is_one_answer(first: Message, second: Message) -> bool:
    """An answer's text and each of its calls come as items of their own."""
    if not first.role == second.role == "assistant":
        return False
    return bool(second.tool_calls or (first.tool_calls and not first.content))


def _message(kind: object, item: Item, place: str) -> Message:
    if kind == "function_call":
        function = {key: _text(item, key, place) for key in ("name", "arguments")}
        call = {"id": _text(item, "call_id", place), "type": "function", "function": function}
        return Message(role="assistant", tool_calls=[call])
    if kind == "function_call_output":
        message, key = Message(role="tool", tool_call_id=_text(item, "call_id", place)), "output"
    elif kind != "message":
        raise unsupported(f"{place}.type", f"an item of the type {str(kind)[:100]!r}")
    elif role := _ROLES.get(_text(item, "role", place)):
        message, key = Message(role=role), "content"
    else:
        raise bad_parameter(f"{place}.role", f"must be one of {', '.join(_ROLES)}")
    _fill(message, item.get(key), f"{place}.{key}")
    return message


def _fill(message: Message, content: object, place: str) -> None:
    if isinstance(content, str):
        message.content = content
        return
    if not (isinstance(content, list) and all(isinstance(part, dict) for part in content)):
        raise bad_parameter(place, "must be a string or a list of parts")
    texts = []
    for index, part in enumerate(content):
        kind = _text(part, "type", f"{place}.{index}")
        if kind in _TEXT_KEYS:
            texts.append(_text(part, _TEXT_KEYS[kind], f"{place}.{index}"))
        else:
            message.parts.append(proto_json.parse(_chat_part(part, f"{place}.{index}"), Struct))
    message.content = "\n".join(texts)


def _chat_part(part: Item, place: str) -> Item:
    """Parts are stored, and go to the model, as chat completions have them."""
    if part["type"] == "input_image":
        detail = {"detail": part["detail"]} if part.get("detail") else {}
        image = {"url": _text(part, "image_url", place), **detail}
        return {"type": "image_url", "image_url": image}
    if part["type"] == "input_file":
        name = {"filename": part["filename"]} if part.get("filename") else {}
        return {"type": "file", "file": {"file_data": _text(part, "file_data", place), **name}}
    if part["type"] == "input_audio":
        return part
    raise unsupported(f"{place}.type", f"a part of the type {part['type'][:100]!r}")


def _text(item: Item, key: str, place: str) -> str:
    if not isinstance(value := item.get(key), str):
        raise bad_parameter(f"{place}.{key}", "required, as a string")
    return value
