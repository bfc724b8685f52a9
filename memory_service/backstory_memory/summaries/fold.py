"""One fold: read without a lock, written only if what it read still stands."""

from dataclasses import dataclass
from typing import Any

from backstory.v1.message_pb2 import Message
from backstory_memory.heavy_work import giving_way
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.forgotten import read_forgotten
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.summaries import Summary, read_stretch, read_summary, write_summary
from backstory_memory.summaries.limits import Limits, find_cut
from backstory_memory.summaries.sources import Source
from backstory_memory.text.references import reference


@dataclass(frozen=True, slots=True)
class Fold:
    owner: Owner
    thread_no: int
    earlier: Summary
    # The messages to fold, of which the last is at `through_depth`.
    sources: tuple[Source, ...]
    through_depth: int
    # The tokens of all unsummarised messages that were read, with those that are not folded.
    backlog_tokens: int
    # False if more of the thread remains than one fold reads.
    is_last: bool

    def has_less_than(self, tokens: int) -> bool:
        """Whether all that is unsummarised in the thread is less than that."""
        return self.is_last and self.backlog_tokens < tokens

    async def commit(
        self, connection: Connection, text: str, limits: dict[str, Any] | None
    ) -> bool:
        """Under the owner's lock. Refuses if another fold came first, or a source has changed."""
        if await read_summary(connection, self.owner, self.thread_no) != self.earlier:
            return False
        depths = range(self.earlier.through_depth + 1, self.through_depth + 1)
        stretch = await read_stretch(connection, self.owner, self.thread_no, depths, len(depths))
        if await _sources(connection, self.owner, stretch) != self.sources:
            return False
        summary = Summary(self.through_depth, text, limits)
        await write_summary(connection, self.owner, self.thread_no, summary)
        return True


async def plan_fold(
    database: Database,
    owner: Owner,
    thread_no: int,
    before: int,
    limits: Limits,
    tokenizer: Tokenizer,
) -> Fold | None:
    """The next fold of the messages before that depth, if there is anything to fold."""
    async with database.transaction(owner) as connection:
        earlier = await read_summary(connection, owner, thread_no)
        depths = range(earlier.through_depth + 1, before)
        stretch = await read_stretch(connection, owner, thread_no, depths, limits.batch_messages)
        messages = [_as_in_window(stored) for stored in stretch]
        tokens = [tokenizer.count_message(message) async for message in giving_way(messages)]
        if not (cut := find_cut(messages, tokens, limits)):
            return None
        sources = await _sources(connection, owner, stretch[:cut])
    is_last = len(stretch) < limits.batch_messages
    return Fold(owner, thread_no, earlier, sources, stretch[cut - 1].depth, sum(tokens), is_last)


def _as_in_window(stored: StoredMessage) -> Message:
    if stored.reference_summary is not None:
        stored.message.content = reference(stored.id, stored.reference_summary)
    return stored.message


async def _sources(
    connection: Connection, owner: Owner, stretch: list[StoredMessage]
) -> tuple[Source, ...]:
    forgotten = await read_forgotten(connection, owner, [stored.seq for stored in stretch])
    return tuple(
        Source(stored.message.role, stored.message.name, _text(stored, forgotten.get(stored.seq)))
        for stored in stretch
        if stored.message.role != "system"
    )


def _text(stored: StoredMessage, forgotten: list[tuple[int, int]] | None) -> str:
    """What a summary may quote: nothing that is forgotten."""
    text = _as_in_window(stored).content
    if forgotten and stored.reference_summary is not None:
        return ""
    for start, finish in forgotten or ():
        text = text[:start] + "\n" * (finish - start) + text[finish:]
    return text
