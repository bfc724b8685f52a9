"""What the gateway has to tell the memory service, kept until it has been stored."""

import asyncio
import logging
from collections.abc import Hashable
from dataclasses import dataclass

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from backstory.errors import BackstoryError
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory_gateway.access.limits import within

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_SEND_SECONDS = 5


@dataclass(frozen=True)
class Report:
    """A request that can safely be sent twice."""

    method: str
    request: Message
    tenant: str


class Reports:
    def __init__(self, memory: Peer) -> None:
        self._memory = memory
        self._unsent: dict[Hashable, Report] = {}

    def put(self, key: Hashable, report: Report) -> None:
        """It is sent within a second or so, unless a newer one of that key replaces it first."""
        self._unsent[key] = report

    async def send(self, key: Hashable) -> bool:
        """Sends one now. Returns whether it is stored; if not, it is tried again later."""
        if report := self._unsent.get(key):
            call = within(Call(report.tenant), _SEND_SECONDS)
            try:
                await self._memory.unary(report.method, report.request, Empty, call)
            except BackstoryError:
                return False
            if self._unsent.get(key) is report:
                del self._unsent[key]
        return True

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._flush()

    async def close(self) -> None:
        await self._flush()
        if self._unsent:
            log.error("audit events or usage were not stored", extra={"count": len(self._unsent)})

    async def _flush(self) -> None:
        for key in list(self._unsent):
            if not await self.send(key):
                # It goes to the back, so that one which is always refused holds up no other.
                if report := self._unsent.pop(key, None):
                    self._unsent[key] = report
                return
