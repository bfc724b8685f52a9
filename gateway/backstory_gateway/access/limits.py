"""The limits that the gateway enforces. The memory service has its own, on what it stores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic

from pydantic import Field

from backstory.errors import InvalidArgument, ResourceExhausted
from backstory.nesting import MAX_JSON_DEPTH
from backstory.serving.call import MAX_GRPC_BYTES, Call
from backstory.serving.settings import PREFIX, Settings
from backstory.v1.message_pb2 import Tool


class RequestTooLarge(InvalidArgument):
    http_status = 413


class Limits(Settings):
    max_request_bytes: int = Field(
        32 * 2**20,
        ge=1024,
        le=MAX_GRPC_BYTES // 2,
        description="The largest HTTP body or gRPC request.",
    )
    max_json_depth: int = Field(
        MAX_JSON_DEPTH, ge=8, le=MAX_JSON_DEPTH, description="How deeply a JSON body may nest."
    )
    max_tools: int = Field(128, ge=0, description="The most tools in one request.")
    max_schema_bytes: int = Field(
        128 * 2**10, ge=1, description="The largest tool definition or response schema."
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

    def check_tools(self, tools: Sequence[Tool]) -> None:
        if len(tools) > self.max_tools:
            raise InvalidArgument("TOO_MANY_TOOLS", self.refusal("max_tools", "tools"))
        for tool in tools:
            self.check_schema_size(tool.ByteSize())

    def check_schema_size(self, size: int) -> None:
        if size > self.max_schema_bytes:
            raise InvalidArgument(
                "SCHEMA_TOO_LARGE", self.refusal("max_schema_bytes", "bytes in one schema")
            )

    def refusal(self, limit: str, what: str) -> str:
        return (
            f"there are more than {getattr(self, limit):,} {what}; "
            f"send fewer, or raise {PREFIX}{limit.upper()}"
        )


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
