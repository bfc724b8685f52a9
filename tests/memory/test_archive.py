import json
import uuid

import pytest

from backstory.errors import InvalidArgument
from tests.memory.life import everything, live
from tests.memory.person import Person


@pytest.fixture(scope="module")
def exported(memory):
    person = Person(memory, f"user-{uuid.uuid4().hex}")
    live(person)
    return person.export()


def test_export_erase_import_gives_the_same_user(person, replica):
    live(person)
    before, lines = everything(person), person.export()
    elsewhere = Person(replica, person.user_id)
    elsewhere.warm()
    tables = person.sql(
        "SELECT table_name FROM information_schema.columns"
        " WHERE table_schema = 'backstory' AND column_name = 'user_id'"
    ).split()
    rows = " UNION ".join(f"SELECT '{table}' FROM {table} WHERE {{mine}}" for table in tables)
    assert len(person.sql(rows).split()) >= 11

    person.call("EraseUser")
    assert person.sql(rows) == ""
    assert elsewhere.search("Porto") == []

    restored = person.restore(lines)
    assert restored == {"messages": 132, "facts": 4, "notes": 1, "already_present": 0}
    assert everything(person) == before
    assert person.export()[1:] == lines[1:]
    assert elsewhere.search("Porto")[0] == "I moved to Porto"
    assert "jazz" not in str(elsewhere.search("I like jazz"))


def test_importing_again_changes_nothing(person, exported):
    person.restore(exported)
    before = everything(person)
    again = person.restore(exported)
    assert again == {"messages": 0, "facts": 0, "notes": 0, "already_present": 132}
    assert everything(person) == before


def test_an_export_that_was_cut_short_says_so_and_the_whole_completes_it(person, exported):
    with pytest.raises(InvalidArgument, match="stops after line 40"):
        person.restore(exported[:40])
    person.restore(exported)
    assert len(person.said("long")) == 120 and person.facts()["home"] == "Porto"


def test_an_old_export_brings_back_no_summary_of_what_was_deleted_since(person, exported):
    person.restore(exported)
    person.call("DeleteMessage", message_id=person.transcript("long")[0]["id"])
    person.sql("DELETE FROM jobs WHERE {mine}")
    person.restore(exported)
    assert person.sql("SELECT count(*) FROM summaries WHERE {mine}") == "0"


def test_a_thread_that_went_another_way_keeps_it(person, exported):
    person.append("Something new", thread_id="facts")
    person.restore(exported)
    assert person.said("facts") == ["Something new"] and len(person.branches("facts")) == 2


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda record: record["message"]["message"].update(role="wizard"), "role"),
        (lambda record: record["message"]["message"].update(id="7"), "id"),
        (lambda record: record["message"]["message"].update(parent_id=str(uuid.uuid4())), "parent"),
        (lambda record: record.update(colour="red"), "colour"),
    ],
)
def test_a_damaged_line_is_named(person, exported, damage, problem):
    record = json.loads(exported[2])
    damage(record)
    with pytest.raises(InvalidArgument, match=f"line 3: .*{problem}"):
        person.restore([*exported[:2], json.dumps(record), *exported[3:]])


@pytest.mark.parametrize("levels", [30, 40, 700, 3000, 50_000])
def test_a_line_too_deep_to_be_read_back_is_refused(person, exported, levels):
    record = json.loads(exported[2])
    record["message"]["message"]["metadata"] = "deep"
    line = json.dumps(record).replace('"deep"', '{"a":' * levels + "1" + "}" * levels)
    with pytest.raises(InvalidArgument, match=r"line 3: .*deep"):
        person.restore([*exported[:2], line, *exported[3:]])


def test_the_deepest_message_that_is_stored_can_be_restored(person):
    deepest = json.loads('{"a":' * 29 + "1" + "}" * 29)
    person.append({"role": "user", "content": "Deep", "metadata": deepest, "parts": [deepest]})
    before, lines = person.transcript(), person.export()
    person.call("EraseUser")
    person.restore(lines)
    assert person.transcript() == before


def test_a_later_format_is_refused(person):
    with pytest.raises(InvalidArgument, match="upgrade Backstory"):
        person.restore(['{"backstory_export": 2}'])
