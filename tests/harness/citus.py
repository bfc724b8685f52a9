"""A Citus cluster, where a test or a benchmark would use one Postgres."""

import os
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.harness.postgres import Postgres, run_sql

# The superuser's URL of a coordinator, or the folder of a Postgres installation that has Citus.
VARIABLE = "CITUS"
MISSING = (
    "Citus is needed: give CITUS=postgresql://... for the coordinator of a cluster, as its "
    "superuser, or CITUS=FOLDER for a Postgres 18 installation that has Citus and pgvector"
)
_SETTINGS = {
    "shared_preload_libraries": "citus",
    "citus.node_conninfo": "sslmode=disable",
    # For moving shards under load.
    "wal_level": "logical",
    # Each database has a daemon of its own.
    "max_worker_processes": "100",
}
SHARDS = 6


class Citus:
    """A context manager. A cluster that was given by URL keeps none of the databases made here."""

    def __init__(self) -> None:
        given = os.environ.get(VARIABLE, "")
        self._url = given if "://" in given else ""
        self._programs = Path(given).resolve() / "bin"
        if not self._url and not (given and any(self._programs.parent.rglob("citus.control"))):
            raise SystemExit(MISSING)
        self._held = ExitStack()
        # The coordinator first. Empty for a cluster that is someone else's.
        self.nodes: list[Postgres] = []

    def __enter__(self) -> Self:
        if self._url:
            listed = "SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary'"
            rows = self.sql(f"{listed} ORDER BY groupid").splitlines()
            self._places = [tuple(row.split("|")) for row in rows]
            if self.sql("SELECT min(groupid) = 0 AND count(*) > 2 FROM pg_dist_node") != "t":
                raise SystemExit("the cluster needs citus_set_coordinator_host, and two workers")
        else:
            self._places = [self._start_node() for _ in range(3)]
            self._url = self.nodes[0].url()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def url(self, database: str = "", user: str = "", node: tuple[str, ...] = ()) -> str:
        parts = urlsplit(self._url)
        login, _, address = parts.netloc.rpartition("@")
        query = dict(parse_qsl(parts.query))
        if node:
            address, query["host"], query["port"] = "", *node
        path = f"/{database}" if database else parts.path
        return f"postgresql://{user or login}@{address}{path}?{urlencode(query, safe='/')}"

    def sql(self, statement: str, url: str | None = None) -> str:
        return run_sql(statement, url or self._url)

    def new_database(self, joined: bool = True) -> str:
        """The superuser's URL for a new, empty database: plain Postgres unless `joined`."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        for place in self._places:
            self._create(name, place)
        if joined:
            self.join(self.url(name))
        return self.url(name)

    def join(self, url: str) -> None:
        """Makes the database that of a cluster, as its operator would."""
        name = urlsplit(url).path[1:]
        for place in self._places:
            self.sql("CREATE EXTENSION citus", self.url(name, node=place))
        self.sql(f"ALTER DATABASE {name} SET citus.shard_count = {SHARDS}", url)
        self.sql("SELECT citus_set_coordinator_host('{}', {})".format(*self._places[0]), url)
        for place in self._places[1:]:
            self.sql("SELECT citus_add_node('{}', {})".format(*place), url)

    def add_worker(self, url: str) -> None:
        """Starts one more, for this database only. It holds no shard yet."""
        name, place = urlsplit(url).path[1:], self._start_node()
        self._create(name, place)
        self.sql("CREATE EXTENSION citus", self.url(name, node=place))
        self.sql("SELECT citus_add_node('{}', {})".format(*place), url)

    def _create(self, name: str, place: tuple[str, ...]) -> None:
        node = self.url(node=place)
        self.sql(f"CREATE DATABASE {name} TEMPLATE template0", node)
        if not self.nodes:
            self._held.callback(self.sql, f"DROP DATABASE {name} WITH (FORCE)", node)

    def _start_node(self) -> tuple[str, str]:
        node = self._held.enter_context(Postgres(self._programs, **_SETTINGS))
        self.nodes.append(node)
        # A node connects to itself too.
        node.sql(f"ALTER SYSTEM SET citus.local_hostname = '{node.socket_dir}'")
        node.sql("SELECT pg_reload_conf()")
        return str(node.socket_dir), "5432"
