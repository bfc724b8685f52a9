"""Turns ShareGPT's tool turns, which have no ids, into calls and the results that answer them."""

import json
from collections.abc import Iterator
from typing import Any

from backstory.importers.entries import fields_of, first_of
from backstory.storable import storable, text_of

_CALLS = ("function_call", "tool_call")
_RESULTS = ("observation", "function_response", "tool_response", "tool_result", "tool", "function")


def with_tool_turns(turns: list[Any]) -> Iterator[object]:
    unanswered: list[str] = []
    for number, turn in enumerate(turns):
        fields = fields_of(turn)
        role = text_of(first_of(fields, "role", "from")).strip().lower().replace("-", "_")
        value = first_of(fields, "content", "value")
        if role in _CALLS:
            calls = [
                {"id": f"call_{number}_{n}", "type": "function", "function": function}
                for n, function in enumerate(_functions(value))
            ]
            unanswered = [str(call["id"]) for call in calls]
            text = "" if calls else _as_text(value)
            yield fields | {"role": "assistant", "content": text, "value": None, "toolcalls": calls}
        elif role in _RESULTS and not fields.get("toolcallid"):
            call = unanswered.pop(0) if unanswered else ""
            content = {"content": _as_text(value)} if "from" in fields and value else {}
            yield fields | {"role": "tool", "toolcallid": call} | content
        else:
            yield turn


def _functions(value: object) -> list[dict[str, str]]:
    """Empty unless all of it can be read as calls."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return []
    calls = [fields_of(one) for one in (parsed if isinstance(parsed, list) else [parsed])]
    if not all(text_of(call.get("name")) for call in calls):
        return []
    return [
        {
            "name": text_of(call["name"]),
            "arguments": _as_text(first_of(call, "arguments", "parameters") or {}),
        }
        for call in calls
    ]


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        return storable(json.dumps(value, ensure_ascii=False))
    return text_of(value)
