"""A connection that can be slowed, cut and restored."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Self
from urllib.parse import parse_qs, urlsplit


class TcpProxy:
    """A context manager that forwards to `target`: `host:port`, or an HTTP or database URL.

    Connect to `.address`, or to `.url` if the target was a URL.
    """

    def __init__(self, target: str) -> None:
        self._target = urlsplit(target if "://" in target else f"//{target}")
        self._delay = 0.0
        self._is_cut = False
        self._transports: set[asyncio.WriteTransport] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        user = f"{self._target.username}@" if self._target.username else ""
        self.url = f"{self._target.scheme}://{user}{self.address}{self._target.path}"
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def delay(self, seconds: float) -> None:
        """Holds all bytes this long, each way. `math.inf` holds them until `restore`."""
        self._delay = seconds

    def cut(self) -> None:
        """Drops the open connections, and each new one until `restore`."""
        self._is_cut = True
        self._run(self._drop_connections())

    def restore(self) -> None:
        self._delay, self._is_cut = 0.0, False

    def _run(self, work: Coroutine):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _drop_connections(self) -> None:
        for transport in list(self._transports):
            transport.abort()

    async def _close(self) -> None:
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _open_target(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if folder := parse_qs(self._target.query).get("host"):
            return await asyncio.open_unix_connection(f"{folder[0]}/.s.PGSQL.5432")
        return await asyncio.open_connection(self._target.hostname, self._target.port)

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        transports = {writer.transport}
        with suppress(OSError):
            far_reader, far_writer = await self._open_target()
            transports.add(far_writer.transport)
            if not self._is_cut:
                self._transports |= transports
                await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))
        self._transports -= transports
        for transport in transports:
            transport.close()

    async def _pump(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                arrived = self._loop.time()
                # In steps, so that a changed delay also holds for bytes that are under way.
                while not self._is_cut:
                    if (left := arrived + self._delay - self._loop.time()) <= 0:
                        break
                    await asyncio.sleep(min(left, 0.02))
                if writer.is_closing():
                    break
                writer.write(data)
                await writer.drain()
        writer.close()
