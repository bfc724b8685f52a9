"""A throwaway Postgres."""

import shutil
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import psutil

from backstory.local.postgres import EmbeddedPostgres, programs

# Without fsync only a crash of the machine loses data; one of Postgres doesn't.
_SETTINGS = {"fsync": "off", "max_connections": "300"}


class Postgres(EmbeddedPostgres):
    """A context manager. Keyword arguments are Postgres settings."""

    def __init__(self, bin_dir: Path | None = None, **settings: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="backstory-test-"))
        super().__init__(self._folder, _SETTINGS | settings, bin_dir)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def kill(self) -> None:
        self.stop(signal.SIGQUIT)

    def restart(self) -> None:
        self.start()

    def snapshot(self, folder: Path) -> None:
        """Copies its files at one moment, as a disk's snapshot would."""
        with self.frozen():
            shutil.copytree(self._cluster, folder, ignore=shutil.ignore_patterns("postmaster.pid"))

    def put_back(self, folder: Path) -> None:
        self.kill()
        shutil.rmtree(self._cluster)
        shutil.copytree(folder, self._cluster)
        self.start()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """SIGSTOP for all its processes: connections stay open, and nothing answers."""
        server = psutil.Process(int(self._pid_file()[0]))
        server.suspend()
        processes = [server, *server.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def new_database(self) -> str:
        """The superuser's URL for a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE template0")
        return self.url(name)

    def sql(self, statement: str, url: str | None = None) -> str:
        return run_sql(statement, url or self.url())


def run_sql(statement: str, url: str) -> str:
    """What psql prints: a line a row, with `|` between columns."""
    command = [programs() / "psql", "-XAtq", "-c", statement, url]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
