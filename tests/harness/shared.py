"""The database server that the tests of one process share."""

import atexit
import functools

from tests.harness.citus import Citus
from tests.harness.postgres import Postgres

# `--citus` makes it a cluster.
kind: type[Postgres | Citus] = Postgres


@functools.cache
def shared_postgres() -> Postgres | Citus:
    """A test that stops Postgres must start its own."""
    server = kind()
    atexit.register(server.__exit__)
    return server.__enter__()
