"""The file of labelled conversations: JSON Lines, a conversation on each."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from backstory.decoding import as_text
from backstory.errors import InvalidArgument


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _listed(piece: object) -> object:
    return piece if isinstance(piece, list) else [piece]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class LabelledMessage(_Strict):
    id: str
    thread_id: str = "main"
    role: Literal["user", "assistant", "tool"]
    name: str = ""
    content: str
    created_at: Annotated[datetime, AfterValidator(_in_utc)]


class LabelledQuestion(_Strict):
    question: str = Field(min_length=1)
    # The messages that answer it: each an id, or a list of ids of which any one will do.
    evidence: list[Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]] = Field(
        min_length=1
    )
    # The last message that had been said when it was asked. Empty for all of them.
    after: str = ""
    # The thread that it continues, and its "now".
    thread_id: str = ""
    asked_at: Annotated[datetime, AfterValidator(_in_utc)] | None = None


class Conversation(_Strict):
    messages: list[LabelledMessage] = Field(min_length=1)
    questions: Sequence[LabelledQuestion] = Field(min_length=1)

    @model_validator(mode="after")
    def _cited_messages_exist(self) -> Self:
        cited = {key for one in self.questions for piece in one.evidence for key in piece}
        cited |= {one.after for one in self.questions if one.after}
        if unknown := cited - {message.id for message in self.messages}:
            raise ValueError(f"a question cites {min(unknown)!r}, which is the id of no message")
        return self

    def in_order(self) -> Iterator[tuple[slice, LabelledQuestion]]:
        """Each question, with the messages that were said since the one before it."""
        ends = {message.id: end for end, message in enumerate(self.messages, 1)}
        ends[""], start = len(self.messages), 0
        for question in sorted(self.questions, key=lambda one: ends[one.after]):
            yield slice(start, start := ends[question.after]), question


def read_conversations(path: Path) -> list[Conversation]:
    try:
        with path.open("rb") as binary:
            lines = list(as_text(binary))
    except UnicodeError:
        raise InvalidArgument("BAD_LABELS", f"{path} is not UTF-8; save it so") from None
    conversations = []
    for number, line in enumerate(filter(str.strip, lines), 1):
        try:
            conversations.append(Conversation.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidArgument(
                "BAD_LABELS",
                f"{path}, conversation {number}, {'.'.join(map(str, first['loc'])) or 'as a whole'}"
                f": {first['msg']}; docs/recall.md gives the format",
            ) from None
    return conversations
