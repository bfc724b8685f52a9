"""Reads ChatGPT's and Claude's conversations: trees, of which the branch last shown is kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from backstory.importers.dates import DateReader
from backstory.importers.entries import (
    Entry,
    Skipped,
    fields_of,
    first_of,
    objects_in,
    unknown_role,
)
from backstory.messages import ROLES
from backstory.storable import text_of
from backstory.v1.message_pb2 import Message

_CHATGPT_HIDDEN_CONTENT = (
    "thoughts",
    "reasoning_recap",
    "user_editable_context",
    "model_editable_context",
)
_NOT_SHOWN = "system, tool or reasoning text that the chat didn't show"


@dataclass(frozen=True)
class _Node:
    parent: str
    role: str = ""
    text: str = ""
    date: object = None
    shown: bool = True


def read_chatgpt(
    conversation: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    nodes = {text_of(key): _chatgpt_node(node) for key, node in conversation["mapping"].items()}
    return _read_tree(
        nodes,
        leaf=text_of(conversation.get("currentnode")),
        thread_id=f"chatgpt-{text_of(first_of(conversation, 'conversationid', 'id', 'title'))}",
        started=conversation.get("createtime"),
        place=_titled(place, conversation.get("title")),
        dates=dates,
    )


def _chatgpt_node(raw: object) -> _Node:
    node = fields_of(raw)
    message = fields_of(node.get("message"))
    content = fields_of(message.get("content"))
    parts = content["parts"] if isinstance(content.get("parts"), list) else [content.get("text")]
    # A part is text, or an object: an image, or speech with its transcript.
    texts = (text_of(part) or text_of(fields_of(part).get("text")) for part in parts)
    role = text_of(fields_of(message.get("author")).get("role")).strip().lower()
    shown = (
        role in ("user", "assistant")
        and text_of(message.get("recipient")).strip().lower() in ("", "all")
        and content.get("contenttype") not in _CHATGPT_HIDDEN_CONTENT
        and fields_of(message.get("metadata")).get("isvisuallyhiddenfromconversation") is not True
    )
    text = "\n".join(filter(None, texts))
    return _Node(text_of(node.get("parent")), role, text, message.get("createtime"), shown)


def read_claude(
    conversation: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    messages = list(objects_in(conversation["chatmessages"]))
    ids = [text_of(message.get("uuid")) or f"#{n}" for n, message in enumerate(messages)]
    parents = [text_of(message.get("parentmessageuuid")) for message in messages]
    if set(parents).isdisjoint(ids):  # older exports are a plain list
        parents = ["", *ids]
    return _read_tree(
        dict(zip(ids, map(_claude_node, messages, parents), strict=True)),
        leaf=text_of(conversation.get("currentleafmessageuuid")),
        thread_id=f"claude-{text_of(first_of(conversation, 'uuid', 'name'))}",
        started=conversation.get("createdat"),
        place=_titled(place, conversation.get("name")),
        dates=dates,
    )


def _claude_node(message: dict[str, Any], parent: str) -> _Node:
    sender = text_of(message.get("sender")).strip().lower()
    role = "user" if sender == "human" else sender or "none"
    blocks = list(objects_in(message.get("content")))
    # `text` repeats the blocks, with thinking and placeholders for tool calls mixed in.
    texts = [text_of(block.get("text")) for block in blocks if block.get("type") == "text"]
    if not any(texts) and all(block.get("type") == "text" for block in blocks):
        texts = [text_of(message.get("text"))]
    for attachment in objects_in(message.get("attachments")):
        if extracted := text_of(attachment.get("extractedcontent")):
            texts.append(f"[Attachment: {text_of(attachment.get('filename'))}]\n{extracted}")
    text = "\n\n".join(filter(None, texts))
    return _Node(parent, role, text, message.get("createdat"), role in ("user", "assistant"))


def _titled(place: str, title: object) -> str:
    return f"{place}, {text_of(title)[:60]!r}" if text_of(title) else place


def _read_tree(
    nodes: dict[str, _Node],
    *,
    leaf: str,
    thread_id: str,
    started: object,
    place: str,
    dates: DateReader,
) -> Iterator[Entry | Skipped]:
    moments = {key: _date_or_none(node.date, dates) for key, node in nodes.items()}
    branch = _branch(nodes, leaf if leaf in nodes else _latest_leaf(nodes, moments))
    for key, node in nodes.items():
        if node.role and key not in branch:
            yield Skipped(place, "replaced by an edit or a regeneration", by_design=True)
    moment = _date_or_none(started, dates)
    for key, node in branch.items():
        # A message without a date takes that of the one before it.
        moment = moments[key] or moment
        if not node.role:
            continue
        if node.role not in ROLES:
            yield Skipped(place, unknown_role(node.role))
        elif not node.shown:
            yield Skipped(place, _NOT_SHOWN, by_design=True)
        elif not node.text.strip():
            yield Skipped(place, "no text", by_design=True)
        else:
            message = Message(role=node.role, content=node.text, source_id=key)
            if moment:
                message.created_at.FromDatetime(moment)
            yield Entry(place, thread_id, message)


def _date_or_none(value: object, dates: DateReader) -> datetime | None:
    try:
        return dates.read(value)
    except ValueError:
        return None


def _latest_leaf(nodes: dict[str, _Node], moments: dict[str, datetime | None]) -> str:
    parents = {node.parent for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents] or list(nodes)
    times = {key: moment.timestamp() for key, moment in moments.items() if moment}
    return max(reversed(leaves), key=lambda key: times.get(key, 0), default="")


def _branch(nodes: dict[str, _Node], leaf: str) -> dict[str, _Node]:
    """The nodes from the root to `leaf`. A missing parent or a cycle ends the climb."""
    climbed: dict[str, _Node] = {}
    while leaf in nodes and leaf not in climbed:
        climbed[leaf] = nodes[leaf]
        leaf = nodes[leaf].parent
    return dict(reversed(climbed.items()))
