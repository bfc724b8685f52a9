"""Reads the conversations, projects and memories of a Claude export."""

from collections.abc import Iterator
from typing import Any

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, fields_of, first_of, objects_in
from backstory.importers.trees import Node, checked, linked, read_tree, spoken, titled
from backstory.storable import text_of

# The tools whose input is text that Claude wrote for the user.
_WRITING_TOOLS = ("artifacts", "create_file", "str_replace")


def read_conversation(
    conversation: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    messages = objects_in(conversation["chatmessages"])
    return read_tree(
        linked([(message.get("uuid"), _node(message)) for message in messages]),
        leaf=text_of(conversation.get("currentleafmessageuuid")),
        thread_id=f"claude-{text_of(first_of(conversation, 'uuid', 'name'))}",
        started=conversation.get("createdat"),
        place=titled(place, conversation.get("name")),
        dates=dates,
    )


def _node(message: dict[str, Any]) -> Node:
    blocks = list(objects_in(message.get("content")))
    # `text` repeats the blocks, with thinking and placeholders for tool calls mixed in.
    texts = list(map(_text_of_block, blocks))
    if not any(texts) and all(block.get("type") == "text" for block in blocks):
        texts = [text_of(message.get("text"))]
    for attachment in objects_in(message.get("attachments")):
        texts.append(
            _under("Attachment", attachment.get("filename"), attachment.get("extractedcontent"))
        )
    text = "\n\n".join(filter(None, texts))
    parent, date = message.get("parentmessageuuid"), message.get("createdat")
    return checked(spoken(parent, message.get("sender"), text, date), message.get("content"))


def _text_of_block(block: dict[str, Any]) -> str:
    if block.get("type") == "tool_use" and block.get("name") in _WRITING_TOOLS:
        given = fields_of(block.get("input"))
        name = first_of(given, "title", "path", "id")
        whole = _under("Artifact", name, first_of(given, "content", "filetext"))
        return whole or _under("Artifact edit", name, given.get("newstr"))
    return text_of(block.get("text")) if block.get("type") in ("text", "voice_note") else ""


def _under(kind: str, name: object, text: object) -> str:
    return text_of(text) and f"[{kind}: {text_of(name)}]\n{text_of(text)}"


def is_project_or_memory(fields: dict[str, Any]) -> bool:
    is_memory = fields.keys() & {"conversationsmemory", "memoryfiles", "projectmemories"}
    return bool(is_memory) or fields.keys() >= {"uuid", "docs"}


def read_project_or_memory(
    fields: dict[str, Any], place: str, dates: DateReader
) -> Iterator[Entry | Skipped]:
    """Each text is a thread of its own, since they change apart from each other."""
    if fields.get("isstarterproject") is True:
        yield Skipped(place, "Claude's own example project", by_design=True)
        return
    owner = text_of(first_of(fields, "uuid", "accountuuid"))
    for key, node in (*_project_texts(fields), *_memory_texts(fields)):
        if node.text:
            yield from read_tree(
                {"text": node},
                leaf="text",
                thread_id=f"claude-{owner}-{text_of(key)}",
                started=fields.get("createdat"),
                place=titled(place, fields.get("name")),
                dates=dates,
            )


def _project_texts(project: dict[str, Any]) -> Iterator[tuple[object, Node]]:
    for field in ("description", "prompttemplate"):
        yield field, Node("", "user", _under("Project", project.get("name"), project.get(field)))
    for number, file in enumerate(objects_in(project.get("docs"))):
        text = _under("Attachment", file.get("filename"), file.get("content"))
        yield file.get("uuid") or number, Node("", "user", text, file.get("createdat"))


def _memory_texts(memory: dict[str, Any]) -> Iterator[tuple[object, Node]]:
    projects = memory.get("projectmemories")
    summaries = projects if isinstance(projects, dict) else {}
    for key, summary in {"conversations": memory.get("conversationsmemory"), **summaries}.items():
        yield key, Node("", "assistant", _under("Memory", key, summary))
    for file in objects_in(memory.get("memoryfiles")):
        text = _under("Memory", file.get("path"), file.get("content"))
        yield file.get("path"), Node("", "assistant", text, file.get("updatedat"))
