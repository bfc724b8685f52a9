"""Translates requests to OpenAI's chat completions, and their chunks back."""

import json
import re
from collections import defaultdict
from typing import Any

from backstory.messages import to_openai
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse
from backstory.v1.message_pb2 import Tool, ToolCall, Usage
from backstory_inference.answer import AnswerParser, new_tool_call
from backstory_inference.prompt.tools import openai_tool
from backstory_inference.request import callable_tools, must_call
from backstory_inference.upstream.client import Json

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


def completion_body(request: GenerateRequest, model: str, guard: MarkerGuard) -> Json:
    """Holds only what the request sets: hosted APIs refuse fields that they don't know."""
    body: Json = {
        "model": model,
        "messages": guard.defuse([to_openai(message) for message in request.messages]),
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    for field, value in request.sampling.ListFields():
        body[field.name] = list(value) if field.name == "stop" else value
    if "repeat_penalty" in body:
        # vLLM's name for it.
        body["repetition_penalty"] = body["repeat_penalty"]
    if tools := callable_tools(request):
        # A named tool is sent as the only one, since llama-server knows no choice by name.
        body["tools"] = guard.defuse([_tool(tool) for tool in tools])
        body["tool_choice"] = "required" if must_call(request) else "auto"
    if request.json_schema and not must_call(request):
        schema = {"name": "answer", "schema": json.loads(request.json_schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


class ChunkReader:
    def __init__(self) -> None:
        # Some servers leave the reasoning in the text.
        self._parser = AnswerParser()
        self._calls: dict[int, ToolCall] = defaultdict(ToolCall)
        self.reason = ""
        self.usage: Usage | None = None

    def read(self, chunk: Json) -> list[GenerateResponse]:
        if usage := chunk.get("usage"):
            self.usage = Usage(
                prompt_tokens=usage.get("prompt_tokens"),
                completion_tokens=usage.get("completion_tokens"),
                cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            )
        choice = (chunk.get("choices") or [{}])[0]
        self.reason = choice.get("finish_reason") or self.reason
        delta = choice.get("delta") or {}
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        events = [GenerateResponse(reasoning=reasoning)] if reasoning else []
        return events + self._parser.feed(delta.get("content") or "")

    def finish(self, usage: Usage) -> list[GenerateResponse]:
        calls = [
            new_tool_call(call.function.name, call.function.arguments or "{}", call.id)
            for call in self._calls.values()
        ]
        if self.reason == "length":
            calls = calls[:-1]
        reason = "tool_calls" if calls else "length" if self.reason == "length" else "stop"
        return [
            *self._parser.finish(),
            *(GenerateResponse(tool_call=call) for call in calls),
            GenerateResponse(finish=GenerateResponse.Finish(reason=reason, usage=usage)),
        ]

    def _add_to_call(self, piece: Json) -> None:
        # A server that numbers no calls sends each one whole.
        call = self._calls[piece.get("index", len(self._calls))]
        function = piece.get("function") or {}
        call.id = piece.get("id") or call.id
        call.function.name = function.get("name") or call.function.name
        call.function.arguments += function.get("arguments") or ""


def _tool(tool: Tool) -> Json:
    form = openai_tool(tool)
    if tool.function.strict:
        form["function"]["strict"] = True
    return form
