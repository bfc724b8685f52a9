"""Whether an SDK's retry may be of a turn that was answered, and only its reply was lost."""

import time
from collections import OrderedDict

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

_REFUSALS_KEPT, _SECONDS_KEPT = 10_000, 120
# An SDK sends the same of each of these on every try.
_SAME_ON_EVERY_TRY = ("authorization", "content-length", "user-agent")

_refused_at: OrderedDict[int, float] = OrderedDict()


def is_retry(request: Request) -> bool:
    return request.headers.get("x-stainless-retry-count", "0") != "0"


def may_have_been_answered(request: Request) -> bool:
    """A try that was refused has no answer, so a like turn in the thread is an earlier one."""
    if not is_retry(request):
        return False
    refused_at = _refused_at.get(_fingerprint(request))
    return refused_at is None or time.monotonic() - refused_at > _SECONDS_KEPT


def noting_refusals(route: Route) -> Route:
    """A rate limit refuses before the body is read, so a request is known by its headers."""
    serve = route.app

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_note(message: Message) -> None:
            if message.get("status") in (409, 429, 503):
                _refused_at[key := _fingerprint(Request(scope))] = time.monotonic()
                _refused_at.move_to_end(key)
                if len(_refused_at) > _REFUSALS_KEPT:
                    _refused_at.popitem(last=False)
            await send(message)

        await serve(scope, receive, send_and_note)

    route.app = app
    return route


def _fingerprint(request: Request) -> int:
    return hash(tuple(map(request.headers.get, _SAME_ON_EVERY_TRY)))
