"""Reads a message's calls and results, whether they are OpenAI's fields or Anthropic's blocks."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.struct_pb2 import ListValue, Struct

from backstory.messages import to_dict
from backstory.v1.message_pb2 import Message

# Other fields hold ids, signatures, addresses and encoded media.
_TEXT_FIELDS = ("title", "text", "thinking", "content", "source", "stdout", "stderr")
_MEDIA_KINDS = {"image_url": "picture", "image": "picture", "input_audio": "sound"}
_MEDIA_KINDS |= {"input_image": "picture", "file": "file", "input_file": "file", "document": "file"}


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class BlockText(NamedTuple):
    text: str
    # Of the call whose result it is, if it is one.
    call_id: str


class Media(NamedTuple):
    # `picture`, `sound` or `file`.
    kind: str
    # In base64. Empty for one that is given by its address.
    encoded: str
    block: Struct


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


def media_of(message: Message) -> Iterator[Media]:
    """Its pictures, sounds and files, those in a tool's result included."""
    for part in message.parts:
        inner = part.fields["content"].list_value.values if "content" in part.fields else ()
        for block in (part, *(value.struct_value for value in inner)):
            name = _string(block, "type")
            holders = [block, *(_struct(block, key) for key in (name, "source"))]
            if name in _MEDIA_KINDS and not any(_texts(holders[-1])):
                data = "".join(_string(h, key) for h in holders for key in ("data", "file_data"))
                yield Media(_MEDIA_KINDS[name], data.rpartition(",")[2], block)


def replace_media(message: Message) -> None:
    """Leaves a marker in the place of each."""
    for kind, _, block in list(media_of(message)):
        block.Clear()
        block.update({"type": "text", "text": f"[{kind} not shown]"})


def _is_call(block: Struct) -> bool:
    return _string(block, "type").endswith("tool_use")


def _string(block: Struct, key: str) -> str:
    return block.fields[key].string_value if key in block.fields else ""


def _struct(block: Struct, key: str) -> Struct:
    return block.fields[key].struct_value if key in block.fields else Struct()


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
