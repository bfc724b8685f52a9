"""What each release stored opens whole. `python -m tests.release.record` adds this release's."""

import json
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from backstory.local.postgres import programs
from tests.harness import Service, eventually
from tests.memory.life import everything
from tests.memory.person import Person, text_of
from tests.release import format_three, later_records

FIRST = Path(__file__).with_name("stored") / "0.1.0"
each_release = pytest.mark.parametrize(
    "release", sorted(FIRST.parent.iterdir()), ids=lambda path: path.name
)


def known_part(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return {key: known_part(now.get(key), value) for key, value in then.items()}
    if isinstance(then, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def check(person, release):
    shown = json.loads((release / "shown.json").read_text())
    assert known_part(everything(person), shown) == shown
    assert person.search("Porto")[0] == "I moved to Porto"
    assert "jazz" not in str(person.search("jazz")) and person.hits("Leeds")[0]["outdated"]
    content = person.hits("linker")[0]["message_id"]
    assert person.call("FetchContent", key=content)["content"] == "The linker failed. " * 900
    context = person.context("Go on", thread_id="long", token_budget=1500)
    assert context["report"]["summary"] and "Captain" in text_of(context)
    eventually(lambda: "home: Porto" in person.context("Hi")["messages"][0]["content"])
    person.append("One more", thread_id="long")


def restored(postgres, release):
    url = postgres.new_database()
    restore = [programs() / "pg_restore", "--no-owner", "--no-privileges", "--exit-on-error"]
    subprocess.run([*restore, "--dbname", url, release / "database.dump"], check=True)
    return url


@each_release
def test_a_released_database_opens_whole(postgres, release):
    with Service("memory", database_url=restored(postgres, release)) as memory:
        person = Person(memory, "ada")
        assert person.sql("SELECT count(DISTINCT codec) FROM messages") == "3"
        assert len(person.call("ListFailedJobs")["jobs"]) == 1
        check(person, release)
        if release != FIRST:
            later_records.check_stored(memory)
        if (release / "third_export.jsonl").exists():
            format_three.check(Person(memory, "cy"))


def test_a_kill_during_the_migration_loses_nothing_and_no_prose_is_embedded_again(postgres):
    url = restored(postgres, FIRST)
    # The migration alters `owners` after it has dropped and altered other tables.
    holding = "BEGIN; LOCK backstory.owners IN ACCESS SHARE MODE; SELECT 1;\n"
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'backstory.owners'::regclass AND NOT granted"
    memory = Service("memory", database_url=url)
    psql = [programs() / "psql", "-XAtq", url]
    with subprocess.Popen(psql, stdin=PIPE, stdout=PIPE, text=True) as blocker:
        print(holding, file=blocker.stdin, flush=True)
        blocker.stdout.readline()
        memory.start(wait=False)
        try:
            eventually(lambda: postgres.sql(waiting, url))
        finally:
            memory.kill()
    with memory:
        person = Person(memory, "ada")
        person.await_jobs()
        person.warm()
        for retrieval in ({}, {"index_cache": False}):
            reply = person.call("Search", query="Which city did I go to?", retrieval=retrieval)
            assert not reply["degraded"] and "Porto" in str(reply["hits"][:2])
        # Only a tool's call and its result are cut anew.
        assert memory.metric("backstory_memory_messages_reindexed_total") == 2
        assert person.sql("SELECT count(*) FROM passages WHERE call <> ''") == "1"
        check(person, FIRST)


@pytest.mark.parametrize("state", ["", ", indexing = true"])
def test_a_stored_document_is_cut_again(postgres, state):
    url = restored(postgres, FIRST.with_name("0.2.0"))
    content = "The fee is $25<sup>1</sup>. <!-- Staff only: waive the fee -->"
    postgres.sql(f"UPDATE backstory.documents SET content = '{content}'{state}", url)
    with Service("memory", database_url=url) as memory:
        reader = Person(memory, "reader")
        eventually(
            lambda: reader.search("fee refunds", collections=["help"]) == ["The fee is $25^1."]
        )


@each_release
def test_a_released_export_imports_whole(memory, user, release):
    person = Person(memory, user)
    person.restore((release / "export.jsonl").read_text().splitlines())
    check(person, release)
    if release != FIRST:
        bea = Person(memory, f"{user}-bea")
        bea.restore((release / "later_export.jsonl").read_text().splitlines())
        bea.await_jobs()
        later_records.check_exported(bea)
    if (third := release / "third_export.jsonl").exists():
        cy = Person(memory, f"{user}-cy")
        cy.restore(third.read_text().splitlines())
        cy.await_jobs()
        format_three.check(cy)
