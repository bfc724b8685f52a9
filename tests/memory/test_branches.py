import pytest

from backstory.errors import NotFound
from tests.memory.person import text_of


@pytest.fixture
def heads(person):
    """A thread whose third message was edited. Gives the old head and the new."""
    ids = person.append("Hi", "Hello", "My locker word is heron", "Noted")
    edited = person.append("My locker word is otter", replaces_message_id=ids[2])
    return ids[-1], edited[-1]


def test_the_window_and_recall_follow_the_active_branch(person, heads):
    assert person.said() == ["Hi", "Hello", "My locker word is otter"]
    assert "heron" not in str(person.search("locker word heron"))
    assert "heron" not in text_of(person.context("My locker word?", thread_id="main"))
    assert [(b["head_message_id"], b["active"]) for b in person.branches()] == [
        (heads[0], False),
        (heads[1], True),
    ]


def test_switching_back_brings_the_old_branch_and_hides_the_new(person, heads):
    person.search("locker")
    person.call("SwitchBranch", thread_id="main", head_message_id=heads[0])
    person.append("Thanks")
    assert person.said() == ["Hi", "Hello", "My locker word is heron", "Noted", "Thanks"]
    found = str(person.search("locker word"))
    assert "heron" in found and "otter" not in found


def test_merging_copies_a_branchs_own_messages_onto_the_head(person, heads):
    for _ in range(2):
        person.call("MergeBranch", thread_id="main", head_message_id=heads[0], request_id="r1")
    assert person.said()[2:] == ["My locker word is otter", "My locker word is heron", "Noted"]
    assert person.search("heron")[0] == "My locker word is heron"


def test_the_first_message_can_be_edited(person):
    ids = person.append("Hi", "Hello")
    person.append("Good morning", replaces_message_id=ids[0])
    assert person.said() == ["Good morning"]


def test_a_message_of_another_thread_is_no_branch(person, heads):
    person.append("Hi", thread_id="other")
    with pytest.raises(NotFound, match="no message"):
        person.call("SwitchBranch", thread_id="other", head_message_id=heads[0])


def test_a_branch_keeps_its_place_as_it_grows(person, heads):
    person.call("SwitchBranch", thread_id="main", head_message_id=heads[0])
    grown = person.append("Thanks")
    assert [branch["head_message_id"] for branch in person.branches()] == [*grown, heads[1]]
