"""Tools as JSON, and the way a model writes a call."""

import json
from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict

from backstory.v1.message_pb2 import Tool


@dataclass(frozen=True)
class CallFormat:
    """A call is `opener`, then `{"name": ..., "<arguments_key>": {...}}`."""

    opener: str
    arguments_key: str


def openai_tool(tool: Tool) -> dict[str, Any]:
    function: dict[str, Any] = {"name": tool.function.name}
    if tool.function.description:
        function["description"] = tool.function.description
    if tool.function.parameters.fields:
        function["parameters"] = _canonical(MessageToDict(tool.function.parameters))
    return {"type": "function", "function": function}


def stable_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, indent=indent)


def _canonical(value: Any) -> Any:
    """A `Struct` forgets the order of keys, and turns integers into floats."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
