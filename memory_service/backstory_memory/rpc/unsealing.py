"""Puts a user's own phone numbers back in every reply to them."""

import inspect
from contextlib import suppress
from typing import Any
from uuid import UUID

from backstory.errors import Unavailable
from backstory.serving.call import Call
from backstory_memory.storage.answer_contexts import read_quoted
from backstory_memory.storage.database import Database
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.owners import Owner
from backstory_memory.text.sealing import sealed_ranges, unseal, unseal_reply


class Unsealing:
    """Stands for a class of handlers. A stream's handler sees to its own lines."""

    def __init__(self, database: Database, handlers: object) -> None:
        self._database, self._handlers = database, handlers

    def __getattr__(self, name: str) -> Any:
        handle = getattr(self._handlers, name)
        if not inspect.iscoroutinefunction(handle):
            return handle

        async def unsealed(request: Any, call: Call) -> Any:
            reply = await handle(request, call)
            if user_id := getattr(getattr(request, "context", request), "user_id", ""):
                owner = Owner(call.tenant, user_id)
                await self._move_ranges(owner, getattr(reply, "context", reply))
                unseal_reply(sealing_key(owner), reply)
            return reply

        return unsealed

    async def _move_ranges(self, owner: Owner, reply: Any) -> None:
        """A sealed number is longer than the number, so what follows it moves once it is opened."""
        hits = reply.report.recalled if hasattr(reply, "report") else getattr(reply, "hits", ())
        ranged = [hit for hit in hits if hit.finish and (hit.start or sealed_ranges(hit.text))]
        ids, messages = [UUID(hit.message_id).bytes for hit in ranged], {}
        if ids and "postgres" not in getattr(reply, "degraded_reason", ""):
            with suppress(Unavailable):
                async with self._database.transaction(owner) as connection:
                    found = await read_quoted(connection, owner, ids)
                messages = {one.stored.id: one.stored.message.content for one in found.values()}
        for hit in ranged:
            text, key = messages.get(hit.message_id, ""), sealing_key(owner)
            hit.start, hit.finish = (len(unseal(key, text[:at])) for at in (hit.start, hit.finish))
