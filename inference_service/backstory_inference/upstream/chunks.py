"""Reads the chunks of a streamed chat completion."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from backstory.nesting import MAX_STRUCT_DEPTH, is_deeper
from backstory.v1.inference_pb2 import GenerateResponse
from backstory.v1.message_pb2 import ToolCall, Usage
from backstory_inference.answer import AnswerParser, new_tool_call
from backstory_inference.upstream.client import Json

# Any other field is the provider's own, and is kept for it to have back.
_OF_A_DELTA = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "index"}
_OF_A_CALL = {"index", "id", "type", "function"}
# Providers have finish reasons of their own. Any that matches none of these ends a whole answer.
_FAILED = re.compile("error|abort|insufficient|malformed", re.IGNORECASE)
_FILTERED = re.compile("filter|refusal|safety|sensitive|recitation", re.IGNORECASE)
_TOO_LONG = re.compile("length|max_tokens|window|repetition", re.IGNORECASE)


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: str = ""
    provider_fields: Json = field(default_factory=dict)


class ChunkReader:
    def __init__(self) -> None:
        # Some servers leave the reasoning in the text.
        self._parser = AnswerParser()
        self._calls: list[_Call] = []
        self._latest: dict[int | None, _Call] = {}
        self._provider_fields: Json = {}
        # In the provider's own word.
        self.reason = ""
        self.usage = Usage()
        # The bytes that the model has written.
        self.size = 0

    @property
    def has_failed(self) -> bool:
        return bool(_FAILED.search(self.reason))

    def read(self, chunk: Json) -> list[GenerateResponse]:
        if usage := chunk.get("usage"):
            read = usage.get("prompt_tokens") or 0
            # Gemini counts its reasoning only in the total.
            rest = (usage.get("total_tokens") or 0) - read
            self.usage = Usage(
                prompt_tokens=read,
                completion_tokens=max(usage.get("completion_tokens") or 0, rest),
                cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            )
        choice = (chunk.get("choices") or [{}])[0]
        self.reason = str(choice.get("finish_reason") or self.reason)
        delta = choice.get("delta") or {}
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        _gather(self._provider_fields, delta, _OF_A_DELTA)
        reasoning = delta.get("reasoning_content") or delta.get("reasoning") or ""
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            # Mistral's reasoning models send parts, of thinking and of text.
            reasoning += "".join(_text_of(part.get("thinking") or ()) for part in text)
            text = _text_of(text)
        self.size += len((reasoning + text).encode())
        events = [GenerateResponse(reasoning=reasoning)] if reasoning else []
        return events + self._parser.feed(text)

    def finish(self, usage: Usage) -> list[GenerateResponse]:
        calls: list[ToolCall] = []
        if _FILTERED.search(self.reason):
            reason, whole = "content_filter", []
        elif _TOO_LONG.search(self.reason):
            reason, whole = "length", self._calls[:-1]
        else:
            reason, whole = "stop", self._calls
        for written in whole:
            call = new_tool_call(written.name, written.arguments or "{}", written.id)
            if written.provider_fields:
                call.provider_fields.update(_storable(written.provider_fields))
            if self._provider_fields and not calls:
                call.provider_message_fields.update(_storable(self._provider_fields))
            calls.append(call)
        reason = "tool_calls" if calls else reason
        return [
            *self._parser.finish(),
            *(GenerateResponse(tool_call=call) for call in calls),
            GenerateResponse(finish=GenerateResponse.Finish(reason=reason, usage=usage)),
        ]

    def _add_to_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call_id, name = piece.get("id") or "", function.get("name") or ""
        call = self._latest.get(piece.get("index"))
        # Gemini gives parallel calls one index, and some servers give them none.
        if not call or (call.id != call_id if call.id and call_id else name and _is_whole(call)):
            call = self._latest[piece.get("index")] = _Call()
            self._calls.append(call)
        # Joining with text also refuses what isn't text.
        call.id = call.id or "" + call_id
        call.name = call.name or "" + name
        call.arguments += function.get("arguments") or ""
        self.size += len(name + (function.get("arguments") or ""))
        _gather(call.provider_fields, piece, _OF_A_CALL)


def _text_of(parts: Iterable[Json]) -> str:
    return "".join(part.get("text") or "" for part in parts)


def _is_whole(call: _Call) -> bool:
    try:
        json.loads(call.arguments)
    except (ValueError, RecursionError):
        return False
    return True


def _gather(fields: Json, piece: Json, known: set[str]) -> None:
    """Text and lists arrive in pieces, as an answer does."""
    for name in piece.keys() - known:
        value, earlier = piece[name], fields.get(name)
        if isinstance(value, str | list) and type(earlier) is type(value):
            fields[name] += value
        elif value is not None:
            fields[name] = value


def _storable(fields: Json) -> Json:
    """Without what Postgres or protobuf would refuse, which would lose the whole answer."""
    if is_deeper(fields, MAX_STRUCT_DEPTH):
        return {}
    text = json.dumps(fields, ensure_ascii=False).encode(errors="replace").decode()
    # Escaped backslashes go first, so that what follows one isn't taken for an escape.
    text = text.replace("\\\\", "\\u005c").replace("\\u0000", "")
    return dict(json.loads(text, parse_constant=str, parse_int=float))
