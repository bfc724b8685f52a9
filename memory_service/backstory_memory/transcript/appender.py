"""The write path: check and redact, index outside the transaction, then attach inside it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from operator import attrgetter

from backstory.blocks import whole_text
from backstory.serving.call import waiting_for
from backstory.serving.tracing import stage
from backstory.v1.message_pb2 import Message
from backstory.v1.transcript_pb2 import AppendMessagesRequest, Redaction
from backstory_memory.arguments import check_exact_numbers
from backstory_memory.heavy_work import work_on
from backstory_memory.models.tokens.tokenizers import Tokenizers
from backstory_memory.recall.indexer import Indexer
from backstory_memory.statements.intake import store_statements
from backstory_memory.statements.reader import Reader
from backstory_memory.storage.database import Connection
from backstory_memory.storage.drafts import Draft, place_in_order
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.messages import StoredMessage, insert_messages
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.passages import BATCH_ROWS
from backstory_memory.storage.requests import RetryKey
from backstory_memory.storage.threads import Link, Thread, set_head
from backstory_memory.text.recalled_text import without_recalled
from backstory_memory.text.redaction import NOTHING_REDACTED, Redactor, count_redactions
from backstory_memory.text.references import summarise
from backstory_memory.transcript.branching import move_head
from backstory_memory.transcript.tiers import request_compression
from backstory_memory.transcript.validation import MessageSettings, check_message

# In characters, on average, even in a text that is mostly indentation.
_LONGEST_TOKEN = 32
# About 25 MB.
_REMEMBERED_HASHES = 200_000

# A message with its place in the request, so that an error can name it.
_Numbered = tuple[int, Message]


def total_redacted(drafts: Sequence[Draft]) -> Counter[str]:
    return sum((draft.redacted for draft in drafts), Counter())


def append_key(owner: Owner, request_id: str, drafts: Sequence[Draft], *place: str) -> RetryKey:
    """Covers the redacted text only: a hash of a redacted number would give the number away."""
    content = AppendMessagesRequest(
        thread_id="\0".join(place), messages=[d.message for d in drafts] if request_id else ()
    )
    return RetryKey(owner, request_id, content)


@dataclass
class Appender:
    """A new message passes `draft`, then `index`, and then under its owner's lock `attach`."""

    settings: MessageSettings
    redactor: Redactor
    indexer: Indexer
    reader: Reader
    tokenizers: Tokenizers
    # From Python's own hash of a message as it was sent, to the text hash of its draft.
    _hashes: dict[int, bytes] = field(default_factory=dict)

    async def draft(
        self,
        owner: Owner,
        messages: Sequence[Message],
        redaction: Redaction | None,
        part: slice = slice(None),
    ) -> list[Draft]:
        """Checks and redacts. Without `redaction` they were stored before, and stay as they are."""
        drafts = await self._clean(owner, list(enumerate(messages))[part], redaction)
        limit = self.settings.reference_tokens
        for draft in drafts:
            count_redactions(draft.redacted)
            text = whole_text(draft.message)
            # No token is shorter than a byte, and past a certain length there is no need to count.
            if len(text) > limit * _LONGEST_TOKEN or (
                len(text.encode()) > limit
                and await asyncio.to_thread(self.tokenizers.at_hand().count, text) > limit
            ):
                draft.reference_summary = summarise(text)
        return drafts

    async def hash_history(
        self, owner: Owner, history: Sequence[Message], redaction: Redaction
    ) -> list[bytes]:
        """The text hashes that drafts would have. A message seen before is not drafted again."""
        if len(self._hashes) > _REMEMBERED_HASHES:
            self._hashes = {}
        scope, known = hash((owner, redaction.SerializeToString())), self._hashes
        keys = [hash((scope, one.SerializeToString(deterministic=True))) for one in history]
        unseen = [(index, history[index]) for index, key in enumerate(keys) if key not in known]
        drafts = await self._clean(owner, unseen, redaction)
        for (index, _), draft in zip(unseen, drafts, strict=True):
            known[keys[index]] = draft.text_hash
        return [known[key] for key in keys]

    async def _clean(
        self, owner: Owner, numbered: Sequence[_Numbered], redaction: Redaction | None
    ) -> list[Draft]:
        size = sum(message.ByteSize() for _, message in numbered)
        clean = partial(_cleaned, self.settings, self.redactor, sealing_key(owner))
        with stage("redact"):
            return await work_on(size, clean, numbered, redaction)

    async def index(self, drafts: Sequence[Draft]) -> None:
        """Splits, embeds and reads. Call it before `attach`, so that no lock is held meanwhile."""
        if waiting := [draft for draft in drafts if draft.prepared is None]:
            with waiting_for("the embedder"):
                prepared = await self.indexer.prepare([draft.message for draft in waiting])
                for draft, passages in zip(waiting, prepared, strict=True):
                    draft.prepared = passages
                await self.reader.read(waiting)

    async def attach(
        self,
        connection: Connection,
        owner: Owner,
        thread: Thread,
        parent: Link | None,
        drafts: Sequence[Draft],
        active: bool = True,
        keep: bool = False,
    ) -> list[StoredMessage]:
        """Stores the drafts after `parent`. If that is not the head, they start a branch.

        Without `active` they are a branch in any case, and the thread's head stays where it is.
        With `keep`, whatever this leaves off the active branch stays in recall.
        """
        if not drafts:
            return []
        await self.index(drafts)
        if active:
            await move_head(connection, owner, thread, parent, keep=keep)
        stored = await place_in_order(connection, owner, thread.thread_no, parent, drafts)
        if not active:
            stored = [replace(one, active=False, kept=keep) for one in stored]
        await self.store(connection, owner, list(zip(stored, drafts, strict=True)))
        if active:
            await set_head(connection, owner, thread.thread_no, stored[-1].seq)
        return stored

    async def store(
        self, connection: Connection, owner: Owner, placed: Sequence[tuple[StoredMessage, Draft]]
    ) -> None:
        """Writes messages that have their places, with their passages and statements."""
        for start in range(0, len(placed), BATCH_ROWS):
            batch = [(s, d.prepared or []) for s, d in placed[start : start + BATCH_ROWS]]
            await insert_messages(connection, owner, [stored for stored, _ in batch])
            await self.indexer.store(connection, owner, batch)
        await store_statements(connection, owner, placed, self.reader.language)
        if self.settings.storage_tiers:
            for _, of_thread in groupby((stored for stored, _ in placed), attrgetter("thread_no")):
                await request_compression(connection, owner, list(of_thread))


def _cleaned(
    settings: MessageSettings,
    redactor: Redactor,
    key: bytes,
    numbered: Sequence[_Numbered],
    redaction: Redaction | None,
) -> list[Draft]:
    """This is no method, because it may be sent to the worker process."""
    drafts = []
    for index, typed in numbered:
        check_message(index, typed, settings)
        if redaction is not None:
            check_exact_numbers(f"messages[{index}].metadata", typed.metadata)
            if typed.role == "user" and (own := without_recalled(typed.content)) != typed.content:
                typed = copy(typed)
                typed.content = own
        message, redacted = redactor.without_counting(typed, redaction or NOTHING_REDACTED, key)
        message.id = message.parent_id = ""
        drafts.append(Draft.of(message, redacted))
    return drafts
