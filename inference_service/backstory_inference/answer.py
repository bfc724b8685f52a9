"""Splits what a model writes into reasoning, answer text and tool calls, as it arrives."""

import json
import os
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from backstory.v1.inference_pb2 import GenerateResponse
from backstory.v1.message_pb2 import ToolCall
from backstory_inference.calls import HARMONY_CALLS, CallFormat, Schemas


class Reasoning(NamedTuple):
    """The markers around a model's reasoning."""

    opener: str
    closer: str


THINK = Reasoning("<think>", "</think>")
# gpt-oss writes a series of messages, each under a header that names its channel.
CHANNELS = Reasoning("<|channel|>analysis<|message|>", "<|end|>")
_HEADER_END = "<|message|>"
REASONINGS = (
    CHANNELS,
    Reasoning("<|channel>thought", "<channel|>"),
    Reasoning("[THINK]", "[/THINK]"),
    Reasoning("<seed:think>", "</seed:think>"),
    Reasoning("<mm:think>", "</mm:think>"),
    Reasoning("<|START_THINKING|>", "<|END_THINKING|>"),
    THINK,
)

# Where a model has no opener for its calls, an answer that starts like this is one.
_BARE_CALL = '{"name"'


class Part(Enum):
    UNDECIDED = auto()
    REASONING = auto()
    TEXT = auto()
    CALLS = auto()


class AnswerParser:
    """Holds back only what may yet turn out to be a marker or a stop string.

    `start` is the part that the prompt has already opened.
    """

    def __init__(
        self,
        *,
        stops: Sequence[str] = (),
        start: Part = Part.UNDECIDED,
        reasoning: Reasoning = THINK,
        call_format: CallFormat | None = None,
        schemas: Schemas | None = None,
    ) -> None:
        self._stops = list(stops)
        self._reasoning = reasoning
        self._format = call_format if schemas else None
        self._opener = self._format.opener.strip() if self._format else ""
        self._schemas = schemas or {}
        self._ends_of_text = [*stops, *[CHANNELS.closer] * (reasoning is CHANNELS)]
        if self._opener and self._format is not HARMONY_CALLS:
            self._ends_of_text.append(self._opener)
        self.part = start
        self._may_reason = start is Part.UNDECIDED
        self._held = self._opener if start is Part.CALLS else ""
        self.stopped = False
        self.calls = 0

    @property
    def open_call(self) -> str | None:
        """A call that has begun and not ended, as JSON, if it can be put so."""
        return (
            self._format.as_json(self._held) if self._format and self.part is Part.CALLS else None
        )

    @property
    def has_just_opened_a_call(self) -> bool:
        return self.part is Part.CALLS and self._held.partition(self._opener)[1:] == (
            self._opener,
            "",
        )

    def feed(self, text: str) -> list[GenerateResponse]:
        self._held += text
        events: list[GenerateResponse] = []
        while not self.stopped:
            part = self.part
            if part is Part.TEXT:
                events += self._read_text()
            elif part is Part.REASONING:
                events += self._read_reasoning()
            elif part is Part.CALLS:
                events += [GenerateResponse(tool_call=call) for call in iter(self._call, None)]
            elif self._reasoning is CHANNELS:
                self._read_header()
            else:
                self._decide()
            if self.part is part:
                break
        return events

    def finish(self) -> list[GenerateResponse]:
        """Gives up what was held back. What began as a call and never became one is text."""
        held = self._held
        has_header = self.part in (Part.UNDECIDED, Part.CALLS) and self._reasoning is CHANNELS
        if has_header and ("<|" in held or not self._may_reason):
            held = held.partition(_HEADER_END)[2]
        if self.stopped or self.calls or not held:
            return []
        if self.part is Part.REASONING:
            return [GenerateResponse(reasoning=held)]
        return [GenerateResponse(text=held)]

    def _decide(self) -> None:
        start = self._held.lstrip()
        if not self._may_reason:
            self._held = start
        openings = {self._reasoning.opener: Part.REASONING} if self._may_reason else {}
        if self._format and not self._opener:
            openings[_BARE_CALL] = Part.CALLS
        for opening, part in openings.items():
            if start.startswith(opening):
                self.part, self._held = part, start.removeprefix(self._reasoning.opener)
                return
        if start and not any(opening.startswith(start) for opening in openings):
            self.part = Part.TEXT

    def _read_header(self) -> None:
        header, is_whole, rest = self._held.partition(_HEADER_END)
        if is_whole and HARMONY_CALLS.opener in header:
            self.part = Part.CALLS
        elif is_whole:
            self.part, self._held = Part.REASONING if "analysis" in header else Part.TEXT, rest

    def _read_reasoning(self) -> list[GenerateResponse]:
        reasoning, marker = self._take_until([self._reasoning.closer])
        if marker:
            self.part, self._may_reason = Part.UNDECIDED, False
            self._held = self._held.removeprefix(marker)
        return [GenerateResponse(reasoning=reasoning)] if reasoning else []

    def _read_text(self) -> list[GenerateResponse]:
        answer, marker = self._take_until(self._ends_of_text)
        if marker in self._stops:
            self.stopped = True
        elif marker:
            self.part = Part.CALLS if marker == self._opener else Part.UNDECIDED
        return [GenerateResponse(text=answer)] if answer else []

    def _take_until(self, markers: Sequence[str]) -> tuple[str, str]:
        """Takes the text before the first marker, or before what may be the start of one."""
        held, end, found = self._held, len(self._held), ""
        # The one that is complete first, so that the way text is cut into tokens doesn't matter.
        ends = [
            (held.find(marker) + len(marker), -len(marker), marker)
            for marker in markers
            if marker in held
        ]
        if ends:
            found = min(ends)[2]
            end = held.find(found)
        elif any(marker[0] in held for marker in markers):
            first = max(len(held) - max(map(len, markers)), 0)
            starts = (n for n in range(first, end) if any(m.startswith(held[n:]) for m in markers))
            end = next(starts, end)
        self._held = held[end:]
        return held[:end], found

    def _call(self) -> ToolCall | None:
        match self._format and self._format.read(self._held, self._schemas):
            case str(name), dict(arguments), rest if name in self._schemas:
                self._held = rest
                self.calls += 1
                # An escape may stand for half a surrogate pair, which UTF-8 can't hold.
                written = json.dumps(arguments, ensure_ascii=False).encode(
                    errors="backslashreplace"
                )
                return new_tool_call(name, written.decode())
        return None


def new_tool_call(name: str, arguments: str, call_id: str = "") -> ToolCall:
    function = ToolCall.Function(name=name, arguments=arguments)
    return ToolCall(
        id=call_id or f"call_{os.urandom(12).hex()}", type="function", function=function
    )
