"""One service of `backstory up`, as a child process whose log is passed on."""

import http.client
import io
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import IO

from backstory.local import output
from backstory.local.process import Child

# Time to close connections and exit, after running calls have had theirs.
_EXIT_SECONDS = 15


class ServiceProcess:
    """`name` is a service's, with a number after it if there are several: "memory 2"."""

    def __init__(self, name: str, environment: Mapping[str, str], drain_seconds: float) -> None:
        self.name = name
        self._environment = environment
        self._stop_seconds = drain_seconds + _EXIT_SECONDS
        self._child: Child | None = None
        self._refusal: str | None = None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def start(self) -> None:
        self.stop()
        self._refusal = None
        # -P: no file in the current folder can shadow a module.
        self._child = Child(
            [sys.executable, "-P", "-m", f"backstory_{self.name.split()[0]}"],
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._relay = threading.Thread(
            target=self._pass_on, args=[self._child.process.stdout], daemon=True
        )
        self._relay.start()

    def stop(self) -> None:
        if self._child:
            self._child.stop(timeout=self._stop_seconds)
            self._relay.join(timeout=2)

    def why_it_ended(self) -> str:
        """The service's own message, if it gave one."""
        assert self._child
        self.stop()
        status = self._child.process.returncode
        if status < 0:
            hint = "; is the machine out of memory?" if status == -signal.SIGKILL else ""
            return f"it was ended by {signal.Signals(-status).name}{hint}"
        return self._refusal or f"it exited with status {status}; its log is above"

    def _pass_on(self, pipe: IO[bytes]) -> None:
        with io.TextIOWrapper(pipe, errors="replace", newline="") as lines:
            for line in lines:
                fields = output.parse(line) or {}
                if fields.get("event") == "cannot start":
                    self._refusal = fields.get("detail")
                else:
                    output.show(line)


def answers_ok(connection: http.client.HTTPConnection, route: str) -> bool:
    try:
        connection.request("GET", route)
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
