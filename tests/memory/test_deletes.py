import pytest

from backstory.errors import InvalidArgument
from tests.memory.person import Person, text_of


def test_a_deleted_message_is_gone_from_every_read_on_every_replica(person, replica):
    ids = person.append("Hi", "My locker word is heron", "Bye")
    elsewhere = Person(replica, person.user_id)
    assert "heron" in elsewhere.search("locker word")[0]
    assert person.call("DeleteMessage", message_id=ids[1]) == {"messages": 1}
    assert person.call("DeleteMessage", message_id=ids[1]) == {"messages": 0}
    for reader in (person, elsewhere):
        assert reader.said() == ["Hi", "Bye"]
        assert "heron" not in str(reader.search("locker word heron"))
        assert "heron" not in text_of(reader.context("My locker word?", thread_id="main"))


def test_deleting_a_thread_leaves_the_others_and_frees_its_id(person):
    person.append("My locker word is heron", "Noted")
    person.append("My locker word is otter", agent="coach")
    assert person.call("DeleteThread", thread_id="main") == {"messages": 2}
    assert person.search("locker word") == ["My locker word is otter"]
    person.append("A fresh start")
    assert person.said() == ["A fresh start"]


def test_erasing_counts_what_it_removed(person):
    person.append("Hi", "Hello")
    person.note("Call her Captain")
    person.call("PutFact", type="fact", key="pet", value="cat")
    removed = {"messages": 2, "threads": 1, "facts": 1, "notes": 1}
    assert person.call("EraseUser") == removed | {"pending": False}
    assert not any(person.call("EraseUser").values())


def test_a_delete_that_names_no_thread_deletes_nothing(person):
    person.append("Hi")
    with pytest.raises(InvalidArgument, match="thread_id"):
        person.call("DeleteThread")
    assert person.said() == ["Hi"]
