"""Chooses the stretch of a thread's latest messages that a prompt shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from backstory.blocks import (
    answered_calls,
    calls_of,
    empty_calls,
    is_result,
    is_users,
    replace_media,
    replace_results,
    whole_text,
)
from backstory.v1.message_pb2 import Message
from backstory_memory.models.tokens.media import count_media
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.storage.calls import TOOL_CALLS
from backstory_memory.storage.messages import StoredMessage, window_bytes
from backstory_memory.text.hiding import PLACEHOLDER, Range, with_placeholders
from backstory_memory.text.references import reference, summarise

# Ordinary text has fewer.
CHARACTERS_PER_TOKEN = 6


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
    # It is large, and was read without its body.
    is_unread: bool = False
    # Set when it is first counted. A layout asks several times, always with one tokenizer.
    tokens: int = field(default=0, init=False, compare=False)

    @classmethod
    def of(cls, stored: StoredMessage) -> "Entry":
        offset = stored.chain_bytes - window_bytes(stored.message, stored.reference_summary)
        place = stored.seq, stored.depth, offset
        return cls(
            stored.message, *place, stored.reference_summary, is_unread=bool(stored.unread_length)
        )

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

    def as_sent(self, sent: Message | None) -> "Entry":
        """Without redaction, if this request holds the message. Its calls keep their stored ids."""
        if sent is None:
            return self
        entry = self.with_content(sent.content)
        del entry.message.parts[:]
        entry.message.parts.extend(sent.parts)
        for call, original in zip(entry.message.tool_calls, sent.tool_calls, strict=False):
            stored_id = call.id
            call.MergeFrom(original)
            call.id = stored_id
        return entry

    def as_reference(self) -> "Entry":
        if self.is_reference or not self.message.id:
            return self
        summary = self.reference_summary or summarise(whole_text(self.message))
        return replace(self.with_text(reference(self.message.id, summary)), is_reference=True)

    def with_text(self, text: str) -> "Entry":
        """In place of its content, or of its results if those are blocks."""
        in_blocks = self.message.role == "user" and answered_calls(self.message)
        entry = self.with_content("" if in_blocks and not self.message.content else text)
        replace_results(entry.message, text)
        return entry

    def is_longer(self, tokens: int, tokenizer: Tokenizer) -> bool:
        if self.is_unread or len(text := whole_text(self.message)) > tokens * CHARACTERS_PER_TOKEN:
            return True
        return len(text.encode()) > tokens and tokenizer.count(text) > tokens

    def with_content(self, content: str) -> "Entry":
        message = Message()
        message.CopyFrom(self.message)
        message.content = content
        return replace(self, message=message)


# Messages that are kept or dropped together: one message, or tool calls with their results.
Group = list[Entry]


def with_latest_media(history: Sequence[Entry], room: int) -> list[Entry]:
    """Pictures, sounds and files take at most `room`. The older ones give way to markers."""
    kept = []
    for entry in reversed(history):
        if (
            entry.message.parts
            and (cost := count_media(entry.message))
            and (room := room - cost) < 0
        ):
            entry = entry.with_content(entry.message.content)
            replace_media(entry.message)
        kept.append(entry)
    return kept[::-1]


def group_history(history: Sequence[Entry], tokenizer: Tokenizer, longest: int) -> list[Group]:
    """Models refuse a call without its result and the reverse, so those are left out.

    A message of more than `longest` tokens gives way to its reference.
    """
    groups: list[Group] = []
    for entry in history:
        if entry.is_longer(longest, tokenizer):
            entry = entry.as_reference()
        message = entry.message
        answers = message.role == "tool" or (message.parts and answered_calls(message))
        if answers and groups and calls_of(groups[-1][0].message):
            groups[-1].append(entry)
        else:
            groups.append([entry])
    return [group for group in map(_complete, groups) if group]


def _complete(group: Group) -> Group:
    first, *results = group
    message = first.message
    if is_result(message):
        # One that names no call was stored as plain output, by a caller that keeps no calls.
        return [] if answered_calls(message) else group
    if not message.tool_calls:
        return group if message.content or message.parts else []
    asked = {call.id for call in message.tool_calls}
    results = [entry for entry in results if entry.message.tool_call_id in asked]
    answered = {entry.message.tool_call_id for entry in results}
    if answered != asked:
        first = first.with_content(message.content)
        del first.message.tool_calls[:]
        first.message.tool_calls.extend(c for c in message.tool_calls if c.id in answered)
    return [first, *results] if results or message.content else []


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
    return min(entry, entry.as_reference(), key=lambda e: tokenizer.count_message(e.message))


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
    return next((i for i in starts if is_users(fitting[i][0].message)), min(starts, default=0))
