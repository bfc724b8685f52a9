"""Writes statements, and keeps what derives from them true. Call under the owner's lock."""

from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from backstory_memory.storage.database import Connection, fetch_column, parameters
from backstory_memory.storage.owners import DEFAULT_AGENT, OWNED, SECONDARY, Owner, add_to
from backstory_memory.storage.statement_reads import read_keyed, read_of_messages, read_of_slots
from backstory_memory.storage.statements import Slot, Statement, histories

# A cache that is further behind than this reads the whole record again.
_KEPT_VERSIONS = 256
_NUMBERED = f"{OWNED} AND statement_no = ANY($3)"
_COLUMNS = """
    type key value denies origin stated_at message_seq start finish pinned access_count unsure words
    labels until ends requests is_fact spared hidden_by model vector
"""
# Nearly every quotation is lasting, so that is its topic only if it has no other.
_MARKS = ("lasting", "change")


async def add_statements(
    connection: Connection, owner: Owner, statements: Sequence[Statement]
) -> None:
    """One that its message has already is brought up to date, and keeps its pin and its hiding."""
    names = _COLUMNS.split()
    added = await connection.fetchmany(
        f"""
        INSERT INTO statements AS s (tenant, user_id, agent, said_in, topic, {", ".join(names)})
        VALUES ({parameters(len(names) + 5)})
        ON CONFLICT (tenant, user_id, message_seq, start, type, key, denies, origin)
            WHERE message_seq IS NOT NULL
        DO UPDATE SET words = excluded.words, finish = excluded.finish, until = excluded.until,
            value = excluded.value,
            is_fact = s.is_fact OR excluded.is_fact, pinned = s.pinned OR excluded.pinned,
            spared = s.spared OR excluded.spared,
            hidden_by = coalesce(s.hidden_by, excluded.hidden_by),
            access_count = greatest(s.access_count, excluded.access_count)
        RETURNING statement_no, is_fact
        """,
        [
            (*owner, one.slot.agent, _put_under(one), topic_of(one), *attrgetter(*names)(one))
            for one in statements
        ],
    )
    for one, row in zip(statements, added, strict=True):
        one.number = row["statement_no"]
    await note_change(connection, owner, statements)


async def change_statements(
    connection: Connection, owner: Owner, statements: Collection[Statement], **columns: Any
) -> None:
    if not statements:
        return
    settings = ", ".join(f"{name} = ${at}" for at, name in enumerate(columns, 4))
    numbers = [one.number for one in statements]
    query = f"UPDATE statements SET {settings} WHERE {_NUMBERED}"
    await connection.execute(query, *owner, numbers, *columns.values())
    await note_change(connection, owner, statements)


async def save_vectors(connection: Connection, owner: Owner, embedded: Sequence[Statement]) -> None:
    await connection.executemany(
        f"UPDATE statements SET model = $4, vector = $5, labels = $6, topic = $7 WHERE {_NUMBERED}",
        [(*owner, [s.number], s.model, s.vector, s.labels, topic_of(s)) for s in embedded],
    )
    await raise_version(connection, owner, [one.number for one in embedded])


async def remove_statements(
    connection: Connection, owner: Owner, statements: Collection[Statement]
) -> None:
    numbers = [one.number for one in statements]
    await connection.execute(f"DELETE FROM statements WHERE {_NUMBERED}", *owner, numbers)
    await note_change(connection, owner, statements)


async def withdraw_messages(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Takes back what these messages state. Call it before they are deleted."""
    if stated := await read_of_messages(connection, owner, seqs):
        await remove_statements(connection, owner, stated)


async def refresh_messages(connection: Connection, owner: Owner, seqs: Collection[int]) -> None:
    """After something has changed that their statements are read with, such as their branch."""
    await note_change(connection, owner, await read_of_messages(connection, owner, seqs))


async def note_change(connection: Connection, owner: Owner, changed: Collection[Statement]) -> None:
    if changed:
        await _mark_outdated(connection, owner, {one.slot for one in changed if one.key}, changed)
        await raise_version(connection, owner, [one.number for one in changed])


async def raise_version(connection: Connection, owner: Owner, numbers: Sequence[int] = ()) -> None:
    """Tells caches that these statements, or some passages' marks, have changed."""
    if version := await add_to(connection, owner, "facts_version"):
        query = f"""
            WITH trimmed AS (
                DELETE FROM fact_changes WHERE {OWNED} AND version <= $3::bigint - {_KEPT_VERSIONS}
            ) INSERT INTO fact_changes VALUES ($1, $2, $3, $4)
        """
        await connection.execute(query, *owner, version, list(numbers))


async def read_changes(
    connection: Connection, owner: Owner, after: int, through: int
) -> set[int] | None:
    """The statements that these versions touched, or None if the log no longer says."""
    query = f"SELECT fact_nos FROM fact_changes WHERE {OWNED} AND version > $3 AND version <= $4"
    logged = await fetch_column(connection, query, *owner, after, through)
    return set().union(*logged) if len(logged) == through - after else None


async def count_uses(connection: Connection, owner: Owner, shown: dict[int, int]) -> None:
    await connection.executemany(
        "UPDATE statements SET access_count = least(access_count::bigint + $4, 1e9)"
        f" WHERE {_NUMBERED}",
        [(*owner, [number], times) for number, times in shown.items()],
    )


async def count_facts(connection: Connection, owner: Owner) -> int:
    """Current and superseded."""
    stated = await read_keyed(connection, owner)
    listed = {one.slot for one in stated if one.is_fact}
    return sum(len(history) for slot, history in histories(stated).items() if slot in listed)


def topic_of(said: Statement) -> str:
    topics = (label for label in said.labels if label not in _MARKS and said.labels[label] >= 0.5)
    return "fact" if said.key else max(topics, key=said.labels.__getitem__, default="")


def _put_under(said: Statement) -> str:
    return "" if said.message_seq or said.said_in == DEFAULT_AGENT else said.said_in


async def _mark_outdated(
    connection: Connection, owner: Owner, slots: Collection[Slot], changed: Collection[Statement]
) -> None:
    """Recall labels a passage that states a fact's ended value."""
    stated = await read_of_slots(connection, owner, slots)
    listed = {one.slot for one in stated if one.is_fact}
    if not (listed or any(one.is_fact for one in changed)):
        return
    history = (run for slot, own in histories(stated).items() if slot in listed for run in own)
    ended = [one.number for run in history if run.ended_by for one in run.statements]
    flipped = await connection.fetch(
        f"UPDATE statements SET ended = NOT ended WHERE {_NUMBERED}"
        " AND ended <> (statement_no = ANY($4)) RETURNING message_seq",
        *owner,
        [one.number for one in stated],
        ended,
    )
    seqs = list({*(row[0] for row in flipped), *(one.message_seq for one in changed)} - {None})
    for query in (
        f"DELETE FROM passage_marks WHERE {OWNED} AND message_seq = ANY($3) AND mark = 'outdated'",
        "INSERT INTO passage_marks SELECT tenant, user_id, message_seq, start, finish, 'outdated'"
        f" FROM statements WHERE {SECONDARY} AND message_seq = ANY($3) AND ended"
        " ON CONFLICT DO NOTHING",
    ):
        await connection.execute(query, *owner, seqs)
