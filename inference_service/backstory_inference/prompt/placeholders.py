"""Keeps the user's text away from the chat template.

The template is given a placeholder for each piece of text, and the pieces are put back afterwards.
So text can't forge a role marker or trip the template's own logic, and a prompt's length is the
length of its pieces plus what the template adds.
"""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from backstory.nesting import MAX_JSON_DEPTH, is_deeper
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.prompt.tools import openai_tool, stable_json

# A message or a tool as templates expect it, with placeholders for its text.
Turn = dict[str, Any]

_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")
_UNQUOTE = "\ue002"
# A template that takes a schema apart must see these. None of them spells a marker.
_SCHEMA_WORDS = frozenset(
    """
    type description properties required items enum default nullable anyOf oneOf
    object array string number integer boolean null
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Rendered:
    """The prompt is `frame[0] + texts[0] + frame[1] + ...`; only the frame may hold markers."""

    frame: list[str]
    texts: list[str]
    # Whether tools had to be described in our words, and not the template's.
    has_tools_in_text: bool = False

    def __str__(self) -> str:
        pairs = zip(self.frame, [*self.texts, ""], strict=True)
        return "".join(frame + text for frame, text in pairs)

    def followed_by(self, frame: str) -> "Rendered":
        return replace(self, frame=[*self.frame[:-1], self.frame[-1] + frame])


class _HiddenJson(dict[str, Any]):
    """Passes for a mapping, as templates expect of arguments and schemas, but prints whole."""

    def __init__(self, placeholder: Callable[[int | None], str], fields: Turn) -> None:
        super().__init__(fields)
        self.placeholder = placeholder

    def __str__(self) -> str:
        return self.placeholder(None)

    def __bool__(self) -> bool:
        return True


class _HiddenString(str):
    """A string inside JSON, which needs escapes where a template writes it as JSON."""

    placeholder: Callable[[int | None], str]

    def __repr__(self) -> str:
        return self.placeholder(None)


class HiddenTexts:
    """The texts behind the placeholders of one prompt."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._strings: dict[str, _HiddenString] = {}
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

    def hide_variables(self, variables: Turn) -> Turn:
        """A plain word, such as `low`, is left for the template to compare."""
        return {
            name: self._hide(value) if isinstance(value, str) and not value.isalpha() else value
            for name, value in variables.items()
        }

    def hide_tool(self, tool: Tool) -> Turn:
        form = openai_tool(tool)
        function = self._hide_json(
            form["function"],
            name=self._hide(tool.function.name),
            description=self._hide(tool.function.description),
            parameters=self._hide_parts(form["function"].get("parameters", {}), _SCHEMA_WORDS),
        )
        return self._hide_json(form, type="function", function=function)

    def reveal(self, output: str) -> Rendered:
        pieces = _PLACEHOLDER.split(output)
        return Rendered(pieces[::2], [self._texts[int(number)] for number in pieces[1::2]])

    def _hide(self, text: str) -> str:
        self._texts.append(text)
        return f"\ue000{len(self._texts) - 1}\ue001"

    def _hide_json(self, value: object, **fields: Any) -> _HiddenJson:
        return _HiddenJson(lambda indent: self._hide(stable_json(value, indent)), fields)

    def _hide_parts(self, value: Any, shown: Collection[str] = ()) -> Any:
        """JSON that a template can print whole, or walk through."""
        if isinstance(value, dict):
            hide = partial(self._hide_parts, shown=shown)
            parts = {hide(key): hide(inner) for key, inner in value.items()}
            return _HiddenJson(lambda indent: self._hide(stable_json(value, indent)), parts)
        if isinstance(value, list):
            return [self._hide_parts(inner, shown) for inner in value]
        return value if not isinstance(value, str) or value in shown else self._hide_string(value)

    def _hide_string(self, text: str) -> _HiddenString:
        # Equal strings stay equal, so that a template finds a property among the required.
        if text not in self._strings:
            # JSON can spell half a surrogate pair, which no tokenizer takes.
            whole = text.encode(errors="replace").decode()
            hidden = self._strings[text] = _HiddenString(self._hide(whole))
            hidden.placeholder = lambda _: self._hide(stable_json(whole))
        return self._strings[text]

    def _hide_call(self, call: ToolCall) -> Turn:
        written, parts = call.function.arguments or "{}", {}
        with suppress(ValueError, RecursionError):
            if isinstance(given := json.loads(written), dict) and not is_deeper(
                given, MAX_JSON_DEPTH
            ):
                parts = self._hide_parts(given)
        arguments = _HiddenJson(lambda _: self._hide(written), parts)
        function = {"name": self._hide(call.function.name), "arguments": arguments}
        return {"id": self._call_id(call.id), "type": "function", "function": function}

    def _call_id(self, original: str) -> str:
        # Mistral's templates demand nine characters.
        return self._call_ids.setdefault(original, f"{len(self._call_ids) + 1:09}")


def to_json(value: object, indent: int | None = None, **_: object) -> str:
    """The templates' `tojson` filter."""

    def mark(item: object) -> object:
        if isinstance(item, _HiddenJson | _HiddenString):
            return _UNQUOTE + item.placeholder(indent) + _UNQUOTE
        if isinstance(item, dict):
            return {key: mark(inner) for key, inner in item.items()}
        return [mark(inner) for inner in item] if isinstance(item, list) else item

    text = json.dumps(mark(value), indent=indent, ensure_ascii=False)
    return text.replace(f'"{_UNQUOTE}', "").replace(f'{_UNQUOTE}"', "")
