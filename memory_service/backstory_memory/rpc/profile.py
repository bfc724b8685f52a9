"""Reads and edits the standing profile."""

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import facts_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory.v1.search_pb2 import RetrievalOptions, SearchFilter
from backstory_memory.arguments import agent_of, check_id, check_recall, owner_of
from backstory_memory.rpc.facts import check_key, check_value
from backstory_memory.statements.forgetter import Forgetter
from backstory_memory.statements.profile import read_profile
from backstory_memory.statements.profile_edits import (
    correct_line,
    facts_of_line,
    pin_line,
    slots_of,
)
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.statements import plain
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor


class ProfileRpcs:
    def __init__(
        self, database: Database, writer: Writer, redactor: Redactor, forgetter: Forgetter
    ) -> None:
        self._database = database
        self._writer = writer
        self._redactor = redactor
        self._forgetter = forgetter

    async def GetProfile(self, request: pb.GetProfileRequest, call: Call) -> pb.GetProfileResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        check_recall(request.filter, RetrievalOptions(), ())
        async with self._database.transaction(owner) as connection:
            profile = await read_profile(connection, owner)
        return pb.GetProfileResponse(lines=profile.lines(agent, request.filter))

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
        value, redacted = self._redactor.clean(typed, request.redaction, sealing_key(owner))
        if corrects:
            check_key(self._redactor, key, request.redaction)

        forgotten = hide = None
        if request.remove:
            async with self._database.transaction(owner) as connection:
                slots = await facts_of_line(connection, owner, agent, key)
            forgotten, _ = await self._forgetter.forget_facts(owner, slots)
        elif corrects and request.forget_replaced:
            async with self._database.transaction(owner) as connection:
                old = (await read_profile(connection, owner)).find(agent, key)
            if old and plain(replaced := old[0].shown.value) != plain(value.content):
                hide = await self._forgetter.prepare_hiding(owner, slots_of(old), replaced)

        async def edit(connection: Connection) -> list[pb.ProfileLine]:
            edited = key
            if corrects:
                edited = await correct_line(connection, owner, agent, key, value.content)
            if hide:
                await hide(connection)
            if request.HasField("pinned"):
                await pin_line(connection, owner, agent, edited, pinned=request.pinned)
            return (await read_profile(connection, owner)).lines(agent, SearchFilter())

        lines = await self._writer.write(owner, edit, creates_owner=corrects)
        return pb.EditProfileResponse(lines=lines, redacted=redacted, forgotten=forgotten)
