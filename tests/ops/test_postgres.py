"""A Postgres that is someone else's: managed, pooled and upgraded."""

import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from backstory_memory.storage.database import Database, DatabaseSettings
from backstory_memory.storage.migrate import prepare_schema
from tests.harness import BACKSTORY, Postgres, Service, environment
from tests.harness.pgbouncer import PgBouncer
from tests.ops.steps import CODE_WORD, recalled, remember


def managed_database(postgres: Postgres) -> tuple[str, str]:
    """As a provider makes it. Returns the administrator's URL, and a plain role's."""
    name = f"managed_{uuid.uuid4().hex[:12]}"
    postgres.sql(f"CREATE ROLE {name} LOGIN NOSUPERUSER NOCREATEROLE NOCREATEDB NOBYPASSRLS")
    postgres.sql(f"CREATE DATABASE {name} TEMPLATE template0")
    postgres.sql(
        f"""GRANT CREATE ON DATABASE {name} TO {name};
        DROP SCHEMA public;
        CREATE SCHEMA extensions;
        GRANT USAGE ON SCHEMA extensions TO {name};
        CREATE EXTENSION vector SCHEMA extensions""",
        postgres.url(name),
    )
    return postgres.url(name), postgres.url(name, name)


def migrate(url: str) -> subprocess.CompletedProcess:
    command = [BACKSTORY, "migrate", "--database-url", url]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def contents(postgres: Postgres, url: str) -> dict[str, str]:
    """A digest of each table that `url` shows rows of, less those that change by themselves."""
    tables = postgres.sql(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'backstory' "
        "AND tablename NOT IN ('jobs', 'migrations', 'hash_key', 'recipes', 'audit_events')",
        url,
    )
    query = " UNION ALL ".join(
        f"SELECT '{table}', md5(string_agg(r::text, '' ORDER BY r::text)) "
        f"FROM backstory.{table} r HAVING count(*) > 0"
        for table in tables.split()
    )
    return dict(line.split("|") for line in postgres.sql(query, url).splitlines())


def fill(service: Service, user: str) -> None:
    remember(service, user)
    remember(service, user, "My locker code word is otter", tenant="other")
    service.call("PutFact", user_id=user, type="fact", key="city", value="Porto")
    service.call("EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content="Likes tea")


def test_managed_postgres_is_migrated_and_served(postgres, user):
    administrator, url = managed_database(postgres)
    with ThreadPoolExecutor() as pods:
        assert [ended.returncode for ended in pods.map(migrate, [url, url])] == [0, 0]

    # With no cache, every search runs pgvector's operators.
    with Service("memory", database_url=url, migrate_at_start=False, index_cache_mb=0) as service:
        fill(service, user)
        assert recalled(service, user) == [CODE_WORD]
        assert {"messages", "passages", "notes"} <= contents(postgres, administrator).keys()
        assert contents(postgres, url) == {}
        for tenant in ("default", "other"):
            service.call("EraseUser", user_id=user, tenant=tenant)
        assert contents(postgres, administrator) == {}


def test_pgbouncer_in_transaction_mode_keeps_users_apart(postgres):
    def write_and_read(number: int) -> None:
        tenant, user, texts = f"tenant-{number % 2}", f"user-{number // 2}", set()
        for turn in range(4):
            texts.add(text := f"My locker code word is {uuid.uuid4().hex} on day {turn}")
            remember(service, user, text, tenant=tenant)
            listed = service.call("ListMessages", user_id=user, thread_id="first", tenant=tenant)
            assert {message["content"] for message in listed["messages"]} == texts
            assert set(recalled(service, user, tenant=tenant)) == texts
        assert len(service.call("ExportUser", user_id=user, tenant=tenant)) > 0
        assert service.call("EraseUser", user_id=user, tenant=tenant)["messages"] == 4

    with (
        PgBouncer(postgres.new_database(), connections=3) as pooler,
        Service(
            "memory",
            database_url=pooler.url,
            database_prepared_statements=False,
            deduplicate=False,
            slow_deadline_ms=0,
        ) as service,
        ThreadPoolExecutor(8) as users,
    ):
        list(users.map(write_and_read, range(8)))
        # Nothing of a transaction stays on a connection for the pool's next client.
        left = "SELECT current_user, coalesce(current_setting('backstory.tenant', true), '')"
        assert {postgres.sql(left, pooler.url) for _ in range(6)} == {"backstory|"}


@pytest.mark.parametrize("round_robin", [False, True])
def test_a_pooler_that_loses_prepared_statements_stops_the_start(postgres, round_robin):
    with (
        PgBouncer(postgres.new_database(), connections=3, round_robin=round_robin) as pooler,
        pytest.raises(AssertionError, match="set BACKSTORY_DATABASE_PREPARED_STATEMENTS=false"),
        Service("memory", database_url=pooler.url),
    ):
        pass


async def test_a_pooler_in_session_mode_may_keep_prepared_statements(postgres):
    with PgBouncer(postgres.new_database(), connections=3, mode="session") as pooler:
        settings = DatabaseSettings(database_url=pooler.url)
        await prepare_schema(settings, migrate=True)
        with closing(await Database.open(settings)) as database:
            assert await database.is_reachable()


def test_a_providers_url_works_as_it_is_copied_and_a_misspelt_key_is_named(postgres):
    url = postgres.new_database()
    ended = migrate(f"{url}&channel_binding=require&connect_timeout=15&keepalives_idle=30")
    assert ended.returncode == 0 and "channel_binding" in ended.stdout + ended.stderr
    ended = migrate(f"{url}&sslmod=require")
    assert "sslmod" in ended.stderr and "remove it from the database URL" in ended.stderr


def test_a_pgvector_that_is_too_old_is_named(postgres):
    administrator, url = managed_database(postgres)
    postgres.sql(
        "UPDATE pg_extension SET extversion = '0.6.2' WHERE extname = 'vector'", administrator
    )
    assert "pgvector 0.6.2; install 0.7 or later" in migrate(url).stderr


@pytest.mark.long
def test_a_role_like_supabases_which_skips_row_security_keeps_tenants_apart(user):
    # Roles belong to a cluster, and the shared one has ours already.
    with Postgres() as postgres:
        administrator, url = managed_database(postgres)
        role = postgres.sql("SELECT current_user", url)
        postgres.sql(f"ALTER ROLE {role} CREATEROLE BYPASSRLS")
        postgres.sql(f"GRANT USAGE ON SCHEMA extensions TO {role} WITH GRANT OPTION", administrator)
        with Service("memory", database_url=url, index_cache_mb=0) as service:
            fill(service, user)
            assert recalled(service, user) == [CODE_WORD]
        entered = (
            "DO $$ BEGIN PERFORM backstory.enter('other', ''); END $$;"
            "SELECT current_user, count(*) FROM backstory.messages"
        )
        assert postgres.sql(entered, url).endswith("backstory_service|1")


def test_a_server_that_may_not_migrate_asks_for_it(postgres):
    with (
        pytest.raises(AssertionError, match="run `backstory migrate`"),
        Service("memory", migrate_at_start=False),
    ):
        pass


def test_a_newer_schema_is_accepted_only_if_it_is_marked_compatible(postgres):
    url = postgres.new_database()
    assert migrate(url).returncode == 0
    newer = "INSERT INTO backstory.migrations SELECT max(number) + 1, {} FROM backstory.migrations"

    postgres.sql(newer.format("max(number)"), url)
    assert migrate(url).returncode == 0

    postgres.sql(newer.format("max(number) + 1"), url)
    refused = migrate(url)
    assert refused.returncode != 0
    assert "upgrade Backstory, or restore a backup" in refused.stderr


def test_a_role_that_may_create_nothing_is_told_what_it_needs(postgres):
    administrator, url = managed_database(postgres)
    name = postgres.sql("SELECT current_user", url)
    postgres.sql(f"REVOKE CREATE ON DATABASE {name} FROM {name}", administrator)

    assert "owns the schema `backstory` or may create it" in migrate(url).stderr

    postgres.sql(f"CREATE SCHEMA backstory AUTHORIZATION {name}", administrator)
    assert migrate(url).returncode == 0
