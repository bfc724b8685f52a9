"""Stores a document: redact if asked, cut, index outside the transaction, then swap inside it."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar
from uuid import uuid4

from google.protobuf.json_format import MessageToDict

from backstory.errors import InvalidArgument, Unavailable
from backstory.serving.call import waiting_for
from backstory.v1.documents_pb2 import PutDocumentRequest, PutDocumentResponse
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import Redaction
from backstory_memory.documents.passages import passages_of
from backstory_memory.documents.retiring import retire
from backstory_memory.ingest.appender import Draft, place_after
from backstory_memory.ingest.redaction import Redactor
from backstory_memory.ingest.writer import Writer
from backstory_memory.retrieval.indexer import Indexer
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.documents import find_document, insert_document, known_vectors
from backstory_memory.storage.messages import (
    StoredMessage,
    insert_messages,
    reserve_seqs,
    text_hash,
)
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import create_thread

Item = TypeVar("Item")

MOST_PASSAGES = 100_000
# The caller waits for this many passages to be embedded, and a job embeds the rest.
_EMBEDDED_AT_ONCE = 128
# Handling this many rows holds the event loop for a few milliseconds.
_BATCH = 200
_NOTHING_REDACTED = Redaction(**{field.name: False for field in Redaction.DESCRIPTOR.fields})


@dataclass(frozen=True, slots=True)
class Documents:
    database: Database
    writer: Writer
    redactor: Redactor
    indexer: Indexer

    async def put(self, owner: Owner, request: PutDocumentRequest) -> PutDocumentResponse:
        content, sha256, redacted = await asyncio.to_thread(self._redact, request)
        async with self.database.transaction(owner) as connection:
            held = await find_document(connection, owner, request.name)
        if held and (held.sha256, held.metadata) == (sha256, request.metadata):
            return PutDocumentResponse(document=held, redacted=redacted)
        drafts = await asyncio.to_thread(_cut, request.name, content)
        reused = await self._index(owner, drafts)
        pending = sum(not passage.vector for draft in drafts for passage in draft.prepared or ())

        async def swap(connection: Connection) -> PutDocumentResponse:
            await retire(connection, owner, request.name)
            thread_no = await self._store(connection, owner, request, drafts)
            described = content, MessageToDict(request.metadata), sha256, len(drafts)
            document = await insert_document(connection, owner, request.name, thread_no, *described)
            return PutDocumentResponse(
                document=document,
                changed=True,
                reused_passages=reused,
                pending_passages=pending,
                redacted=redacted,
            )

        try:
            return await self.writer.write(owner, swap, creates_owner=True)
        except Unavailable as failure:
            if failure.reason != "USER_BEING_ERASED":
                raise
            raise Unavailable(
                "COLLECTION_BEING_DELETED",
                "this collection is being deleted; write again once that has finished",
                retry_after=1,
            ) from None

    async def delete(self, owner: Owner, name: str) -> bool:
        return await self.writer.write(owner, lambda connection: retire(connection, owner, name))

    def _redact(self, request: PutDocumentRequest) -> tuple[str, str, Counter[str]]:
        content, redacted = request.content, Counter[str]()
        if request.redaction.ByteSize():
            kinds = Redaction()
            kinds.MergeFrom(_NOTHING_REDACTED)
            kinds.MergeFrom(request.redaction)
            cleaned, redacted = self.redactor.clean(Message(content=content), kinds)
            content = cleaned.content
        return content, hashlib.sha256(content.encode()).hexdigest(), redacted

    async def _index(self, owner: Owner, drafts: Sequence[Draft]) -> int:
        """Prepares each draft's passage, and returns how many have a vector from before."""
        reused, room = 0, _EMBEDDED_AT_ONCE
        for batch in _batches(drafts):
            async with self.database.transaction(owner) as connection:
                hashes = {draft.text_hash for draft in batch}
                known = await known_vectors(connection, owner, self.indexer.recipe, hashes)
            # The new ones go first, since those are the ones that get embedded.
            ordered = sorted(batch, key=lambda draft: draft.text_hash in known)
            new = sum(draft.text_hash not in known for draft in batch)
            with waiting_for("the embedder"):
                prepared = await self.indexer.prepare(
                    [draft.message for draft in ordered], uncut=True, room=min(new, room)
                )
            reused, room = reused + len(batch) - new, max(room - new, 0)
            for draft, (passage,) in zip(ordered, prepared, strict=True):
                if vectors := known.get(draft.text_hash):
                    passage = passage._replace(vector=vectors[0], word_bits=vectors[1])
                draft.prepared = [passage]
        return reused

    async def _store(
        self,
        connection: Connection,
        owner: Owner,
        request: PutDocumentRequest,
        drafts: Sequence[Draft],
    ) -> int:
        # A thread's agent and id are unique together, and an earlier version may still be stored.
        thread = await create_thread(connection, owner, uuid4().hex, request.name)
        seqs = iter(await reserve_seqs(connection, owner, len(drafts)))
        previous: StoredMessage | None = None
        for batch in _batches(drafts):
            placed = []
            for draft in batch:
                previous = place_after(previous, next(seqs), thread.thread_no, draft)
                previous.message.metadata.CopyFrom(request.metadata)
                placed.append((previous, draft.prepared or []))
            await insert_messages(connection, owner, [stored for stored, _ in placed])
            await self.indexer.store(connection, owner, placed)
        return thread.thread_no


def _cut(name: str, content: str) -> list[Draft]:
    messages = list(islice(passages_of(name, content), MOST_PASSAGES + 1))
    if len(messages) > MOST_PASSAGES:
        raise InvalidArgument(
            "DOCUMENT_TOO_LARGE",
            f"the document has more than {MOST_PASSAGES:,} passages; store it as several",
        )
    return [Draft(str(uuid4()), one, text_hash(one), Counter(), None) for one in messages]


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
