"""A lease gives one chat turn a thread to itself."""

from collections.abc import Sequence
from typing import NamedTuple

from backstory.v1.turn_pb2 import BeginTurnRequest
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner


class Lease(NamedTuple):
    thread_no: int
    message_seqs: list[int]
    regenerates: bool


async def is_leased(
    connection: Connection, owner: Owner, thread_no: int, turn: BeginTurnRequest
) -> bool:
    """Whether a turn other than `turn` holds the thread, and may still be running."""
    return bool(
        await connection.fetchval(
            """
            SELECT true FROM leases WHERE tenant = $1 AND user_id = $2 AND thread_no = $3
                AND turn_id <> $4 AND expires_at > clock_timestamp()
                AND (gateway_address <> $5 OR gateway_run = $6)
            """,
            *owner,
            thread_no,
            turn.turn_id,
            turn.gateway_address,
            turn.gateway_run,
        )
    )


async def take_lease(
    connection: Connection,
    owner: Owner,
    thread_no: int,
    turn: BeginTurnRequest,
    message_seqs: Sequence[int],
    regenerates: bool,
) -> None:
    await connection.execute(
        """
        INSERT INTO leases
        VALUES ($1, $2, $3, $4, clock_timestamp() + make_interval(secs => $5), $6, $7, $8, $9)
        ON CONFLICT (tenant, user_id, thread_no) DO UPDATE SET
            (turn_id, expires_at, gateway_address, gateway_run, message_seqs, regenerates)
            = ($4, excluded.expires_at, $6, $7, $8, $9)
        """,
        *owner,
        thread_no,
        turn.turn_id,
        turn.lease_seconds,
        turn.gateway_address,
        turn.gateway_run,
        message_seqs,
        regenerates,
    )


async def release_lease(connection: Connection, owner: Owner, turn_id: str) -> Lease | None:
    """The lease, even an expired one, unless another turn has taken it or the thread is gone."""
    row = await connection.fetchrow(
        "DELETE FROM leases WHERE tenant = $1 AND user_id = $2 AND turn_id = $3"
        " RETURNING thread_no, message_seqs, regenerates",
        *owner,
        turn_id,
    )
    return Lease(*row) if row else None
