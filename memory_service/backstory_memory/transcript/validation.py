"""What a message must be, in order to be stored or shown to a model."""

from collections.abc import Sequence

from pydantic import Field

from backstory.errors import InvalidArgument
from backstory.messages import ROLES
from backstory.serving.limits import RequestLimits
from backstory.v1.message_pb2 import Message
from backstory_memory.arguments import check_length, check_struct, check_text, check_time


class MessageSettings(RequestLimits):
    max_message_bytes: int = Field(
        4 * 2**20, gt=0, description="The largest text of one message, tool calls included."
    )
    reference_tokens: int = Field(
        2000,
        gt=0,
        description="A message stands in a window as a `MemoryRef` if it is longer than this, "
        "and than a tenth of the window.",
    )
    storage_tiers: bool = Field(True, description="Compresses the older messages of each thread.")

    def longest_in_window(self, window_tokens: int) -> int:
        return max(self.reference_tokens, window_tokens // 10)


def check_messages(messages: Sequence[Message], settings: MessageSettings) -> None:
    for index, message in enumerate(messages):
        check_message(index, message, settings)


def check_message(index: int, message: Message, settings: MessageSettings) -> None:
    field, max_bytes = f"messages[{index}]", settings.max_message_bytes
    if message.role not in ROLES:
        raise InvalidArgument(
            "BAD_ROLE", f"{field}.role is {message.role[:40]!r}; use one of {', '.join(ROLES)}"
        )
    size = len(message.content.encode()) + sum(call.ByteSize() for call in message.tool_calls)
    if size > max_bytes:
        raise InvalidArgument(
            "MESSAGE_TOO_LARGE",
            f"{field} has {size} bytes, over the limit of {max_bytes}; "
            "split it, or raise BACKSTORY_MAX_MESSAGE_BYTES",
        )
    for name in ("name", "source_id"):
        check_length(f"{field}.{name}", getattr(message, name))
    if not 0 <= message.importance <= 1:
        raise InvalidArgument(
            "BAD_IMPORTANCE", f"{field}.importance is {message.importance}; give 0 to 1"
        )
    for name in ("content", "name", "tool_call_id", "source_id"):
        check_text(f"{field}.{name}", getattr(message, name))
    for call in message.tool_calls:
        for text in (call.id, call.type, call.function.name, call.function.arguments):
            check_text(f"{field}.tool_calls", text)
        for struct in (call.provider_fields, call.provider_message_fields):
            check_struct(f"{field}.tool_calls", struct)
    check_time(f"{field}.created_at", message.created_at)
    check_struct(f"{field}.metadata", message.metadata)
    for part in message.parts:
        check_struct(f"{field}.parts", part)
