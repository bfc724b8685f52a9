"""What each release stored opens whole. `python -m tests.release.record` adds this release's."""

import json
import subprocess
from pathlib import Path

import pytest

from backstory.local.postgres import programs
from tests.harness import Service, eventually
from tests.memory.life import everything
from tests.memory.person import Person, text_of

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name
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


def test_a_released_database_opens_whole(postgres, release):
    url = postgres.new_database()
    restore = [programs() / "pg_restore", "--no-owner", "--no-privileges", "--exit-on-error"]
    subprocess.run([*restore, "--dbname", url, release / "database.dump"], check=True)
    with Service("memory", database_url=url) as memory:
        person = Person(memory, "ada")
        assert person.sql("SELECT count(DISTINCT codec) FROM messages") == "3"
        assert len(person.call("ListFailedJobs")["jobs"]) == 1
        check(person, release)


def test_a_released_export_imports_whole(memory, user, release):
    person = Person(memory, user)
    person.restore((release / "export.jsonl").read_text().splitlines())
    check(person, release)
