"""Counts each tenant's chat tokens where they arrive from the model, whatever the door."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from copy import copy
from datetime import UTC, datetime

from google.protobuf.message import Message

from backstory.serving.call import Call, new_run_id
from backstory.serving.peer import Peer, Response
from backstory.serving.settings import ServerSettings
from backstory.v1 import inference_pb2, usage_pb2
from backstory.v1.inference_pb2 import GenerateResponse
from backstory.v1.message_pb2 import Usage
from backstory.v1.usage_pb2 import RecordChatTokensRequest
from backstory_gateway.access.reports import Report, Reports

USAGE_SERVICE = usage_pb2.DESCRIPTOR.services_by_name["UsageService"]
_INFERENCE_SERVICE = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"]


class MeteredInference(Peer):
    def __init__(self, address: str, settings: ServerSettings, reports: Reports) -> None:
        super().__init__("inference", address, settings, _INFERENCE_SERVICE)
        self._reports, self._run = reports, new_run_id()
        self._totals: dict[str, RecordChatTokensRequest] = {}

    async def stream(
        self, method: str, request: Message, response_type: type[Response], call: Call
    ) -> AsyncGenerator[Response, None]:
        async with aclosing(super().stream(method, request, response_type, call)) as responses:
            async for response in responses:
                if isinstance(response, GenerateResponse) and response.HasField("finish"):
                    self._count(call.tenant, response.finish.usage)
                yield response

    def _count(self, tenant: str, usage: Usage) -> None:
        day, total = datetime.now(UTC).date().isoformat(), self._totals.get(tenant)
        if total is None or total.day != day:
            total = self._totals[tenant] = RecordChatTokensRequest(gateway_run=self._run, day=day)
        total.tokens_in += usage.prompt_tokens
        total.tokens_out += usage.completion_tokens
        self._reports.put((tenant, day), Report("RecordChatTokens", copy(total), tenant))
