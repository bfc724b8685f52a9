"""Writes a request as the body of a chat completion."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from backstory.messages import to_dict, to_openai
from backstory.schemas import in_given_order
from backstory.v1.inference_pb2 import GenerateRequest
from backstory.v1.message_pb2 import Message, Tool, ToolCall
from backstory_inference.answer import THINK, new_tool_call
from backstory_inference.prompt.tools import openai_tool
from backstory_inference.request import callable_tools, must_call
from backstory_inference.upstream.client import Json
from backstory_inference.upstream.conversation import well_formed
from backstory_inference.upstream.quirks import OWN_SCHEMA, add_instruction

# What follows the bracket in the role markers of the common model families.
_USUAL_MARKERS = (
    r"[|｜][^\s<>]{1,40}[|｜]>",
    r"(?:start|end)_of_turn>|/?s>|[be]os>",
    r"/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\]",
)


class MarkerGuard:
    """An upstream reads role markers in any text, so a space is put after their first character."""

    def __init__(self, markers: list[str]) -> None:
        usual = rf"[<\[](?=(?:{'|'.join(_USUAL_MARKERS)}))"
        others = [marker for marker in markers if not re.match(usual, marker) and marker[1:]]
        starts = [f"{re.escape(marker[0])}(?={re.escape(marker[1:])})" for marker in others]
        self._pattern = re.compile("|".join([usual, *starts]))

    def defuse(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.defuse(key): self.defuse(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.defuse(item) for item in value]
        return self._pattern.sub(r"\g<0> ", value) if isinstance(value, str) else value


def completion_body(
    request: GenerateRequest, messages: Sequence[Message], model: str, guard: MarkerGuard
) -> Json:
    """Holds only what the request sets: hosted APIs refuse fields that they don't know."""
    body: Json = {
        "model": model,
        "messages": guard.defuse([_message(message) for message in well_formed(messages)]),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    for field, value in request.sampling.ListFields():
        body[field.name] = list(value) if field.name == "stop" else value
    if "chat_template_kwargs" in body:
        body["chat_template_kwargs"] = guard.defuse(to_dict(body["chat_template_kwargs"]))
    if "repeat_penalty" in body:
        # vLLM's name for it.
        body["repetition_penalty"] = body["repeat_penalty"]
    if tools := callable_tools(request):
        # A named tool is sent as the only one, since llama-server knows no choice by name.
        body["tools"] = guard.defuse([_tool(tool) for tool in tools])
    if must_call(request):
        body["tool_choice"] = "required"
    elif request.response_format:
        body["response_format"] = json.loads(request.response_format)
    elif request.json_schema:
        body["response_format"] = _following(json.loads(request.json_schema))
    return to_dict(request.extra_body) | body


def call_as_json_body(body: Json) -> Json:
    """Asks for a call as an answer that follows a schema. Ollama ignores `tool_choice`."""
    functions = [tool["function"] for tool in body["tools"]]
    choices = [
        {
            "type": "object",
            "properties": {
                "name": {"enum": [function["name"]]},
                "arguments": function.get("parameters", {"type": "object"}),
            },
            "required": ["name", "arguments"],
        }
        for function in functions
    ]
    schema = {"anyOf": choices} if choices[1:] else choices[0]
    # A reference in a tool's schema counts from the root, which is now ours.
    for key in ("$defs", "definitions"):
        for function in functions:
            if shared := function.get("parameters", {}).get(key):
                schema[key] = schema.get(key, {}) | shared
    asked = {key: value for key, value in body.items() if key not in ("tools", "tool_choice")}
    add_instruction(
        asked,
        'Call one of these functions, as JSON with its "name" and "arguments": '
        + json.dumps(functions, ensure_ascii=False),
    )
    return asked | {"response_format": _following(schema)}


def read_call(text: str, request: GenerateRequest) -> ToolCall | None:
    """The call in an answer to `call_as_json_body`."""
    names = [tool.function.name for tool in callable_tools(request)]
    with suppress(ValueError, RecursionError):
        match json.loads(json_in(text)):
            case {"name": name, "arguments": dict(arguments)} if name in names:
                return new_tool_call(name, json.dumps(arguments))
    return None


def json_in(answer: str) -> str:
    """The JSON object in an answer that has a fence, words or reasoning around it, if it does."""
    with suppress(ValueError, RecursionError):
        json.loads(answer)
        return answer
    with suppress(ValueError, RecursionError):
        # A template may open the reasoning itself, and then only its end is in the answer.
        rest = answer.split(THINK.closer, 1)[-1]
        start = rest.index("{")
        if not rest[:start].rstrip().endswith("["):
            return rest[start : json.JSONDecoder().raw_decode(rest, start)[1]]
    return answer


def _message(message: Message) -> Json:
    shaped = to_openai(message)
    for part in shaped["content"] if message.parts else ():
        # `original` comes from the Responses API, and few chat routes know it.
        if isinstance(image := part.get("image_url"), dict) and image.get("detail") == "original":
            image["detail"] = "high"
    return shaped


def _following(schema: Json) -> Json:
    return {"type": "json_schema", "json_schema": {"name": OWN_SCHEMA, "schema": schema}}


def _tool(tool: Tool) -> Json:
    form = openai_tool(tool)
    if tool.function.parameters.fields:
        form["function"]["parameters"] = in_given_order(to_dict(tool.function.parameters))
    if tool.function.strict:
        form["function"]["strict"] = True
    return form
