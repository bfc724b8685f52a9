"""The file of labelled conversations: JSON Lines, a conversation on each."""

import codecs
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from backstory.errors import InvalidArgument


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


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
    # The ids of the messages that answer it.
    evidence: list[str] = Field(min_length=1)


class Conversation(_Strict):
    messages: list[LabelledMessage] = Field(min_length=1)
    questions: list[LabelledQuestion] = Field(min_length=1)

    @model_validator(mode="after")
    def _evidence_exists(self) -> Self:
        cited = {key for question in self.questions for key in question.evidence}
        if unknown := cited - {message.id for message in self.messages}:
            raise ValueError(f"the evidence {min(unknown)!r} is the id of no message")
        return self


def read_conversations(path: Path) -> list[Conversation]:
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        lines = data.decode("utf-16" if is_utf16 else "utf-8-sig").replace("\r", "\n").split("\n")
    except UnicodeDecodeError:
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
