"""A turn's hold on its thread: a renewed lease, and a `FinishTurn` that outlives the caller."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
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
    RenewLeaseRequest,
    RenewLeaseResponse,
)
from backstory_gateway.access.limits import within

log = logging.getLogger(__name__)

# The thread of a gateway that has died is free again after this long.
_LEASE_SECONDS = 6
# Both are well below the 2 s that a waiting turn grants the holder of a lapsed lease.
_RENEW_SECONDS, _RETRY_SECONDS = 1, 0.25
# How long one call may take, and how long a client or a shutdown waits for an answer to be stored.
_PATIENCE_SECONDS = 30
# How long the gateway goes on trying to store an answer after that.
_KEEP_ANSWER_SECONDS = 24 * 3600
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
        request.lease_seconds = _LEASE_SECONDS
        thread = HeldThread(self, request, call)
        if not request.read_only:
            # From now, because `BeginTurn` takes the lease before it builds the context.
            thread.renewing = asyncio.create_task(self._keep_renewing(thread))
        try:
            thread.begun = await self.memory.unary("BeginTurn", request, BeginTurnResponse, call)
        except BaseException as error:
            thread.stop_renewing()
            no_reply = isinstance(error, asyncio.CancelledError | DeadlineExceeded | Unavailable)
            if no_reply and not request.read_only:
                # The lease may have been taken all the same.
                thread.finish([])
            raise
        if thread.begun.HasField("answer"):
            thread.stop_renewing()
        request.context.thread_id = thread.begun.thread_id
        thread.message_ids = thread.begun.message_ids
        return thread

    def finish(self, request: FinishTurnRequest, call: Call) -> asyncio.Task[FinishTurnResponse]:
        seconds = _KEEP_ANSWER_SECONDS if request.messages else _PATIENCE_SECONDS
        task = asyncio.create_task(self._keep_trying(request, _detached(call, seconds)))
        self._finishing.add(task)
        task.add_done_callback(self._finished)
        return task

    async def drain(self) -> None:
        if self._finishing and (await asyncio.wait(self._finishing, timeout=_PATIENCE_SECONDS))[1]:
            log.error("stopping with turns unfinished", extra={"turns": len(self._finishing)})

    async def _keep_renewing(self, thread: "HeldThread") -> None:
        turn, saved = thread.request, FinishTurnRequest()
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            so_far = thread.ending(thread.answer_so_far())
            request = RenewLeaseRequest(
                user_id=turn.context.user_id,
                turn_id=turn.turn_id,
                lease_seconds=_LEASE_SECONDS,
                so_far=None if so_far == saved else so_far,
            )
            # The answer goes on without a lease, and is stored without one.
            with suppress(BackstoryError):
                attempt = _detached(thread.call, _LEASE_SECONDS / 2)
                await self.memory.unary("RenewLease", request, RenewLeaseResponse, attempt)
                saved = so_far

    async def _keep_trying(self, request: FinishTurnRequest, call: Call) -> FinishTurnResponse:
        while True:
            try:
                attempt = within(call, _PATIENCE_SECONDS)
                return await self.memory.unary("FinishTurn", request, FinishTurnResponse, attempt)
            except BackstoryError as error:
                passing = isinstance(error, Unavailable | DeadlineExceeded) or error.retry_after
                if not (passing and call.time_remaining()):
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    def _finished(self, task: asyncio.Task[FinishTurnResponse]) -> None:
        self._finishing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("cannot finish the turn", extra={"error": describe_error(error)})


def _detached(call: Call, seconds: float) -> Call:
    """The same caller, with a deadline that is not the turn's."""
    return within(replace(call, deadline=None), seconds)


@dataclass
class HeldThread:
    threads: Threads
    request: BeginTurnRequest
    call: Call
    begun: BeginTurnResponse = field(default_factory=BeginTurnResponse)
    # The turn's own messages, which the answer follows.
    message_ids: Sequence[str] = ()
    renewing: asyncio.Task[None] | None = None
    answer_so_far: Callable[[], Sequence[Message]] = list
    extract_facts: bool = False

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

    def ending(self, answer: Sequence[Message], answer_id: str = "") -> FinishTurnRequest:
        return FinishTurnRequest(
            user_id=self.request.context.user_id,
            turn_id=self.request.turn_id,
            messages=answer,
            answer_id=answer_id,
            extract_facts=self.extract_facts,
            redaction=self.request.redaction,
            turn_message_ids=self.message_ids,
            record=self.begun.record if self.begun.HasField("record") else None,
        )

    def finish(
        self, answer: Sequence[Message], answer_id: str = ""
    ) -> asyncio.Task[FinishTurnResponse]:
        """Stores the answer and frees the thread, whether or not the result is awaited."""
        finishing = self.threads.finish(self.ending(answer, answer_id), self.call)
        finishing.add_done_callback(lambda _: self.stop_renewing())
        return finishing

    async def store(self, answer: Sequence[Message], answer_id: str) -> Sequence[str] | None:
        """`finish`, awaited up to the deadline. The answer's ids, or None if it is still trying."""
        finishing = self.finish(answer, answer_id)
        patience = within(self.call, _PATIENCE_SECONDS).time_remaining()
        await asyncio.wait([finishing], timeout=patience)
        return finishing.result().message_ids if finishing.done() else None

    def stop_renewing(self) -> None:
        if self.renewing:
            self.renewing.cancel()
