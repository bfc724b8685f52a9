"""Chooses the stretch of a thread's latest messages that a prompt shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from backstory.blocks import empty_calls, replace_results
from backstory.v1.message_pb2 import Message
from backstory_memory.language.hiding import PLACEHOLDER, Range, with_placeholders
from backstory_memory.language.references import reference, summarise
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.messages import StoredMessage, window_bytes
from backstory_memory.tokens.tokenizer import Tokenizer


@dataclass(slots=True)
class Entry:
    """A message on its way into a prompt. It has an id if it is stored, or about to be."""

    message: Message
    seq: int | None = None
    depth: int | None = None
    # Where it starts along its thread, on the scale of `chain_bytes`.
    offset: int | None = None
    reference_summary: str | None = None
    is_reference: bool = False
    # Set when it is first counted. A layout asks several times, always with one tokenizer.
    tokens: int = field(default=0, init=False, compare=False)

    @classmethod
    def of(cls, stored: StoredMessage) -> "Entry":
        offset = stored.chain_bytes - window_bytes(stored.message, stored.reference_summary)
        return cls(stored.message, stored.seq, stored.depth, offset, stored.reference_summary)

    def without(self, forgotten: Sequence[Range]) -> "Entry":
        if not forgotten:
            return self
        entry = self.with_content(with_placeholders(self.message.content, forgotten))
        if TOOL_CALLS in forgotten:
            empty_calls(entry.message)
            replace_results(entry.message, PLACEHOLDER)
        # Reasoning may put what was forgotten in any words, so none of it is kept.
        for call in entry.message.tool_calls:
            call.ClearField("provider_message_fields")
        # A reference quotes its message's opening.
        return replace(entry, reference_summary=self.reference_summary and "partly forgotten")

    def as_reference(self) -> "Entry":
        if self.is_reference or not self.message.id:
            return self
        summary = self.reference_summary or summarise(self.message.content)
        return replace(self.with_content(reference(self.message.id, summary)), is_reference=True)

    def with_content(self, content: str) -> "Entry":
        message = Message()
        message.CopyFrom(self.message)
        message.content = content
        return replace(self, message=message)


# Messages that are kept or dropped together: one message, or tool calls with their results.
Group = list[Entry]


def group_history(history: Sequence[Entry]) -> list[Group]:
    """Models refuse a call without its result and the reverse, so those are left out."""
    groups: list[Group] = []
    for entry in history:
        if entry.message.role == "tool" and groups and groups[-1][0].message.tool_calls:
            groups[-1].append(entry)
        else:
            groups.append([entry.as_reference() if entry.reference_summary else entry])
    return [group for group in map(_complete, groups) if group]


def _complete(group: Group) -> Group:
    first, *results = group
    message = first.message
    if message.role == "tool":
        # One that names no call was stored as plain output, by a caller that keeps no calls.
        return [] if message.tool_call_id else group
    if not message.tool_calls:
        return group if message.content or message.parts else []
    asked = {call.id for call in message.tool_calls}
    results = [entry for entry in results if entry.message.tool_call_id in asked]
    answered = {entry.message.tool_call_id for entry in results}
    if answered != asked:
        first = first.with_content(message.content)
        del first.message.tool_calls[:]
        first.message.tool_calls.extend(c for c in message.tool_calls if c.id in answered)
    if not results:
        return [first] if message.content else []
    return [
        first,
        *(entry.as_reference() if entry.reference_summary else entry for entry in results),
    ]


def count_entries(entries: Sequence[Entry], tokenizer: Tokenizer) -> int:
    total = 0
    for entry in entries:
        entry.tokens = entry.tokens or tokenizer.count_message(entry.message)
        total += entry.tokens
    return total


def choose_window(
    groups: Sequence[Group], tokenizer: Tokenizer, max_tokens: int, *, is_whole: bool
) -> tuple[list[Entry], bool]:
    """The latest groups that fit, and whether they are the whole thread."""
    fitting: list[Group] = []
    room = max_tokens
    for group in reversed(groups):
        if (tokens := count_entries(group, tokenizer)) > max_tokens:
            # It could never be shown whole, and would hide everything before it.
            group = [_shorter(entry, tokenizer) for entry in group]
            tokens = count_entries(group, tokenizer)
        if tokens > room:
            break
        fitting.insert(0, group)
        room -= tokens
    is_whole = is_whole and len(fitting) == len(groups)
    kept = fitting if is_whole else fitting[_steady_start(fitting) :]
    return [entry for group in kept for entry in group], is_whole


def _shorter(entry: Entry, tokenizer: Tokenizer) -> Entry:
    return min(entry, entry.as_reference(), key=lambda e: tokenizer.count(e.message.content))


def _steady_start(fitting: Sequence[Group]) -> int:
    """Where a full window starts, so that it drops about a quarter at once and then stays put.

    A start that moved on every turn would void the model's prefix cache on every turn. The start
    is the next round offset along the thread, which every replica finds without sharing state.
    """
    offsets = [group[0].offset for group in fitting if group[0].offset is not None]
    if len(offsets) < 4:
        return 0
    step = 1 << max(((offsets[-1] - offsets[0]) // 3).bit_length() - 1, 0)
    boundary = -(-offsets[0] // step) * step
    starts = [i for i, offset in enumerate(offsets[: len(offsets) // 2 + 1]) if offset >= boundary]
    return next((i for i in starts if fitting[i][0].message.role == "user"), min(starts, default=0))
