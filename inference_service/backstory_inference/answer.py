"""Splits what a model writes into reasoning, answer text and tool calls, as it arrives."""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto

from backstory.v1.inference_pb2 import GenerateResponse
from backstory.v1.message_pb2 import ToolCall
from backstory_inference.prompt.tools import CallFormat

THINK_OPEN = "<think>"
THINK_CLOSE = "</think>"

# Where a model has no opener for its calls, an answer that starts like this is one.
_BARE_CALL = '{"name"'


class _Part(Enum):
    UNDECIDED = auto()
    REASONING = auto()
    TEXT = auto()
    CALLS = auto()


class AnswerParser:
    """Holds back only what may yet turn out to be a marker or a stop string.

    With `calls_only`, the prompt already ends in the opener of a call.
    """

    def __init__(
        self,
        *,
        stops: Sequence[str] = (),
        in_reasoning: bool = False,
        call_format: CallFormat | None = None,
        tool_names: Collection[str] = (),
        calls_only: bool = False,
    ) -> None:
        self._stops = list(stops)
        self._format = call_format if tool_names else None
        self._opener = self._format.opener.strip() if self._format else ""
        self._tool_names = tool_names
        self._part = _Part.REASONING if in_reasoning else _Part.UNDECIDED
        if calls_only:
            self._part = _Part.CALLS
        self._may_reason = not in_reasoning
        self._held = ""
        self.stopped = False
        self.calls = 0

    @property
    def open_call(self) -> str:
        """The JSON of a call that has begun and not ended."""
        start = self._held.find("{") if self._part is _Part.CALLS else -1
        return self._held[start:] if start >= 0 else ""

    def feed(self, text: str) -> list[GenerateResponse]:
        events: list[GenerateResponse] = []
        self._held += text
        if self._part is _Part.UNDECIDED:
            self._decide()
        if self._part is _Part.REASONING:
            reasoning, marker = self._take_until([THINK_CLOSE])
            events += [GenerateResponse(reasoning=reasoning)] if reasoning else []
            if marker:
                self._part, self._may_reason = _Part.UNDECIDED, False
                self._held = self._held.removeprefix(marker)
                self._decide()
        if self._part is _Part.TEXT and not self.stopped:
            answer, marker = self._take_until(filter(None, [*self._stops, self._opener]))
            events += [GenerateResponse(text=answer)] if answer else []
            if marker in self._stops:
                self.stopped = True
            elif marker:
                self._part = _Part.CALLS
        while self._part is _Part.CALLS and (call := self._take_call()):
            events.append(GenerateResponse(tool_call=call))
        return events

    def finish(self) -> list[GenerateResponse]:
        """Gives up what was held back. What began as a call and never became one is text."""
        if self.stopped or self.calls or not self._held:
            return []
        if self._part is _Part.REASONING:
            return [GenerateResponse(reasoning=self._held)]
        return [GenerateResponse(text=self._held)]

    def _decide(self) -> None:
        start = self._held.lstrip()
        if not self._may_reason:
            self._held = start
        openings = {THINK_OPEN: _Part.REASONING} if self._may_reason else {}
        if self._format and not self._opener:
            openings[_BARE_CALL] = _Part.CALLS
        for opening, part in openings.items():
            if start.startswith(opening):
                self._part, self._held = part, start.removeprefix(THINK_OPEN)
                return
        if start and not any(opening.startswith(start) for opening in openings):
            self._part = _Part.TEXT

    def _take_until(self, markers: Iterable[str]) -> tuple[str, str]:
        """Takes the text before the first marker, or before what may be the start of one."""
        held, end, found = self._held, len(self._held), ""
        markers = list(markers)
        # The one that is complete first, so that the way text is cut into tokens doesn't matter.
        ends = [
            (held.find(marker) + len(marker), -len(marker), marker)
            for marker in markers
            if marker in held
        ]
        if ends:
            found = min(ends)[2]
            end = held.find(found)
        else:
            first = max(len(held) - max(map(len, markers), default=0), 0)
            starts = (n for n in range(first, end) if any(m.startswith(held[n:]) for m in markers))
            end = next(starts, end)
        self._held = held[end:]
        return held[:end], found

    def _take_call(self) -> ToolCall | None:
        text = self.open_call
        if not self._format or "}" not in text:
            return None
        try:
            call, length = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return None
        name, arguments = call.get("name"), call.get(self._format.arguments_key, {})
        if not (isinstance(name, str) and name in self._tool_names and isinstance(arguments, dict)):
            return None
        self._held = text[length:]
        self.calls += 1
        # An escape may stand for half a surrogate pair, which UTF-8 can't hold.
        written = json.dumps(arguments, ensure_ascii=False).encode(errors="backslashreplace")
        return new_tool_call(name, written.decode())


def new_tool_call(name: str, arguments: str, call_id: str = "") -> ToolCall:
    function = ToolCall.Function(name=name, arguments=arguments)
    return ToolCall(
        id=call_id or f"call_{os.urandom(12).hex()}", type="function", function=function
    )
