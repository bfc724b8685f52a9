"""Runs `pg_dump` and `pg_restore`, and fails with their own words."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import PIPE
from typing import IO

from backstory.errors import FailedPrecondition
from backstory.local.postgres import programs

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Program:
    input: asyncio.StreamWriter
    output: asyncio.StreamReader

    async def feed(self, source: IO[bytes], on_progress: Callable[[int], None]) -> None:
        # A program that has stopped reading says why when it exits.
        with suppress(ConnectionError):
            try:
                while chunk := source.read(CHUNK_BYTES):
                    self.input.write(chunk)
                    await self.input.drain()
                    on_progress(source.tell())
            finally:
                self.input.close()


@asynccontextmanager
async def running(name: str, *flags: str) -> AsyncIterator[Program]:
    # Their first use downloads them, in an event loop of its own.
    folder = await asyncio.to_thread(programs)
    with tempfile.TemporaryFile() as errors:
        # With no variables, the caller's PG* ones can't send it elsewhere.
        process = await asyncio.create_subprocess_exec(
            folder / name, *flags, stdin=PIPE, stdout=PIPE, stderr=errors, env={}
        )
        assert process.stdin and process.stdout
        try:
            yield Program(process.stdin, process.stdout)
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        finally:
            await process.communicate()
        if process.returncode:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").splitlines()
            # The lines after the error may quote a user's row.
            cause = next((line for line in lines if line.startswith(f"{name}: error:")), None)
            raise FailedPrecondition(
                "POSTGRES_FAILED", cause or f"{name} exited with status {process.returncode}"
            )
