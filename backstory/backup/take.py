"""Takes a backup, and reads it back before it replaces anything."""

import os
import tempfile
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from backstory.backup.archive import DUMP, KEY, MANIFEST, Backup, Manifest, Show, read_backup
from backstory.backup.keys import opens, read_wrapped
from backstory.backup.programs import CHUNK_BYTES
from backstory.backup.transaction import transaction
from backstory.errors import FailedPrecondition

_FLAGS = (
    "--format=custom",
    "--compress=zstd:1",
    "--enable-row-security",
    "--schema=backstory",
    "--extension=vector",
)


async def take_backup(url: str, file: Path, key: str | None, show: Show) -> Backup:
    """`key` goes into the backup if it is this database's."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
        draft = Path(folder) / file.name
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            with zipfile.ZipFile(stream, "w") as archive:
                manifest = await _dump(url, archive, show)
                archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
                if key and manifest.wrapped and opens(key, manifest.wrapped):
                    archive.writestr(KEY, f"{key}\n")
            stream.flush()
            os.fsync(stream.fileno())
        backup = await read_backup(draft, show)
        return replace(backup, file=draft.replace(file))


async def _dump(url: str, archive: zipfile.ZipFile, show: Show) -> Manifest:
    async with transaction(url, "ISOLATION LEVEL REPEATABLE READ, READ ONLY") as database:
        if not await database.has("owners"):
            raise FailedPrecondition(
                "NOTHING_TO_BACK_UP", "Backstory has never used this database; check its URL"
            )
        manifest = Manifest(
            version=version("backstory"),
            taken_at=await database.fetchval("SELECT now()"),
            rows=await database.count_rows(),
            wrapped=await read_wrapped(database),
        )
        with archive.open(DUMP, "w", force_zip64=True) as dump:
            async with database.lend("pg_dump", *_FLAGS) as program:
                written = 0
                while chunk := await program.output.read(CHUNK_BYTES):
                    written += dump.write(chunk)
                    show(f"Writing: {written >> 20:,} MiB")
    return manifest
