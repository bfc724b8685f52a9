"""A lease gives one chat turn a thread to itself."""

from collections.abc import Sequence
from typing import NamedTuple

from backstory.v1.turn_pb2 import BeginTurnRequest
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import Thread


class Lease(NamedTuple):
    thread_no: int
    message_seqs: list[int]
    regenerates: bool
    # Hashed terms of what was forgotten while the turn ran.
    forgotten: Sequence[Sequence[int]] = ()


async def lease_left(
    connection: Connection, owner: Owner, thread: Thread | None, turn: BeginTurnRequest
) -> float | None:
    """The seconds left to a turn other than `turn` on this thread; below 0 if its lease lapsed."""
    if thread is None:
        return None
    seconds: float | None = await connection.fetchval(
        """
        SELECT date_part('epoch', expires_at - clock_timestamp()) FROM leases
        WHERE tenant = $1 AND user_id = $2 AND thread_no = $3 AND turn_id <> $4
            AND (gateway_address <> $5 OR gateway_run = $6)
        """,
        *owner,
        thread.thread_no,
        turn.turn_id,
        turn.gateway_address,
        turn.gateway_run,
    )
    return seconds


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
            = ($4, excluded.expires_at, $6, $7, $8, $9), forgotten = '[]'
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


async def renew_lease(connection: Connection, owner: Owner, turn_id: str, seconds: int) -> None:
    await connection.execute(
        "UPDATE leases SET expires_at = clock_timestamp() + make_interval(secs => $4)"
        " WHERE tenant = $1 AND user_id = $2 AND turn_id = $3",
        *owner,
        turn_id,
        seconds,
    )


async def release_lease(connection: Connection, owner: Owner, turn_id: str) -> Lease | None:
    """The lease, even an expired one, unless another turn has taken it or the thread is gone."""
    row = await connection.fetchrow(
        "DELETE FROM leases WHERE tenant = $1 AND user_id = $2 AND turn_id = $3"
        " RETURNING thread_no, message_seqs, regenerates, forgotten",
        *owner,
        turn_id,
    )
    return Lease(*row) if row else None
