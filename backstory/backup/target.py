"""Which database a command works on, and its server's key."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from backstory.errors import NotFound, PermissionDenied
from backstory.local.data_folder import DataFolder
from backstory.local.postgres import EmbeddedPostgres
from backstory.local.stack import LocalSettings
from backstory.serving.database_url import without_foreign_keys

# Time for `backstory up` to let running calls finish, and to stop.
_STOP_SECONDS = 300


class Target:
    """As `backstory up` would choose it. A flag wins over either variable."""

    def __init__(self, data_dir: Path | None, database_url: str | None) -> None:
        settings = LocalSettings.load()
        if settings.database_url and not (data_dir or database_url):
            database_url = settings.database_url.get_secret_value()
        self._url = database_url and without_foreign_keys(database_url)
        self.folder = DataFolder(data_dir or settings.data_dir)
        # The default folder's key says nothing about a database on another machine.
        self.uses_folder = bool(
            data_dir or "data_dir" in settings.model_fields_set or not self._url
        )
        self.given_key = os.environ.get("BACKSTORY_SERVER_KEY") or None

    @property
    def key(self) -> str | None:
        return self.given_key or (self.folder.read_key() if self.uses_folder else None)

    @property
    def exists(self) -> bool:
        return bool(self._url) or (self.folder.path / "postgres").is_dir()

    @contextmanager
    def shared(self) -> Iterator[str]:
        """Gives the URL, and leaves a running server be."""
        if not self.exists:
            raise NotFound(
                "BAD_DATA_DIR",
                f"{self.folder.path} holds no database; give --data-dir or --database-url",
            )
        postgres = EmbeddedPostgres(self.folder.path)
        if not self._url and postgres.is_listening:
            yield postgres.url()
        else:
            with self.alone() as url:
                yield url

    @contextmanager
    def alone(self) -> Iterator[str]:
        """Gives the URL. A `backstory up` on the embedded database waits until the end."""
        if self._url:
            yield self._url
            return
        # Starting Postgres as root would take its files from their owner.
        if self.exists and self.folder.path.stat().st_uid != os.geteuid():
            raise PermissionDenied(
                "BAD_DATA_DIR", f"run this as the user who owns {self.folder.path}"
            )
        with self.folder.borrowed(), ExitStack() as held:
            self.folder.lock(held, _STOP_SECONDS)
            postgres = EmbeddedPostgres(self.folder.path)
            held.callback(postgres.stop)
            postgres.start()
            yield postgres.url()
