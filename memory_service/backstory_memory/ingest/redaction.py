"""Removes from a message what must not be stored. Everything else is kept byte for byte."""

import json
import re
from collections import Counter
from collections.abc import Collection

import prometheus_client
from pydantic import Field

from backstory.messages import to_dict
from backstory.serving.settings import Settings
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.ingest import sensitive

# By the field names of `Redaction`. Secrets go first, since one can hold what looks like a number.
_DETECTORS = {
    "secrets": ("[REDACTED_SECRET]", sensitive.SECRETS),
    "card_numbers": ("[REDACTED_CARD]", sensitive.CARD_NUMBERS),
    "ssns": ("[REDACTED_SSN]", sensitive.SSNS),
    "phone_numbers": ("[REDACTED_PHONE]", sensitive.PHONE_NUMBERS),
}
_KINDS = [field.name for field in Redaction.DESCRIPTOR.fields]
_SEVEN_DIGITS = re.compile(r"[0-9](?:[^0-9a-z]{0,2}[0-9]){6}")
_JSON_SCALAR = re.compile(r'("(?>(?:[^"\\]++|\\.)*)")(\s*+:)?|-?[0-9][0-9.eE+-]*')
_THINKING_TAG = re.compile(r"```|<(/?)(think|thinking|reasoning)>")
_QUOTING = re.compile(r"(?:[`'\"]|</?[a-z]*)\Z")
_SPACE = re.compile(r"\s*")

_REDACTIONS = prometheus_client.Counter(
    "backstory_memory_redactions", "Texts removed from incoming messages.", ["kind"]
)


class RedactionSettings(Settings):
    redaction: bool = Field(
        True, description="Off: nothing is redacted, unless a preset or a request asks for it."
    )
    redact_phone_numbers: bool = Field(True, description="Redact phone numbers before storage.")
    redact_ssns: bool = Field(True, description="Redact US social security numbers.")
    redact_card_numbers: bool = Field(True, description="Redact payment card numbers.")
    redact_secrets: bool = Field(True, description="Redact API keys, tokens and private keys.")
    redact_thinking: bool = Field(True, description="Drop `<think>` blocks from answers.")
    redact_system_prompts: bool = Field(True, description="Store system messages without text.")


class Redactor:
    def __init__(self, settings: RedactionSettings) -> None:
        self._defaults = {
            kind: settings.redaction and getattr(settings, f"redact_{kind}") for kind in _KINDS
        }
        for kind in _KINDS:
            _REDACTIONS.labels(kind)

    def clean(self, message: Message, redaction: Redaction) -> tuple[Message, Counter[str]]:
        """A cleaned copy, and how many texts of each kind it lost."""
        chosen = self._defaults | {field.name: on for field, on in redaction.ListFields()}
        kinds = {kind for kind, on in chosen.items() if on}
        cleaned, counts = Message(), Counter[str]()
        cleaned.CopyFrom(message)

        if "system_prompts" in kinds and message.role == "system" and message.content:
            cleaned.content = ""
            counts["system_prompts"] = 1
        if "thinking" in kinds and message.role == "assistant":
            cleaned.content, counts["thinking"] = _drop_thinking(cleaned.content)
        cleaned.content = _redact(cleaned.content, kinds, counts)
        for call in cleaned.tool_calls:
            if call.function.arguments:
                call.function.arguments = _redact_json(call.function.arguments, kinds, counts)
            # Reasoning may repeat what the user typed.
            for struct in (call.provider_fields, call.provider_message_fields):
                if struct.fields:
                    struct.update(
                        json.loads(_redact_json(json.dumps(to_dict(struct)), kinds, counts))
                    )

        counts = +counts
        for kind, count in counts.items():
            _REDACTIONS.labels(kind).inc(count)
        return cleaned, counts


def _redact(text: str, kinds: Collection[str], counts: Counter[str]) -> str:
    has_number = _SEVEN_DIGITS.search(text) is not None
    for kind, (placeholder, detectors) in _DETECTORS.items():
        if kind in kinds and (has_number or kind == "secrets"):
            for detector in detectors:
                text, found = detector.redact(text, placeholder)
                counts[kind] += found
    return text


def _redact_json(document: str, kinds: Collection[str], counts: Counter[str]) -> str:
    """Works on one string or number at a time, so that the document stays valid."""
    try:
        json.loads(document, parse_int=str)
    except (ValueError, RecursionError):
        return _redact(document, kinds, counts)
    label = ""

    def redact_scalar(match: re.Match[str]) -> str:
        nonlocal label
        text: str = json.loads(match[1]) if match[1] else match[0]
        # A value is read after its key, which may say what it is: `"phone": "5550134"`.
        if match[2]:
            label, cleaned = re.sub(r"[^A-Za-z]", " ", text[-32:]), _redact(text, kinds, counts)
        else:
            cleaned = _redact(f"{label}: {text}", kinds, counts).partition(": ")[2]
        if cleaned == text:
            return match[0]
        # A lone surrogate can only be written as an escape.
        literal = json.dumps(cleaned, ensure_ascii=False).encode(errors="backslashreplace").decode()
        return literal + (match[2] or "")

    return _JSON_SCALAR.sub(redact_scalar, document)


def _drop_thinking(text: str) -> tuple[str, int]:
    """Tags that are quoted, or in a block of code, are being talked about, and stay."""
    kept: list[str] = []
    copied = position = dropped = 0
    in_code = mentioned = False
    never_closed: set[str] = set()
    while tag := _THINKING_TAG.search(text, position):
        start, position = tag.span()
        is_closing, name = tag.groups()
        if not name:
            in_code = not in_code
        elif in_code or _QUOTING.search(text, max(start - 12, copied), start):
            mentioned = True
        elif is_closing:
            # Some chat templates open the block themselves, so the answer only closes it.
            if not mentioned and text.startswith("\n", position):
                kept, dropped = [], dropped + 1
                copied = position = _after_space(text, position)
        elif name not in never_closed and (end := text.find(f"</{name}>", position)) >= 0:
            kept.append(text[copied:start])
            dropped += 1
            copied = position = _after_space(text, end + len(f"</{name}>"))
        elif not mentioned and not "".join([*kept, text[copied:start]]).strip():
            return "", dropped + 1  # cut off while thinking
        else:
            never_closed.add(name)
            mentioned = True
    return "".join([*kept, text[copied:]]), dropped


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
