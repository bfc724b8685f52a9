"""Stores a document: redact if asked, cut, index outside the transaction, then swap inside it.

A large one is only stored. A job indexes it out of sight, and then swaps.
"""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar
from uuid import uuid4

from google.protobuf.struct_pb2 import Struct

from backstory.errors import InvalidArgument, Unavailable
from backstory.serving.call import waiting_for
from backstory.v1.documents_pb2 import Document, PutDocumentRequest, PutDocumentResponse
from backstory.v1.message_pb2 import Message
from backstory_memory.documents.passages import as_message, passages_of
from backstory_memory.documents.retiring import retire
from backstory_memory.heavy_work import work_on
from backstory_memory.jobs.job import Job
from backstory_memory.recall.indexer import Indexer
from backstory_memory.storage import documents as stored
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.documents import Versions
from backstory_memory.storage.drafts import Draft, place_in_order
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage, insert_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.passages import BATCH_ROWS
from backstory_memory.storage.threads import create_thread
from backstory_memory.storage.writer import Writer
from backstory_memory.text.redaction import NOTHING_REDACTED, Redactor, count_redactions

Item = TypeVar("Item")

DOCUMENT_JOB = "index_document"
_LARGE_BYTES = 2**20
_MOST_HEADINGS = 100_000
_HEADING = re.compile(r"[\r\n] {0,3}(?:#|===|---)")
# The caller waits for this many passages to be embedded, and a job embeds the rest.
_EMBEDDED_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Documents:
    database: Database
    writer: Writer
    redactor: Redactor
    indexer: Indexer

    async def put(self, owner: Owner, request: PutDocumentRequest) -> PutDocumentResponse:
        content, redacted = await self._redact(request)
        sha256 = await asyncio.to_thread(_checked_hash, content)
        async with self.database.transaction(owner) as connection:
            held = await stored.find_document(connection, owner, request.name)
        if held and (held.sha256, held.metadata) == (sha256, request.metadata):
            return PutDocumentResponse(document=held, redacted=redacted)
        name, is_large = request.name, len(content.encode()) > _LARGE_BYTES
        passages = [] if is_large else await work_on(len(content), passages_of, name, content)
        drafts, reused = list[Draft](), 0
        for batch in _batches(passages):
            room = max(_EMBEDDED_AT_ONCE - (len(drafts) - reused), 0)
            more, known = await self._index(owner, batch, room)
            drafts, reused = drafts + more, reused + known
        pending = sum(not passage.vector for draft in drafts for passage in draft.prepared or ())
        new = Document(name=name, metadata=request.metadata, sha256=sha256, passages=len(drafts))

        async def swap(connection: Connection) -> Document:
            old = await stored.remove_document(connection, owner, name)
            await retire(connection, owner, old.being_indexed, None if is_large else old.recalled)
            # A thread's agent and id are unique together, and earlier versions may remain.
            version = (await create_thread(connection, owner, uuid4().hex, name)).thread_no
            if is_large:
                payload = {"name": name, "thread_no": version}
                await enqueue(connection, owner, DOCUMENT_JOB, str(version), payload)
            await self._store(connection, owner, version, None, request.metadata, drafts)
            versions = Versions(old.recalled, version) if is_large else Versions(version)
            return await stored.insert_document(connection, owner, new, content, versions)

        try:
            document = await self.writer.write(owner, swap, creates_owner=True)
        except Unavailable as failure:
            if failure.reason != "USER_BEING_ERASED":
                raise
            raise Unavailable(
                "COLLECTION_BEING_DELETED",
                "this collection is being deleted; write again once that has finished",
                retry_after=1,
            ) from None
        return PutDocumentResponse(
            document=document,
            changed=True,
            reused_passages=reused,
            pending_passages=pending,
            redacted=redacted,
        )

    async def delete(self, owner: Owner, name: str) -> bool:
        async def delete(connection: Connection) -> bool:
            versions = await stored.remove_document(connection, owner, name)
            await retire(connection, owner, *versions)
            return any(versions)

        return await self.writer.write(owner, delete)

    async def index_in_background(self, job: Job) -> None:
        """A batch at a time, so that it holds no lock for long, and goes on after a restart."""
        owner, name, version = job.owner, job.payload["name"], job.payload["thread_no"]
        async with self.database.transaction(owner, "repeatable_read") as connection:
            if not await stored.is_latest(connection, owner, name, version):
                return
            found = await stored.read_document(connection, owner, name)
            last = await stored.last_passage(connection, owner, version)
        assert found
        document, content = found
        passages = await work_on(len(content), passages_of, name, content)
        for batch in _batches(passages[last.depth + 1 if last else 0 :]):
            drafts, _ = await self._index(owner, batch, 0)
            async with job.transaction() as connection:
                if not await stored.is_latest(connection, owner, name, version):
                    return
                last = await self._store(
                    connection, owner, version, last, document.metadata, drafts
                )
        async with job.transaction() as connection:
            if await stored.is_latest(connection, owner, name, version):
                earlier = await stored.publish_version(connection, owner, name, len(passages))
                await retire(connection, owner, earlier)

    async def _redact(self, request: PutDocumentRequest) -> tuple[str, Counter[str]]:
        if not request.redaction.ByteSize():
            return request.content, Counter()
        kinds, message = copy(NOTHING_REDACTED), Message(content=request.content)
        kinds.MergeFrom(request.redaction)
        clean = self.redactor.without_counting
        cleaned, redacted = await work_on(message.ByteSize(), clean, message, kinds)
        count_redactions(redacted)
        return cleaned.content, redacted

    async def _index(
        self, owner: Owner, batch: Sequence[str], room: int
    ) -> tuple[list[Draft], int]:
        """Embeds at most `room`. Also returns how many have a vector from before."""
        drafts = [Draft.of(as_message(passage)) for passage in batch]
        async with self.database.transaction(owner) as connection:
            hashes = {draft.text_hash for draft in drafts}
            known = await stored.known_vectors(connection, owner, self.indexer.recipe, hashes)
        # The new ones go first, since those are the ones that get embedded.
        ordered = sorted(drafts, key=lambda draft: draft.text_hash in known)
        new = sum(draft.text_hash not in known for draft in drafts)
        with waiting_for("the embedder"):
            prepared = await self.indexer.prepare(
                [draft.message for draft in ordered], uncut=True, room=min(new, room)
            )
        for draft, (passage,) in zip(ordered, prepared, strict=True):
            if vectors := known.get(draft.text_hash):
                passage = passage._replace(vector=vectors[0], word_bits=vectors[1])
            draft.prepared = [passage]
        return drafts, len(drafts) - new

    async def _store(
        self,
        connection: Connection,
        owner: Owner,
        thread_no: int,
        previous: StoredMessage | None,
        metadata: Struct,
        drafts: Sequence[Draft],
    ) -> StoredMessage | None:
        """Returns the last of the version's passages."""
        for batch in _batches(drafts):
            placed = await place_in_order(connection, owner, thread_no, previous, batch)
            for one in placed:
                one.message.metadata.CopyFrom(metadata)
            await insert_messages(connection, owner, placed)
            passages = (draft.prepared or [] for draft in batch)
            await self.indexer.store(connection, owner, list(zip(placed, passages, strict=True)))
            previous = placed[-1]
        return previous


def _checked_hash(content: str) -> str:
    """Each heading makes a passage, however little is under it."""
    if any(islice(_HEADING.finditer(content), _MOST_HEADINGS, None)):
        raise InvalidArgument(
            "DOCUMENT_TOO_LARGE",
            f"the document has more than {_MOST_HEADINGS:,} headings; store it as several",
        )
    return hashlib.sha256(content.encode()).hexdigest()


def _batches(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + BATCH_ROWS] for start in range(0, len(items), BATCH_ROWS))
