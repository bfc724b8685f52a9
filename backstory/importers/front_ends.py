"""Reads a conversation that Open WebUI, LibreChat or Grok exported."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of, objects_in
from backstory.importers.trees import Node, checked, linked, read_tree, spoken, titled
from backstory.storable import text_of

_OPEN_WEBUI_STEPS = re.compile(
    r'<details type="(?:reasoning|tool_calls)".*?(?:</details>\s*|\Z)', re.DOTALL
)
_TEXTS = ("text", "input_text", "output_text")
_GROK_CITATION = re.compile(r"<grok:render\b.*?(?:</grok:render>|\Z)", re.DOTALL)


def is_open_webui(fields: dict[str, Any]) -> bool:
    chat = fields_of(fields.get("chat"))
    tree = fields_of((chat or fields).get("history")).get("messages")
    return isinstance(tree, dict) or isinstance(chat.get("messages"), list)


def read_open_webui(
    fields: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    chat = fields_of(fields.get("chat")) or fields
    history = fields_of(chat.get("history"))
    if isinstance(tree := history.get("messages"), dict) and tree:
        listed = [(key, fields_of(message)) for key, message in tree.items()]
    else:
        listed = [(message.get("id"), message) for message in objects_in(chat.get("messages"))]
    nodes = linked([(key, _open_webui_node(message)) for key, message in listed])
    name = text_of(fields.get("id") or chat.get("id")) or next(iter(nodes), "")
    items = read_tree(
        nodes,
        leaf=text_of(history.get("currentid")),
        thread_id=f"open-webui-{name}",
        started=first_of(fields, "createdat", "timestamp"),
        place=titled(place, chat.get("title")),
        dates=dates,
    )
    whose = text_of(fields.get("userid"))
    return (replace(item, source_user=whose) for item in items)


def _open_webui_node(message: dict[str, Any]) -> Node:
    text = _text(message.get("content"))
    rest = message | {"content": None} if text else message
    if message.get("role") == "assistant":
        # Newer versions keep an answer as the Responses API's items, and may leave `content` empty.
        items = (
            item for item in objects_in(message.get("output")) if item.get("type") == "message"
        )
        answer = "\n\n".join(filter(None, (_text(item.get("content")) for item in items)))
        text = _OPEN_WEBUI_STEPS.sub("", text)
        text = text if text.strip() else answer
    node = spoken(message.get("parentid"), message.get("role"), text, message.get("timestamp"))
    return checked(node, rest)


def is_librechat(fields: dict[str, Any]) -> bool:
    first = next(objects_in(first_of(fields, "messagestree", "messages")), {})
    return "iscreatedbyuser" in first


def read_librechat(
    fields: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    messages = list(objects_in(first_of(fields, "messagestree", "messages")))
    for message in messages:  # it grows by the children, where the export is nested
        messages.extend(objects_in(message.get("children")))
    nodes = linked([(message.get("messageid"), _librechat_node(message)) for message in messages])
    return read_tree(
        nodes,
        leaf="",
        thread_id=f"librechat-{text_of(fields.get('conversationid')) or next(iter(nodes))}",
        started=None,
        place=titled(place, fields.get("title")),
        dates=dates,
    )


def _librechat_node(message: dict[str, Any]) -> Node:
    # `sender` is a display name, such as GPT-4.
    role = "user" if str(message.get("iscreatedbyuser")).lower() in ("true", "1") else "assistant"
    text = _text(message.get("content")) or text_of(message.get("text"))
    parent = text_of(message.get("parentmessageid"))
    node = Node(parent, role, text, message.get("createdat"), message.get("error") is not True)
    return checked(node, message)


def read_grok(fields: dict[str, Any], place: str, dates: DateReader) -> Iterator[Entry | Skipped]:
    conversation = fields_of(fields["conversation"])
    responses = [fields_of(one.get("response")) or one for one in objects_in(fields["responses"])]
    nodes = linked([(first_of(one, "id", "responseid"), _grok_node(one)) for one in responses])
    name = text_of(first_of(conversation, "id", "conversationid")) or next(iter(nodes), "")
    return read_tree(
        nodes,
        leaf=text_of(conversation.get("leafresponseid")),
        thread_id=f"grok-{name}",
        started=_grok_date(conversation.get("createtime")),
        place=titled(place, conversation.get("title")),
        dates=dates,
    )


def _grok_node(response: dict[str, Any]) -> Node:
    sender, text = text_of(response.get("sender")), text_of(response.get("message"))
    node = spoken(
        response.get("parentresponseid"),
        "assistant" if sender.lower().startswith("grok") else sender,
        _GROK_CITATION.sub("", text),
        _grok_date(response.get("createtime")),
    )
    return node if text else checked(node, response)


def _grok_date(value: object) -> object:
    """Perhaps as MongoDB writes it: {"$date": {"$numberLong": "1710495000000"}}."""
    value = fields_of(value).get("$date", value)
    return fields_of(value).get("$numberlong", value)


def _text(content: object) -> str:
    """Of a string, or of the text blocks in a list."""
    texts = (block.get("text") for block in objects_in(content) if block.get("type") in _TEXTS)
    blocks = (text_of(fields_of(text).get("value", text)) for text in texts)
    return text_of(content) or "\n\n".join(filter(None, blocks))
