"""A lease gives one chat turn a thread to itself."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from backstory.v1.turn_pb2 import BeginTurnRequest
from backstory_memory.storage.database import Connection, Database
from backstory_memory.storage.owners import OWNED, Owner

_holder = attrgetter("turn_id", "gateway_address", "gateway_run")


class Lease(NamedTuple):
    thread_no: int
    message_seqs: list[int]
    # The thread's head when the turn began.
    head_seq: int | None
    # Each forgetting while the turn ran: its id, and the terms that make an echo of it.
    forgotten: Sequence[tuple[int, Sequence[str]]] = ()


async def lease_left(
    connection: Connection, owner: Owner, thread_no: int, turn: BeginTurnRequest | None = None
) -> float | None:
    """The seconds left to a turn other than `turn` on this thread; below 0 if its lease lapsed."""
    query = f"""
        SELECT date_part('epoch', expires_at - clock_timestamp()) FROM leases
        WHERE {OWNED} AND thread_no = $3 AND turn_id <> $4
            AND (gateway_address <> $5 OR gateway_run = $6)
    """
    holder = _holder(turn or BeginTurnRequest())
    seconds: float | None = await connection.fetchval(query, *owner, thread_no, *holder)
    return seconds


async def take_lease(
    connection: Connection, owner: Owner, turn: BeginTurnRequest, lease: Lease
) -> None:
    query = """
        INSERT INTO leases (
            tenant, user_id, thread_no, message_seqs, head_seq,
            turn_id, gateway_address, gateway_run, expires_at
        ) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, clock_timestamp() + make_interval(secs => $9))
        ON CONFLICT (tenant, user_id, thread_no) DO UPDATE SET
            (message_seqs, head_seq, turn_id, gateway_address, gateway_run, expires_at)
            = ($4, $5, $6, $7, $8, excluded.expires_at), forgotten = '[]', so_far = NULL
    """
    place = lease.thread_no, lease.message_seqs, lease.head_seq
    await connection.execute(query, *owner, *place, *_holder(turn), turn.lease_seconds)


async def renew_lease(
    connection: Connection, owner: Owner, turn_id: str, seconds: int, so_far: bytes | None
) -> None:
    await connection.execute(
        "UPDATE leases SET expires_at = clock_timestamp() + make_interval(secs => $4),"
        f" so_far = coalesce($5, so_far) WHERE {OWNED} AND turn_id = $3",
        *owner,
        turn_id,
        seconds,
        so_far,
    )


async def read_so_far(connection: Connection, owner: Owner, thread_no: int) -> bytes | None:
    query = f"SELECT so_far FROM leases WHERE {OWNED} AND thread_no = $3"
    so_far: bytes | None = await connection.fetchval(query, *owner, thread_no)
    return so_far


async def lapsed_with_answers(database: Database) -> set[tuple[Owner, int, str]]:
    """Each lease's owner, its thread, and when it lapsed."""
    rows = await database.survey(
        "leases",
        "SELECT tenant, user_id, thread_no, expires_at::text FROM {table}"
        " WHERE expires_at < now() AND so_far IS NOT NULL",
    )
    return {(Owner(r["tenant"], r["user_id"]), r["thread_no"], r["expires_at"]) for r in rows}


async def release_lease(connection: Connection, owner: Owner, turn_id: str) -> Lease | None:
    """The lease, even an expired one, unless another turn has taken it or the thread is gone."""
    row = await connection.fetchrow(
        f"DELETE FROM leases WHERE {OWNED} AND turn_id = $3"
        " RETURNING thread_no, message_seqs, head_seq, forgotten",
        *owner,
        turn_id,
    )
    return Lease(*row) if row else None
