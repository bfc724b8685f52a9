"""The folder that holds the embedded Postgres and the server's key, and who may use it when."""

import fcntl
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from backstory.errors import FailedPrecondition, InvalidArgument

_POLL_SECONDS = 0.1


class DataFolder:
    """The system drops its locks with their process, so a crash leaves nothing to clean up."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.key_file = self.path / "server.key"

    def read_key(self) -> str | None:
        return self.key_file.read_text("utf-8-sig").strip() if self.key_file.exists() else None

    def ensure_key(self, first: str | None = None) -> str:
        """The folder's key. If it has none yet, `first` or a random one becomes that."""
        if not self.key_file.exists():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            # It is on disk, and whole, before the database can come to depend on it.
            with (
                tempfile.NamedTemporaryFile("w", dir=self.path) as draft,
                suppress(FileExistsError),
            ):
                print(first or secrets.token_hex(), file=draft, flush=True)
                os.fsync(draft.fileno())
                self.key_file.hardlink_to(draft.name)
        return self.read_key() or ""

    def lock(self, held: ExitStack, patience_seconds: float = 0) -> None:
        """Whoever holds it may start the folder's Postgres."""
        lock, deadline = held.enter_context(self._open("lock")), time.monotonic() + patience_seconds
        while not _try_lock(lock, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                lock.seek(0)
                raise FailedPrecondition(
                    "DATA_DIR_IN_USE",
                    f"the data folder {self.path} is in use by another `backstory up` "
                    f"(process {lock.read()}); stop it, or change --data-dir",
                )
            time.sleep(_POLL_SECONDS)
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Asks `backstory up` to stop its parts, and to start them again only afterwards."""
        with self._open("borrow.lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def is_borrowed(self) -> bool:
        with suppress(OSError), (self.path / "borrow.lock").open() as lock:
            return not _try_lock(lock, fcntl.LOCK_SH)
        return False

    def _open(self, name: str) -> IO[str]:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            return (self.path / name).open("a+")
        except OSError as error:
            raise InvalidArgument(
                "BAD_DATA_DIR",
                f"can't keep data in {self.path} ({error.strerror}); change --data-dir",
            ) from None


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
