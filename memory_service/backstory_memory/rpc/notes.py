"""Reads and edits an agent's notes on a user."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from backstory.errors import Aborted, NotFound
from backstory.serving.call import Call
from backstory.v1 import notes_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory_memory.arguments import agent_of, check_count, check_id, check_text, owner_of
from backstory_memory.notes.edits import NotesSettings, apply_edit, check_edit, check_size
from backstory_memory.notes.sections import read_section
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.storage import notes
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.requests import RetryKey
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import Redactor

_VERSIONS_KEPT = 100


@dataclass(frozen=True)
class NotesRpcs:
    database: Database
    writer: Writer
    redactor: Redactor
    settings: NotesSettings

    async def GetNotes(self, request: pb.GetNotesRequest, call: Call) -> pb.GetNotesResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        async with self.database.transaction(owner) as connection:
            if check_count("version", request.version):
                found = await _version(connection, owner, agent, request.version)
            else:
                found = await notes.read_latest(connection, owner, agent)
        if request.section:
            found.content = read_section(found.content, request.section)
        return pb.GetNotesResponse(notes=found)

    async def ListNotesVersions(
        self, request: pb.ListNotesVersionsRequest, call: Call
    ) -> pb.ListNotesVersionsResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        size = page_size_of(request.page_size)
        newest = page_position(request.page_token, notes.LATEST)
        async with self.database.transaction(owner) as connection:
            versions = await notes.read_versions(connection, owner, agent, newest, size + 1)
        page, token = cut_page(versions, size, lambda last: last.version - 1)
        return pb.ListNotesVersionsResponse(versions=page, next_page_token=token)

    async def EditNotes(self, request: pb.EditNotesRequest, call: Call) -> pb.EditNotesResponse:
        owner, request.agent = owner_of(call, request.user_id), agent_of(request.agent)
        check_id("request_id", request.request_id, required=False)
        check_edit(request)
        redacted = await asyncio.to_thread(self._redact, owner, request)
        key = RetryKey(owner, request.request_id, request)

        async def edit(connection: Connection) -> pb.Notes:
            if first := await key.replay(connection, pb.Notes):
                kept = await notes.read_versions(connection, owner, request.agent, first.version, 1)
                return kept[0] if kept else first
            edited = await self._edit(connection, owner, request)
            await key.record(connection, pb.Notes(version=edited.version))
            return edited

        edited = await self.writer.write(owner, edit, creates_owner=True)
        return pb.EditNotesResponse(notes=edited, redacted=redacted)

    def _redact(self, owner: Owner, request: pb.EditNotesRequest) -> dict[str, int]:
        """In place, so that the retry key holds no hash of what was redacted."""
        redacted: Counter[str] = Counter()
        for field in ("content", "section"):
            # Notes are written by an agent, and so may hold its thinking.
            typed = Message(role="assistant", content=check_text(field, getattr(request, field)))
            cleaned, counts = self.redactor.clean(typed, request.redaction, sealing_key(owner))
            setattr(request, field, cleaned.content)
            redacted += counts
        return redacted

    async def _edit(
        self, connection: Connection, owner: Owner, request: pb.EditNotesRequest
    ) -> pb.Notes:
        agent = request.agent
        latest = await notes.read_latest(connection, owner, agent)
        if request.HasField("expected_version") and request.expected_version != latest.version:
            raise Aborted(
                "NOTES_CHANGED",
                f"the notes are at version {latest.version}, not {request.expected_version}; "
                "read them again, and redo the edit",
                version=latest.version,
            )
        if request.restore_version:
            content = (await _version(connection, owner, agent, request.restore_version)).content
        else:
            content = apply_edit(latest.content, request)
        if content == latest.content:
            return latest
        check_size(latest.content, content, self.settings.notes_max_characters)
        version = latest.version + 1
        await notes.drop_versions(connection, owner, agent, version - _VERSIONS_KEPT)
        edited = pb.Notes(version=version, content=content)
        return await notes.add_version(connection, owner, agent, edited)


async def _version(connection: Connection, owner: Owner, agent: str, version: int) -> pb.Notes:
    found = await notes.read_versions(connection, owner, agent, version, 1)
    if not found or found[0].version != version:
        raise NotFound(
            "VERSION_NOT_FOUND",
            f"the notes have no version {version}; ListNotesVersions gives those that are kept",
        )
    return found[0]
