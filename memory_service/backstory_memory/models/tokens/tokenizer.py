"""Counts text, messages and tools as a model's chat template would render them."""

import json
from collections.abc import Callable, Sequence

from google.protobuf.json_format import MessageToDict

from backstory.blocks import block_texts, calls_of
from backstory.v1.inference_pb2 import TemplateOverhead
from backstory.v1.message_pb2 import Message, Tool
from backstory_memory.models.tokens.media import count_media

_CACHED_COUNTS = 20_000


class Tokenizer:
    def __init__(self, name: str, count: Callable[[str], int], overhead: TemplateOverhead) -> None:
        self.name = name
        self.overhead = overhead
        self._count = count
        self._message_overhead = dict(overhead.message)
        self._largest_overhead = max(overhead.message.values(), default=0)
        # Keyed by hash, so that the cache holds nobody's text. When `_recent` fills it becomes
        # `_older`, which keeps what is in use without an LRU's upkeep on every hit.
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}

    def count(self, text: str) -> int:
        if not text:
            return 0
        key = hash(text)
        if (tokens := self._recent.get(key)) is None:
            tokens = self._older.get(key) or self._count(text)
            if len(self._recent) >= _CACHED_COUNTS:
                self._older, self._recent = self._recent, {}
            self._recent[key] = tokens
        return tokens

    def count_message(self, message: Message) -> int:
        tokens = self._message_overhead.get(message.role, self._largest_overhead)
        tokens += self.count(message.content) + self.count(message.name)
        if message.tool_calls or message.parts:
            for _, name, arguments in calls_of(message):
                tokens += self.overhead.tool_call + self.count(name) + self.count(arguments)
                tokens += self.overhead.argument_key * _keys(arguments)
            tokens += sum(self._largest_overhead + self.count(t) for t, _ in block_texts(message))
            tokens += count_media(message)
        for call in message.tool_calls:
            # A model that wants its reasoning back reads it again.
            reasoning = call.provider_message_fields.fields.values()
            tokens += sum(self.count(value.string_value) for value in reasoning)
        return tokens

    def count_system(self, text: str) -> int:
        """The system message, or the template's own if there is none, and the prompt's ends."""
        if not text:
            return self.overhead.prompt + self.overhead.default_system
        return self.overhead.prompt + self.count_message(Message(role="system", content=text))

    def count_tools(self, tools: Sequence[Tool]) -> int:
        if not tools:
            return 0
        return self.overhead.tools + sum(
            self.overhead.tool + self.count(text) + self.overhead.schema_key * _keys(text)
            for text in map(self._as_json, tools)
        )

    def _as_json(self, tool: Tool) -> str:
        """Empty fields are included, because some templates write them out."""
        function = {
            "name": tool.function.name,
            "description": tool.function.description,
            "parameters": MessageToDict(tool.function.parameters),
        }
        return json.dumps(
            {"type": "function", "function": function},
            sort_keys=True,
            ensure_ascii=False,
            indent=self.overhead.tool_json_indent or None,
        )


def _keys(json_text: str) -> int:
    return json_text.count('":')
