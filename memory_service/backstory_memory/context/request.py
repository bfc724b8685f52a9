"""A request for a context, and what its unset fields mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from backstory.v1.context_pb2 import AssembleContextRequest, SummaryOptions
from backstory.v1.message_pb2 import Message
from backstory_memory.context.window import Entry
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.storage.owners import Owner

_DEFAULT_BUDGET = 4096


@dataclass(frozen=True, slots=True)
class ChatTurn:
    """How a chat turn's context differs: its messages are in the thread already."""

    thread_id: str
    # The new turn, as it was typed.
    entries: Sequence[Entry]
    # The window ends before this depth of the thread.
    before_depth: int
    # The request's messages that are stored, by their seq, without redaction.
    sent: Mapping[int, Message]
    # Resent messages that come before the turn and are not stored.
    unstored: Sequence[Entry]
    # None when the thread must not be folded.
    summary: SummaryOptions | None


@dataclass(frozen=True, slots=True)
class Assembly:
    """What every step of assembling one context is given."""

    owner: Owner
    request: AssembleContextRequest
    tokenizer: Tokenizer
    chat: ChatTurn | None = None

    @property
    def thread_id(self) -> str:
        return self.chat.thread_id if self.chat else self.request.thread_id


def budget_of(request: AssembleContextRequest) -> int:
    return request.token_budget or _DEFAULT_BUDGET


def largest_window(request: AssembleContextRequest) -> int:
    """In tokens, before any other section has taken its share."""
    budget = budget_of(request)
    return min(request.max_window_tokens or budget, budget)


def wants_recall(request: AssembleContextRequest) -> bool:
    return request.recall.max_tokens > 0 or not request.recall.HasField("max_tokens")


def time_of(request: AssembleContextRequest) -> datetime | None:
    """The new turn's `created_at`. The turn begins at the last user message."""
    for message in reversed(request.messages):
        if message.HasField("created_at"):
            return message.created_at.ToDatetime(UTC)
        if message.role == "user":
            break
    return None
