"""Turns a request into the tokens that the model reads."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from backstory.v1.inference_pb2 import GenerateRequest
from backstory.v1.message_pb2 import Message
from backstory_inference.answer import CHANNELS, Part, Reasoning
from backstory_inference.calls import HARMONY_CALLS, CallFormat
from backstory_inference.prompt.placeholders import Rendered
from backstory_inference.prompt.template import ChatTemplate
from backstory_inference.request import callable_tools, must_call, template_variables

EncodeText = Callable[[str], list[int]]


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    # How many of the first tokens hold nothing of the user's.
    shared_length: int
    # The part of the answer that the prompt has already opened.
    start: Part
    call_format: CallFormat


class PromptBuilder:
    """`encode_text` must never give a marker's token; `markers` has those, by their text."""

    def __init__(
        self,
        template: ChatTemplate,
        encode_text: EncodeText,
        markers: Mapping[str, int],
        first_token: int | None = None,
    ) -> None:
        self.template = template
        self.encode_text = encode_text
        self._markers = markers
        self._marker_pattern = re.compile(f"({any_of(markers)})")
        self._first_token = first_token

    def build(self, request: GenerateRequest) -> Prompt:
        rendered = self.render(request)
        tokens = self.encode(rendered)
        shared_length = self._shared_length(request, rendered, tokens)
        start = Part.UNDECIDED
        if must_call(request):
            start = Part.CALLS
        elif request.json_schema:
            start = Part.TEXT if self.template.reasoning is CHANNELS else start
        elif _opens(self.template.reasoning, rendered):
            start = Part.REASONING
        return Prompt(tokens, shared_length, start, self.template.call_format(rendered))

    def render(self, request: GenerateRequest) -> Rendered:
        tools = request.tools if callable_tools(request) else ()
        # A grammar holds from the answer's first token, which leaves no place for reasoning.
        constrained = bool(request.json_schema) or must_call(request)
        variables = template_variables(request) | (
            {"enable_thinking": False} if constrained else {}
        )
        rendered = self.template.render(request.messages, tools, variables)
        reasoning, call_format = self.template.reasoning, self.template.call_format(rendered)
        if constrained and reasoning is CHANNELS:
            channel = "commentary" if must_call(request) else "final"
            return rendered.followed_by(f"<|channel|>{channel}<|message|>")
        if constrained and _opens(reasoning, rendered):
            rendered = rendered.followed_by(f"{reasoning.closer}\n\n")
        return rendered.followed_by(call_format.opener) if must_call(request) else rendered

    def encode(self, rendered: Rendered, *, apart: bool = False) -> list[int]:
        """With `apart`, no token spans the edge of a text: the most that the prompt can cost."""
        tokens = self._encode(rendered, apart)
        if self._first_token is not None and tokens[:1] != [self._first_token]:
            tokens.insert(0, self._first_token)
        return tokens

    def call_opener(self, call_format: CallFormat) -> list[int]:
        """Empty where no tokens of its own begin a call."""
        opener = "" if call_format is HARMONY_CALLS else call_format.opener.strip()
        return self._encode(Rendered([opener], []), apart=False)

    def markers_in(self, *texts: str) -> set[int]:
        return {self._markers[marker] for marker in self._marker_pattern.findall("".join(texts))}

    def _encode(self, rendered: Rendered, apart: bool) -> list[int]:
        tokens: list[int] = []
        run: list[str] = []
        for frame, text in zip(rendered.frame, [*rendered.texts, ""], strict=True):
            *closed, rest = self._marker_pattern.split(frame)
            for plain, marker in zip(closed[::2], closed[1::2], strict=True):
                tokens += [*self._encode_run([*run, plain], apart), self._markers[marker]]
                run = []
            run += [rest, text]
        return tokens + self._encode_run(run, apart)

    def _encode_run(self, run: list[str], apart: bool) -> list[int]:
        pieces = [piece for piece in run if piece]
        separate = [token for piece in pieces for token in self.encode_text(piece)]
        if apart or len(pieces) < 2:
            return separate
        # Joined is how the model was trained, but the memory service has counted the pieces.
        return min(self.encode_text("".join(pieces)), separate, key=len)

    def _shared_length(
        self, request: GenerateRequest, rendered: Rendered, tokens: list[int]
    ) -> int:
        shared, first = request.shared_prompt, request.messages[0]
        if not (shared and _starts_with(first, shared) and rendered.texts[:1] == [first.content]):
            return 0
        alone = self.encode(Rendered([rendered.frame[0], ""], [shared]))
        differences = (n for n, (a, b) in enumerate(zip(alone, tokens, strict=False)) if a != b)
        return next(differences, min(len(alone), len(tokens)))


def any_of(markers: Mapping[str, int]) -> str:
    """A pattern that matches the longest marker."""
    return "|".join(map(re.escape, sorted(markers, key=len, reverse=True))) or "(?!)"


def _starts_with(message: Message, shared: str) -> bool:
    return message.role == "system" and message.content.startswith(shared)


def _opens(reasoning: Reasoning, rendered: Rendered) -> bool:
    return rendered.frame[-1].rstrip().endswith(reasoning.opener)
