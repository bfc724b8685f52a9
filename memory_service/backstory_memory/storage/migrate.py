"""Brings the schema up to date: numbered SQL files, in one transaction, under a lock."""

import logging
from importlib.resources import files

import asyncpg

from backstory.errors import FailedPrecondition
from backstory_memory.storage import citus
from backstory_memory.storage.database import (
    Connection,
    DatabaseSettings,
    connection_errors,
    vector_schema,
)

log = logging.getLogger(__name__)

# What requests run as when the URL's own role would skip row-level security.
PLAIN_ROLE = "backstory_service"
_LOCK = int.from_bytes(b"backstry")

_BOOKKEEPING = """
CREATE TABLE IF NOT EXISTS migrations (
    number integer PRIMARY KEY,
    -- A server that knows only this many migrations can still run on the schema.
    compatible_with integer NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
)
"""
# A migration that earlier servers can run beside, as in a rolling upgrade, starts with this line.
_COMPATIBLE = "-- compatible"

# Made here and not by a migration, because it names the schema where pgvector happens to be.
# Citus repeats SET LOCAL on the workers that the transaction uses, but not `set_config`.
_ENTER = """
CREATE OR REPLACE FUNCTION enter(tenant text, user_id text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('search_path', {search_path}, true),
        set_config('citus.propagate_set_commands', 'local', true),
        CASE WHEN NOT row_security_active('backstory.owners'::regclass)
            THEN set_config('role', '{role}', true)
        END;
    EXECUTE format('SET LOCAL backstory.tenant = %L', tenant);
    EXECUTE format('SET LOCAL backstory.user_id = %L', user_id);
    -- Compiling a query takes longer than any of ours runs.
    SET LOCAL jit = off;
    -- A plan that was made while a table was small is kept after it has grown.
    SET LOCAL enable_seqscan = off;
    IF user_id <> '' THEN
        PERFORM o.erasing FROM backstory.owners o
        WHERE o.tenant = enter.tenant AND o.user_id = enter.user_id AND o.erasing;
        IF FOUND THEN
            -- This user can't exist, since the prefix is reserved.
            SET LOCAL backstory.user_id = 'backstory:erased';
        END IF;
    END IF;
END $$;
CREATE OR REPLACE FUNCTION enter_all() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM backstory.enter('', '');
    SET LOCAL backstory.all_owners = 'on';
END $$
"""


def _migrations() -> dict[int, str]:
    scripts = (files(__package__) / "migrations").iterdir()
    return dict(sorted((int(script.name[:4]), script.read_text()) for script in scripts))


async def prepare_schema(settings: DatabaseSettings, *, migrate: bool) -> None:
    """Migrates if allowed to, then checks that this server can run on the schema."""
    with connection_errors():
        url = settings.database_url.get_secret_value()
        try:
            connection = await asyncpg.connect(url, timeout=10, statement_cache_size=0)
        except asyncpg.UndefinedObjectError as unknown:
            remedy = "remove it from the database URL"
            raise FailedPrecondition("BAD_SETTING", f"{unknown}; {remedy}") from None
        try:
            async with connection.transaction():
                if is_citus := await citus.is_citus(connection):
                    await citus.check_cluster(connection)
                if migrate:
                    await _migrate(connection, is_citus)
                await _check(connection)
            if is_citus:
                # Only now do the workers have the role.
                async with connection.transaction():
                    await citus.check_role(connection)
        except asyncpg.InsufficientPrivilegeError as refusal:
            raise FailedPrecondition(
                "DATABASE_PRIVILEGE",
                f"Postgres refused: {refusal.args[0]}; connect as a role that owns the schema "
                "`backstory` or may create it, and that has neither SUPERUSER nor BYPASSRLS",
            ) from None
        finally:
            await connection.close()


async def _migrate(connection: Connection, is_citus: bool) -> None:
    await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK)
    if await connection.fetchval("SHOW server_encoding") != "UTF8":
        raise FailedPrecondition(
            "DATABASE_ENCODING", "the database isn't UTF-8; create one with ENCODING 'UTF8'"
        )
    applied = await _applied(connection)
    pending = {number: sql for number, sql in _migrations().items() if number not in applied}
    if not (
        pending
        or await _lacks_plain_role(connection)
        or (is_citus and await citus.has_local_tables(connection))
    ):
        return
    if is_citus:
        await citus.begin_migration(connection)
    if not await connection.fetchval("SELECT to_regnamespace('backstory')"):
        await connection.execute("CREATE SCHEMA backstory")
    pgvector = await connection.fetchval("SELECT quote_ident($1)", await _ensure_vector(connection))
    search_path = await connection.fetchval(
        "SELECT quote_literal(set_config('search_path', $1, true))", f"backstory, {pgvector}"
    )
    await connection.execute("SET LOCAL backstory.all_owners = 'on'")
    await connection.execute(_BOOKKEEPING)
    compatible_with = max(applied.values(), default=0)
    for number, sql in pending.items():
        await connection.execute(sql)
        if not sql.startswith(_COMPATIBLE):
            compatible_with = number
        await connection.execute("INSERT INTO migrations VALUES ($1, $2)", number, compatible_with)
        log.info("migrated", extra={"migration": number})
    await connection.execute(_ENTER.format(search_path=search_path, role=PLAIN_ROLE))
    if is_citus:
        await citus.distribute(connection)
    if await _skips_row_security(connection):
        await _grant_plain_role(connection, pgvector)
        if is_citus:
            # The coordinator connects to the workers as the role that it serves as.
            await connection.execute(f"ALTER ROLE {PLAIN_ROLE} LOGIN")


async def _applied(connection: Connection) -> dict[int, int]:
    if not await connection.fetchval("SELECT to_regclass('backstory.migrations')"):
        return {}
    rows = await connection.fetch("SELECT number, compatible_with FROM backstory.migrations")
    return {row["number"]: row["compatible_with"] for row in rows}


async def _check(connection: Connection) -> None:
    applied, known = await _applied(connection), _migrations()
    if known.keys() - applied.keys():
        raise FailedPrecondition(
            "SCHEMA_OUTDATED", "the database's schema is not up to date; run `backstory migrate`"
        )
    if max(applied.values()) > max(known):
        raise FailedPrecondition(
            "SCHEMA_TOO_NEW",
            f"the database is at migration {max(applied)}, and this version of Backstory knows "
            f"only {max(known)}; upgrade Backstory, or restore a backup from before the upgrade",
        )
    await connection.execute("SELECT backstory.enter('', '')")


async def _ensure_vector(connection: Connection) -> str:
    try:
        if not (schema := await vector_schema(connection)):
            await connection.execute("CREATE EXTENSION vector SCHEMA backstory")
    except asyncpg.PostgresError as refusal:
        raise FailedPrecondition(
            "PGVECTOR_MISSING",
            f"the database has no pgvector ({refusal.args[0]}); install pgvector 0.7 or later on "
            "its server, and have an administrator run CREATE EXTENSION vector",
        ) from None
    held = await connection.fetchval("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    if [int(part) for part in held.split(".")[:2]] < [0, 7]:
        raise FailedPrecondition(
            "PGVECTOR_MISSING",
            f"the database has pgvector {held}; install 0.7 or later on its server, and have an "
            "administrator run ALTER EXTENSION vector UPDATE",
        )
    return schema or "backstory"


async def _skips_row_security(connection: Connection) -> bool:
    query = "SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user"
    return bool(await connection.fetchval(query))


async def _lacks_plain_role(connection: Connection) -> bool:
    """True after a restore into another cluster, since a dump holds no roles."""
    query = "SELECT has_table_privilege(to_regrole($1), 'backstory.owners', 'SELECT')"
    return await _skips_row_security(connection) and not await connection.fetchval(
        query, PLAIN_ROLE
    )


async def _grant_plain_role(connection: Connection, pgvector: str) -> None:
    # Roles belong to the cluster, so another database's migration may be making it too.
    await connection.execute(f"""
        DO $$ BEGIN
            CREATE ROLE {PLAIN_ROLE} NOLOGIN ROLE CURRENT_USER;
        EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL;
        END $$;
        GRANT USAGE ON SCHEMA backstory, {pgvector} TO {PLAIN_ROLE};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA backstory TO {PLAIN_ROLE};
    """)
