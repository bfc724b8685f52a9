"""A backup's file: a ZIP of `pg_dump`'s output, a manifest, and perhaps the server's key."""

import asyncio
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pydantic import AwareDatetime, BaseModel, ValidationError

from backstory.backup.programs import CHUNK_BYTES, running
from backstory.errors import FailedPrecondition, InvalidArgument

DUMP, MANIFEST, KEY = "database.dump", "manifest.json", "server.key"
_EXTENSION = re.compile(rb"CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA (.+);")
_COPY = re.compile(rb"COPY (\S+) \(.*\) FROM stdin;")

Show = Callable[[str], None]


class Manifest(BaseModel):
    version: str
    taken_at: AwareDatetime
    rows: dict[str, int]
    # The database's secrets as they were stored, by which a server's key can be tried.
    wrapped: str | None


@dataclass(frozen=True)
class Backup:
    """A file that has been read to its end, and found whole."""

    file: Path
    # None for a bare dump, which `pg_dump` alone has written.
    manifest: Manifest | None
    key: str | None
    rows: dict[str, int]
    vector_schema: str

    @contextmanager
    def dump(self) -> Iterator[IO[bytes]]:
        if self.manifest is None:
            with self.file.open("rb") as bare:
                yield bare
        else:
            with zipfile.ZipFile(self.file) as archive, archive.open(DUMP) as member:
                yield member


async def read_backup(file: Path, show: Show) -> Backup:
    with file.open("rb") as opened:
        is_bare = opened.read(5) == b"PGDMP"
    manifest = key = None
    try:
        if not is_bare:
            with zipfile.ZipFile(file) as archive:
                manifest = Manifest.model_validate_json(archive.read(MANIFEST))
                key = archive.read(KEY).decode().strip() if KEY in archive.namelist() else None
        with Backup(file, manifest, key, {}, "").dump() as dump:
            rows, vector_schema = await _survey(dump, show)
    except (zipfile.BadZipFile, KeyError, ValidationError, EOFError):
        raise _not_whole(file, "it is empty, cut short, damaged, or no backup") from None
    except FailedPrecondition as failure:
        raise _not_whole(file, failure.message) from None
    if manifest:
        if difference := compare(manifest.rows, rows):
            raise _not_whole(file, difference)
    elif not (rows.get("owners") and vector_schema):
        raise _not_whole(file, "the dump holds no user, so row-level security may have hidden them")
    return Backup(file, manifest, key, rows, vector_schema)


def compare(expected: dict[str, int], found: dict[str, int]) -> str:
    return ", ".join(
        f"{table} has {found.get(table, 0):,} rows in place of {count:,}"
        for table, count in sorted(expected.items())
        if found.get(table) != count
    )


async def _survey(dump: IO[bytes], show: Show) -> tuple[dict[str, int], str]:
    """Has the dump written out as SQL. Gives each table's rows, and the schema of pgvector."""
    async with running("pg_restore", "--file=-") as program:
        reading = asyncio.create_task(_read_script(program.output))
        try:
            await program.feed(dump, lambda done: show(f"Checking: {done >> 20:,} MiB"))
        finally:
            found = await reading
    return found


async def _read_script(script: asyncio.StreamReader) -> tuple[dict[str, int], str]:
    rows: dict[str, int] = {}
    table, vector_schema, begun = "", "", b""
    while chunk := await script.read(CHUNK_BYTES):
        *lines, begun = (begun + chunk).split(b"\n")
        for line in lines:
            if table and line == rb"\.":
                table = ""
            elif table:
                rows[table] += 1
            elif found := _COPY.fullmatch(line):
                rows[table := found[1].decode()] = 0
            elif found := _EXTENSION.fullmatch(line):
                vector_schema = found[1].decode()
        # Only a row's end matters, and one row can be very long.
        begun = begun[:3] if table else begun
    ours = {name.partition(".")[2]: n for name, n in rows.items() if name.startswith("backstory.")}
    return ours, vector_schema


def _not_whole(file: Path, cause: str) -> InvalidArgument:
    return InvalidArgument("BAD_BACKUP", f"{file.name} is not a whole backup: {cause}")
