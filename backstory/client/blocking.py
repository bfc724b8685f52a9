"""The synchronous client: `AsyncClient`'s own coroutines, over a transport that blocks.

They never suspend, so they need no event loop and no thread, and work inside a running loop too.
"""

import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from backstory.client.asynchronous import DEFAULT_TIMEOUT, AsyncClient

P = ParamSpec("P")
T = TypeVar("T")


def run_now(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        result: T = finished.value
        return result
    coroutine.close()
    raise RuntimeError("a synchronous call tried to wait on an event loop")


def _call(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    def call(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_now(method(client._coroutines, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _iterate(
    method: Callable[Concatenate[AsyncClient, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    def iterate(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = method(client._coroutines, *args, **kwargs)
        try:
            while True:
                yield run_now(items.asend(None))
        except StopAsyncIteration:
            return
        finally:
            run_now(items.aclose())

    functools.update_wrapper(iterate, method)
    return iterate


class _NeverSuspending(AsyncClient):
    _blocking = True


class Client:
    """Backstory without asyncio: the methods of `AsyncClient`. Threads can share one."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._coroutines = _NeverSuspending(url, api_key=api_key, ca_file=ca_file, timeout=timeout)

    call = _call(AsyncClient.call)
    append = _call(AsyncClient.append)
    context = _call(AsyncClient.context)
    explain_answer = _call(AsyncClient.explain_answer)
    search = _call(AsyncClient.search)
    messages = _iterate(AsyncClient.messages)
    threads = _iterate(AsyncClient.threads)
    users = _iterate(AsyncClient.users)
    facts = _iterate(AsyncClient.facts)
    put_fact = _call(AsyncClient.put_fact)
    delete_fact = _call(AsyncClient.delete_fact)
    profile = _call(AsyncClient.profile)
    edit_profile = _call(AsyncClient.edit_profile)
    forget = _call(AsyncClient.forget)
    unforget = _call(AsyncClient.unforget)
    forgettings = _iterate(AsyncClient.forgettings)
    notes = _call(AsyncClient.notes)
    store_content = _call(AsyncClient.store_content)
    fetch_content = _call(AsyncClient.fetch_content)
    put_document = _call(AsyncClient.put_document)
    get_document = _call(AsyncClient.get_document)
    documents = _iterate(AsyncClient.documents)
    delete_document = _call(AsyncClient.delete_document)
    collections = _iterate(AsyncClient.collections)
    delete_collection = _call(AsyncClient.delete_collection)
    delete_message = _call(AsyncClient.delete_message)
    delete_thread = _call(AsyncClient.delete_thread)
    erase_user = _call(AsyncClient.erase_user)
    export_user = _iterate(AsyncClient.export_user)
    import_user = _call(AsyncClient.import_user)
    chat = _iterate(AsyncClient.chat)
    close = _call(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()
