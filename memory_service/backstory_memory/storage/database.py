"""The connection pool. Each use enters an owner for one transaction, and keeps no session state,
so that PgBouncer can sit in between."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from uuid import uuid4

import asyncpg
from asyncpg.transaction import Transaction
from pgvector.asyncpg import register_vector
from pydantic import Field, SecretStr, field_validator

from backstory.errors import BackstoryError, FailedPrecondition, Unavailable
from backstory.serving.call import waiting_for
from backstory.serving.database_url import without_foreign_keys
from backstory.serving.settings import Settings
from backstory_memory.storage.owners import Owner

if TYPE_CHECKING:
    Connection: TypeAlias = (
        asyncpg.Connection[asyncpg.Record] | asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    )
else:
    Connection = asyncpg.Connection

Isolation = Literal["read_committed", "repeatable_read"]

WRITE_PROBE_SECONDS = 5
_CONNECT_SECONDS = 5
_ROLLBACK_SECONDS = 2
# Above the number of statements that the service has.
_PREPARED = 200
# Other clients of a pooler can hide its fault in any one trial.
_POOLER_TRIALS = 5
_OUTAGES = (
    OSError,  # and so TimeoutError
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.InternalClientError,
)
_WRITES_REFUSED = (asyncpg.DiskFullError, asyncpg.ReadOnlySQLTransactionError)
_WORKER_LOST = ("could not commit transaction", "failure on connection marked as essential")
_STATEMENTS_LOST = (asyncpg.DuplicatePreparedStatementError, asyncpg.InvalidSQLStatementNameError)


class WorkerUnavailable(Unavailable):
    """Citus's coordinator answers, but one of its workers doesn't. Other users may be served."""


class DatabaseSettings(Settings):
    database_url: SecretStr = Field(description="The Postgres database, as a `postgresql://` URL.")
    database_connections: int = Field(10, ge=2, description="The most connections to Postgres.")
    database_timeout_seconds: float = Field(
        60, gt=0, description="How long one statement, or the wait for a connection, may take."
    )
    database_prepared_statements: bool = Field(
        True,
        description="Turn it off behind a pooler that can't keep prepared statements, "
        "such as PgBouncer before 1.24.",
    )
    migrate_at_start: bool = Field(
        True,
        description="Off: the schema must have been brought up to date by `backstory migrate`.",
    )

    @field_validator("database_url")
    @classmethod
    def _without_foreign_keys(cls, url: SecretStr) -> SecretStr:
        return SecretStr(without_foreign_keys(url.get_secret_value()))


class Database:
    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]", timeout: float) -> None:
        self._pool = pool
        self._timeout = timeout
        self._write_refused_at = -math.inf
        self._recoveries: set[asyncio.Task[None]] = set()

    @classmethod
    async def open(cls, settings: DatabaseSettings) -> "Database":
        with connection_errors():
            pool = await asyncpg.create_pool(
                settings.database_url.get_secret_value(),
                min_size=2,
                max_size=settings.database_connections,
                max_inactive_connection_lifetime=0,
                timeout=_CONNECT_SECONDS,
                command_timeout=settings.database_timeout_seconds,
                statement_cache_size=_PREPARED if settings.database_prepared_statements else 0,
                init=_prepare_connection,
                reset=_keep_session,
                server_settings={"application_name": "backstory"},
            )
            if settings.database_prepared_statements:
                await _try_prepared_statements(pool)
        return cls(pool, settings.database_timeout_seconds)

    def transaction(
        self, owner: Owner, isolation: Isolation | None = None
    ) -> AbstractAsyncContextManager[Connection]:
        """Sees one user's rows. A write begins with `lock_owner`."""
        return self._transaction("SELECT backstory.enter($1, $2)", *owner, isolation=isolation)

    def tenant_transaction(self, tenant: str) -> AbstractAsyncContextManager[Connection]:
        """Sees every user of one tenant."""
        return self.transaction(Owner(tenant, ""))

    def all_owners_transaction(self) -> AbstractAsyncContextManager[Connection]:
        """Sees everyone: for claiming jobs and for sweeps, never for a request."""
        return self._transaction("SELECT backstory.enter_all()")

    async def survey(self, table: str, query: str, *lists: list[str]) -> list[dict[str, Any]]:
        """Looks for work among all owners. `query` reads `{table}` alone, and gives text only.

        While a Citus worker is down, it is run on each shard that answers.
        """
        try:
            async with self.all_owners_transaction() as connection:
                return list(map(dict, await connection.fetch(query.format(table=table), *lists)))
        except WorkerUnavailable:
            pass
        async with self.all_owners_transaction() as connection:
            for number, texts in enumerate(lists, 1):
                literal = await connection.fetchval("SELECT quote_literal($1::text[])", texts)
                query = query.replace(f"${number}", literal.replace("{", "{{").replace("}", "}}"))
            shards = await connection.fetch(
                "SELECT result FROM run_command_on_shards($1::text::regclass, $2) WHERE success",
                table,
                f"SELECT coalesce((SELECT json_agg(r) FROM ({query.format(table='%1$s')}) r), '[]')"
                " WHERE set_config('backstory.all_owners', 'on', true) = 'on'",
            )
        return [row for (result,) in shards for row in json.loads(result)]

    async def call(self, function: str, owner: Owner, *arguments: object) -> list[asyncpg.Record]:
        """One round trip: a SQL function that takes the owner first, and begins by entering it."""
        query = f"SELECT * FROM backstory.{function}({parameters(2 + len(arguments))})"
        async with self._connection() as connection:
            return await connection.fetch(query, *owner, *arguments)

    async def is_reachable(self) -> bool:
        try:
            async with self._connection() as connection:
                await connection.execute("SELECT 1", timeout=_CONNECT_SECONDS)
        except Unavailable:
            return False
        return True

    def can_write(self) -> bool:
        """Whether no write, and no `probe_writes`, has been refused of late."""
        return time.monotonic() - self._write_refused_at > 2 * WRITE_PROBE_SECONDS

    async def probe_writes(self) -> None:
        """Fails on a read-only server or a full disk, and changes nothing on a sound one."""
        async with self.all_owners_transaction() as connection:
            # A small write would still fit a page that the table has. The series outgrows
            # `work_mem`, so it needs a new temporary file of some 300 kB.
            await connection.execute(
                "DELETE FROM owners WHERE false; SET LOCAL work_mem = '64kB';"
                " SELECT count(*) FROM generate_series(1, 20000)"
            )

    def close(self) -> None:
        self._pool.terminate()

    @asynccontextmanager
    async def _transaction(
        self, enter: str, *arguments: str, isolation: Isolation | None = None
    ) -> AsyncIterator[Connection]:
        async with self._connection(begin=True, isolation=isolation) as connection:
            await connection.execute(enter, *arguments)
            yield connection

    @asynccontextmanager
    async def _connection(
        self, *, begin: bool = False, isolation: Isolation | None = None
    ) -> AsyncIterator[Connection]:
        with waiting_for("Postgres"), self._translating_errors():
            connection, transaction = await self._pool.acquire(timeout=self._timeout), None
            try:
                if begin:
                    transaction = connection.transaction(isolation=isolation)
                    await transaction.start()
                yield connection
                if transaction:
                    await transaction.commit()
            except BaseException:
                # Cancelling a query and rolling back both need an answer from Postgres, which may
                # be the very thing that is stuck. So the caller doesn't wait for them.
                recovery = asyncio.create_task(self._recover(connection, transaction))
                self._recoveries.add(recovery)
                recovery.add_done_callback(self._recoveries.discard)
                raise
            await self._pool.release(connection)

    async def _recover(self, connection: Any, transaction: Transaction | None) -> None:
        """Gives a connection back to the pool, or closes it if it can't be cleaned up quickly."""
        try:
            if transaction:
                await asyncio.wait_for(transaction.rollback(), _ROLLBACK_SECONDS)
            await self._pool.release(connection, timeout=_ROLLBACK_SECONDS)
        except Exception:
            with suppress(asyncpg.InterfaceError):  # it has closed by itself
                connection.terminate()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except _WRITES_REFUSED as failure:
            self._write_refused_at = time.monotonic()
            state = "has a full disk" if failure.sqlstate == "53100" else "is read-only"
            raise _unavailable(state, failure) from failure
        except _STATEMENTS_LOST:
            raise _pooler_in_the_way() from None
        except (*_OUTAGES, asyncpg.InterfaceError) as failure:
            # InterfaceError is how the driver says that a borrowed connection has closed. One that
            # is also a ValueError means a bad argument, which is a bug of ours.
            if isinstance(failure, ValueError) and not isinstance(failure, OSError):
                raise
            state = f"is not answering ({type(failure).__name__})"
            raise _unavailable(state, failure) from failure
        except asyncpg.InternalServerError as failure:
            if not _is_a_workers(failure):
                raise
            raise _unavailable("did not confirm the commit", failure) from failure


def _unavailable(state: str, failure: Exception) -> BackstoryError:
    remedy = "retry, with the same request_id for a write"
    if _is_a_workers(failure):
        return WorkerUnavailable("DATABASE_UNAVAILABLE", f"a Citus worker {state}; {remedy}")
    return Unavailable("DATABASE_UNAVAILABLE", f"Postgres {state}; {remedy}")


def _is_a_workers(failure: Exception) -> bool:
    """Whether a coordinator says that it lost a worker, or passes on a worker's outage."""
    if isinstance(failure, asyncpg.InternalServerError):
        # Citus gives these no code of their own.
        return str(failure).startswith(_WORKER_LOST)
    return isinstance(failure, asyncpg.PostgresError) and (
        "while executing command on" in (getattr(failure, "context", None) or "")
        or (failure.sqlstate == "08006" and getattr(failure, "severity_en", None) == "ERROR")
    )


async def _try_prepared_statements(pool: "asyncpg.Pool[asyncpg.Record]") -> None:
    """A pooler that doesn't track them takes a client away from its own, or gives it another's."""
    async with pool.acquire() as first, pool.acquire() as second:
        for _ in range(_POOLER_TRIALS):
            name = f"backstory_{uuid4().hex}"
            own = await first.prepare("SELECT 1", name=name)
            await own.fetch()
            await own.fetch()
            await (await second.prepare("SELECT 1", name=name)).fetch()


def _pooler_in_the_way() -> BackstoryError:
    return FailedPrecondition(
        "POOLER_UNSUPPORTED",
        "a pooler in front of Postgres doesn't keep prepared statements; "
        "set BACKSTORY_DATABASE_PREPARED_STATEMENTS=false, or use PgBouncer 1.24 or later",
    )


@contextmanager
def connection_errors() -> Iterator[None]:
    """Explains why the first connection failed."""
    try:
        yield
    except (*_OUTAGES, *_WRITES_REFUSED) as failure:
        raise Unavailable(
            "DATABASE_UNAVAILABLE",
            f"can't reach Postgres ({failure or type(failure).__name__}); "
            "check that it is running, and the database URL",
        ) from None
    except _STATEMENTS_LOST:
        raise _pooler_in_the_way() from None
    except (asyncpg.InvalidAuthorizationSpecificationError, asyncpg.InvalidCatalogNameError) as no:
        raise FailedPrecondition(
            "DATABASE_REFUSED", f"Postgres refused the connection: {no}; check the database URL"
        ) from None
    except ValueError:
        raise FailedPrecondition(
            "BAD_SETTING",
            "the database URL is malformed; write it as postgresql://USER:PASSWORD@HOST:PORT/NAME",
        ) from None


async def fetch_column(connection: Connection, query: str, *arguments: object) -> list[Any]:
    """The values of a query that selects one column."""
    return [row[0] for row in await connection.fetch(query, *arguments)]


async def insert_rows(
    connection: Connection, owner: Owner, table: str, rows: Sequence[Mapping[str, object]]
) -> None:
    """Each row gives the same columns in the same order, and leaves out the owner's."""
    if rows:
        names = ["tenant", "user_id", *rows[0]]
        query = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({parameters(len(names))})"
        await connection.executemany(query, [(*owner, *row.values()) for row in rows])


def parameters(count: int) -> str:
    return ", ".join(f"${number + 1}" for number in range(count))


async def vector_schema(connection: Connection) -> str | None:
    schema: str | None = await connection.fetchval(
        "SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace"
        " WHERE extname = 'vector'"
    )
    return schema


async def _prepare_connection(connection: Any) -> None:
    # These last for the session, but only speed depends on them. While Citus hides shards from the
    # catalogue, the driver's look-up of a type takes most of a second. And by default a request
    # would hold its connection for 30 s, waiting for a worker that has vanished.
    await connection.execute(
        "SELECT set_config('citus.override_table_visibility', 'off', false),"
        f" set_config('citus.node_connection_timeout', '{_CONNECT_SECONDS}s', false)"
        " FROM pg_extension WHERE extname = 'citus'"
    )
    await register_vector(connection, schema=await vector_schema(connection) or "public")
    # Binary, because a row that travels as one value can't mix formats. Byte 1 is jsonb's version.
    await connection.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        format="binary",
        encoder=lambda value: b"\x01" + json.dumps(value).encode(),
        decoder=lambda data: json.loads(data[1:]),
    )


async def _keep_session(connection: Any) -> None:
    """Replaces the pool's reset, which costs a round trip and has nothing to undo."""
