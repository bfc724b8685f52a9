"""Reads a conversation that is a tree, of which the branch last shown is kept."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from backstory.importers.dates import DateReader
from backstory.importers.entries import Entry, Skipped, holds_words, unknown_role
from backstory.messages import ROLES
from backstory.storable import text_of
from backstory.v1.message_pb2 import Message

_NOT_SHOWN = "system, tool or reasoning text that the chat didn't show"


@dataclass(frozen=True)
class Node:
    parent: str
    role: str = ""
    text: str = ""
    date: object = None
    shown: bool = True
    has_unread_words: bool = False


def checked(node: Node, message: object) -> Node:
    """Notes whether a message that gave no text has words all the same."""
    return replace(node, has_unread_words=not node.text.strip() and holds_words(message))


def spoken(parent: object, sender: object, text: str, date: object) -> Node:
    role = text_of(sender).strip().lower() or "none"
    role = "user" if role == "human" else role
    return Node(text_of(parent), role, text, date, role in ("user", "assistant"))


def linked(listed: Sequence[tuple[object, Node]]) -> dict[str, Node]:
    """Nodes by their ids. If none names another as its parent, the list's order is the chain."""
    ids = [text_of(key) or f"#{number}" for number, (key, _) in enumerate(listed)]
    nodes = [node for _, node in listed]
    if {node.parent for node in nodes}.isdisjoint(ids):
        nodes = [replace(node, parent=key) for node, key in zip(nodes, ["", *ids], strict=False)]
    return dict(zip(ids, nodes, strict=True))


def titled(place: str, title: object) -> str:
    return f"{place}, {text_of(title)[:60]!r}" if text_of(title) else place


def read_tree(
    nodes: dict[str, Node],
    *,
    leaf: str,
    thread_id: str,
    started: object,
    place: str,
    dates: DateReader,
) -> Iterator[Entry | Skipped]:
    moments = {key: _date_or_none(node.date, dates) for key, node in nodes.items()}
    branch = _branch(nodes, leaf if leaf in nodes else _latest_leaf(nodes, moments))
    connected = _connected(nodes, branch)
    for key, node in nodes.items():
        if not node.role or key in branch:
            continue
        if key in connected or not (node.shown and node.text.strip()):
            yield Skipped(place, "replaced by an edit or a regeneration", by_design=True)
        else:
            yield Skipped(place, "the file lacks the message that links it to its conversation")
    moment = _date_or_none(started, dates)
    for key, node in branch.items():
        # A message without a date takes that of the one before it.
        moment = moments[key] or moment
        if not (node.role or node.text.strip()):
            continue
        if node.role not in ROLES:
            yield Skipped(place, unknown_role(node.role))
        elif not node.shown:
            yield Skipped(place, _NOT_SHOWN, by_design=True)
        elif node.has_unread_words:
            yield Skipped(place, "its text is in a form that this version doesn't read")
        elif not node.text.strip():
            yield Skipped(place, "no text", by_design=True)
        else:
            message = Message(role=node.role, content=node.text, source_id=key)
            if moment:
                message.created_at.FromDatetime(moment)
            yield Entry(place, thread_id, message, is_whole=True)


def _date_or_none(value: object, dates: DateReader) -> datetime | None:
    try:
        return dates.read(value)
    except ValueError:
        return None


def _latest_leaf(nodes: dict[str, Node], moments: dict[str, datetime | None]) -> str:
    parents = {node.parent for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents] or list(nodes)
    times = {key: moment.timestamp() for key, moment in moments.items() if moment}
    return max(reversed(leaves), key=lambda key: times.get(key, 0), default="")


def _connected(nodes: dict[str, Node], branch: dict[str, Node]) -> set[str]:
    """The nodes that descend from where the branch begins."""
    children = defaultdict(list)
    for key, node in nodes.items():
        children[node.parent].append(key)
    found = [node.parent for node in branch.values()][:1]
    for key in found:  # it grows by each one's children
        found += children.pop(key, [])
    return set(found)


def _branch(nodes: dict[str, Node], leaf: str) -> dict[str, Node]:
    """The nodes from the root to `leaf`. A missing parent or a cycle ends the climb."""
    climbed: dict[str, Node] = {}
    while leaf in nodes and leaf not in climbed:
        climbed[leaf] = nodes[leaf]
        leaf = nodes[leaf].parent
    return dict(reversed(climbed.items()))
