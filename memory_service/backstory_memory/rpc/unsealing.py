"""Puts a user's own phone numbers back in every reply to them."""

import inspect
from typing import Any

from backstory.serving.call import Call
from backstory_memory.storage.keys import sealing_key
from backstory_memory.storage.owners import Owner
from backstory_memory.text.sealing import unseal_reply


class Unsealing:
    """Stands for a class of handlers. A stream's handler sees to its own lines."""

    def __init__(self, handlers: object) -> None:
        self._handlers = handlers

    def __getattr__(self, name: str) -> Any:
        handle = getattr(self._handlers, name)
        if not inspect.iscoroutinefunction(handle):
            return handle

        async def unsealed(request: Any, call: Call) -> Any:
            reply = await handle(request, call)
            if user_id := getattr(getattr(request, "context", request), "user_id", ""):
                unseal_reply(sealing_key(Owner(call.tenant, user_id)), reply)
            return reply

        return unsealed
