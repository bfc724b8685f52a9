"""The forms in which model families write a tool call, and how to read each.

llama.cpp has parsers for these, but only in C++ that its Python bindings neither build nor export.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

# Each tool's JSON Schema, by its name.
Schemas = Mapping[str, Mapping[str, Any]]

_NAME = r"\s*([\w.:-]+)"
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


class Call(NamedTuple):
    name: object
    arguments: object
    # The text that follows it.
    rest: str


@dataclass(frozen=True)
class CallFormat:
    """`opener`, then `{"name": ..., "<arguments_key>": {...}}`."""

    opener: str
    arguments_key: str = "arguments"
    # Whether a grammar can follow the call as the model writes it.
    has_json_arguments: ClassVar[bool] = True

    def read(self, text: str, schemas: Schemas) -> Call | None:
        """The first call in `text`, once it is whole."""
        match _leading_json(self.as_json(text) or ""):
            case dict(call), rest:
                return Call(call.get("name"), call.get(self.arguments_key, {}), rest)
        return None

    def as_json(self, text: str) -> str | None:
        """The call that has begun, in the form above, for a grammar to go on from."""
        # Qwen2.5 may double its braces.
        found = re.search(r"\{(?!\{)", text)
        return text[found.start() :] if found else None


@dataclass(frozen=True)
class _OwnFormat(CallFormat):
    """Grammars know only the form above, so a call that must fit its schema is written in that."""

    def read(self, text: str, schemas: Schemas) -> Call | None:
        body = self._body(text)
        return (TAGGED_CALLS.read if body.startswith("{") else self._read)(body, schemas)

    def as_json(self, text: str) -> str | None:
        body = self._body(text)
        return body if body.startswith("{") else None

    def _body(self, text: str) -> str:
        return text.partition(self.opener)[2].lstrip()

    def _read(self, body: str, schemas: Schemas) -> Call | None:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class _NameThenJson(_OwnFormat):
    # What lies between the two.
    between: str

    def as_json(self, text: str) -> str | None:
        if head := re.match(_NAME + self.between, body := self._body(text)):
            return f'{{"name": "{head[1]}", "arguments": {body[head.end() :]}'
        return super().as_json(text)

    def _read(self, body: str, schemas: Schemas) -> Call | None:
        head = re.match(_NAME + self.between, body)
        found = head and _leading_json(body[head.end() :].lstrip())
        return Call(head[1], *found) if head and found else None


@dataclass(frozen=True, kw_only=True)
class _Tags(_OwnFormat):
    """Text is written without quotes, so only the schema tells 7 from "7"."""

    has_json_arguments = False
    head: str
    argument: str
    closer: str

    def _read(self, body: str, schemas: Schemas) -> Call | None:
        if self.closer not in body or not (head := re.match(self.head, body)):
            return None
        properties = schemas.get(head[1], {}).get("properties")
        arguments, rest = {}, body[head.end() :].lstrip()
        while found := re.match(self.argument, rest, re.DOTALL):
            schema = properties.get(found[1]) if isinstance(properties, dict) else None
            arguments[found[1]] = _typed(found[2], schema)
            rest = rest[found.end() :].lstrip()
        is_whole = rest.startswith(self.closer)
        return Call(head[1], arguments, rest.removeprefix(self.closer)) if is_whole else None


class _Gemma(_OwnFormat):
    """Like JSON, with bare keys and a marker for a quote, inside which nothing is escaped."""

    has_json_arguments = False

    def _read(self, body: str, schemas: Schemas) -> Call | None:
        quoted = r'<\|"\|>(.*?)<\|"\|>'
        whole = rf"call:{_NAME}(?P<arguments>(?>{quoted}|[^<])*+)<tool_call\|>"
        if not (found := re.match(whole, body, re.DOTALL)):
            return None
        written = re.sub(
            rf"{quoted}|(?<=[{{,])\s*([^{{}}\[\],:<]+):",
            lambda piece: json.dumps(piece[1]) if piece[2] is None else f"{json.dumps(piece[2])}:",
            found["arguments"],
            flags=re.DOTALL,
        )
        arguments = _leading_json(written.lstrip())
        return Call(found[1], arguments[0], body[found.end() :]) if arguments else None


def _function_tags(opener: str) -> CallFormat:
    argument = r"<parameter=([^>\n]+)>\n?(.*?)\n?</parameter>"
    return _Tags(opener, head=f"<function={_NAME}>", argument=argument, closer="</function>")


# The convention that most models have seen in training.
TAGGED_CALLS = CallFormat("<tool_call>\n")
# gpt-oss names the tool in the header of a message.
HARMONY_CALLS = _NameThenJson("to=functions.", between=r"(?![\w.:-])[^{]*?<\|message\|>")
OWN_FORMATS = (
    # Qwen3.5, Qwen3-Coder and Nemotron 3.
    _function_tags("<tool_call>"),
    _function_tags("<seed:tool_call>"),
    # GLM.
    _Tags(
        "<tool_call>",
        head=_NAME,
        argument=r"<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>",
        closer="</tool_call>",
    ),
    _Gemma("<|tool_call>"),
    # Mistral Small 3.2, Ministral and Devstral.
    _NameThenJson("[TOOL_CALLS]", between=r"(?:\[CALL_ID\]\w*)?\[ARGS\]"),
    HARMONY_CALLS,
)


def _leading_json(text: str) -> tuple[object, str] | None:
    """The object that `text` starts with, and the rest."""
    if "}" in text:
        with suppress(ValueError, RecursionError):
            value, length = json.JSONDecoder().raw_decode(text)
            return value, text[length:]
    return None


def _typed(written: str, schema: object) -> object:
    try:
        value = _PYTHON_WORDS[written] if written in _PYTHON_WORDS else json.loads(written)
    except (ValueError, RecursionError):
        return written
    kinds = _kinds(schema)
    return written if "string" in kinds and not (value is None and "null" in kinds) else value


def _kinds(schema: object) -> list[object]:
    """The JSON types that a schema names."""
    match schema:
        case {"type": list(kinds)}:
            return kinds
        case {"type": kind}:
            return [kind]
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return [kind for choice in choices for kind in _kinds(choice)]
        case {"enum": [str(), *_]} | {"const": str()}:
            return ["string"]
    return []
