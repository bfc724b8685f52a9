"""What each forgetting has hidden. Writes need the owner's lock.

A forgetting is known by its time in microseconds. It leaves marks on ranges of messages, its id on
statements, and keyed hashes by which the same words are hidden when they are sent again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from backstory_memory.storage.calls import TOOL_CALLS, find_results
from backstory_memory.storage.database import Connection, Database, fetch_column
from backstory_memory.storage.keys import keyed
from backstory_memory.storage.owners import OWNED, Owner, count_withdrawal
from backstory_memory.storage.statement_writes import raise_version, refresh_messages
from backstory_memory.storage.summaries import discard_covering

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
LAST_ID = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _TICK
# A value that was put is in no transcript, so it is kept only for long enough to undo a mistake.
_UNDO_PERIOD = timedelta(days=30)
_FORGOTTEN = f"{OWNED} AND mark = 'forgotten'"


class Mark(NamedTuple):
    seq: int
    start: int
    finish: int
    forget_id: int


def id_at(time: datetime) -> int:
    return (time - _EPOCH) // _TICK


def time_of(forget_id: int) -> datetime:
    return _EPOCH + forget_id * _TICK


async def add_marks(connection: Connection, owner: Owner, marks: Collection[Mark]) -> None:
    """Takes the ranges out of recall, the record, and the summaries that cover them."""
    if not marks:
        return
    # A call's result is shown with the call's arguments.
    for call in [mark for mark in marks if mark[1:3] == TOOL_CALLS]:
        results = await find_results(connection, owner, [call.seq])
        marks = [*marks, *(call._replace(seq=seq) for seq in results)]
    await connection.executemany(
        "INSERT INTO passage_marks (tenant, user_id, message_seq, start, finish, forget_id, mark)"
        " VALUES ($1, $2, $3, $4, $5, $6, 'forgotten') ON CONFLICT DO NOTHING",
        [(*owner, *mark) for mark in marks],
    )
    await _note_marks(connection, owner, {mark.seq for mark in marks})


async def read_marks(
    connection: Connection, owner: Owner, column: str, values: Sequence[int]
) -> list[Mark]:
    """Of some messages, or of some forgettings: `column` is `message_seq` or `forget_id`."""
    rows = await connection.fetch(
        "SELECT message_seq, start, finish, forget_id FROM passage_marks"
        f" WHERE {_FORGOTTEN} AND {column} = ANY($3) ORDER BY 1, 2",
        *owner,
        values,
    )
    return [Mark(*row) for row in rows]


async def read_forgotten(
    connection: Connection, owner: Owner, seqs: Sequence[int]
) -> dict[int, list[tuple[int, int]]]:
    """The ranges of each message that are forgotten."""
    ranges = defaultdict(list)
    for mark in await read_marks(connection, owner, "message_seq", seqs):
        ranges[mark.seq].append((mark.start, mark.finish))
    return ranges


async def list_forgettings(
    connection: Connection, owner: Owner, before: int, limit: int
) -> list[int]:
    query = f"""
        SELECT forget_id FROM passage_marks WHERE {_FORGOTTEN} AND forget_id < $3
        UNION SELECT hidden_by FROM statements WHERE {OWNED} AND hidden_by < $3
        ORDER BY 1 DESC LIMIT $4
    """
    return await fetch_column(connection, query, *owner, before, limit)


async def undo_marks(connection: Connection, owner: Owner, forget_id: int) -> None:
    query = f"DELETE FROM passage_marks WHERE {_FORGOTTEN} AND forget_id = $3 RETURNING message_seq"
    seqs = await fetch_column(connection, query, *owner, forget_id)
    query = f"DELETE FROM deleted_facts WHERE {OWNED} AND deleted_at = $3"
    await connection.execute(query, *owner, time_of(forget_id))
    await _note_marks(connection, owner, set(seqs))


async def add_digests(
    connection: Connection, owner: Owner, digests: Iterable[tuple[bytes, datetime]]
) -> None:
    await connection.executemany(
        """
        INSERT INTO deleted_facts VALUES ($1, $2, $3, $4) ON CONFLICT (tenant, user_id, digest)
        DO UPDATE SET deleted_at = greatest(deleted_facts.deleted_at, excluded.deleted_at)
        """,
        [(*owner, keyed(owner, digest), time) for digest, time in digests],
    )


async def read_digests(connection: Connection, owner: Owner, since: datetime) -> dict[bytes, int]:
    """The keyed hashes of what was forgotten since then, each with its forgetting."""
    query = f"SELECT digest, deleted_at FROM deleted_facts WHERE {OWNED} AND deleted_at >= $3"
    return {digest: id_at(time) for digest, time in await connection.fetch(query, *owner, since)}


async def tell_running_turns(
    connection: Connection, owner: Owner, forget_id: int, terms: Collection[str]
) -> None:
    query = f"UPDATE leases SET forgotten = forgotten || $3 WHERE {OWNED}"
    await connection.execute(query, *owner, [[forget_id, sorted(terms)]])


async def purge_hidden_puts(database: Database) -> None:
    async with database.all_owners_transaction() as connection:
        await connection.execute(
            "DELETE FROM statements WHERE hidden_by < $1 AND message_seq IS NULL",
            id_at(datetime.now(UTC) - _UNDO_PERIOD),
        )


async def _note_marks(connection: Connection, owner: Owner, seqs: Collection[int]) -> None:
    await count_withdrawal(connection, owner)
    await raise_version(connection, owner)
    await refresh_messages(connection, owner, seqs)
    await discard_covering(connection, owner, list(seqs))
