"""Corrects and pins a profile's lines. Call under the owner's lock.

An edit is stored as a fact, so that it has a history, and is exported and erased as facts are.
"""

from dataclasses import replace
from datetime import UTC, datetime

from backstory.errors import InvalidArgument, NotFound
from backstory_memory.statements.profile import Line, kind_of, read_profile
from backstory_memory.statements.profile_rules import KINDS, SEVERAL, claim_of
from backstory_memory.storage import facts
from backstory_memory.storage.database import Connection
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Claim, Slot, Statement, plain

_LONGEST_KEY_BYTES = 120


async def facts_of_line(connection: Connection, owner: Owner, agent: str, key: str) -> set[Slot]:
    return slots_of(await _require(connection, owner, agent, key))


def slots_of(lines: list[Line]) -> set[Slot]:
    """A fact can have been put under another type than the rules give its key."""
    return {source.statement.slot for line in lines for source in line.sources}


async def pin_line(
    connection: Connection, owner: Owner, agent: str, key: str, *, pinned: bool
) -> None:
    for line in await _require(connection, owner, agent, key):
        await _adopt(connection, owner, line)
        values = [source.statement.claim.value for source in line.sources if pinned]
        await facts.pin_fact(connection, owner, line.slot, values)


async def correct_line(
    connection: Connection, owner: Owner, agent: str, key: str, value: str
) -> str:
    """Adds the line if there is none. Returns its key, which holds the value for some kinds."""
    kind = kind_of(key)
    if kind not in KINDS:
        raise InvalidArgument(
            "BAD_PROFILE_KEY",
            f"a profile has no line of the kind {kind[:40]!r}; give one of: {', '.join(KINDS)}, "
            "or pin a fact with PutFact",
        )
    old = (await read_profile(connection, owner)).find(agent, key)
    claim = claim_of(kind, value)
    if kind == "instruction":
        claim = claim._replace(key=key if ":" in key else f"{kind}:{plain(value)}")
    if old and kind not in SEVERAL:
        claim = claim._replace(type=old[0].slot.type, key=key)
    claim = claim._replace(
        key=claim.key.encode()[:_LONGEST_KEY_BYTES].decode(errors="ignore").rstrip()
    )
    # It must supersede, even a message from a clock that is ahead of this one.
    now = max([datetime.now(UTC), *(line.sources[-1].statement.stated_at for line in old)])
    for line in old:
        await _adopt(connection, owner, line)
        if line.slot.key != claim.key:
            denial = Claim(line.slot.type, line.slot.key, line.shown.value, denies=True)
            await facts.add_statements(connection, owner, [Statement(agent, denial, "api", now)])
    pinned = bool(old) and old[0].shown.pinned
    await facts.put_statement(connection, owner, Statement(agent, claim, "api", now, pinned=pinned))
    return claim.key


async def _require(connection: Connection, owner: Owner, agent: str, key: str) -> list[Line]:
    if lines := (await read_profile(connection, owner)).find(agent, key):
        return lines
    raise NotFound(
        "PROFILE_LINE_NOT_FOUND", "the profile has no line with that key; read it for the keys"
    )


async def _adopt(connection: Connection, owner: Owner, line: Line) -> None:
    """Makes facts of a line's messages. Then they can carry a pin, and be marked as outdated."""
    said = [replace(s.statement, pinned=False) for s in line.sources if s.message_id]
    await facts.add_statements(connection, owner, said)
