"""Keeps the user's text away from the chat template.

The template is given a placeholder for each piece of text, and the pieces are put back afterwards.
So text can't forge a role marker or trip the template's own logic, and a prompt's length is the
length of its pieces plus what the template adds.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.prompt.tools import openai_tool, stable_json

# A message or a tool as templates expect it, with placeholders for its text.
Turn = dict[str, Any]

_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
_UNQUOTE = "\ue002"


@dataclass(frozen=True)
class Rendered:
    """The prompt is `frame[0] + texts[0] + frame[1] + ...`; only the frame may hold markers."""

    frame: list[str]
    texts: list[str]

    def __str__(self) -> str:
        pairs = zip(self.frame, [*self.texts, ""], strict=True)
        return "".join(frame + text for frame, text in pairs)

    def followed_by(self, frame: str) -> "Rendered":
        return Rendered([*self.frame[:-1], self.frame[-1] + frame], self.texts)


class _HiddenJson(dict[str, Any]):
    """Passes for a mapping, as templates expect of arguments and schemas, but prints whole."""

    def __init__(self, placeholder: Callable[[int | None], str], **fields: Any) -> None:
        super().__init__(fields)
        self.placeholder = placeholder

    def __str__(self) -> str:
        return self.placeholder(None)

    def __bool__(self) -> bool:
        return True


class HiddenTexts:
    """The texts behind the placeholders of one prompt."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._call_ids: dict[str, str] = {}

    def hide_message(self, message: Message) -> Turn:
        only_calls = message.tool_calls and not message.content
        turn: Turn = {"role": message.role}
        turn["content"] = "" if only_calls else self._hide(message.content)
        if message.name:
            turn["name"] = self._hide(message.name)
        if message.role == "tool":
            turn["tool_call_id"] = self._call_id(message.tool_call_id)
        if message.tool_calls:
            turn["tool_calls"] = [self._hide_call(call) for call in message.tool_calls]
        return turn

    def hide_tool(self, tool: Tool) -> Turn:
        form = openai_tool(tool)
        function = self._hide_json(
            form["function"],
            name=self._hide(tool.function.name),
            description=self._hide(tool.function.description),
            parameters=self._hide_json(form["function"].get("parameters", {})),
        )
        return self._hide_json(form, type="function", function=function)

    def reveal(self, output: str) -> Rendered:
        pieces = _PLACEHOLDER.split(output)
        return Rendered(pieces[::2], [self._texts[int(number)] for number in pieces[1::2]])

    def _hide(self, text: str) -> str:
        self._texts.append(text)
        return f"\ue000{len(self._texts) - 1}\ue001"

    def _hide_json(self, value: object, **fields: Any) -> _HiddenJson:
        return _HiddenJson(lambda indent: self._hide(stable_json(value, indent)), **fields)

    def _hide_call(self, call: ToolCall) -> Turn:
        arguments = _HiddenJson(lambda _: self._hide(call.function.arguments or "{}"))
        function = {"name": self._hide(call.function.name), "arguments": arguments}
        return {"id": self._call_id(call.id), "type": "function", "function": function}

    def _call_id(self, original: str) -> str:
        # Mistral's templates demand nine characters.
        return self._call_ids.setdefault(original, f"{len(self._call_ids) + 1:09}")


def to_json(value: object, indent: int | None = None, **_: object) -> str:
    """The templates' `tojson` filter."""

    def mark(item: object) -> object:
        if isinstance(item, _HiddenJson):
            return _UNQUOTE + item.placeholder(indent) + _UNQUOTE
        if isinstance(item, dict):
            return {key: mark(inner) for key, inner in item.items()}
        return [mark(inner) for inner in item] if isinstance(item, list) else item

    text = json.dumps(mark(value), indent=indent, ensure_ascii=False)
    return text.replace(f'"{_UNQUOTE}', "").replace(f'{_UNQUOTE}"', "")
