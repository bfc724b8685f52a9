"""Reads what a context shows whatever the question: the thread's end, the notes and the profile."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from backstory.errors import Unavailable
from backstory.v1.context_pb2 import AssembleContextRequest
from backstory_memory.arguments import agent_of
from backstory_memory.context.budget import Past
from backstory_memory.context.profile import ProfileOffer, offer_lines
from backstory_memory.context.request import Assembly, ChatTurn, largest_window, time_of
from backstory_memory.context.statements import with_withdrawals
from backstory_memory.context.window import CHARACTERS_PER_TOKEN, Entry
from backstory_memory.recall.retriever import Retriever
from backstory_memory.statements.record import Records
from backstory_memory.statements.view import View
from backstory_memory.storage.database import Database
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.snapshot import Snapshot, read_snapshot, with_large_bodies
from backstory_memory.storage.threads import MAX_DEPTH
from backstory_memory.text.hiding import Range

# Reading this much of a thread fills a window of any ordinary text.
_BYTES_PER_TOKEN = 6


@dataclass(frozen=True, slots=True)
class PastReader:
    database: Database
    retriever: Retriever
    records: Records
    profile_tokens: int
    # From a window's size to that of the longest message that it shows whole, both in tokens.
    longest_in_window: Callable[[int], int]

    async def read_thread(self, assembly: Assembly) -> Snapshot:
        """A chat turn can't do without its thread, so it waits for as long as its call may."""
        if assembly.chat:
            return await self._read_before(assembly, assembly.chat.before_depth)
        reading = self._read_before(assembly, MAX_DEPTH)
        return await self.retriever.read_in_time(reading, assembly.request.recall.retrieval)

    async def read_view(self, assembly: Assembly, snapshot: Snapshot) -> View | None:
        """None if the record has changed and Postgres is late."""
        owner, request, chat = assembly.owner, assembly.request, assembly.chat
        turn = snapshot.thread_no, chat.entries[-1].seq if chat and chat.entries else None
        now, wanted = time_of(request) or datetime.now(UTC), request.recall.filter
        reading = self.records.view(
            owner, snapshot.state, agent_of(request.agent), wanted, now, turn
        )
        if self.records.is_current(owner, snapshot.state):
            return await reading
        try:
            return await self.retriever.read_in_time(reading, request.recall.retrieval)
        except Unavailable:
            return None

    def past(
        self, assembly: Assembly, snapshot: Snapshot, view: View | None, turn: Sequence[Entry]
    ) -> Past:
        """What was read, as the budget takes it."""
        request, chat = assembly.request, assembly.chat
        history = [entry_of(stored, snapshot.forgotten, chat) for stored in snapshot.tail]
        history += chat.unstored if chat else ()
        # With no turn, an unanswered end of the thread is the turn.
        said = [e.message for e in turn if e.message.role != "system"]
        said = said or [e.message for e in history[-1:] if e.message.role != "assistant"]
        return Past(
            history=history,
            is_whole=snapshot.is_whole,
            notes=with_withdrawals(snapshot.notes, view) if view else snapshot.notes,
            summary=snapshot.summary,
            after_depth=snapshot.through_depth if chat else -1,
            profile=offer_lines(view, request, self.profile_tokens, said)
            if view
            else ProfileOffer(),
            longest_message=self._longest_message(request),
        )

    async def _read_before(self, assembly: Assembly, depth: int) -> Snapshot:
        owner, request = assembly.owner, assembly.request
        agent, max_bytes = agent_of(request.agent), largest_window(request) * _BYTES_PER_TOKEN
        snapshot = await read_snapshot(
            self.database, owner, agent, assembly.thread_id, depth, max_bytes
        )
        longest = self._longest_message(request) * CHARACTERS_PER_TOKEN
        return await with_large_bodies(self.database, owner, snapshot, longest, max_bytes)

    def _longest_message(self, request: AssembleContextRequest) -> int:
        return request.reference_tokens or self.longest_in_window(largest_window(request))


def entry_of(
    stored: StoredMessage, forgotten: Mapping[int, Sequence[Range]], chat: ChatTurn | None
) -> Entry:
    """What is forgotten is a range of the stored text, so that text is shown even if resent."""
    if ranges := forgotten.get(stored.seq):
        return Entry.of(stored).without(ranges)
    return Entry.of(stored).as_sent(chat.sent.get(stored.seq) if chat else None)
