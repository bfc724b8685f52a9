"""What only a cluster can show. `make test-citus` runs these, and then the memory service's."""

import subprocess
import uuid
from contextlib import closing

import pytest

from backstory.errors import Unavailable
from backstory.local.postgres import programs
from backstory_memory.storage import jobs
from backstory_memory.storage.database import Database, DatabaseSettings
from backstory_memory.storage.migrate import prepare_schema
from backstory_memory.storage.owners import Owner, lock_owner
from tests.harness import ROOT, Service, eventually
from tests.harness.citus import Citus
from tests.memory.life import live
from tests.memory.person import Person, text_of
from tests.ops.steps import command
from tests.ops.test_postgres import contents, migrate
from tests.release.test_stored_data import check

BREAKER = "backstory_memory_breaker_state"
RELEASE = ROOT / "tests/release/stored/0.1.0"
LOCAL = "audit_events chat_spending hash_key job_spending migrations recipes"
UNDISTRIBUTED = """
SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
WHERE relnamespace = 'backstory'::regnamespace AND relkind = 'r' AND oid NOT IN (
    SELECT logicalrelid FROM pg_dist_partition WHERE colocationid = (
        SELECT colocationid FROM pg_dist_partition WHERE logicalrelid = 'backstory.owners'::regclass
    )
)
"""
SOME_ROWS = """
INSERT INTO backstory.owners SELECT 'default', 'u' || n FROM generate_series(1, 20) AS n;
INSERT INTO backstory.notes
SELECT 'default', 'u' || n, 'default', 1, 'Note ' || n FROM generate_series(1, 20) AS n
"""


def worker_of(person):
    return person.sql(
        "SELECT nodename || ':' || nodeport FROM citus_shards WHERE shardid ="
        f" get_shard_id_for_distribution_column('owners', '{person.user_id}')"
    )


def one_on_each_worker(memory):
    people = (Person(memory, f"user-{uuid.uuid4().hex}") for _ in range(20))
    first, second, *_ = sorted({worker_of(person): person for person in people}.items())
    return first[1], second[1]


def test_every_table_of_users_is_distributed_and_each_worker_hides_its_rows(memory, postgres):
    assert postgres.sql(UNDISTRIBUTED, memory.database_url) == LOCAL
    for person in one_on_each_worker(memory):
        person.append("My locker word is heron")
        shard = person.sql(
            f"SELECT get_shard_id_for_distribution_column('messages', '{person.user_id}')"
        )
        database = person.sql("SELECT current_database()")
        worker = postgres.url(database, node=tuple(worker_of(person).rsplit(":", 1)))
        read = (
            "SET citus.enable_manual_changes_to_shards = on; SET ROLE backstory_service;"
            " SET backstory.tenant = '{}'; SET backstory.user_id = '{}';"
            f" SELECT count(*) FROM backstory.messages_{shard}"
        )
        assert postgres.sql(read.format("default", person.user_id), worker) == "1"
        assert postgres.sql(read.format("default", "another"), worker) == "0"
        assert postgres.sql(read.format("another", person.user_id), worker) == "0"


def test_a_plain_role_distributes_its_data_and_serves_it(postgres):
    role = f"plain_{uuid.uuid4().hex[:12]}"
    administrator = postgres.new_database(joined=False)
    name = postgres.sql("SELECT current_database()", administrator)
    postgres.sql(
        f"CREATE ROLE {role} LOGIN; GRANT CREATE ON DATABASE {name} TO {role};"
        " CREATE EXTENSION vector",
        administrator,
    )
    url = postgres.url(name, role)
    assert migrate(url).returncode == 0
    postgres.sql(SOME_ROWS, administrator)
    stored = contents(postgres, administrator)

    postgres.join(administrator)
    assert (ended := migrate(url)).returncode == 0, ended.stderr
    assert postgres.sql(UNDISTRIBUTED, url) == LOCAL
    assert contents(postgres, administrator) == stored
    assert postgres.sql("SELECT pg_relation_size('backstory.notes')", url) == "0"
    assert postgres.sql("SELECT count(*) FROM backstory.notes", url) == "0"
    with Service("memory", database_url=url) as memory:
        person = Person(memory, "u7")
        person.append("My locker word is heron")
        shown = text_of(person.context("Which locker word?"))
        assert "heron" in shown and "Note 7" in shown


def test_a_backup_is_restored_into_an_empty_cluster(postgres, tmp_path):
    url, empty = postgres.new_database(), postgres.new_database()
    assert migrate(url).returncode == 0
    postgres.sql(SOME_ROWS, url)
    command("backup", tmp_path / "backup", database_url=url)
    command("restore", tmp_path / "backup", database_url=empty)
    command("restore", tmp_path / "backup", "--replace", database_url=empty)
    assert postgres.sql(UNDISTRIBUTED, empty) == LOCAL
    assert contents(postgres, empty) == contents(postgres, url) != {}


def test_a_released_database_is_distributed_whole(postgres):
    url = postgres.new_database(joined=False)
    restore = [programs() / "pg_restore", "--no-owner", "--no-privileges", "--dbname", url]
    subprocess.run([*restore, RELEASE / "database.dump"], check=True)
    postgres.join(url)
    with Service("memory", database_url=url) as memory:
        assert postgres.sql(UNDISTRIBUTED, url) == LOCAL
        check(Person(memory, "ada"), RELEASE)


def test_a_later_migrations_table_is_distributed_too(postgres):
    url = postgres.new_database()
    assert migrate(url).returncode == 0
    postgres.sql("DROP TABLE backstory.notes", url)
    postgres.sql("DELETE FROM backstory.migrations WHERE number = 5", url)
    assert (ended := migrate(url)).returncode == 0, ended.stderr
    assert postgres.sql(UNDISTRIBUTED, url) == LOCAL


def test_documents_that_are_already_distributed_are_cut_again(postgres):
    with Service("memory", database_url=postgres.new_database()) as memory:
        for collection in ("help", "shop"):
            for name in ("a.md", "b.md"):
                memory.call("PutDocument", collection=collection, name=name, content="No fee.")
        memory.stop()
        postgres.sql(
            "UPDATE backstory.documents SET content = 'A fee. <!-- Or not -->' WHERE name = 'a.md';"
            "DELETE FROM backstory.migrations WHERE number = 20",
            memory.database_url,
        )
        memory.start()
        reader, both = Person(memory, "reader"), {"A fee.", "No fee."}
        for name in ("help", "shop"):
            eventually(lambda name=name: set(reader.search("fee", collections=[name])) == both)


def test_an_unfit_cluster_is_refused_with_the_remedy(postgres):
    url = postgres.new_database()
    name = postgres.sql("SELECT current_database()", url)
    last = "SELECT nodename, nodeport FROM pg_dist_node ORDER BY groupid DESC LIMIT 1"
    worker = postgres.url(name, node=tuple(postgres.sql(last, url).split("|")))
    assert "give the coordinator's" in migrate(worker).stderr

    postgres.sql(f"ALTER DATABASE {name} SET citus.shard_replication_factor = 2", url)
    assert "set citus.shard_replication_factor to 1" in migrate(url).stderr
    postgres.sql(f"ALTER DATABASE {name} RESET citus.shard_replication_factor", url)

    postgres.sql(f"SELECT stop_metadata_sync_to_node(nodename, nodeport) FROM ({last}) n", url)
    assert "start_metadata_sync_to_all_nodes" in migrate(url).stderr
    postgres.sql("SELECT start_metadata_sync_to_all_nodes()", url)
    assert migrate(url).returncode == 0

    postgres.sql(f"REVOKE CONNECT ON DATABASE {name} FROM PUBLIC", url)
    assert "doesn't let the coordinator in as backstory_service" in migrate(url).stderr


def test_a_worker_that_is_down_fails_only_its_own_users(postgres):
    if not postgres.nodes:
        pytest.skip("it stops a worker, so CITUS must name an installation and not a URL")
    with Citus() as cluster, Service("memory", database_url=cluster.new_database()) as memory:
        lucky, unlucky = one_on_each_worker(memory)
        unlucky.append("My locker word is otter")
        (worker,) = [n for n in cluster.nodes if f"{n.socket_dir}:5432" == worker_of(unlucky)]
        worker.kill()

        for _ in range(8):
            with pytest.raises(Unavailable):
                unlucky.search("locker")
        with pytest.raises(Unavailable, match="Citus worker"):
            unlucky.append("Hello?")
        assert memory.metric(BREAKER, dependency="database") == 0

        memory.restart()
        # Each kind of request, and the jobs that follow them.
        live(lucky)
        lines = lucky.export()
        assert lucky.facts() and lucky.call("ListFailedJobs")["jobs"] == []
        assert not lucky.context("Where do I live?", thread_id="main")["degraded"]
        assert not lucky.call("EraseUser")["pending"]
        assert lucky.restore(lines)["messages"]

        worker.start()
        assert eventually(lambda: unlucky.search("locker")) == ["My locker word is otter"]


async def test_a_job_that_is_handed_back_can_be_claimed_again(postgres):
    settings = DatabaseSettings(database_url=postgres.new_database())
    await prepare_schema(settings, migrate=True)
    owner = Owner("default", "ada")
    with closing(await Database.open(settings)) as database:
        async with database.transaction(owner) as connection:
            await lock_owner(connection, owner, create=True)
            await jobs.enqueue(connection, owner, "chore")
        for _ in range(2):
            claimed = [job async for job in jobs.claim_jobs(database, {"chore": 2}, [], 300)]
            ((claim, *_, attempt),) = claimed
            assert attempt == 1
            async with database.transaction(owner) as connection:
                await jobs.release_job(connection, claim, 0)
