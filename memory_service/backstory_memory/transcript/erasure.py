"""Erases a user: unreadable at once, and then deleted a batch to a transaction."""

import time

from backstory.v1.lifecycle_pb2 import EraseUserResponse
from backstory_memory.storage.database import Database
from backstory_memory.storage.erasure import begin_erasure, being_erased, erase_batch
from backstory_memory.storage.owners import Owner, lock_owner
from backstory_memory.storage.statement_writes import count_facts

ERASURE_SWEEP_SECONDS = 2
# The caller waits this long for the rows to go. The sweep deletes the rest.
_WAIT_SECONDS = 2


async def erase_user(database: Database, owner: Owner) -> EraseUserResponse:
    response, until = EraseUserResponse(), time.monotonic() + _WAIT_SECONDS
    # Not through the writer: writes that shared its transaction would lose their owner.
    async with database.transaction(owner) as connection:
        if await lock_owner(connection, owner, create=False):
            response.facts = await count_facts(connection, owner)
            counts = await begin_erasure(connection, owner)
            response.messages, response.threads, response.notes = counts
    response.pending = True
    while response.pending and time.monotonic() < until:
        response.pending = not await erase_batch(database, owner)
    return response


async def finish_erasures(database: Database) -> None:
    """Every replica runs it, so an erasure outlives the one that began it. Users take turns."""
    while owners := await being_erased(database):
        for owner in owners:
            await erase_batch(database, owner)
