"""Reads and edits the standing profile."""

from dataclasses import dataclass
from datetime import UTC, datetime

from backstory.errors import InvalidArgument, NotFound
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory.v1.search_pb2 import RetrievalOptions, SearchFilter
from backstory_memory.arguments import agent_of, check_id, check_recall, owner_of
from backstory_memory.rpc.facts import check_key, check_value
from backstory_memory.statements.edits import correct_line, correction_of, pin_lines
from backstory_memory.statements.forgetter import Forgetter
from backstory_memory.statements.profile import Line, find_lines, profile_of
from backstory_memory.statements.record import Records
from backstory_memory.statements.view import View
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.snapshot import read_snapshot
from backstory_memory.storage.statements import plain
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor


@dataclass(frozen=True)
class ProfileRpcs:
    database: Database
    writer: Writer
    redactor: Redactor
    records: Records
    forgetter: Forgetter

    async def GetProfile(self, request: pb.GetProfileRequest, call: Call) -> pb.GetProfileResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        check_recall(request.filter, RetrievalOptions(), ())
        view = await self._view(owner, agent, request.filter)
        return pb.GetProfileResponse(lines=[line.shown for line in profile_of(view)])

    async def EditProfile(
        self, request: pb.EditProfileRequest, call: Call
    ) -> pb.EditProfileResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        key, corrects = check_id("key", request.key.strip()), request.HasField("value")
        if request.remove == (corrects or request.HasField("pinned")):
            raise InvalidArgument(
                "BAD_EDIT", "an edit either removes a line or sets its value or pin; give one"
            )
        typed = Message(role="user", content=check_value(request.value) if corrects else "")
        value, redacted = self.redactor.clean(typed, request.redaction, sealing_key(owner))
        response = pb.EditProfileResponse(redacted=redacted)
        old = find_lines(await self._view(owner, agent, SearchFilter()), key, request.type)
        slots, put, hiding = {one.slot for line in old for one in line.sources}, None, None
        if corrects:
            check_key(self.redactor, key, request.redaction)
            put = correction_of(key, value.content, agent, old)
            response.key = put.key
            await self.records.reader.try_to_embed([put])
            if old and request.forget_replaced and plain(old[0].shown.value) != plain(put.value):
                hiding = await self.forgetter.plan_correction(owner, slots, old[0].shown.value)
        elif (said := _found(old)[0].sources[0]).key and request.remove:
            hiding, _ = await self.forgetter.plan_facts(owner, slots)
        elif request.remove:
            named = pb.HiddenText(message_id=said.message_id, text=said.words)
            hiding = await self.forgetter.plan(owner, [named])

        async def edit(connection: Connection) -> None:
            async def lines(key: str) -> list[Line]:
                view = await self.records.read(connection, owner, agent)
                return find_lines(view, key, request.type)

            if put:
                await correct_line(connection, owner, put, await lines(key))
            if hiding:
                hidden = await self.forgetter.hide(connection, owner, hiding, corrects=corrects)
                response.forgotten.CopyFrom(hidden)
            if request.HasField("pinned"):
                edited = _found(await lines(put.key if put else key))
                await pin_lines(connection, owner, edited, pinned=request.pinned)

        if not request.dry_run:
            await self.writer.write(owner, edit, creates_owner=corrects)
        elif hiding:
            response.forgotten.CopyFrom(await self.forgetter.carry_out(owner, hiding, dry_run=True))
        view = await self._view(owner, agent, SearchFilter())
        response.lines.extend(line.shown for line in profile_of(view))
        return response

    async def _view(self, owner: Owner, agent: str, wanted: SearchFilter) -> View:
        state = (await read_snapshot(self.database, owner, "", "", 0, 0)).state
        return await self.records.view(owner, state, agent, wanted, datetime.now(UTC))


def _found(lines: list[Line]) -> list[Line]:
    if not lines:
        raise NotFound(
            "PROFILE_LINE_NOT_FOUND", "the profile has no line with that key; read it for the keys"
        )
    return lines
