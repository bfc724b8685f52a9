"""Each tenant's usage, by RPC and as a metric."""

import time
from collections import Counter

from prometheus_client import Gauge

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import usage_pb2 as pb
from backstory_memory.storage.database import Database
from backstory_memory.storage.usage import read_usage, record_chat_tokens

USAGE_SWEEP_SECONDS = 5
_DAYS, _MAX_DAYS = 30, 3660
_NAMED_TENANTS = 20
# Measuring reads every message's row, so it gets this share of a replica's time at most.
_SHARE_OF_TIME = 0.002
_USAGE = Gauge(
    "backstory_memory_tenant_usage",
    f"The fields of `GetUsage`, with the tokens of {_DAYS} days. For each measure the largest "
    f"{_NAMED_TENANTS} tenants are named, and the rest are summed as `(others)`.",
    ["tenant", "measure"],
)


class UsageRpcs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._measure_at = 0.0

    async def GetUsage(self, request: pb.GetUsageRequest, call: Call) -> pb.GetUsageResponse:
        if not 0 <= request.days <= _MAX_DAYS:
            raise InvalidArgument("BAD_DAYS", f"days is {request.days}; give 1 to {_MAX_DAYS}")
        async with self._database.tenant_transaction(call.tenant) as connection:
            usage = await read_usage(connection, call.tenant, request.days or _DAYS)
        return pb.GetUsageResponse(**usage[call.tenant])

    async def RecordChatTokens(
        self, request: pb.RecordChatTokensRequest, call: Call
    ) -> pb.RecordChatTokensResponse:
        async with self._database.tenant_transaction(call.tenant) as connection:
            await record_chat_tokens(connection, call.tenant, request)
        return pb.RecordChatTokensResponse()

    async def measure(self) -> None:
        if time.monotonic() < self._measure_at:
            return
        async with self._database.all_owners_transaction() as connection:
            started = time.monotonic()
            try:
                usage = await read_usage(connection, None, _DAYS)
            finally:
                self._measure_at = started + (time.monotonic() - started) / _SHARE_OF_TIME
        _USAGE.clear()
        for measure in pb.GetUsageResponse.DESCRIPTOR.fields_by_name:
            amounts = Counter({tenant: its[measure] for tenant, its in usage.items()})
            named = dict(amounts.most_common(_NAMED_TENANTS))
            named["(others)"] = amounts.total() - sum(named.values())
            for tenant, amount in named.items():
                _USAGE.labels(tenant, measure).set(amount)
