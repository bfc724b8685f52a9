"""Puts facts, and corrects and pins a profile's lines. Call under the owner's lock.

An edit is stored as a fact, so that it has a history, and is exported and erased as facts are.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from backstory.errors import InvalidArgument
from backstory_memory.statements.intake import add_with_labels
from backstory_memory.statements.profile import Line
from backstory_memory.statements.rules import SEVERAL, claim_of
from backstory_memory.statements.topics import KINDS
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner, count_withdrawal
from backstory_memory.storage.statement_reads import read_of_slots
from backstory_memory.storage.statement_writes import change_statements
from backstory_memory.storage.statements import Statement, plain

_LONGEST_KEY_BYTES = 120


async def put_fact(
    connection: Connection, owner: Owner, put: Statement, at: datetime | None
) -> None:
    """Sets the key's pin too. Putting a value again adds no source."""
    held = await read_of_slots(connection, owner, [put.slot])
    # Without a date it must supersede, even if another clock is ahead of this one.
    put.stated_at = at or max([datetime.now(UTC), *(one.stated_at for one in held)])
    put.origin, put.is_fact = "api", True
    await change_statements(connection, owner, [s for s in held if s.pinned], pinned=False)
    before = [one for one in held if one.stated_at <= put.stated_at][-1:]
    again = [s for s in before if s.origin == "api" and not (s.denies or s.is_hidden)]
    if again and plain(again[0].value) == plain(put.value):
        await change_statements(connection, owner, again, value=put.value, pinned=put.pinned)
    else:
        await add_with_labels(connection, owner, [put])
        if held:
            await count_withdrawal(connection, owner)


def correction_of(key: str, value: str, agent: str, old: Sequence[Line]) -> Statement:
    """What corrects a line, or adds it if there is none. For some kinds its key holds the value."""
    kind = key.partition(":")[0]
    if old and not old[0].sources[0].key:
        raise InvalidArgument(
            "LINE_IS_A_QUOTATION", "that line quotes the user; remove it, and add a line of a kind"
        )
    if not old and kind not in KINDS:
        raise InvalidArgument(
            "BAD_PROFILE_KEY",
            f"a profile has no line of the kind {kind[:40]!r}; give one of: {', '.join(KINDS)}, "
            "or pin a fact with PutFact",
        )
    put = claim_of(kind, value)
    if kind == "instruction":
        put.key = key if ":" in key else f"{kind}:{plain(value)}"
    if old:
        put.type, put.pinned = old[0].sources[-1].type, old[0].pinned
        put.key = put.key if kind in SEVERAL else key
    if not old or put.key != key:
        put.key = put.key.encode()[:_LONGEST_KEY_BYTES].decode(errors="ignore").rstrip()
    put.said_in = agent
    return put


async def correct_line(
    connection: Connection, owner: Owner, put: Statement, old: Sequence[Line]
) -> None:
    now = max([datetime.now(UTC), *(line.sources[-1].stated_at for line in old)])
    for line in old:
        # As facts, its messages can be marked as outdated.
        await change_statements(connection, owner, line.sources, is_fact=True)
        if (last := line.sources[-1]).key != put.key:
            denial = replace(put, type=last.type, key=last.key, value=last.value, denies=True)
            denial.origin, denial.stated_at, denial.pinned = "api", now, False
            await add_with_labels(connection, owner, [denial])
    await put_fact(connection, owner, put, now)
    await count_withdrawal(connection, owner)


async def pin_lines(
    connection: Connection, owner: Owner, lines: Sequence[Line], *, pinned: bool
) -> None:
    """The statements of the current value carry the key's pin."""
    sources = [one for line in lines for one in line.sources]
    held = await read_of_slots(connection, owner, {one.slot for one in sources if one.key})
    await change_statements(connection, owner, [s for s in held if s.pinned], pinned=False)
    await change_statements(connection, owner, sources, pinned=pinned, is_fact=bool(sources[0].key))
