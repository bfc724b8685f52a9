"""Whether an SDK's retry may be of a turn that was answered, and only its reply was lost."""

import time
import zlib
from collections import OrderedDict

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

_REFUSALS_KEPT, _SECONDS_KEPT = 10_000, 120
# An SDK sends the same of each of these on every try.
_SAME_ON_EVERY_TRY = ("authorization", "content-length", "user-agent")
# The key, in a request's scope, of the checksum of as much of its body as was read.
_CHECKSUM, _UNREAD = "backstory.checksum", 0

_refused_at: OrderedDict[int, float] = OrderedDict()


def is_retry(request: Request) -> bool:
    return _earlier_tries(request) > 0


def may_have_been_answered(request: Request) -> bool:
    """If every earlier try was refused, a like turn in the thread is an earlier one."""
    return not all(_was_refused(request, number) for number in range(_earlier_tries(request)))


def noting_refusals(route: Route) -> Route:
    """A rate limit refuses before the body is read, so that try is known by its headers alone."""
    serve = route.app

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_and_sum() -> Message:
            message = await receive()
            scope[_CHECKSUM] = zlib.crc32(message.get("body", b""), scope[_CHECKSUM])
            return message

        async def send_and_note(message: Message) -> None:
            if message.get("status") in (409, 429, 503):
                request = Request(scope)
                key = _fingerprint(request, _earlier_tries(request), scope[_CHECKSUM])
                _refused_at[key] = time.monotonic()
                _refused_at.move_to_end(key)
                if len(_refused_at) > _REFUSALS_KEPT:
                    _refused_at.popitem(last=False)
            await send(message)

        scope[_CHECKSUM] = _UNREAD
        await serve(scope, receive_and_sum, send_and_note)

    route.app = app
    return route


def _earlier_tries(request: Request) -> int:
    count = request.headers.get("x-stainless-retry-count", "0")
    return int(count[:3]) if count.isdecimal() else 1


def _was_refused(request: Request, number: int) -> bool:
    keys = (_fingerprint(request, number, body) for body in (request.scope[_CHECKSUM], _UNREAD))
    times = (_refused_at[key] for key in keys if key in _refused_at)
    return any(time.monotonic() - at <= _SECONDS_KEPT for at in times)


def _fingerprint(request: Request, number: int, checksum: int) -> int:
    return hash((*map(request.headers.get, _SAME_ON_EVERY_TRY), number, checksum))
