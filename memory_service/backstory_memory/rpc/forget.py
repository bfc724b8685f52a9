"""Forgetting a statement or a fact."""

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory_memory.arguments import check_id, check_text, owner_of
from backstory_memory.rpc.facts import slot_of
from backstory_memory.statements.forgetter import Forgetter

_MAX_TEXT_CHARACTERS = 1000


class ForgetRpcs:
    def __init__(self, forgetter: Forgetter) -> None:
        self._forgetter = forgetter

    async def Forget(self, request: pb.ForgetRequest, call: Call) -> pb.ForgetResponse:
        owner, text = owner_of(call, request.user_id), check_text("text", request.text.strip())
        message_id = check_id("message_id", request.message_id, required=False)
        if not text and not message_id:
            raise InvalidArgument(
                "TEXT_MISSING", "text is empty; give the statement to forget, or its message_id"
            )
        if len(text) > _MAX_TEXT_CHARACTERS:
            raise InvalidArgument(
                "TEXT_TOO_LONG",
                f"text is longer than {_MAX_TEXT_CHARACTERS} characters; "
                "give one statement at a time, or only a message_id",
            )
        return await self._forgetter.forget_text(owner, text, message_id, dry_run=request.dry_run)

    async def DeleteFact(self, request: pb.DeleteFactRequest, call: Call) -> pb.DeleteFactResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        forgotten, values = await self._forgetter.forget_facts(owner, [slot])
        return pb.DeleteFactResponse(deleted=values, forgotten=forgotten)
