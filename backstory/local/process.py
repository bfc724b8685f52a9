"""Child processes that never outlive their parent, and the ports that they listen on."""

import contextlib
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any


class Child:
    """A process in a session of its own, so that its parent decides when it stops.

    A shell waits on a pipe from the parent. If the parent dies, even by SIGKILL, the pipe closes
    and the shell sends `orphan_signal`. Unlike PR_SET_PDEATHSIG, that also works on macOS.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        orphan_signal: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> None:
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )
        name = orphan_signal.name.removeprefix("SIG")
        self._lifeline = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _ || kill -s {name} {self.process.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self, first: signal.Signals = signal.SIGTERM, timeout: float = 30) -> int:
        """Send `first`, then SIGKILL after `timeout` seconds. Returns the exit status."""
        self.process.send_signal(first)
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if self._lifeline.returncode is None:
            self._lifeline.communicate(b"\n")
        return self.process.returncode


def reserve_port(held: contextlib.ExitStack) -> int:
    """A free loopback port, which stays ours until `held` closes, across restarts of its server.

    Linux hands a bound port to nobody else, yet lets a server with SO_REUSEADDR listen on it.
    Other systems allow no such sharing, so there the port is released at once.
    """
    placeholder = held.enter_context(socket.socket())
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind(("127.0.0.1", 0))
    port: int = placeholder.getsockname()[1]
    if sys.platform != "linux":
        placeholder.close()
    return port
