"""Tools as JSON."""

import json
from typing import Any

from backstory.messages import to_dict
from backstory.schemas import without_order
from backstory.v1.message_pb2 import Tool


def openai_tool(tool: Tool) -> dict[str, Any]:
    function: dict[str, Any] = {"name": tool.function.name}
    if tool.function.description:
        function["description"] = tool.function.description
    if tool.function.parameters.fields:
        function["parameters"] = without_order(to_dict(tool.function.parameters))
    return {"type": "function", "function": function}


def stable_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, indent=indent)
