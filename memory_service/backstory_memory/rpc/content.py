"""Large content, stored directly and fetched by range."""

from dataclasses import dataclass

from backstory.blocks import whole_text
from backstory.errors import InvalidArgument, NotFound
from backstory.serving.call import Call
from backstory.v1 import transcript_pb2 as pb
from backstory.v1.message_pb2 import Message
from backstory_memory.arguments import agent_of, check_count, check_id, owner_of
from backstory_memory.context.window import Entry
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.messages import find_message
from backstory_memory.storage.threads import CONTENT_THREAD_PREFIX, create_thread
from backstory_memory.storage.writer import Writer
from backstory_memory.text.references import reference, summarise
from backstory_memory.text.sealing import unseal
from backstory_memory.transcript.appender import Appender, append_key

_TYPE_KEY = "content_type"
_PLAIN_TEXT = "text/plain"


@dataclass(frozen=True)
class ContentRpcs:
    """Content is a message in a thread of its own, so search, export and deletes cover it."""

    database: Database
    writer: Writer
    appender: Appender

    async def StoreContent(
        self, request: pb.StoreContentRequest, call: Call
    ) -> pb.StoreContentResponse:
        owner, agent = owner_of(call, request.user_id), agent_of(request.agent)
        request_id = check_id("request_id", request.request_id, required=False)
        if not request.content:
            raise InvalidArgument("CONTENT_MISSING", "content is empty; give the text to store")
        if _TYPE_KEY in request.metadata:
            raise InvalidArgument(
                "CONFLICTING_FIELDS", f"metadata has the key {_TYPE_KEY}; set that field instead"
            )
        message = Message(role="tool", content=request.content)
        message.metadata.update(
            {**request.metadata, _TYPE_KEY: request.content_type or _PLAIN_TEXT}
        )
        (draft,) = await self.appender.draft(owner, [message], request.redaction)
        await self.appender.index([draft])
        key = append_key(owner, request_id, [draft], agent, CONTENT_THREAD_PREFIX)

        async def store(connection: Connection) -> pb.StoreContentResponse:
            thread = await create_thread(connection, owner, agent, CONTENT_THREAD_PREFIX + draft.id)
            await self.appender.attach(connection, owner, thread, None, [draft])
            return pb.StoreContentResponse(key=draft.id, redacted=draft.redacted)

        once = key.once(pb.StoreContentResponse, store)
        response = await self.writer.write(owner, once, creates_owner=True)
        response.reference = reference(response.key, summarise(draft.message.content))
        return response

    async def FetchContent(
        self, request: pb.FetchContentRequest, call: Call
    ) -> pb.FetchContentResponse:
        owner = owner_of(call, request.user_id)
        start, length = check_count("offset", request.offset), check_count("length", request.length)
        async with self.database.transaction(owner) as connection:
            stored = await find_message(connection, owner, request.key)
            seqs = [stored.seq] if stored and request.hide_forgotten else []
            hidden = await read_forgotten(connection, owner, seqs) if seqs else {}
        if stored is None or stored.deleted:
            raise NotFound(
                "CONTENT_NOT_FOUND",
                f"this user has no content {request.key[:80]!r}; give the key of a MemoryRef",
            )
        content = whole_text(Entry.of(stored).without(hidden.get(stored.seq, ())).message)
        content = unseal(sealing_key(owner), content)
        metadata = {k: v for k, v in stored.message.metadata.items() if isinstance(v, str)}
        return pb.FetchContentResponse(
            content=content[start : start + length if length else None],
            total_length=len(content),
            content_type=metadata.pop(_TYPE_KEY, _PLAIN_TEXT),
            metadata=metadata,
        )
