"""Turns a request into the tokens that the model reads."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from backstory.v1.inference_pb2 import GenerateRequest
from backstory.v1.message_pb2 import Message
from backstory_inference.answer import THINK_CLOSE, THINK_OPEN
from backstory_inference.prompt.placeholders import Rendered
from backstory_inference.prompt.template import ChatTemplate
from backstory_inference.request import callable_tools, must_call

EncodeText = Callable[[str], list[int]]


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    # How many of the first tokens hold nothing of the user's.
    shared_length: int
    # Whether the template has already opened the model's reasoning.
    starts_in_reasoning: bool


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
        return Prompt(tokens, shared_length, _opens_reasoning(rendered))

    def render(self, request: GenerateRequest) -> Rendered:
        tools = request.tools if callable_tools(request) else ()
        # A grammar holds from the answer's first token, which leaves no place for reasoning.
        constrained = bool(request.json_schema) or must_call(request)
        rendered = self.template.render(request.messages, tools, thinking=not constrained)
        if constrained and _opens_reasoning(rendered):
            rendered = rendered.followed_by(f"{THINK_CLOSE}\n\n")
        if must_call(request):
            rendered = rendered.followed_by(self.template.call_format.opener)
        return rendered

    def encode(self, rendered: Rendered, *, apart: bool = False) -> list[int]:
        """With `apart`, no token spans the edge of a text: the most that the prompt can cost."""
        tokens = self._encode(rendered, apart)
        if self._first_token is not None and tokens[:1] != [self._first_token]:
            tokens.insert(0, self._first_token)
        return tokens

    def call_opener(self) -> list[int]:
        return self._encode(Rendered([self.template.call_format.opener.strip()], []), apart=False)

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


def _opens_reasoning(rendered: Rendered) -> bool:
    return rendered.frame[-1].rstrip().endswith(THINK_OPEN)
