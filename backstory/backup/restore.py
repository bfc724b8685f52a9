"""Restores a backup in one transaction, so that a failure leaves the database as it was."""

import asyncio
import os
import re
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

from backstory.backup.archive import Backup, Show, compare
from backstory.backup.erasures import Erased, add_events, erase_again, read_events, restore_event
from backstory.backup.keys import opens, wrap_again
from backstory.backup.target import Target
from backstory.backup.transaction import Transaction, transaction
from backstory.errors import FailedPrecondition
from backstory.local.output import parse

_FLAGS = ("--schema=backstory", "--no-owner", "--no-privileges", "--no-comments", "--exit-on-error")
# A memory replica notes every two seconds that it runs.
_HEARTBEAT_SECONDS = 4
# The schema itself and pgvector stay, since a managed database's role may not make them again.
_OURS = """
SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
    SELECT oid, 'TABLE', oid::regclass::text FROM pg_class
    WHERE relnamespace = 'backstory'::regnamespace AND relkind = 'r'
    UNION ALL SELECT oid, 'ROUTINE', oid::regprocedure::text FROM pg_proc
    WHERE pronamespace = 'backstory'::regnamespace
    UNION ALL SELECT reltype, 'TYPE', reltype::regtype::text FROM pg_class
    WHERE relnamespace = 'backstory'::regnamespace AND relkind = 'c'
) AS ours (id, kind, name)
WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = id AND deptype = 'e')
"""


def check_restore(target: Target, backup: Backup, *, replace: bool) -> None:
    """Refuses what would lose data, or leave a database that its server can't open."""
    if manifest := backup.manifest:
        if _release(manifest.version) > _release(version("backstory")):
            raise FailedPrecondition(
                "BACKUP_TOO_NEW", f"Backstory {manifest.version} took this backup; upgrade first"
            )
        key, needs_key = target.key, manifest.wrapped and not backup.key
        if needs_key and (not opens(key, manifest.wrapped or "") if key else target.uses_folder):
            place = "BACKSTORY_SERVER_KEY" if target.given_key else target.folder.key_file
            raise FailedPrecondition(
                "SERVER_KEY_WRONG",
                f"the backup needs the server key that it was taken under; put that in {place}"
                + (", after the key that is there and a comma" if key else ""),
            )

    async def look(url: str) -> None:
        async with transaction(url) as database:
            await _check_empty(database)

    if target.exists and not replace:
        with target.shared() as url:
            asyncio.run(look(url))


async def _check_empty(database: Transaction) -> None:
    count = "SELECT count(*) FROM backstory.owners"
    if await database.has("owners") and (owners := await database.fetchval(count)):
        raise FailedPrecondition(
            "DATABASE_NOT_EMPTY",
            f"the database holds data (users and collections: {owners:,}); "
            "restore into an empty one, or add --replace to delete what it holds",
        )


async def restore_backup(
    url: str, backup: Backup, key: str | None, show: Show, *, replace: bool, revive: bool
) -> Erased | None:
    """`key` is the one that the server will be started with, if that is known.

    Returns None unless the database's audit log was used to erase users again.
    """
    taken_at = backup.manifest.taken_at if backup.manifest else None
    async with transaction(url) as database:
        await _check_unused(database)
        is_new = not await database.has("migrations")
    if is_new:
        # It makes the schema and pgvector, and explains what the database or its role lacks.
        _migrate(url)

    async with transaction(url) as database:
        # Citus drops no function in a transaction that has already read its shards in parallel.
        await database.execute("SET LOCAL citus.multi_shard_modify_mode = sequential")
        await database.execute("LOCK backstory.owners")
        if not replace:
            await _check_empty(database)
        # The log of the database that is replaced goes on in the restored one.
        since = taken_at or datetime.fromtimestamp(0, UTC)
        events = await read_events(database, since)
        await _load(database, backup, show)
        if key and backup.key:
            await wrap_again(database, key, backup.key)
        erased = None
        if events and not revive:
            erased = await erase_again(database, events, since)
        events.append(restore_event(taken_at))
        await add_events(database, events)
        await database.commit()

    try:
        _migrate(url)
    except FailedPrecondition as failure:
        problem = f"the rows are restored, but {failure}; then run `backstory migrate`"
        raise FailedPrecondition(failure.reason, problem) from None
    async with transaction(url) as database:
        await add_events(database, events)  # an old backup has only now got the table
        for table in await database.count_rows():
            await database.execute(f"ANALYZE backstory.{table}")
        await database.commit()
    return erased


async def _load(database: Transaction, backup: Backup, show: Show) -> None:
    vector_schema = await database.fetchval(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    )
    for (drop,) in await database.fetch(_OURS):
        await database.execute(drop)
    rewrite = partial(_adapt, backup.vector_schema.encode(), vector_schema.encode())
    with backup.dump() as dump:
        async with database.lend("pg_restore", *_FLAGS, rewrite=rewrite) as program:
            await program.feed(dump, lambda done: show(f"Restoring: {done >> 20:,} MiB"))
    if difference := compare(backup.rows, await database.count_rows()):
        raise FailedPrecondition("RESTORE_FAILED", f"{difference}, so nothing was changed")


def _adapt(old: bytes, new: bytes, statement: bytes) -> bytes:
    """Fits a statement to a server that has pgvector in the schema `new`. No row passes here."""
    if statement.startswith(b"SET transaction_timeout"):
        return b"\0"  # Postgres before 17 has no such setting
    statement = statement.replace(b"'backstory, %b'" % old, b"'backstory, %b'" % new)
    return re.sub(rb"(?<!\w)%b(?=\.(halfvec|vector)\b)" % re.escape(old), lambda _: new, statement)


async def _check_unused(database: Transaction) -> None:
    """A running replica would go on sealing and hashing with the replaced database's secrets."""
    if not await database.has("recipes"):
        return
    query = "SELECT max(seen_at) FROM backstory.recipes WHERE seen_at > now() - interval '1 minute'"
    if seen_at := await database.fetchval(query):
        await asyncio.sleep(_HEARTBEAT_SECONDS)
        if await database.fetchval(query) != seen_at:
            raise FailedPrecondition(
                "DATABASE_IN_USE", "a memory service is using this database; stop every replica"
            )


def _migrate(url: str) -> None:
    ended = subprocess.run(
        [sys.executable, "-P", "-m", "backstory_memory", "migrate"],
        env=os.environ | {"BACKSTORY_DATABASE_URL": url},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if ended.returncode:
        last_line = ended.stdout.strip().rpartition("\n")[2]
        raise FailedPrecondition(
            "MIGRATION_FAILED", (parse(last_line) or {}).get("detail", last_line)
        )


def _release(named: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", named)[:3]]
