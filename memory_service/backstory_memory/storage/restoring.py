"""The reads and writes that only restoring an export needs. Call under the owner's lock."""

from collections.abc import Sequence
from datetime import datetime

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.storage.threads import Link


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
        s for s in statements if s.message_seq or (*s.slot, s.stated_at, plain(s.value)) not in held
    ]
