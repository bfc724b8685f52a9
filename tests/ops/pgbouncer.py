"""PgBouncer in transaction mode."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from backstory.local.process import Child, reserve_port
from tests.harness import eventually, tool


@contextmanager
def pgbouncer(url: str, folder: Path) -> Iterator[str]:
    """Gives the pooled URL. Clients outnumber its connections, so they keep changing hands."""
    target = urlsplit(url)
    host, database = parse_qs(target.query)["host"][0], target.path[1:]
    with ExitStack() as held:
        port = reserve_port(held)
        (folder / "pgbouncer.ini").write_text(
            "[databases]\n"
            f"{database} = host={host} port=5432 user={target.username}\n"
            "[pgbouncer]\n"
            "listen_addr = 127.0.0.1\n"
            f"listen_port = {port}\n"
            "unix_socket_dir =\n"
            "auth_type = any\n"
            "pool_mode = transaction\n"
            "default_pool_size = 3\n"
            "server_round_robin = 1\n"
        )
        # Like Postgres, it refuses to run as root.
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        command = [tool("pgbouncer"), *user, str(folder / "pgbouncer.ini")]
        held.callback(Child(command, stderr=subprocess.DEVNULL).stop, timeout=1)
        eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        yield f"postgresql://{target.username}@127.0.0.1:{port}/{database}"
