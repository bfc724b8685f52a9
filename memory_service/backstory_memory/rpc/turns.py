"""The two halves of a chat turn."""

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import turn_pb2 as pb
from backstory_memory.arguments import check_context_request, check_id, owner_of
from backstory_memory.storage.freezing import unless_frozen
from backstory_memory.transcript.turns.begin import Turns
from backstory_memory.transcript.turns.finish import Answers


class TurnRpcs:
    def __init__(self, turns: Turns, answers: Answers) -> None:
        self._turns = turns
        self._answers = answers

    async def BeginTurn(self, request: pb.BeginTurnRequest, call: Call) -> pb.BeginTurnResponse:
        owner = owner_of(call, request.context.user_id)
        check_context_request(request.context)
        check_id("request_id", request.request_id, required=False)
        if not request.read_only:
            check_id("thread_id", request.context.thread_id, required=not request.after_message_id)
            check_id("turn_id", request.turn_id)
        if not request.context.messages:
            raise InvalidArgument("MESSAGES_MISSING", "the turn has no message; send at least one")
        return await unless_frozen(self._turns.database, self._turns.begin(owner, request, call))

    async def RenewLease(self, request: pb.RenewLeaseRequest, call: Call) -> pb.RenewLeaseResponse:
        check_id("turn_id", request.turn_id)
        await self._answers.renew(owner_of(call, request.user_id), request)
        return pb.RenewLeaseResponse()

    async def FinishTurn(self, request: pb.FinishTurnRequest, call: Call) -> pb.FinishTurnResponse:
        owner = owner_of(call, request.user_id)
        check_id("turn_id", request.turn_id)
        return await self._answers.finish(owner, request)
