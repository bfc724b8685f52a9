"""The audit log: the gateway writes it, and a tenant's administrator reads it."""

from datetime import datetime
from uuid import UUID

from backstory.serving.call import Call
from backstory.v1 import audit_pb2 as pb
from backstory_memory.arguments import check_id, check_time
from backstory_memory.rpc.paging import bad_page_token, cut_page, page_position, page_size_of
from backstory_memory.storage.audit import NEWEST, list_events, record_events
from backstory_memory.storage.database import Database


class AuditRpcs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def RecordAuditEvents(
        self, request: pb.RecordAuditEventsRequest, call: Call
    ) -> pb.RecordAuditEventsResponse:
        async with self._database.tenant_transaction(call.tenant) as connection:
            await record_events(connection, request.events)
        return pb.RecordAuditEventsResponse()

    async def ListAuditEvents(
        self, request: pb.ListAuditEventsRequest, call: Call
    ) -> pb.ListAuditEventsResponse:
        user_id = check_id("user_id", request.user_id, required=False)
        action = check_id("action", request.action, required=False)
        since, size = check_time("since", request.since), page_size_of(request.page_size)
        time, event_id = page_position(request.page_token, list(map(str, NEWEST)))
        try:
            before = datetime.fromisoformat(time), UUID(event_id)
        except ValueError:
            raise bad_page_token() from None
        async with self._database.tenant_transaction(call.tenant) as connection:
            found = await list_events(
                connection, call.tenant, user_id, action, since, before, size + 1
            )
        events, token = cut_page(found, size, lambda last: [last.time.ToJsonString(), last.id])
        return pb.ListAuditEventsResponse(events=events, next_page_token=token)
