"""The reads and writes that only restoring an export needs. Call under the owner's lock."""

from collections.abc import Sequence
from datetime import UTC, datetime

from backstory.v1 import archive_pb2 as pb
from backstory_memory.storage.database import Connection
from backstory_memory.storage.fact_changes import raise_version
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.storage.threads import Link


async def add_readings(connection: Connection, owner: Owner, readings: dict[int, int]) -> None:
    """Each seq's `FactReading`."""
    await connection.executemany(
        "INSERT INTO readings VALUES ($1, $2, $3, $4)",
        [
            (*owner, seq, None if reading == pb.FACT_READING_DONE else "rule")
            for seq, reading in readings.items()
            if reading
        ],
    )


async def backdate_thread(
    connection: Connection, owner: Owner, head: Link, updated_at: datetime
) -> None:
    """Does nothing to a thread that has moved on from `head`."""
    await connection.execute(
        "UPDATE threads SET updated_at = least(updated_at, $5)"
        " WHERE tenant = $1 AND user_id = $2 AND thread_no = $3 AND head_seq = $4",
        *owner,
        head.thread_no,
        head.seq,
        updated_at,
    )


async def without_held_puts(
    connection: Connection, owner: Owner, statements: Sequence[Statement]
) -> list[Statement]:
    """A message's statement can be stored only once, but one that was put has no such key."""
    rows = await connection.fetch(
        "SELECT type, agent, key, stated_at, value FROM statements"
        " WHERE tenant = $1 AND user_id = $2 AND message_seq IS NULL AND key = ANY($3)",
        *owner,
        [statement.slot.key for statement in statements],
    )
    held = {(*row[:4], plain(row["value"])) for row in rows}
    return [
        s
        for s in statements
        if s.message_seq or (*s.slot, s.stated_at, plain(s.claim.value)) not in held
    ]


async def add_deletions(
    connection: Connection, owner: Owner, deletions: Sequence[pb.ExportedDeletion]
) -> None:
    # Restored messages have new seqs, so only the date says which came before a deletion.
    await connection.executemany(
        """
        INSERT INTO deleted_facts (tenant, user_id, digest, deleted_at, through_seq)
        VALUES ($1, $2, $3, $4, 0) ON CONFLICT (tenant, user_id, digest)
        DO UPDATE SET deleted_at = greatest(deleted_facts.deleted_at, excluded.deleted_at)
        """,
        [(*owner, deletion.digest, deletion.deleted_at.ToDatetime(UTC)) for deletion in deletions],
    )
    if deletions:
        await raise_version(connection, owner)
