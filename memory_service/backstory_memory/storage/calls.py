"""Links tools' results to the calls that gave them."""

from collections.abc import Sequence

from google.protobuf.json_format import ParseDict

from backstory.blocks import Call, calls_of
from backstory.v1.message_pb2 import Message
from backstory_memory.storage.database import Connection
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import OWNED, SECONDARY, Owner

# A mark on this empty range hides a message's calls, or the call that a result is shown with.
TOOL_CALLS = 0, 0
# A result follows its call within this many messages.
_REACH = 256


def _holds(field: str, value: str) -> str:
    return (
        f"extras @> jsonb_build_object('{field}', jsonb_build_array(jsonb_build_object({value})))"
    )


async def find_calls(
    connection: Connection, owner: Owner, results: Sequence[tuple[StoredMessage, str]]
) -> dict[tuple[int, str], Call]:
    """Each result's call, by its seq and call id. Some models reuse ids, so the nearest counts."""
    rows = await connection.fetch(
        f"""
        SELECT result.seq, call_id, extras
        FROM unnest($3::bigint[], $4::integer[], $5::integer[], $6::text[])
            AS result (seq, thread_no, depth, call_id), LATERAL (
            SELECT seq, extras FROM messages
            WHERE {SECONDARY} AND thread_no = result.thread_no AND seq <= result.seq
                AND depth BETWEEN result.depth - {_REACH} AND result.depth AND role = 'assistant'
                AND (deleted OR {_holds("tool_calls", "'id', call_id")}
                    OR {_holds("parts", "'id', call_id")})
            ORDER BY depth DESC, seq DESC LIMIT 1
        ) caller
        WHERE NOT EXISTS (
            SELECT FROM passage_marks WHERE {OWNED}
                AND message_seq = caller.seq AND (start, finish) = {TOOL_CALLS} OFFSET 0
        )
        """,
        *owner,
        *zip(*((m.seq, m.thread_no, m.depth, call_id) for m, call_id in results), strict=True),
    )
    return {
        (seq, call_id): call
        for seq, call_id, extras in rows
        for call in calls_of(ParseDict(extras or {}, Message()))
        if call.id == call_id
    }


async def find_results(connection: Connection, owner: Owner, seqs: Sequence[int]) -> list[int]:
    """The other messages that may hold results of these messages' calls."""
    rows = await connection.fetch(
        f"""
        SELECT DISTINCT result.seq FROM (
            SELECT thread_no, depth,
                jsonb_array_elements(coalesce(extras -> 'tool_calls', extras -> 'parts')) ->> 'id'
                    AS call_id
            FROM messages WHERE {OWNED} AND seq = ANY($3) OFFSET 0
        ) caller, LATERAL (
            SELECT seq FROM messages
            WHERE {SECONDARY} AND thread_no = caller.thread_no
                AND depth BETWEEN caller.depth + 1 AND caller.depth + {_REACH}
                AND (extras ->> 'tool_call_id' = call_id
                    OR {_holds("parts", "'tool_use_id', call_id")})
            OFFSET 0
        ) result WHERE call_id IS NOT NULL
        """,
        *owner,
        seqs,
    )
    return sorted({row["seq"] for row in rows}.difference(seqs))


async def unname_calls(connection: Connection, owner: Owner, seqs: Sequence[int]) -> None:
    """Takes their calls out of results' passages, and leaves those stale, to be made again."""
    query = f"UPDATE passages SET call = '', recipe = '' WHERE {OWNED} AND message_seq = ANY($3)"
    await connection.execute(query, *owner, seqs)
