"""The claims that a standing profile is made of. Writes need the owner's lock."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from backstory_memory.storage.database import Connection
from backstory_memory.storage.fact_changes import raise_version
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import SECONDARY, Owner
from backstory_memory.storage.statements import Claim, Origin, Slot, Statement

# These bound a read, however long the history is.
_KEYS_OF_A_KIND, _CLAIMS_OF_A_KEY = 200, 40


class NewClaim(NamedTuple):
    statement: Statement
    # The other facts that its sentence states.
    neighbours: Sequence[Slot]


class Source(NamedTuple):
    """A statement for the profile, with what a filter asks of its message, if it has one."""

    statement: Statement
    message_id: str
    agent: str
    thread_id: str
    metadata: dict[str, Any]
    # Names its row without its text: a message's seq and a claim's number, or 0 and a statement's.
    place: tuple[int, int]


# Of the active message `c.message_seq`. Subqueries by whole keys keep the plans linear.
_MESSAGE = """
    SELECT id::text AS message_id, metadata, t.* FROM messages m, LATERAL (
        SELECT agent AS thread_agent, thread_id FROM threads
        WHERE tenant = $1 AND user_id = $2 AND thread_no = m.thread_no OFFSET 0
    ) t
    WHERE tenant = $1 AND user_id = $2 AND seq = c.message_seq AND active OFFSET 0
"""
_DELETED = """(
    SELECT true FROM deleted_facts WHERE tenant = $1 AND user_id = $2 AND digest = {}
        AND (c.message_seq <= through_seq OR c.stated_at <= deleted_at)
)"""
# Steps from key to key along the index. A kind's keys are itself and `kind:...`, and ";" is the
# character after ":". Deleting a fact can mark its whole sentence as forgotten, which hides the
# other claims of that sentence only if it was none of their known neighbours.
_CLAIMS = f"""
    WITH RECURSIVE keys AS (
        SELECT kind, 0 AS step, kind AS key FROM (
            SELECT kind COLLATE "C" FROM unnest($3::text[]) AS kind
        ) kinds
        UNION ALL
        SELECT kind, step + 1, following.key FROM keys, LATERAL (
            SELECT key FROM profile_claims
            WHERE {SECONDARY} AND key > keys.key AND key < kind || ';' ORDER BY key LIMIT 1
        ) following WHERE step < {_KEYS_OF_A_KIND}
    )
    SELECT found.*, 'rule' AS origin, false AS pinned FROM keys, LATERAL (
        SELECT c.*, m.* FROM profile_claims c, LATERAL ({_MESSAGE}) m
        WHERE {SECONDARY} AND c.key = keys.key AND {_DELETED.format("c.digest")} IS NULL AND (
            (
                SELECT true FROM passage_marks
                WHERE tenant = $1 AND user_id = $2 AND message_seq = c.message_seq
                    AND mark = 'forgotten' AND start <= c.start AND finish >= c.finish LIMIT 1
            ) IS NULL
            OR (SELECT bool_or({_DELETED.format("other")}) FROM unnest(c.neighbours) AS other)
        )
        ORDER BY c.stated_at DESC LIMIT {_CLAIMS_OF_A_KEY}
    ) found
"""
# The profile has its own reading of what the rules extracted, and needs only their pins.
_STATEMENTS = f"""
    SELECT c.*, m.* FROM unnest($3::text[], $4::text[], $5::text[]) AS kind (type, agent, key),
    LATERAL (
        SELECT type, agent, key, value, denies, unsure, origin, stated_at, message_seq, start,
            finish, pinned, statement_no, said_in
        FROM statements
        WHERE {SECONDARY} AND type = kind.type AND agent = kind.agent
            AND key >= kind.key AND key < kind.key || ';' AND (origin <> 'rule' OR pinned)
        ORDER BY stated_at DESC LIMIT {_KEYS_OF_A_KIND}
    ) c LEFT JOIN LATERAL ({_MESSAGE}) m ON true
    WHERE c.message_seq IS NULL OR message_id IS NOT NULL ORDER BY statement_no
"""


async def add_claims(connection: Connection, owner: Owner, claims: Sequence[NewClaim]) -> None:
    """All of a message's claims come in one call. Adding them again changes nothing."""
    if not claims:
        return
    counts: dict[int | None, int] = {}
    rows = []
    for said, neighbours in claims:
        number = counts[said.message_seq] = counts.get(said.message_seq, 0) + 1
        claim = said.claim
        rows.append(
            (
                *(*owner, said.message_seq, number, *said.slot),
                *(claim.value, claim.denies, claim.unsure, said.stated_at),
                *(claim.start, claim.finish, said.slot.digest, [n.digest for n in neighbours]),
            )
        )
    await connection.executemany(
        "INSERT INTO profile_claims"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
        " ON CONFLICT DO NOTHING",
        rows,
    )
    await raise_version(connection, owner)


async def read_sources(connection: Connection, owner: Owner, kinds: Sequence[str]) -> list[Source]:
    """The latest claims of these kinds that count, then the facts that bear on them."""
    claims = await connection.fetch(_CLAIMS, *owner, kinds)
    slots = {(fact_type, "", kind) for kind in kinds for fact_type in ("fact", "preference")}
    slots |= {(row["type"], row["agent"], row["key"].partition(":")[0]) for row in claims}
    facts = await connection.fetch(_STATEMENTS, *owner, *zip(*slots, strict=True))
    return [
        Source(
            _statement(**row),
            row["message_id"] or "",
            row["thread_agent"] or row.get("said_in", ""),
            row["thread_id"] or "",
            row["metadata"] or {},
            (row["message_seq"], row["claim_no"])
            if "claim_no" in row
            else (0, row["statement_no"]),
        )
        for row in (*claims, *facts)
    ]


async def read_user_messages(
    connection: Connection, owner: Owner, after_seq: int, through_seq: int
) -> list[StoredMessage]:
    rows = await connection.fetch(
        "SELECT * FROM messages WHERE tenant = $1 AND user_id = $2 AND seq > $3 AND seq <= $4"
        " AND role = 'user' AND NOT deleted AND reference_summary IS NULL",
        *owner,
        after_seq,
        through_seq,
    )
    return [StoredMessage.from_row(row) for row in rows]


async def read_agents(connection: Connection, owner: Owner, thread_nos: set[int]) -> dict[int, str]:
    rows = await connection.fetch(
        "SELECT wanted, (SELECT agent FROM threads"
        " WHERE tenant = $1 AND user_id = $2 AND thread_no = wanted)"
        " FROM unnest($3::integer[]) AS wanted",
        *owner,
        list(thread_nos),
    )
    return {row[0]: row[1] for row in rows}


def _statement(
    *, agent: str, origin: Origin, stated_at: datetime, message_seq: int, pinned: bool, **row: Any
) -> Statement:
    claim = Claim(*(row[name] for name in Claim._fields))
    return Statement(agent, claim, origin, stated_at, message_seq, pinned)
