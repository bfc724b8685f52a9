"""The forms in which a message's text is stored."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import lz4.block
import zstandard

from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner

_BATCH_MESSAGES, _BATCH_BYTES = 200, 4 * 2**20


class Codec(IntEnum):
    PLAIN = 0
    LZ4 = 1
    ZSTANDARD = 2


class Body(NamedTuple):
    seq: int
    depth: int
    codec: int
    data: bytes


def encode_body(text: str, codec: Codec) -> bytes:
    data = text.encode()
    if codec is Codec.LZ4:
        return bytes(lz4.block.compress(data))
    return zstandard.compress(data, 9) if codec is Codec.ZSTANDARD else data


def decode_body(codec: int, body: bytes) -> str:
    if codec == Codec.LZ4:
        body = lz4.block.decompress(body)
    elif codec == Codec.ZSTANDARD:
        body = zstandard.decompress(body)
    return body.decode()


async def read_bodies(
    connection: Connection,
    owner: Owner,
    thread_no: int,
    after: tuple[int, int],
    before_depth: int,
    below: Codec,
) -> list[Body]:
    """A batch of those in a lower tier, from `after` on, which is a depth and a seq."""
    rows = await connection.fetch(
        f"""
        SELECT seq, depth, codec, body FROM (
            SELECT seq, depth, codec, body,
                sum(length(body)) OVER (ORDER BY depth, seq) - length(body) AS bytes_before
            FROM messages
            WHERE {SECONDARY} AND thread_no = $3 AND depth >= $4 AND depth < $6
                AND (depth, seq) > ($4, $5) AND codec < $7 AND NOT deleted
            ORDER BY depth, seq LIMIT {_BATCH_MESSAGES}
        ) batch WHERE bytes_before < {_BATCH_BYTES} ORDER BY depth, seq
        """,
        *owner,
        thread_no,
        *after,
        before_depth,
        below,
    )
    return [Body(*row) for row in rows]


async def write_bodies(connection: Connection, owner: Owner, bodies: Sequence[Body]) -> None:
    query = f"UPDATE messages SET codec = $4, body = $5 WHERE {OWNED} AND seq = $3 AND NOT deleted"
    await connection.executemany(query, [(*owner, one.seq, one.codec, one.data) for one in bodies])
