"""Another project's HTTP server, as a child process."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import httpx

from backstory.local.process import Child, reserve_port
from tests.harness.waiting import eventually


@contextmanager
def http_server(*command: object, ready_route: str) -> Iterator[str]:
    """Adds `--host` and `--port` to the command, and gives the URL once the route answers."""
    with ExitStack() as held:
        port = reserve_port(held)
        words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        held.callback(Child(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).stop)
        url = f"http://127.0.0.1:{port}"

        def is_ready() -> bool:
            with suppress(httpx.TransportError):
                return httpx.get(url + ready_route, trust_env=False).is_success
            return False

        eventually(is_ready, interval=0.2)
        yield url
