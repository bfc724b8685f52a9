"""One transaction, which `pg_dump` or `pg_restore` can borrow.

Left to themselves, those programs set up a session and then rely on it. A pooler in transaction
mode hands each statement to another session, and drops the setting that shows every owner's rows.
So they are pointed at a private socket, which leads into a transaction that is already open. That
also puts our own checks in the same snapshot as the dump, and in the same commit as the restore.
"""

import asyncio
import socket
import struct
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from backstory.backup.programs import CHUNK_BYTES, Program, running
from backstory.errors import FailedPrecondition, InvalidArgument, Unavailable

# Postgres's protocol: a message is a letter, its length, and its body.
_QUERY, _TERMINATE = b"Q", b"X"

Rewrite = Callable[[bytes], bytes]


class Transaction:
    def __init__(self, connection: "asyncpg.Connection[asyncpg.Record]") -> None:
        self._connection = connection
        self.execute, self.fetch = connection.execute, connection.fetch
        self.fetchval = connection.fetchval

    async def has(self, table: str) -> bool:
        return bool(await self.fetchval("SELECT to_regclass($1) IS NOT NULL", f"backstory.{table}"))

    async def count_rows(self) -> dict[str, int]:
        tables = await self.fetch(
            "SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'backstory'"
        )
        return {
            table: await self.fetchval(f"SELECT count(*) FROM backstory.{table}")
            for (table,) in tables
        }

    async def commit(self) -> None:
        # A pooler's next client must not inherit what a program has set.
        await self.execute("RESET ALL; COMMIT")

    @asynccontextmanager
    async def lend(
        self, program: str, *flags: str, rewrite: Rewrite = bytes
    ) -> AsyncIterator[Program]:
        """Runs a program in this transaction. Its statements pass through `rewrite`."""
        with (
            tempfile.TemporaryDirectory(dir="/tmp") as folder,  # a socket's path must be short
            socket.create_server(f"{folder}/.s.PGSQL.5432", family=socket.AF_UNIX) as door,
        ):
            door.setblocking(False)
            relay = asyncio.create_task(self._relay(door, rewrite))
            try:
                target = f"--dbname=host={folder} port=5432 user=lent dbname=lent"
                async with running(program, target, *flags) as process:
                    yield process
                await relay
            finally:
                relay.cancel()
        await self.execute("SET LOCAL row_security = on")

    async def _relay(self, door: socket.socket, rewrite: Rewrite) -> None:
        loop = asyncio.get_running_loop()
        reader, writer = await asyncio.open_unix_connection(sock=(await loop.sock_accept(door))[0])
        # The driver has dealt with TLS and the password. It has no public way to lend the result.
        server: asyncio.Transport = self._connection._transport  # type: ignore[attr-defined]
        borrower = _Borrower(server)
        passing_back = asyncio.create_task(_pass_on(borrower.answers, writer))
        try:
            (length,) = struct.unpack("!i", await reader.readexactly(4))
            await reader.readexactly(length - 4)
            writer.write(self._welcome())
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while (head := await reader.readexactly(5))[:1] != _TERMINATE:
                    body = await reader.readexactly(int.from_bytes(head[1:]) - 4)
                    server.write(_message(head[:1], rewrite(body) if head[:1] == _QUERY else body))
                    await borrower.has_room.wait()
        finally:
            passing_back.cancel()
            writer.close()
            server.set_protocol(borrower.driver)

    def _welcome(self) -> bytes:
        """What a server says to a client that it has let in."""
        settings: Any = self._connection.get_settings()
        names = ("server_version", "client_encoding", "standard_conforming_strings")
        told = (_message(b"S", f"{n}\0{getattr(settings, n)}\0".encode()) for n in names)
        return b"".join([_message(b"R", bytes(4)), *told, _message(b"Z", b"I")])


class _Borrower(asyncio.StreamReaderProtocol):
    """Takes the driver's place on its connection."""

    def __init__(self, server: asyncio.Transport) -> None:
        self.answers, self.has_room = asyncio.StreamReader(CHUNK_BYTES), asyncio.Event()
        super().__init__(self.answers)
        self.answers.set_transport(server)
        self.has_room.set()
        self.driver = server.get_protocol()
        server.set_protocol(self)

    def pause_writing(self) -> None:
        self.has_room.clear()

    def resume_writing(self) -> None:
        self.has_room.set()

    def eof_received(self) -> bool:
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        self.answers.feed_eof()
        self.has_room.set()
        self.driver.connection_lost(exc)


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!i", len(body) + 4) + body


async def _pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def transaction(url: str, mode: str = "") -> AsyncIterator[Transaction]:
    """Sees every owner's rows. It changes nothing unless it is committed."""
    try:
        connection = await asyncpg.connect(url, timeout=10, statement_cache_size=0)
    except ValueError:
        raise InvalidArgument(
            "BAD_SETTING",
            "the database URL is malformed; write it as postgresql://USER:PASSWORD@HOST:PORT/NAME",
        ) from None
    except (OSError, asyncpg.PostgresError) as failure:
        raise Unavailable(
            "DATABASE_UNAVAILABLE",
            f"can't connect to Postgres ({str(failure) or 'no answer'}); "
            "check that it is running, and the database URL",
        ) from None
    try:
        await connection.execute(
            f"BEGIN {mode}; SET LOCAL statement_timeout = 0;"
            " SET LOCAL idle_in_transaction_session_timeout = 0;"
            " SET LOCAL citus.propagate_set_commands = local; SET LOCAL backstory.all_owners = 'on'"
        )
        yield Transaction(connection)
    except (asyncpg.PostgresError, asyncpg.InterfaceError) as failure:
        raise FailedPrecondition("DATABASE_REFUSED", f"Postgres failed: {failure}") from None
    finally:
        # Leaving in the middle of a transaction also makes a pooler discard that session, and with
        # it the statements that `pg_dump` has prepared.
        connection.terminate()
