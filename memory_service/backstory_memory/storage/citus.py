"""Shards the schema by user, if the database is a Citus coordinator's.

What to distribute comes from the catalogue: every table with a `user_id`, and every function. The
other tables stay on the coordinator, so no query may join them to a user's.
"""

import logging
from graphlib import TopologicalSorter

from backstory.errors import FailedPrecondition, Unavailable
from backstory_memory.storage.database import Connection

log = logging.getLogger(__name__)

_OURS = "'backstory'::regnamespace"
_LOCAL_TABLES = f"""
SELECT c.oid::regclass::text AS name, ARRAY(
    SELECT confrelid::regclass::text FROM pg_constraint
    WHERE conrelid = c.oid AND contype = 'f' AND confrelid <> c.oid
) AS parents
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname = 'user_id'
WHERE relnamespace = {_OURS} AND relkind = 'r'
    AND c.oid NOT IN (SELECT logicalrelid FROM pg_dist_partition WHERE partmethod = 'h')
"""
# Less those of pgvector, which may share the schema.
_FUNCTIONS = f"""
SELECT oid::regprocedure::text AS name, coalesce(proargnames[2] = 'the_user', false) AS has_user
FROM pg_proc WHERE pronamespace = {_OURS} AND prokind = 'f' AND NOT EXISTS (
    SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = oid AND deptype = 'e'
)
"""


async def is_citus(connection: Connection) -> bool:
    return bool(await connection.fetchval("SELECT true FROM pg_extension WHERE extname = 'citus'"))


async def has_local_tables(connection: Connection) -> bool:
    return bool(await connection.fetch(_LOCAL_TABLES))


async def check_cluster(connection: Connection) -> None:
    """Refuses a cluster that can't serve. A worker that is down is passed over."""
    if not await connection.fetchval("SELECT citus_is_coordinator()") and await connection.fetch(
        "SELECT FROM pg_dist_node"
    ):
        raise unfit("the database URL names a worker", "give the coordinator's")
    if node := await connection.fetchval(
        "SELECT nodename FROM pg_dist_node WHERE groupid <> 0 AND isactive"
        " AND noderole = 'primary' AND NOT hasmetadata"
    ):
        raise unfit(
            f"worker {node} lacks the cluster's metadata",
            "run SELECT start_metadata_sync_to_all_nodes() on the coordinator",
        )
    has_vector = "SELECT count(*) FROM pg_available_extensions WHERE name = 'vector'"
    for node, answer in (await ask_workers(connection, has_vector)).items():
        if answer == "0":
            raise unfit(f"worker {node} has no pgvector", "install pgvector on every node")
    if await connection.fetchval("SHOW citus.shard_replication_factor") != "1":
        raise unfit(
            "it copies shards itself, which rules out foreign keys",
            "set citus.shard_replication_factor to 1, and give each worker a standby",
        )


async def check_role(connection: Connection) -> None:
    """Enters, and so serves as the role that the coordinator will be to the workers."""
    reached = await ask_workers(connection, "SELECT 1")
    await connection.execute("SELECT backstory.enter('', '')")
    if refusing := reached.keys() - await ask_workers(connection, "SELECT 1"):
        role = await connection.fetchval("SELECT current_user")
        raise unfit(
            f"worker {min(refusing)} doesn't let the coordinator in as {role}",
            "allow that in its pg_hba.conf, or put the role's password in pg_dist_authinfo",
        )


async def ask_workers(connection: Connection, query: str) -> dict[str, str]:
    """The one value that each gives, by address, of those that answer."""
    rows = await connection.fetch("SELECT * FROM run_command_on_workers($1) WHERE success", query)
    return {f"{row['nodename']}:{row['nodeport']}": row["result"] for row in rows}


async def begin_migration(connection: Connection) -> None:
    """Unlike a request, a migration needs every worker."""
    rows = await connection.fetch(
        "SELECT * FROM run_command_on_workers('SELECT 1') WHERE NOT success"
    )
    for row in rows:
        raise Unavailable(
            "DATABASE_UNAVAILABLE",
            f"the Citus coordinator can't reach worker {row['nodename']}:{row['nodeport']}; check "
            "that it is running and lets this role in, by its pg_hba.conf or by pg_dist_authinfo",
        )
    # One connection to each worker, so that each statement sees what the earlier ones made.
    await connection.execute("SET LOCAL citus.multi_shard_modify_mode = sequential")
    await connection.execute("SET LOCAL citus.propagate_set_commands = local")


async def distribute(connection: Connection) -> None:
    """Moves what is still local to the workers, with its rows. Call it inside a transaction."""
    local = {row["name"]: row["parents"] for row in await connection.fetch(_LOCAL_TABLES)}
    order = [name for name in TopologicalSorter(local).static_order() if name in local]
    # The rows travel by COPY, which row-level security refuses.
    for name in order:
        await connection.execute(f"ALTER TABLE {name} NO FORCE ROW LEVEL SECURITY")
    for name in order:
        await connection.execute(
            "SELECT create_distributed_table($1::text::regclass, 'user_id', colocate_with => $2)",
            name,
            "none" if name == "owners" else "owners",
        )
        log.info("distributed", extra={"table": name})
    # Or else the coordinator would keep a copy that no erasure reaches.
    for name in order:
        await connection.execute(
            "SELECT truncate_local_data_after_distributing_table($1::text::regclass)", name
        )
    for name in order:
        await connection.execute(f"ALTER TABLE {name} FORCE ROW LEVEL SECURITY")
    for name, has_user in await connection.fetch(_FUNCTIONS):
        # Citus needs a query's parameters to find its shard, so it can't keep a generic plan.
        await connection.execute(f"ALTER FUNCTION {name} RESET plan_cache_mode")
        # A call of one that takes a user is handed whole to that user's worker.
        place = ", 'the_user', colocate_with => 'owners'" if has_user else ""
        await connection.execute(
            f"SELECT create_distributed_function($1::text::regprocedure{place})", name
        )


def unfit(cause: str, remedy: str) -> FailedPrecondition:
    return FailedPrecondition("CITUS_UNFIT", f"the Citus cluster can't be used: {cause}; {remedy}")
