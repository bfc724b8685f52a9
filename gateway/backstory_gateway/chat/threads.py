"""A turn's hold on its thread: `BeginTurn`, and a `FinishTurn` that outlives the caller."""

import asyncio
import logging
import math
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from backstory.errors import BackstoryError, DeadlineExceeded, Unavailable
from backstory.serving.call import Call, new_run_id
from backstory.serving.logs import describe_error
from backstory.serving.peer import Peer
from backstory.v1.message_pb2 import Message
from backstory.v1.turn_pb2 import (
    BeginTurnRequest,
    BeginTurnResponse,
    FinishTurnRequest,
    FinishTurnResponse,
)
from backstory_gateway.access.limits import within

log = logging.getLogger(__name__)

# Long enough for the memory service, or Postgres, to be restarted.
_FINISH_PATIENCE_SECONDS = 30
_FINISH_RETRY_SECONDS = 0.25
# The excess is in the model's tokens and the budget may be in another tokenizer's.
_SHRINK_FACTOR = 1.25
_SHRINK_MARGIN_TOKENS = 16


class Threads:
    def __init__(self, memory: Peer, listening_on: str) -> None:
        self.memory = memory
        self._address = f"{socket.gethostname()}/{listening_on}"
        self._run = new_run_id()
        self._finishing: set[asyncio.Task[FinishTurnResponse]] = set()

    async def begin(self, request: BeginTurnRequest, call: Call) -> "HeldThread":
        request.turn_id = call.run_id
        request.gateway_address, request.gateway_run = self._address, self._run
        request.lease_seconds = math.ceil(call.time_remaining() or 0) + _FINISH_PATIENCE_SECONDS
        thread = HeldThread(self, request, call)
        try:
            thread.begun = await self.memory.unary("BeginTurn", request, BeginTurnResponse, call)
        except (asyncio.CancelledError, DeadlineExceeded, Unavailable):
            # The lease may have been taken although no reply came.
            if not request.read_only:
                thread.finish([], extract_facts=False)
            raise
        request.context.thread_id = thread.begun.thread_id
        return thread

    def finish(self, request: FinishTurnRequest, call: Call) -> asyncio.Task[FinishTurnResponse]:
        patient = within(replace(call, deadline=None), _FINISH_PATIENCE_SECONDS)
        task = asyncio.create_task(self._keep_trying(request, patient))
        self._finishing.add(task)
        task.add_done_callback(self._finished)
        return task

    async def drain(self) -> None:
        await asyncio.gather(*self._finishing, return_exceptions=True)

    async def _keep_trying(self, request: FinishTurnRequest, call: Call) -> FinishTurnResponse:
        while True:
            try:
                return await self.memory.unary("FinishTurn", request, FinishTurnResponse, call)
            except BackstoryError as error:
                passing = isinstance(error, Unavailable) or error.retry_after
                if not (passing and call.time_remaining()):
                    raise
            await asyncio.sleep(_FINISH_RETRY_SECONDS)

    def _finished(self, task: asyncio.Task[FinishTurnResponse]) -> None:
        self._finishing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("cannot finish the turn", extra={"error": describe_error(error)})


@dataclass
class HeldThread:
    threads: Threads
    request: BeginTurnRequest
    call: Call
    begun: BeginTurnResponse = field(default_factory=BeginTurnResponse)

    async def shrink(self, excess_tokens: int) -> Sequence[Message]:
        """The context again, without storing anything, smaller by `excess_tokens` or more."""
        request = self.request
        cut = int(excess_tokens * _SHRINK_FACTOR) + _SHRINK_MARGIN_TOKENS
        request.context.token_budget = max(self.begun.context.token_count - cut, 1)
        request.read_only, request.retry = True, not request.resent_history
        self.begun = await self.threads.memory.unary(
            "BeginTurn", request, BeginTurnResponse, self.call
        )
        return self.begun.context.messages

    def finish(
        self, answer: Sequence[Message], extract_facts: bool
    ) -> asyncio.Task[FinishTurnResponse]:
        """Stores the answer and frees the thread, whether or not the result is awaited."""
        request = FinishTurnRequest(
            user_id=self.request.context.user_id,
            turn_id=self.request.turn_id,
            messages=answer,
            extract_facts=extract_facts,
            redaction=self.request.redaction,
        )
        return self.threads.finish(request, self.call)
