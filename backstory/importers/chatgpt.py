"""Reads a conversation of a ChatGPT export."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of, objects_in
from backstory.importers.trees import Node, checked, read_tree, titled
from backstory.storable import text_of

_HIDDEN_CONTENT = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")
_CANVAS_TOOLS = ("canmore.create_textdoc", "canmore.update_textdoc")
# A widget lies between U+E200 and U+E201: its kind, then arguments, each after U+E202.
_WIDGET = re.compile("( ?)\ue200([^\ue200\ue201]*)\ue201")
_OTHER_MARKS = re.compile("[\ue200-\ue206]| ?【[\\d:]+†[^【】]*】")
_ENTITY_NAME = re.compile(r'\[\s*"[^"]*"\s*,\s*"((?:[^"\\]|\\.)*)"')


def read_chatgpt(
    conversation: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    nodes = {text_of(key): _node(node) for key, node in conversation["mapping"].items()}
    return read_tree(
        nodes,
        leaf=text_of(conversation.get("currentnode")),
        thread_id=f"chatgpt-{text_of(first_of(conversation, 'conversationid', 'id', 'title'))}",
        started=conversation.get("createtime"),
        place=titled(place, conversation.get("title")),
        dates=dates,
    )


def _node(raw: object) -> Node:
    node = fields_of(raw)
    message = fields_of(node.get("message"))
    content = fields_of(message.get("content"))
    parts = content["parts"] if isinstance(content.get("parts"), list) else [content.get("text")]
    # A part is text, or an object: an image, or speech with its transcript.
    texts = (text_of(part) or text_of(fields_of(part).get("text")) for part in parts)
    role = text_of(fields_of(message.get("author")).get("role")).strip().lower()
    text, recipient = "\n".join(filter(None, texts)), text_of(message.get("recipient"))
    if recipient in _CANVAS_TOOLS:
        text, recipient = _canvas(text), "all"
    shown = (
        role in ("user", "assistant")
        and recipient.strip().lower() in ("", "all")
        and content.get("contenttype") not in _HIDDEN_CONTENT
        and fields_of(message.get("metadata")).get("isvisuallyhiddenfromconversation") is not True
    )
    read = Node(text_of(node.get("parent")), role, text, message.get("createtime"), shown)
    return replace(checked(read, content), text=without_citations(text))


def without_citations(text: str) -> str:
    return _OTHER_MARKS.sub("", _WIDGET.sub(_words_of_widget, text))


def _words_of_widget(widget: re.Match[str]) -> str:
    """Most widgets stand beside the sentence. A name or a link is part of it."""
    kind, argument, *_ = f"{widget[2]}\ue202".split("\ue202")
    if kind.endswith("entity") and (name := _ENTITY_NAME.match(argument)):
        return widget[1] + text_of(_parsed(f'"{name[1]}"'))
    if kind in ("url", "link_title", "video"):
        return widget[1] + argument
    # A word may follow at once, and then needs the space.
    return widget[1] if widget.string[widget.end() : widget.end() + 1].isalnum() else ""


def _canvas(call: str) -> str:
    """A new canvas's text, or what an edit put in. A call that was cut short is kept as it is."""
    fields = fields_of(_parsed(call))
    edits = [edit.get("replacement") for edit in objects_in(fields.get("updates"))]
    text = "\n\n".join(filter(None, map(text_of, [fields.get("content"), *edits])))
    heading = "[Canvas edit]" if edits else f"[Canvas: {text_of(fields.get('name'))}]"
    return (text and f"{heading}\n{text}") if fields else call


def _parsed(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
