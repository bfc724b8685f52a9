"""A turn's events as a response: the object, or the typed events that build it."""

import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any
from uuid import UUID

from pydantic_core import to_json

from backstory.errors import BackstoryError
from backstory.schemas import without_order
from backstory.v1.chat_pb2 import ChatResponse
from backstory.v1.message_pb2 import ToolCall, Usage
from backstory_gateway.chat.answer import Event
from backstory_gateway.chat.request import TurnRequest
from backstory_gateway.openai.replies import error_fields, memory_fields
from backstory_gateway.openai.response import ResponseRequest
from backstory_gateway.openai.response_input import unknown_response

Json = dict[str, Any]

_ECHOED = {
    "instructions",
    "max_output_tokens",
    "metadata",
    "parallel_tool_calls",
    "previous_response_id",
    "temperature",
    "text",
    "tool_choice",
    "tools",
    "top_p",
    "user",
}
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


class _Item:
    """An output item. Each method gives the events of one stage of its life."""

    def __init__(self, index: int, fields: Json) -> None:
        self.index, self.fields = index, fields
        self.place = {"item_id": fields["id"], "output_index": index}

    def added(self) -> Json:
        item = self.fields | {"status": "in_progress"}
        return {"type": "response.output_item.added", "output_index": self.index, "item": item}

    def done(self, status: str, **fields: object) -> Json:
        self.fields = item = self.fields | {"status": status, **fields}
        return {"type": "response.output_item.done", "output_index": self.index, "item": item}


class _Text(_Item):
    """An item of one part, whose text comes in pieces: the answer, or reasoning."""

    def __init__(self, index: int, name: str, is_answer: bool) -> None:
        self._pieces: list[str] = []
        if is_answer:
            super().__init__(index, {"id": f"msg_{name}", "type": "message", "role": "assistant"})
            self._key, self._events = "content", ("content_part", "output_text")
            self._part: Json = {"type": "output_text", "annotations": [], "logprobs": []}
            self._extra: Json = {"logprobs": []}
        else:
            super().__init__(index, {"id": f"rs_{name}_{index}", "type": "reasoning"})
            self._key, self._events = (
                "summary",
                ("reasoning_summary_part", "reasoning_summary_text"),
            )
            self._part, self._extra = {"type": "summary_text"}, {}
        self.fields[self._key] = []
        self.place[f"{self._key}_index"] = 0

    def write(self, piece: str) -> Iterator[Json]:
        part, text = self._events
        if not self._pieces:
            yield self.added()
            yield {
                "type": f"response.{part}.added",
                **self.place,
                "part": self._part | {"text": ""},
            }
        self._pieces.append(piece)
        yield {"type": f"response.{text}.delta", **self.place, "delta": piece, **self._extra}

    def close(self, status: str) -> Iterator[Json]:
        part, text = self._events
        whole = self._part | {"text": "".join(self._pieces)}
        yield {"type": f"response.{text}.done", **self.place, "text": whole["text"], **self._extra}
        yield {"type": f"response.{part}.done", **self.place, "part": whole}
        yield self.done(status, **{self._key: [whole]})


class ResponseReply:
    def __init__(
        self, events: AsyncGenerator[Event, None], turn: TurnRequest, body: ResponseRequest
    ) -> None:
        self._events, self._explain, self._name = events, turn.explain, UUID(turn.answer_id).hex
        self._head = {
            "id": f"resp_{self._name}",
            "object": "response",
            "created_at": int(time.time()),
            "model": body.model or turn.agent.name,
            "store": turn.remember and turn.agent.remembers,
            **body.model_dump(include=_ECHOED, by_alias=True, exclude_none=True),
        }
        self._head["tools"] = without_order(self._head["tools"])
        self._start, self._finish = ChatResponse.Start(), ChatResponse.Finish()
        self._items: list[_Item] = []
        # By the kind of the turn's event.
        self._open: dict[str, _Text] = {}
        self._sent = 0

    async def response(self) -> Json:
        *_, last = [event async for event in self._typed_events()]
        response: Json = last["response"]
        return response

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._typed_events()) as events:
            async for event in events:
                yield self._encode(event)

    def failure_in_stream(self, error: BackstoryError) -> bytes:
        fields = error_fields(error)
        closing = list(self._close("incomplete", *self._open))
        # OpenAI's reference has the fields at the top, and its client looks under `error`.
        told = fields | {"type": "error", "error": fields}
        failed = self._whole("failed", error={"code": "server_error", "message": error.message})
        return b"".join(map(self._encode, [*closing, told, failed]))

    async def _typed_events(self) -> AsyncGenerator[Json, None]:
        async with aclosing(self._events) as events:
            try:
                started = await anext(events)
            except BackstoryError as error:
                raise unknown_response() if error.reason == "MESSAGE_NOT_FOUND" else error from None
            assert isinstance(started, ChatResponse)
            self._start, is_announced = started.start, False
            if replayed := started.start.replayed_message_id:
                self._name = UUID(replayed).hex
                self._head["id"] = f"resp_{self._name}"
            # Nothing is sent before the model's first output, so that its refusal is a status.
            async for event in events:
                if not is_announced:
                    is_announced = True
                    yield self._whole("in_progress") | {"type": "response.created"}
                    yield self._whole("in_progress")
                for typed in self._translate(event):
                    yield typed

    def _translate(self, event: Event) -> Iterator[Json]:
        if isinstance(event, ToolCall):
            yield from self._close("completed", *self._open)
            yield from self._call(event)
        elif event.HasField("finish"):
            self._finish, reason = event.finish, _INCOMPLETE.get(event.finish.reason)
            status = "incomplete" if reason else "completed"
            # An answer is always an item, even an empty one, or an agent would ask again.
            if all(item.fields["type"] == "reasoning" for item in self._items):
                yield from self._write("text", "")
            yield from self._close(status, *self._open)
            details = {"reason": reason} if reason else None
            yield self._whole(status, usage=_usage(event.finish.usage), incomplete_details=details)
        elif (kind := event.WhichOneof("event")) in ("text", "reasoning"):
            yield from self._write(kind, getattr(event, kind))

    def _write(self, kind: str, piece: str) -> Iterator[Json]:
        # Reasoning may resume after a memory tool, but all text is one item, as it is one message.
        if kind == "text" and "reasoning" in self._open:
            yield from self._close("completed", "reasoning")
        if kind not in self._open:
            self._open[kind] = _Text(len(self._items), self._name, is_answer=kind == "text")
            self._items.append(self._open[kind])
        yield from self._open[kind].write(piece)

    def _close(self, status: str, *kinds: str) -> Iterator[Json]:
        for kind in kinds:
            yield from self._open.pop(kind).close(status)

    def _call(self, call: ToolCall) -> Iterator[Json]:
        index, name, arguments = len(self._items), call.function.name, call.function.arguments
        fields = {"id": f"fc_{self._name}_{index}", "type": "function_call", "call_id": call.id}
        self._items.append(item := _Item(index, fields | {"name": name, "arguments": ""}))
        stage = "response.function_call_arguments"
        yield item.added()
        yield {"type": f"{stage}.delta", **item.place, "delta": arguments}
        yield {"type": f"{stage}.done", **item.place, "name": name, "arguments": arguments}
        yield item.done("completed", arguments=arguments)

    def _whole(self, status: str, **fields: object) -> Json:
        response = {
            **self._head,
            "status": status,
            "output": [item.fields for item in self._items],
            **dict.fromkeys(("error", "incomplete_details", "usage")),
            **memory_fields(self._start, self._finish, self._explain),
            **fields,
        }
        return {"type": f"response.{status}", "response": response}

    def _encode(self, event: Json) -> bytes:
        data = to_json(event | {"sequence_number": self._sent})
        self._sent += 1
        return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), data)


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.completion_tokens,
        # The inference service doesn't count them apart.
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.prompt_tokens + usage.completion_tokens,
    }
