"""The gateway's own limits, beside those that it shares with the memory service."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import Any

from pydantic import Field
from pydantic_core import to_json

from backstory.errors import InvalidArgument, ResourceExhausted
from backstory.nesting import MAX_JSON_DEPTH
from backstory.serving.call import MAX_GRPC_BYTES, Call
from backstory.serving.limits import RequestLimits


class RequestTooLarge(InvalidArgument):
    http_status = 413


class Limits(RequestLimits):
    max_request_bytes: int = Field(
        32 * 2**20,
        ge=1024,
        le=MAX_GRPC_BYTES // 2,
        description="The largest HTTP body or gRPC request.",
    )
    max_json_depth: int = Field(
        MAX_JSON_DEPTH, ge=8, le=MAX_JSON_DEPTH, description="How deeply a JSON body may nest."
    )
    max_requests_per_tenant: int = Field(
        512, ge=1, description="The most calls that a tenant may have running on one gateway."
    )
    max_streams_per_tenant: int = Field(
        128,
        ge=1,
        description="The most chat turns, exports and imports that a tenant may have running "
        "on one gateway. They are counted apart from its other calls.",
    )
    request_timeout_seconds: float = Field(
        300, gt=0, description="How long a call may take, other than a chat turn, export or import."
    )

    def check_request_size(self, size: int) -> None:
        if size > self.max_request_bytes:
            raise RequestTooLarge(
                "REQUEST_TOO_LARGE", self.refusal("max_request_bytes", "bytes in the request")
            )

    def check_json(self, fields: dict[str, Any]) -> None:
        """Sizes a request while it is JSON, since converting it takes ten times as long.

        The RPCs and OpenAI's requests share these names. A wrong type is left for the converter.
        """
        messages, tools = (_list(fields.get(name)) for name in ("messages", "tools"))
        self.check_history(len(messages))
        self.check_tools(len(tools), map(_json_size, tools))
        recall = fields.get("recall")
        wanted = (recall if isinstance(recall, dict) else fields).get("filter")
        total = 0
        for holder in (fields, wanted, *messages):
            if isinstance(holder, dict) and (metadata := holder.get("metadata")):
                total += (size := _json_size(metadata))
                self.check_metadata(size, total)


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _json_size(value: object) -> int:
    return len(to_json(value))


class TenantQuota:
    """Bounds what each tenant has running, so that one can't fill every queue."""

    def __init__(self, limits: Limits, limit: str, what: str) -> None:
        self._most: int = getattr(limits, limit)
        self._reason = f"TOO_MANY_{what.upper()}"
        self._refusal = limits.refusal(limit, f"{what} of this tenant at once")
        self._running: Counter[str] = Counter()

    @contextmanager
    def place(self, tenant: str) -> Iterator[None]:
        if self._running[tenant] >= self._most:
            raise ResourceExhausted(self._reason, self._refusal, retry_after=1)
        self._running[tenant] += 1
        try:
            yield
        finally:
            self._running[tenant] -= 1
            if not self._running[tenant]:
                del self._running[tenant]


def within(call: Call, seconds: float) -> Call:
    """The call, with a deadline no later than `seconds` from now."""
    deadline = monotonic() + seconds
    return call if call.deadline and call.deadline < deadline else replace(call, deadline=deadline)
