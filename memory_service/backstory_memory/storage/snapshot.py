"""What a context needs from Postgres, apart from recall, as of one moment."""

from dataclasses import dataclass, field, replace

from backstory_memory.storage.database import Database
from backstory_memory.storage.lineage import Lineage
from backstory_memory.storage.messages import StoredMessage, read_messages
from backstory_memory.storage.owners import Owner, OwnerState


@dataclass(frozen=True, slots=True)
class Snapshot:
    state: OwnerState = field(default_factory=OwnerState)
    notes: str = ""
    thread_no: int | None = None
    summary: str = ""
    # The last message that the summary covers.
    through_depth: int = -1
    # The end of the active branch, oldest first.
    tail: list[StoredMessage] = field(default_factory=list)
    # The tail goes back to the thread's first message.
    is_whole: bool = True
    # By seq, the ranges of the tail's messages that are forgotten.
    forgotten: dict[int, list[tuple[int, int]]] = field(default_factory=dict)


async def read_snapshot(
    database: Database, owner: Owner, agent: str, thread_id: str, before_depth: int, max_bytes: int
) -> Snapshot:
    lineage = Lineage(owner)
    rows = await database.call("read_context", owner, agent, thread_id, before_depth, max_bytes)
    if not rows:
        return Snapshot()
    row = rows[0]
    tail = [StoredMessage.from_row(message) for message in reversed(row["tail"] or ())]
    forgotten: dict[int, list[tuple[int, int]]] = {}
    for seq, start, finish in row["forgotten"]:
        forgotten.setdefault(seq, []).append((start, finish))
    return Snapshot(
        OwnerState.of(row["owner"], lineage),
        row["notes"] or "",
        row["thread_no"],
        row["summary"] or "",
        -1 if row["through_depth"] is None else row["through_depth"],
        tail,
        not tail or tail[0].depth == 0 or tail[-1].chain_bytes - tail[0].chain_bytes < max_bytes,
        forgotten,
    )


async def with_large_bodies(
    database: Database, owner: Owner, snapshot: Snapshot, longest: int, room: int
) -> Snapshot:
    """Large messages are read without their bodies. This adds the latest that a window may show."""
    seqs = []
    for stored in reversed(snapshot.tail):
        if 0 < (length := stored.unread_length) <= longest and room > 0:
            seqs.append(stored.seq)
            room -= length
    if not seqs:
        return snapshot
    async with database.transaction(owner) as connection:
        whole = {stored.id: stored for stored in await read_messages(connection, owner, seqs)}
    return replace(snapshot, tail=[whole.get(stored.id, stored) for stored in snapshot.tail])
