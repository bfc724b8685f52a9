"""Forgetting a statement or a fact, and undoing that."""

from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.arguments import check_id, check_text, owner_of
from backstory_memory.rpc.facts import slot_of
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.statements.forgetter import Forgetter, read_forgettings
from backstory_memory.storage.database import Database
from backstory_memory.storage.forgotten import LAST_ID, list_forgettings
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor

_MAX_TEXT_CHARACTERS, _MOST_CHOSEN = 1000, 100


@dataclass(frozen=True)
class ForgetRpcs:
    database: Database
    writer: Writer
    redactor: Redactor
    forgetter: Forgetter

    async def Forget(self, request: pb.ForgetRequest, call: Call) -> pb.ForgetResponse:
        owner, named = owner_of(call, request.user_id), list(request.chosen)
        if len(named) > _MOST_CHOSEN:
            raise InvalidArgument("TOO_MANY_CHOSEN", f"chosen has over {_MOST_CHOSEN}; split it")
        if request.text or request.message_id or not named:
            named.append(pb.HiddenText(message_id=request.message_id, text=request.text))
        for one in list(named):
            _check_named(one)
            # A phone number is stored sealed, and so must be looked for as that.
            typed = Message(role="user", content=one.text)
            sealed = self.redactor.without_counting(typed, Redaction(), sealing_key(owner))[0]
            if sealed.content != one.text and one.message_id:
                one.text = sealed.content
            elif sealed.content != one.text:
                named.insert(0, pb.HiddenText(text=sealed.content))
        hiding = await self.forgetter.plan(owner, named)
        asked = sealed.content if request.text and not request.message_id else ""
        offered = await self.forgetter.finder.candidates(owner, asked, hiding) if asked else []
        response = await self.forgetter.carry_out(owner, hiding, dry_run=request.dry_run)
        response.candidates.extend(offered)
        return response

    async def DeleteFact(self, request: pb.DeleteFactRequest, call: Call) -> pb.DeleteFactResponse:
        owner, slot = owner_of(call, request.user_id), slot_of(request)
        hiding, values = await self.forgetter.plan_facts(owner, [slot])
        forgotten = await self.forgetter.carry_out(owner, hiding, dry_run=request.dry_run)
        return pb.DeleteFactResponse(deleted=values, forgotten=forgotten)

    async def Unforget(self, request: pb.UnforgetRequest, call: Call) -> pb.UnforgetResponse:
        owner, forget_id = owner_of(call, request.user_id), _id_of("forget_id", request.forget_id)
        undone = await self.writer.write(
            owner, lambda held: self.forgetter.unforget(held, owner, forget_id)
        )
        return pb.UnforgetResponse(restored=undone)

    async def ListForgettings(
        self, request: pb.ListForgettingsRequest, call: Call
    ) -> pb.ListForgettingsResponse:
        owner, size = owner_of(call, request.user_id), page_size_of(request.page_size)
        before = _id_of("page_token", page_position(request.page_token, str(LAST_ID)))
        async with self.database.transaction(owner) as connection:
            ids, token = cut_page(
                await list_forgettings(connection, owner, before, size + 1), size, str
            )
            listed = await read_forgettings(connection, owner, ids)
        forgettings = [
            pb.Forgetting(forgotten=one, forgotten_at=_timestamp(at))
            for at, one in zip(ids, listed, strict=True)
        ]
        return pb.ListForgettingsResponse(forgettings=forgettings, next_page_token=token)


def _check_named(named: pb.HiddenText) -> None:
    named.text = check_text("text", named.text.strip())
    if not (check_id("message_id", named.message_id, required=False) or named.text):
        raise InvalidArgument(
            "TEXT_MISSING", "text is empty; give the statement to forget, or its message_id"
        )
    if len(named.text) > _MAX_TEXT_CHARACTERS:
        raise InvalidArgument(
            "TEXT_TOO_LONG",
            f"text is longer than {_MAX_TEXT_CHARACTERS} characters; "
            "give one statement at a time, or only a message_id",
        )


def _id_of(field: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= LAST_ID):
        raise InvalidArgument(
            "BAD_FORGET_ID", f"{field} is not one that Backstory gave; see ListForgettings"
        )
    return int(text)


def _timestamp(forget_id: int) -> Timestamp | None:
    seconds, microseconds = divmod(forget_id, 10**6)
    return Timestamp(seconds=seconds, nanos=microseconds * 1000) if forget_id else None
