"""A private Postgres with pgvector, reached only through a Unix socket."""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from backstory.errors import FailedPrecondition
from backstory.local import conda
from backstory.local.process import Child
from backstory.paths import cache_dir

MAJOR_VERSION = "18"
_PACKAGES = (f"postgresql {MAJOR_VERSION}.*", "pgvector >=0.8")
_SUPERUSER = "backstory"
_SETTINGS = {
    "listen_addresses": "",
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    # On macOS a plain fsync leaves the data in the drive's cache.
    "wal_sync_method": "fsync_writethrough" if sys.platform == "darwin" else "fdatasync",
    "jit": "off",
    "timezone": "UTC",
    # A failed statement, and an error's detail, may quote what a user wrote.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
_POLL_SECONDS = 0.02
_ORPHAN_SECONDS = 30


def programs() -> Path:
    """The folder of `postgres`, `pg_dump` and the rest, which are installed on first use."""
    cache = cache_dir().resolve()
    if _runs_as_root() and not _open_to_all(cache):
        cache = Path("/var/cache/backstory")
    return conda.install(cache / f"postgres-{MAJOR_VERSION}", _PACKAGES)


class EmbeddedPostgres:
    """The cluster in `data_dir/postgres`. The caller makes sure that nobody else starts it."""

    def __init__(
        self, data_dir: Path, settings: Mapping[str, str] | None = None, bin_dir: Path | None = None
    ) -> None:
        self._bin_dir = bin_dir
        data_dir = data_dir.resolve()
        self._cluster = data_dir / "postgres"
        self._lock_path = data_dir / "postgres.lock"
        self.log_path = data_dir / "postgres.log"
        # A socket's path holds about 100 bytes, so it can't go in the data folder.
        digest = hashlib.sha256(b"%d:%b" % (os.geteuid(), bytes(data_dir))).hexdigest()
        self.socket_dir = Path("/tmp") / f"backstory-{digest[:16]}"
        self._settings = {
            **_SETTINGS,
            "port": "5432",
            "unix_socket_directories": str(self.socket_dir),
            **(settings or {}),
        }
        self._child: Child | None = None

    def url(self, database: str = "postgres", user: str = _SUPERUSER) -> str:
        return f"postgresql://{user}@/{database}?host={self.socket_dir}&port=5432"

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    @property
    def is_listening(self) -> bool:
        """Whoever started it."""
        with socket.socket(socket.AF_UNIX) as trial:
            return trial.connect_ex(str(self.socket_dir / ".s.PGSQL.5432")) == 0

    def start(self) -> None:
        """Returns once Postgres accepts connections, having created or recovered the cluster."""
        self.stop()
        bin_dir = self._bin_dir or programs()
        if not self._cluster.exists():
            self._create(bin_dir)
        self._check_version()
        self._make_socket_dir()
        _hand_over(self._cluster)
        flags = [f"--{name}={value}" for name, value in self._settings.items()]
        with self._lock_path.open("w") as lock, self.log_path.open("wb") as log:
            self._take_over(lock)
            self._child = Child(
                [str(bin_dir / "postgres"), *flags],
                orphan_signal=signal.SIGQUIT,
                pass_fds=[lock.fileno()],
                stdout=log,
                stderr=log,
                **_run_in(self._cluster),
            )
        while self._pid_file()[7:8] != ["ready"]:
            if not self.running:
                raise _failed("start", self.log_path.read_text(errors="replace"))
            time.sleep(_POLL_SECONDS)

    def stop(self, mode: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is Postgres's fast shutdown. SIGQUIT is as abrupt as a crash."""
        if self._child:
            self._child.stop(mode)
            self._child = None
            shutil.rmtree(self.socket_dir, ignore_errors=True)

    def why_it_ended(self) -> str:
        last_line = self.log_path.read_text(errors="replace").strip().rpartition("\n")[2]
        return f"it ended, and its last log line was: {last_line}"

    def _create(self, bin_dir: Path) -> None:
        # Renamed when whole, so that an interrupted first start leaves no half-made cluster.
        draft = self._cluster.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        _hand_over(draft)
        command = [
            str(bin_dir / "initdb"),
            f"--username={_SUPERUSER}",
            "--auth=trust",  # only the owner can enter the socket's folder
            "--encoding=UTF8",
            # Independent of the system's locales, whose upgrades can corrupt indexes.
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            *(["--no-sync"] if self._settings["fsync"] == "off" else []),
        ]
        result = subprocess.run(command, capture_output=True, **_run_in(draft))
        if result.returncode:
            raise _failed("create its files", result.stderr.decode(errors="replace"))
        draft.rename(self._cluster)

    def _check_version(self) -> None:
        marker = self._cluster / "PG_VERSION"
        if not marker.exists() or marker.read_text().strip() != MAJOR_VERSION:
            raise FailedPrecondition(
                "POSTGRES_VERSION",
                f"{self._cluster} is not a Postgres {MAJOR_VERSION} cluster; choose another "
                "--data-dir, or run that Postgres yourself and give its --database-url",
            )

    def _make_socket_dir(self) -> None:
        with suppress(FileExistsError):
            self.socket_dir.mkdir(mode=0o700)
        found = self.socket_dir.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (os.geteuid(), _owner()[0]):
            raise FailedPrecondition(
                "SOCKET_DIR_TAKEN", f"{self.socket_dir} belongs to someone else; remove it"
            )
        _hand_over(self.socket_dir)

    def _take_over(self, lock: IO[str]) -> None:
        """Ends what a killed run left behind.

        Every Postgres process inherits `lock`, so holding it proves that none is alive. Postgres's
        own test, by process id, is fooled by a zombie or a reused id.
        """
        deadline, told_to_quit = time.monotonic() + _ORPHAN_SECONDS, False
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if not told_to_quit:
                told_to_quit = True
                with suppress(ProcessLookupError, PermissionError, IndexError, ValueError):
                    os.kill(int(self._pid_file()[0]), signal.SIGQUIT)
            if time.monotonic() > deadline:
                raise FailedPrecondition(
                    "DATA_DIR_IN_USE", f"an earlier Postgres still uses {self._cluster}; stop it"
                )
            time.sleep(_POLL_SECONDS)
        for stale in (self._cluster / "postmaster.pid", *self.socket_dir.iterdir()):
            stale.unlink(missing_ok=True)

    def _pid_file(self) -> list[str]:
        try:
            text = (self._cluster / "postmaster.pid").read_text(errors="replace")
        except FileNotFoundError:
            return []
        return [line.strip() for line in text.split("\n")]


def _failed(action: str, output: str) -> FailedPrecondition:
    return FailedPrecondition("POSTGRES_FAILED", f"Postgres could not {action}:\n{output[-1200:]}")


def _runs_as_root() -> bool:
    return os.geteuid() == 0


def _owner() -> tuple[int, int]:
    """The user and group that run Postgres, which refuses to run as root."""
    if not _runs_as_root():
        return os.geteuid(), os.getegid()
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def _open_to_all(path: Path) -> bool:
    return all(p.stat().st_mode & stat.S_IXOTH for p in (path, *path.parents) if p.exists())


def _hand_over(folder: Path) -> None:
    folder.chmod(0o700)
    if _runs_as_root() and folder.stat().st_uid != _owner()[0]:
        # The folder itself goes last, so that an interrupted change is taken up again.
        for path in (*folder.rglob("*"), folder):
            os.chown(path, *_owner(), follow_symlinks=False)


def _run_in(cluster: Path) -> dict[str, Any]:
    """How to start a Postgres program on `cluster`, clear of the caller's PG* variables."""
    # The child enters the folder before it gives up root. On Linux this name then leads there
    # even through parents that are closed to it, such as root's home, whatever their names.
    path = "/proc/self/cwd" if sys.platform == "linux" else str(cluster)
    options: dict[str, Any] = {"cwd": cluster, "env": {"PGDATA": path, "PATH": os.defpath}}
    if _runs_as_root():
        user, group = _owner()
        options |= {"user": user, "group": group, "extra_groups": []}
    return options
