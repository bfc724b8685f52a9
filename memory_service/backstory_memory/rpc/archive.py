"""Exporting a user, and restoring an export."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import lifecycle_pb2 as pb
from backstory.v1.archive_pb2 import ExportHeader
from backstory_memory.arguments import owner_of
from backstory_memory.storage.database import Database
from backstory_memory.storage.export import read_records
from backstory_memory.storage.keys import import_key, sealing_key
from backstory_memory.storage.writer import Writer
from backstory_memory.text.sealing import open_for_export
from backstory_memory.transcript.appender import Appender
from backstory_memory.transcript.archive.lines import FORMAT, LineReader, to_line
from backstory_memory.transcript.archive.restore import Restorer

_REPLY_CHARACTERS = 2**18
_BATCH_LINES = 200
# An export holds a connection for as long as its reader takes.
_EXPORTS_AT_ONCE = 2


@dataclass(frozen=True)
class ArchiveRpcs:
    database: Database
    writer: Writer
    appender: Appender
    _exports: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_EXPORTS_AT_ONCE))

    async def ExportUser(
        self, request: pb.ExportUserRequest, call: Call
    ) -> AsyncIterator[pb.ExportUserResponse]:
        owner = owner_of(call, request.user_id)
        header = ExportHeader(backstory_export=FORMAT, user_id=owner.user_id)
        header.exported_at.GetCurrentTime()
        lines, size = [to_line(header)], 0
        async with (
            self._exports,
            self.database.transaction(owner, "repeatable_read") as connection,
            aclosing(read_records(connection, owner)) as records,
        ):
            async for record in records:
                open_for_export(sealing_key(owner), record)
                line = to_line(record)
                if lines and size + len(line) > _REPLY_CHARACTERS:
                    yield pb.ExportUserResponse(lines=lines)
                    lines, size = [], 0
                lines.append(line)
                size += len(line)
        yield pb.ExportUserResponse(lines=lines)

    async def GetImportKey(
        self, request: pb.GetImportKeyRequest, call: Call
    ) -> pb.GetImportKeyResponse:
        return pb.GetImportKeyResponse(key=import_key(owner_of(call, request.user_id)))

    async def ImportUser(
        self, requests: AsyncIterator[pb.ImportUserRequest], call: Call
    ) -> pb.ImportUserResponse:
        request = await anext(requests, None)
        owner, reader = owner_of(call, request.user_id if request else ""), LineReader()
        restore_deleted = bool(request and request.restore_deleted)
        restorer = Restorer(self.database, self.writer, self.appender, owner, restore_deleted)
        while request is not None:
            if request.user_id != owner.user_id:
                raise InvalidArgument(
                    "CONFLICTING_FIELDS", "user_id changed within the stream; import one at a time"
                )
            for start in range(0, len(request.lines), _BATCH_LINES):
                lines = request.lines[start : start + _BATCH_LINES]
                if records := await asyncio.to_thread(reader.read, lines):
                    await restorer.restore(records)
            request = await anext(requests, None)
        reader.check_ended()
        return pb.ImportUserResponse(**restorer.restored)
