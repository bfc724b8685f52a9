"""A turn's events as a chat completion: the object, or server-sent chunks."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from pydantic_core import to_json

from backstory.errors import BackstoryError
from backstory.messages import to_openai_call
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.message_pb2 import ToolCall, Usage
from backstory_gateway.chat.answer import Event
from backstory_gateway.openai.replies import error_fields, memory_fields


class CompletionReply:
    def __init__(
        self, events: AsyncGenerator[Event, None], model: str, run_id: str, explain: bool
    ) -> None:
        self._events, self._explain = events, explain
        self._head = {"id": f"chatcmpl-{run_id}", "created": int(time.time()), "model": model}
        self._start = ChatResponse.Start()
        self._finish = ChatResponse.Finish()

    async def completion(self) -> dict[str, Any]:
        deltas = [delta async for delta in self._deltas()]
        content = "".join(delta.get("content", "") for delta in deltas)
        message: dict[str, Any] = {"role": "assistant", "content": content, "refusal": None}
        if reasoning := "".join(delta.get("reasoning_content", "") for delta in deltas):
            message["reasoning_content"] = reasoning
        if calls := [call for delta in deltas for call in delta.get("tool_calls", ())]:
            for call in calls:
                del call["index"]
            message |= {"content": content or None, "tool_calls": calls}
        return {
            **self._head,
            "object": "chat.completion",
            "choices": [_choice(self._finish.reason, message=message)],
            "usage": _usage(self._finish.usage),
            **self._memory_fields(),
        }

    async def chunks(self, include_usage: bool) -> AsyncGenerator[bytes, None]:
        # Nothing is sent before the model's first output, so that its refusal is an HTTP status.
        opening = {"role": "assistant", "content": ""}
        async with aclosing(self._deltas()) as deltas:
            delta = await anext(deltas, None)
            yield self._chunk([_choice(None, delta=opening)], **self._memory_fields())
            while delta is not None:
                yield self._chunk([_choice(None, delta=delta)])
                delta = await anext(deltas, None)
        yield self._chunk([_choice(self._finish.reason, delta={})], **self._memory_fields())
        if include_usage:
            yield self._chunk([], usage=_usage(self._finish.usage))
        yield b"data: [DONE]\n\n"

    async def _deltas(self) -> AsyncGenerator[dict[str, Any], None]:
        calls = 0
        async with aclosing(self._events):
            async for event in self._events:
                if isinstance(event, ToolCall):
                    yield {"tool_calls": [to_openai_call(event) | {"index": calls}]}
                    calls += 1
                    continue
                match event.WhichOneof("event"):
                    case "start":
                        self._start = event.start
                    case "text":
                        yield {"content": event.text}
                    case "reasoning":
                        yield {"reasoning_content": event.reasoning}
                    case "finish":
                        self._finish = event.finish

    def _chunk(self, choices: list[dict[str, Any]], **fields: object) -> bytes:
        return _data({**self._head, "object": "chat.completion.chunk", "choices": choices} | fields)

    def _memory_fields(self) -> dict[str, Any]:
        return memory_fields(self._start, self._finish, self._explain)


def failure_in_stream(error: BackstoryError) -> bytes:
    return _data({"error": error_fields(error)})


def _choice(finish_reason: str | None, **content: object) -> dict[str, Any]:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }


def _data(content: object) -> bytes:
    return b"data: " + to_json(content) + b"\n\n"
