"""Reads a message's calls and results, whether they are OpenAI's fields or Anthropic's blocks."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.struct_pb2 import ListValue, Struct

from backstory.messages import to_dict
from backstory.v1.message_pb2 import Message

# Other fields hold ids, signatures, addresses and encoded media.
_TEXT_FIELDS = ("title", "text", "thinking", "content", "source", "stdout", "stderr")


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class BlockText(NamedTuple):
    text: str
    # Of the call whose result it is, if it is one.
    call_id: str


def calls_of(message: Message) -> list[Call]:
    calls = [Call(one.id, one.function.name, one.function.arguments) for one in message.tool_calls]
    for block in filter(_is_call, message.parts):
        arguments = json.dumps(to_dict(block).get("input", {}), ensure_ascii=False)
        calls.append(Call(_string(block, "id"), _string(block, "name"), arguments))
    return calls


def answered_calls(message: Message) -> list[str]:
    """The ids of the calls whose results it holds."""
    ids = [message.tool_call_id, *(_string(block, "tool_use_id") for block in message.parts)]
    return [one for one in ids if one]


def is_result(message: Message) -> bool:
    """Anthropic's results come in a user's message, though the user says nothing in it."""
    if message.role == "user" and message.parts and not message.content:
        return bool(answered_calls(message))
    return message.role == "tool"


def is_users(message: Message) -> bool:
    return message.role == "user" and not is_result(message)


def block_texts(message: Message) -> list[BlockText]:
    """The text of each block that has any, calls aside."""
    return [
        BlockText(text, _string(block, "tool_use_id"))
        for block in message.parts
        if (text := "\n".join(_texts(block)))
    ]


def whole_text(message: Message) -> str:
    """Its content, and then its results' blocks: what a reference to it stands for."""
    results = [block.text for block in block_texts(message) if block.call_id]
    return "\n".join(filter(None, [message.content, *results])) if results else message.content


def replace_results(message: Message, text: str) -> None:
    for block in message.parts:
        if _string(block, "tool_use_id"):
            block["content"] = text


def empty_calls(message: Message) -> None:
    """Takes out the arguments, and the thinking that led to them."""
    for call in message.tool_calls:
        call.function.arguments = "{}"
    for at, block in reversed(list(enumerate(message.parts))):
        if _is_call(block):
            block["input"] = {}
        elif not _string(block, "tool_use_id") and any(_texts(block)):
            del message.parts[at]


def _is_call(block: Struct) -> bool:
    return _string(block, "type").endswith("tool_use")


def _string(block: Struct, key: str) -> str:
    return block.fields[key].string_value if key in block.fields else ""


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, ListValue):
        for item in value.items():
            yield from _texts(item)
    elif isinstance(value, Struct):
        # A document's `source` says whether its data is text.
        for key in (*_TEXT_FIELDS, "data") if _string(value, "type") == "text" else _TEXT_FIELDS:
            if key in value.fields:
                yield from _texts(value[key])
