"""`backstory backup`, `restore` and `erase-again`, as an operator runs them."""

import json
import subprocess
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backstory.local.postgres import programs
from tests.harness import ROOT, Service, Stack, eventually
from tests.harness.bulk import multiply_history
from tests.harness.pgbouncer import PgBouncer
from tests.harness.servers import SERVER_KEY
from tests.ops.steps import CODE_WORD, command, recalled, remember
from tests.ops.test_postgres import contents, managed_database

PHONE = "Remember the dentist's number, (312) 555-0177"


def said(server, user):
    listed = server.call("ListMessages", user_id=user, thread_id="first")
    return [message["content"] for message in listed["messages"]]


def users(server):
    return set(server.call("ListUsers")["user_ids"])


@pytest.fixture(scope="module")
def up():
    with Stack("--no-model") as running:
        for user in ("ada", "bo", "cy"):
            remember(running, user)
        remember(running, "ada", PHONE)
        # An erasure from before the backup, whose user came back.
        running.call("EraseUser", user_id="cy")
        remember(running, "cy")
        yield running


@pytest.fixture(scope="module")
def backup(up, tmp_path_factory):
    file = tmp_path_factory.mktemp("backups") / "whole.backup"
    told = command("backup", file, "--data-dir", up.data_dir)
    assert "messages 4," in told and "It holds the server's key" in told
    assert file.stat().st_mode & 0o077 == 0
    return file


def test_a_running_server_is_restored_and_the_erased_stay_erased(up, backup):
    up.call("EraseUser", user_id="bo")
    remember(up, "ada", "Said after the backup")
    assert "--replace" in command("restore", backup, "--data-dir", up.data_dir, status=1)
    assert len(said(up, "ada")) == 3

    told = command("restore", backup, "--data-dir", up.data_dir, "--replace")

    assert "Users erased again: 1." in told
    eventually(up.is_ready)
    assert said(up, "ada") == [CODE_WORD, PHONE]
    assert users(up) == {"ada", "cy"}
    actions = [event["action"] for event in up.call("ListAuditEvents")["events"]]
    assert actions[:3] == ["Restore", "EraseUser", "EraseUser"]


def test_a_managed_database_behind_a_pooler_takes_a_backup_and_gives_one(
    up, backup, postgres, tmp_path
):
    """Its role is plain, its pgvector is in another schema, and its server has another key."""
    up.call("EraseUser", user_id="bo")
    log, second = tmp_path / "audit.jsonl", tmp_path / "second"
    log.write_text(command("audit", "--json", "--url", up.http_url))
    _, url = managed_database(postgres)
    with PgBouncer(url, connections=2) as pooler:
        there = {"database_url": pooler.url, "server_key": SERVER_KEY}
        assert "erase-again" in command("restore", backup, **there)
        assert contents(postgres, url) == {}
        with Service(
            "memory", **there, database_prepared_statements=False, index_cache_mb=0
        ) as service:
            assert said(service, "ada") == [CODE_WORD, PHONE]
            assert recalled(service, "bo") == [CODE_WORD]
            assert "erased again: 1." in command("erase-again", log, **there)
            assert users(service) == {"ada", "cy"} and recalled(service, "bo") == []
            remember(service, "bo", "I am back")
            assert "erased again: 0." in command("erase-again", log, **there)

            remember(service, "ada", tenant="other")
            for _ in range(3):  # more backups than the pooler has sessions
                assert "does not hold the server's key" in command("backup", second, **there)
            assert "stop every" in command("restore", second, "--replace", status=1, **there)
        left = "SELECT current_setting('search_path'), current_setting('row_security')"
        assert {postgres.sql(left, pooler.url) for _ in range(4)} == {'"$user", public|on'}

    stopped = tmp_path / "data"
    assert "server.key" in command("restore", second, "--data-dir", stopped, status=1)
    command("restore", second, "--data-dir", stopped, server_key=SERVER_KEY)
    assert "messages 5," in command("backup", tmp_path / "third", "--data-dir", stopped)


def with_member(backup, file, name, change):
    with zipfile.ZipFile(backup) as whole, zipfile.ZipFile(file, "w") as changed:
        for member in whole.namelist():
            data = whole.read(member)
            changed.writestr(member, change(data) if member == name else data)


def test_what_is_not_a_whole_backup_is_refused_before_anything_is_made(backup, tmp_path):
    whole = backup.read_bytes()
    half = len(whole) // 2
    files = {"empty": b"", "cut": whole[:-30], "flipped": whole[:half] + b"??" + whole[half + 2 :]}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with_member(backup, tmp_path / "cut dump", "database.dump", lambda dump: dump[:-2000])

    def more_rows(manifest):
        fields = json.loads(manifest)
        fields["rows"]["messages"] += 1
        return json.dumps(fields)

    with_member(backup, tmp_path / "few rows", "manifest.json", more_rows)
    for file in list(tmp_path.iterdir()):
        refusal = command("restore", file, "--data-dir", tmp_path / "data", status=1)
        assert f"{file.name} is not a whole backup" in refusal
    assert not (tmp_path / "data").exists()


def test_a_failure_leaves_the_last_backup_and_the_database_as_they_were(backup, postgres, tmp_path):
    url, file = postgres.new_database(), tmp_path / "backup"
    file.write_text("the last one")
    assert "never used" in command("backup", file, database_url=url, status=1)
    assert "holds no database" in command("backup", file, "--data-dir", tmp_path / "x", status=1)
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("backup", "the last one")]

    assert "unzip -p" in command("restore", backup, database_url=url)
    postgres.sql("UPDATE backstory.owners SET last_seq = 99", url)
    before = contents(postgres, url)
    postgres.sql(
        """CREATE FUNCTION public.fail() RETURNS event_trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE 'the disk is full'; END $$;
        CREATE EVENT TRIGGER fail ON ddl_command_start WHEN TAG IN ('CREATE POLICY')
            EXECUTE FUNCTION public.fail()""",
        url,
    )
    assert "disk is full" in command("restore", backup, "--replace", database_url=url, status=1)
    assert contents(postgres, url) == before


def test_a_released_dump_is_restored_unless_row_security_emptied_it(postgres, tmp_path):
    administrator, url = managed_database(postgres)
    as_copied = f"{url}&channel_binding=require"
    command("restore", ROOT / "tests/release/stored/0.2.0/database.dump", database_url=as_copied)
    assert "messages" in contents(postgres, administrator)

    flags = "--enable-row-security --format=custom --schema=backstory --extension=vector"
    hollow = tmp_path / "hollow"
    subprocess.run([programs() / "pg_dump", *flags.split(), "--file", hollow, url], check=True)
    assert "holds no user" in command("restore", hollow, "--replace", database_url=url, status=1)


@pytest.mark.long
def test_a_machine_without_postgres_downloads_its_programs(up, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as cache:
        # Under root, a cache that others can't enter is passed over for the machine's.
        Path(cache).chmod(0o755)
        command("backup", tmp_path / "backup", database_url=up.database_url, cache_dir=cache)
        assert list(Path(cache).glob("postgres-*/bin/pg_dump"))


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_large_backup_taken_under_load_is_restored_whole(postgres, tmp_path):
    file, stop = tmp_path / "backup", threading.Event()
    with Stack("--no-model") as first:
        notes = [
            {"role": "user", "content": f"Parcel {n} went to depot {n % 7}"} for n in range(99)
        ]
        first.call("AppendMessages", user_id="many", thread_id="first", messages=notes)
        remember(first, "many")
        multiply_history(first.database_url, "many", 1000)
        remember(first, "ada", PHONE)
        rows = "SELECT count(*), md5(string_agg(text_hash::text, '' ORDER BY seq))"
        rows += " FROM backstory.messages WHERE user_id = 'many'"
        stored = postgres.sql(rows, first.database_url)
        assert stored.startswith("100000|")

        def write(user):
            number = 0
            while not stop.is_set():
                remember(first, user, f"Entry {number}")
                number += 1
            return number

        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, f"writer-{n}") for n in range(3)]
            try:
                eventually(lambda: len(users(first)) == 5)
                command("backup", file, "--data-dir", first.data_dir)
            finally:
                stop.set()
        written = [writer.result() for writer in writers]

    command("restore", file, "--data-dir", tmp_path / "data")
    with Stack("--no-model", "--data-dir", tmp_path / "data") as second:
        assert postgres.sql(rows, second.database_url) == stored
        assert said(second, "ada") == [PHONE]
        assert eventually(lambda: recalled(second, "many"))[0].startswith(CODE_WORD)
        for number, total in enumerate(written):
            entries = sorted(int(text.split()[1]) for text in said(second, f"writer-{number}"))
            assert entries == list(range(len(entries))) and 0 < len(entries) < total
