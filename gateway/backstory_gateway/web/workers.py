"""Converts large JSON in other processes, so that it holds up nobody else's request."""

from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import Message

from backstory.serving.worker import Worker
from backstory_gateway.web import proto_json

Result = TypeVar("Result")

# Up to these, converting takes a millisecond or two, about as long as handing the work over.
_INLINE_BYTES = 256 * 2**10
_INLINE_VALUES = 400
_INLINE_REPLY_BYTES = 64 * 2**10
# Larger bodies have a process of their own, so that a long chat doesn't queue behind an import.
_HUGE_BYTES = 2**20


class Workers:
    """Two processes, each started when first needed."""

    def __init__(self) -> None:
        self._for_large, self._for_huge = (Worker("converts large JSON") for _ in range(2))

    async def parse(self, parse: Callable[..., Result], body: bytes, *arguments: Any) -> Result:
        """`parse(body, *arguments)`. The function, its arguments and its result must pickle."""
        if len(body) <= _INLINE_BYTES and _most_values(body) <= _INLINE_VALUES:
            return parse(body, *arguments)
        return await self._run(len(body), parse, body, *arguments)

    async def dump(self, message: Message) -> bytes:
        if (size := message.ByteSize()) <= _INLINE_REPLY_BYTES:
            return proto_json.dump(message)
        return await self._run(size, proto_json.dump, message)

    def close(self) -> None:
        self._for_large.close()
        self._for_huge.close()

    async def _run(self, size: int, function: Callable[..., Result], *arguments: Any) -> Result:
        worker = self._for_huge if size > _HUGE_BYTES else self._for_large
        return await worker.run(function, *arguments)


def _most_values(body: bytes) -> int:
    """Each JSON value follows one of these characters."""
    return len(body) - len(body.translate(None, b",[{"))
