"""Writes the audit log. Every door's calls pass through here, and only here is the caller known."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

from backstory.errors import BackstoryError
from backstory.serving.call import DEFAULT_TENANT, Call
from backstory.serving.peer import Peer
from backstory.v1 import audit_pb2
from backstory.v1.audit_pb2 import AuditEvent, RecordAuditEventsRequest, RecordAuditEventsResponse
from backstory_gateway.access.callers import actor_of
from backstory_gateway.access.reports import Report, Reports

AUDIT_SERVICE = audit_pb2.DESCRIPTOR.services_by_name["AuditService"]
AUDITED = {
    "ExportUser",
    "EraseUser",
    "ApplyRetention",
    "DeleteMessage",
    "DeleteThread",
    "DeleteFact",
    "Forget",
    "Unforget",
    "PutDocument",
    "DeleteDocument",
    "DeleteCollection",
}
# Ids alone. A fact's key is left out, since it may be the user's own words.
_TARGETS = ("agent", "thread_id", "message_id", "forget_id", "type", "collection", "name")
# No id may be longer, and these have not been checked yet.
_MAX_ID_LENGTH = 768
_REFUSAL_SECONDS = 60


def is_audited(method: str, request: Any) -> bool:
    if method == "EditProfile":
        return bool(request.remove or request.forget_replaced) and not request.dry_run
    return method in AUDITED and not getattr(request, "dry_run", False)


class AuditLog:
    def __init__(self, memory: Peer, reports: Reports) -> None:
        self._memory, self._reports = memory, reports
        self._refusals: dict[tuple[str, ...], AuditEvent] = {}
        self._refusals_since = time.monotonic()

    @asynccontextmanager
    async def recording(self, method: str, request: Any, call: Call) -> AsyncIterator[None]:
        """The event is stored before the work begins, so that none is done unrecorded."""
        if not is_audited(method, request):
            yield
            return
        event = AuditEvent(
            id=str(uuid4()),
            tenant=call.tenant,
            actor=actor_of(call),
            action=method,
            user_id=_storable(getattr(request, "user_id", "")),
            target={n: _storable(v) for n in _TARGETS if (v := getattr(request, n, ""))},
            count=1,
            run_id=call.run_id,
        )
        begun = RecordAuditEventsRequest(events=[event])
        await self._memory.unary("RecordAuditEvents", begun, RecordAuditEventsResponse, call)
        try:
            yield
            event.outcome = "OK"
        except BackstoryError as failure:
            event.outcome = failure.reason
            raise
        finally:
            has_caller = bool(event.outcome)
            event.outcome = event.outcome or "CANCELLED"
            self._report(event)
            if has_caller:
                await self._reports.send(event.id)

    def note_refusal(self, tenant: str, actor: str, action: str, reason: str) -> None:
        """Anyone can cause these, so the like ones of a minute are counted in one event."""
        if time.monotonic() - self._refusals_since > _REFUSAL_SECONDS:
            self._refusals, self._refusals_since = {}, time.monotonic()
        first = AuditEvent(
            id=str(uuid4()), tenant=tenant, actor=actor, action=action, outcome=reason
        )
        event = self._refusals.setdefault((tenant, actor, action, reason), first)
        event.count += 1
        self._report(event)

    def _report(self, event: AuditEvent) -> None:
        request = RecordAuditEventsRequest(events=[event])
        tenant = event.tenant or DEFAULT_TENANT
        self._reports.put(event.id, Report("RecordAuditEvents", request, tenant))


def _storable(given: str) -> str:
    return given[:_MAX_ID_LENGTH].replace("\0", "\ufffd")
