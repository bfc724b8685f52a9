"""Decides when the model reads. It reads many messages at once, since a call has a fixed cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from backstory.reading import tokens_to_read
from backstory.v1.facts_pb2 import BackfillFactsResponse
from backstory_memory.statements.intake import list_as_facts
from backstory_memory.storage import readings
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import DEFAULT_AGENT, Owner

READING_JOB = "model_facts"
# For at least so many unread messages, the seconds until they are read.
_DELAYS = {20: 0, 10: 300, 1: 24 * 3600}


@dataclass
class ReadingQueue:
    has_model: bool
    # The model has failed its trial.
    is_unfit: bool = False

    async def add(
        self, connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
    ) -> None:
        """The rules' facts are listed at once. A large message is pasted, and isn't read."""
        said = [m for m in messages if m.reference_summary is None and m.message.content.strip()]
        seqs = [one.seq for one in said if one.message.role == "user"]
        await list_as_facts(connection, owner, seqs)
        waits = self.has_model and not self.is_unfit
        if answers := [
            m for m in said if waits and m.message.role == "assistant" and not m.message.tool_calls
        ]:
            agents = await readings.read_agents(connection, owner, {m.thread_no for m in answers})
            seqs += [one.seq for one in answers if agents[one.thread_no] != DEFAULT_AGENT]
        if (
            await readings.set_readings(connection, owner, seqs, waits=waits, by_model=False)
            and waits
        ):
            unread = len(await readings.list_waiting(connection, owner, max(_DELAYS)))
            delay = next(seconds for least, seconds in _DELAYS.items() if unread >= least)
            await enqueue(connection, owner, READING_JOB, delay_seconds=delay)

    async def backfill(
        self, connection: Connection, owner: Owner, *, dry_run: bool
    ) -> BackfillFactsResponse:
        waits = self.has_model and not self.is_unfit
        seqs = await readings.list_unread(connection, owner, by_model=waits)
        size = await readings.measure(connection, owner, seqs) if waits else 0
        if not dry_run:
            await list_as_facts(connection, owner, seqs)
            await readings.set_readings(connection, owner, seqs, waits=waits, by_model=False)
            if waits and await readings.list_waiting(connection, owner, 1):
                await enqueue(connection, owner, READING_JOB)
        tokens = tokens_to_read(len(seqs), size) if waits else 0
        return BackfillFactsResponse(pending_messages=len(seqs), estimated_tokens=tokens)
