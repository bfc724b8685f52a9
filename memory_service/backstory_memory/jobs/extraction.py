"""Reads the user's messages for facts, in the background: by rules, and then by the model."""

from collections.abc import Sequence

from backstory_memory.storage import readings
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner

RULES_JOB = "facts"


async def request_extraction(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> None:
    """A large message is pasted material, and not the user's own words."""
    seqs = [m.seq for m in messages if m.message.role == "user" and m.reference_summary is None]
    if seqs:
        await readings.queue_readings(connection, owner, seqs)
        await enqueue(connection, owner, RULES_JOB)


async def request_backfill(connection: Connection, owner: Owner) -> int:
    """Returns how many messages are still to be read."""
    if pending := await readings.queue_unread(connection, owner):
        await enqueue(connection, owner, RULES_JOB)
    return pending
