"""Removes from a message what must not be stored. Everything else is kept byte for byte."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import prometheus_client
from google.protobuf.struct_pb2 import Struct
from pydantic import Field

from backstory.messages import to_dict
from backstory.serving.settings import Settings
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.text import sealing, sensitive

_PLACEHOLDERS = {
    "secrets": "[REDACTED_SECRET]",
    "card_numbers": "[REDACTED_CARD]",
    "ssns": "[REDACTED_SSN]",
    "phone_numbers": sealing.PLACEHOLDER,
}
_KINDS = [field.name for field in Redaction.DESCRIPTOR.fields]
_JSON_SCALAR = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"|-?[0-9][0-9.eE+-]*')
# These fields of a content block are left alone: they are media, or a provider needs them exact.
_OPAQUE = {
    *("type", "id", "tool_use_id", "call_id", "signature", "encrypted_content", "encrypted_index"),
    *("data", "url", "image_url", "input_audio", "file", "file_data", "file_id", "file_url"),
}
_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>(?s:.*?)(?:</\1>\s*|\Z)")
# Some chat templates open the block themselves, so the answer only closes it.
_CLOSING_TAG = re.compile(r"(?<![`'\" ])</(?:think|thinking|reasoning)>\n\s*")
_MENTION = re.compile(r"```|</?(?:think|thinking|reasoning)>")

# Where a text starts and ends, and what takes its place.
_Edit = tuple[int, int, str]

_REDACTIONS = prometheus_client.Counter(
    "backstory_memory_redactions", "Texts removed from incoming messages.", ["kind"]
)
NOTHING_REDACTED = Redaction(**dict.fromkeys(_KINDS, False))


class RedactionSettings(Settings):
    redaction: bool = Field(
        True, description="Off: nothing is redacted, unless a preset or a request asks for it."
    )
    redact_phone_numbers: bool | None = Field(
        None,
        description="Unset: phone numbers are stored sealed, and come back to their own user. "
        "On: they are destroyed. Off: they are stored as they are.",
    )
    redact_ssns: bool = Field(True, description="Redact US social security numbers.")
    redact_card_numbers: bool = Field(True, description="Redact payment card numbers.")
    redact_secrets: bool = Field(True, description="Redact API keys, tokens and private keys.")
    redact_thinking: bool = Field(
        True, description="Drop the `<think>` block that opens an answer."
    )
    redact_system_prompts: bool = Field(True, description="Store system messages without text.")


class _Taking(NamedTuple):
    kinds: Collection[str]
    counts: Counter[str]
    # With a key, phone numbers are sealed and not destroyed.
    key: bytes | None


class Redactor:
    def __init__(self, settings: RedactionSettings) -> None:
        self._defaults = {
            kind: settings.redaction and getattr(settings, f"redact_{kind}") for kind in _KINDS
        }
        for kind in _KINDS:
            _REDACTIONS.labels(kind)

    def clean(
        self, message: Message, redaction: Redaction, key: bytes
    ) -> tuple[Message, Counter[str]]:
        """A cleaned copy, and how many texts of each kind it lost."""
        cleaned, counts = self.without_counting(message, redaction, key)
        count_redactions(counts)
        return cleaned, counts

    def without_counting(
        self, message: Message, redaction: Redaction, key: bytes | None = None
    ) -> tuple[Message, Counter[str]]:
        """For a worker process, whose metrics nobody reads."""
        chosen = self._defaults | {field.name: on for field, on in redaction.ListFields()}
        kinds = {kind for kind, on in chosen.items() if on is not False}
        cleaned, counts = Message(), Counter[str]()
        cleaned.CopyFrom(message)
        taking = _Taking(kinds, counts, None if chosen["phone_numbers"] else key)

        if "system_prompts" in kinds and message.role == "system" and message.content:
            cleaned.content = ""
            counts["system_prompts"] = 1
        if "thinking" in kinds and message.role == "assistant":
            cleaned.content, counts["thinking"] = _drop_thinking(cleaned.content)
        cleaned.content = _redact(cleaned.content, taking)
        for call in cleaned.tool_calls:
            if call.function.arguments:
                call.function.arguments = _redact(call.function.arguments, taking)
            # Reasoning may repeat what the user typed.
            for fields in (call.provider_fields, call.provider_message_fields):
                _redact_struct(fields, taking)
        for part in cleaned.parts:
            _redact_block(part, taking)

        return cleaned, +counts


def count_redactions(counts: Counter[str]) -> None:
    for kind, count in counts.items():
        _REDACTIONS.labels(kind).inc(count)


def _redact(text: str, taking: _Taking) -> str:
    edits = []
    for start, end, kind in sensitive.find(text, taking.kinds):
        if kind == "phone_numbers" and taking.key:
            edits.append((start, end, sealing.seal(taking.key, text[start:end])))
        else:
            edits.append((start, end, _PLACEHOLDERS[kind]))
            taking.counts[kind] += 1
    if not edits:
        return text
    pieces, copied = [], 0
    for start, end, placeholder in _within_scalars(text, edits) if _is_json(text) else edits:
        pieces += [text[copied:start], placeholder]
        copied = end
    return "".join([*pieces, text[copied:]])


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text, parse_int=str), dict | list)
    except (ValueError, RecursionError):
        return False


def _within_scalars(document: str, edits: Sequence[_Edit]) -> Iterator[_Edit]:
    """Keeps a document valid: an edit stays inside its string, and a number becomes a string."""
    first = 0
    for scalar in _JSON_SCALAR.finditer(document):
        while edits[first][1] <= scalar.start():
            if (first := first + 1) == len(edits):
                return
        for index in range(first, len(edits)):
            start, end, placeholder = edits[index]
            if start >= scalar.end():
                break
            if not scalar[0].startswith('"'):
                yield *scalar.span(), f'"{placeholder}"'
                break
            start, end = max(start, scalar.start() + 1), min(end, scalar.end() - 1)
            if start < end:
                yield start, end, placeholder


def _redact_struct(struct: Struct, taking: _Taking) -> None:
    """Reads it as one document, since a key says what its value is."""
    if struct.fields:
        document = json.dumps(to_dict(struct), sort_keys=True)
        if (cleaned := _redact(document, taking)) != document:
            struct.Clear()
            struct.update(json.loads(cleaned))


def _redact_block(block: Struct, taking: _Taking) -> None:
    """Redacts every text of a content block, whatever its type, and the blocks inside it."""
    # A plain-text document keeps its text where other sources keep base64.
    is_text = "type" in block and block["type"] == "text"
    for key, field in block.fields.items():
        if key in _OPAQUE and not (key == "data" and is_text):
            continue
        if key == "input" and field.HasField("struct_value"):
            _redact_struct(field.struct_value, taking)
            continue
        for value in field.list_value.values or [field]:
            if value.string_value:
                value.string_value = _redact(value.string_value, taking)
            elif value.HasField("struct_value"):
                _redact_block(value.struct_value, taking)


def _drop_thinking(text: str) -> tuple[str, int]:
    """Only what opens the answer. A tag that comes later is being talked about."""
    position = dropped = 0
    if (closing := _CLOSING_TAG.search(text)) and not _MENTION.search(text, 0, closing.start()):
        position, dropped = closing.end(), 1
    while block := _THINKING.match(text, position):
        position, dropped = block.end(), dropped + 1
    return text[position:], dropped
