"""When a thread is folded, and where the cut falls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import Field

from backstory.serving.settings import Settings
from backstory.v1.context_pb2 import SummaryOptions
from backstory.v1.message_pb2 import Message


class SummarySettings(Settings):
    summaries: bool = Field(
        True, description="Folds the older part of long threads into a summary."
    )
    summary_trigger: float = Field(
        0.9,
        gt=0,
        le=1,
        description="Folds when the unsummarised history fills this much of the window.",
    )
    summary_keep_messages: int = Field(
        10, ge=0, description="The latest messages, which a fold leaves as they are."
    )
    summary_max_tokens: int = Field(500, gt=0, description="The most tokens of a summary.")
    summary_window_tokens: int = Field(
        2048, ge=64, description="The window assumed for threads that are only appended to."
    )
    summary_wait_seconds: float = Field(
        3,
        ge=0,
        description="How long a chat turn waits for the model's summary before it extracts one. "
        "0 never asks the model for summaries.",
    )


@dataclass(frozen=True, slots=True)
class Limits:
    """The settings, worked out in tokens for one window."""

    trigger_tokens: int
    keep_messages: int
    keep_tokens: int
    max_tokens: int
    tokenizer: str

    @classmethod
    def of(
        cls, settings: SummarySettings, options: SummaryOptions, window_tokens: int, tokenizer: str
    ) -> Self:
        trigger = options.trigger if 0 < options.trigger <= 1 else settings.summary_trigger
        has_keep = options.HasField("keep_messages") and options.keep_messages >= 0
        max_tokens = options.max_tokens if options.max_tokens > 0 else settings.summary_max_tokens
        trigger_tokens = round(trigger * window_tokens)
        return cls(
            trigger_tokens=trigger_tokens,
            keep_messages=options.keep_messages if has_keep else settings.summary_keep_messages,
            # What is kept must stay well below the trigger, or every turn would fold.
            keep_tokens=min(window_tokens // 2, trigger_tokens * 3 // 5),
            max_tokens=min(max_tokens, window_tokens // 4),
            tokenizer=tokenizer,
        )

    @property
    def near_tokens(self) -> int:
        """From here on a fold is coming, and worth preparing."""
        return self.trigger_tokens * 3 // 4

    @property
    def batch_messages(self) -> int:
        """The most that one fold reads: enough to pass the trigger however short they are."""
        return min(max(self.trigger_tokens // 4, 256), 20_000)


def find_cut(messages: Sequence[Message], tokens: Sequence[int], limits: Limits) -> int:
    """How many of the messages to fold. A tool call and its results stay on one side."""
    cut, kept = len(messages), 0
    while cut and len(messages) - cut < limits.keep_messages:
        kept += tokens[cut - 1]
        if kept > limits.keep_tokens:
            break
        cut -= 1

    def is_boundary(at: int) -> bool:
        if at < len(messages):
            return messages[at].role != "tool"
        # Results may still follow.
        return bool(messages) and messages[-1].role != "tool" and not messages[-1].tool_calls

    later_then_earlier = (*range(cut, len(messages) + 1), *range(cut - 1, 0, -1))
    return next(filter(is_boundary, later_then_earlier), 0) if cut else 0
