"""Reads statements, each with what its message says of it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from backstory_memory.heavy_work import giving_way
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner
from backstory_memory.storage.statements import Slot, Statement, plain
from backstory_memory.text.hiding import PLACEHOLDER, blanked, has_words, with_placeholders

# This bounds a read of the record, however long the history. Older ones are still passages.
_QUOTATIONS_OF_A_TOPIC = 600
_NOT_FIELDS = ("tenant", "user_id", "agent", "topic", "ended")


async def read_record(connection: Connection, owner: Owner) -> list[Statement]:
    """Every statement with a key, and the latest quotations of each topic."""
    newness = "row_number() OVER (PARTITION BY topic ORDER BY stated_at DESC, statement_no DESC)"
    # Only numbers are ranked. Whole rows, with their vectors, would be sorted on disk.
    chosen = f"""
        SELECT s.* FROM (
            SELECT statement_no AS wanted, key <> '' OR pinned AS is_kept, {newness} AS newness
            FROM statements WHERE {OWNED}
        ) ranked, LATERAL (
            SELECT * FROM statements WHERE {OWNED} AND statement_no = wanted OFFSET 0
        ) s WHERE is_kept OR newness <= {_QUOTATIONS_OF_A_TOPIC}
    """
    return await _read(connection, owner, chosen)


async def read_keyed(connection: Connection, owner: Owner) -> list[Statement]:
    return await _read(connection, owner, f"SELECT * FROM statements WHERE {OWNED} AND key <> ''")


async def read_lasting(connection: Connection, owner: Owner) -> list[Statement]:
    """The statements that reading their messages again would not bring back."""
    chosen = f"SELECT * FROM statements WHERE {OWNED} AND (is_fact OR pinned OR origin <> 'rule')"
    return await _read(connection, owner, chosen)


async def read_numbered(
    connection: Connection, owner: Owner, numbers: Collection[int]
) -> list[Statement]:
    chosen = f"SELECT * FROM statements WHERE {OWNED} AND statement_no = ANY($3)"
    return await _read(connection, owner, chosen, list(numbers))


async def read_of_messages(
    connection: Connection, owner: Owner, seqs: Collection[int]
) -> list[Statement]:
    chosen = f"""
        SELECT s.* FROM unnest($3::bigint[]) AS wanted,
        LATERAL (SELECT * FROM statements WHERE {SECONDARY} AND message_seq = wanted OFFSET 0) s
    """
    return await _read(connection, owner, chosen, list(seqs)) if seqs else []


async def read_of_slots(
    connection: Connection, owner: Owner, slots: Collection[Slot]
) -> list[Statement]:
    chosen = f"""
        SELECT s.* FROM unnest($3::text[], $4::text[], $5::text[]) AS slot (type, agent, key),
        LATERAL (
            SELECT * FROM statements WHERE {SECONDARY}
                AND type = slot.type AND agent = slot.agent AND key = slot.key OFFSET 0
        ) s
    """
    return await _read(connection, owner, chosen, *zip(*slots, strict=True)) if slots else []


async def read_unembedded(
    connection: Connection, owner: Owner, model: str, limit: int
) -> list[Statement]:
    chosen = f"""
        SELECT * FROM statements WHERE {OWNED} AND model IS DISTINCT FROM $3
        ORDER BY statement_no DESC LIMIT $4
    """
    return await _read(connection, owner, chosen, model, limit)


async def without_held_puts(
    connection: Connection, owner: Owner, statements: Sequence[Statement]
) -> list[Statement]:
    """A message's statement can be stored only once, but one that was put has no such key."""
    rows = await connection.fetch(
        "SELECT type, agent, key, stated_at, value FROM statements"
        f" WHERE {OWNED} AND message_seq IS NULL AND key = ANY($3)",
        *owner,
        [statement.slot.key for statement in statements],
    )
    held = {(*row[:4], plain(row["value"])) for row in rows}
    return [
        s for s in statements if s.message_seq or (*s.slot, s.stated_at, plain(s.value)) not in held
    ]


async def _read(
    connection: Connection, owner: Owner, chosen: str, *arguments: Any
) -> list[Statement]:
    # Subqueries by whole keys keep the plan linear when the statistics are stale.
    rows = await connection.fetch(
        f"""
        SELECT s.*, m.* FROM ({chosen}) s LEFT JOIN LATERAL (
            SELECT id::text AS message_id, thread_no, depth, role, name, metadata, t.*,
                active OR kept AS is_active,
                (SELECT by_model FROM readings WHERE {OWNED} AND message_seq = m.seq)
                    AS is_read_by_model,
                ARRAY(
                    SELECT ARRAY[start, finish] FROM passage_marks
                    WHERE {OWNED} AND message_seq = m.seq AND mark = 'forgotten'
                ) AS forgotten
            FROM messages m, LATERAL (
                SELECT agent AS thread_agent, thread_id FROM threads
                WHERE {OWNED} AND thread_no = m.thread_no OFFSET 0
            ) t
            WHERE {OWNED} AND seq = s.message_seq OFFSET 0
        ) m ON true
        """,
        *owner,
        *arguments,
    )
    return sorted([_statement(dict(row)) async for row in giving_way(rows)], key=Statement.order)


def _statement(row: Mapping[str, Any]) -> Statement:
    fields = {k: value for k, value in row.items() if value is not None and k not in _NOT_FIELDS}
    fields["said_in"] = fields.pop("thread_agent", "") or row["agent"] or row["said_in"]
    forgotten = fields.pop("forgotten", ())
    said = Statement(number=fields.pop("statement_no"), **fields)
    said.shown, said.is_hidden = said.words, said.hidden_by is not None
    ranges = [(a, b) for a, b in forgotten if a < said.finish and said.start < b]
    if ranges := [(max(a - said.start, 0), b - said.start) for a, b in ranges]:
        said.shown = with_placeholders(said.words, ranges).replace(PLACEHOLDER, "…")
        rest = blanked(said.words, ranges)
        # A sentence can state two facts, and only one of them be forgotten.
        is_said = plain(said.bare_value) in plain(rest) if said.key else has_words(rest)
        # What the model made of a quotation may put the forgotten part in other words.
        is_said &= said.origin != "model" or bool(said.key)
        said.is_hidden |= not (is_said or said.spared)
    return said
