"""PgBouncer in front of one database."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import parse_qs, urlsplit

from backstory.local.process import Child, reserve_port
from tests.harness.tools import tool
from tests.harness.waiting import eventually


class PgBouncer:
    """A context manager. Connect to `.url`, with more clients than `connections`."""

    def __init__(
        self,
        database_url: str,
        connections: int,
        mode: str = "transaction",
        round_robin: bool = True,
        host: str = "127.0.0.1",
    ) -> None:
        self._held = ExitStack()
        self._host, self._port = host, reserve_port(self._held)
        self._config = Path(self._held.enter_context(tempfile.TemporaryDirectory())) / "ini"
        target = urlsplit(database_url)
        name, folder = target.path.removeprefix("/"), parse_qs(target.query)["host"][0]
        self._config.write_text(
            f"[databases]\n{name} = host={folder} port=5432 user={target.username}\n"
            f"[pgbouncer]\nlisten_addr = {host}\nlisten_port = {self._port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\n"
            f"default_pool_size = {connections}\nserver_login_retry = 1\n"
            f"server_round_robin = {round_robin:d}\n"
            + ("user = nobody\n" if os.geteuid() == 0 else "")
        )
        self.url = f"postgresql://{target.username}@{host}:{self._port}/{name}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._held.close()

    def start(self) -> None:
        self._child = Child([tool("pgbouncer"), str(self._config)], stderr=subprocess.DEVNULL)
        eventually(self._is_listening)

    def kill(self) -> None:
        self._child.stop(signal.SIGKILL)

    def _is_listening(self) -> bool:
        with socket.create_connection((self._host, self._port)):
            return True
