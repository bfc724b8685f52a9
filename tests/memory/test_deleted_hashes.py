"""What a deleted message leaves behind: enough to recognise it in a resend, and not to guess it."""

import base64
import json

import pytest

from tests.harness import Service, eventually
from tests.memory.person import Person

HISTORY = ["Hi", "Hello", "My PIN is 4417", "4417, noted"]


def delete_the_pin(person):
    """Returns the plain hashes, in hex, that the two deleted messages had."""
    ids = person.append(*HISTORY)
    plain = hashes(person)[2:]
    for message_id in ids[2:]:
        person.call("DeleteMessage", message_id=message_id)
    return plain


def hashes(person):
    query = "SELECT encode(text_hash, 'hex') FROM messages WHERE {mine} ORDER BY seq"
    return person.sql(query).split()


def exported_hashes(lines):
    found = (json.loads(line).get("message", {}).get("deleted_hash") for line in lines)
    return [base64.b64decode(digest).hex() for digest in found if digest]


def assert_a_resend_leaves_it_deleted(person):
    person.resend(*HISTORY, "And now?", answer="Nothing")
    person.resend(*HISTORY, "And now?", "Nothing", "Bye", answer="Bye!")
    assert person.said() == ["Hi", "Hello", "And now?", "Nothing", "Bye", "Bye!"]
    assert len(person.branches()) == 1


def test_neither_the_database_nor_an_export_keeps_the_plain_hash(person, memory):
    plain = delete_the_pin(person)
    left = hashes(person)[2:]
    assert exported_hashes(person.export()) == left
    assert not any(digest in "".join(left) for digest in plain)
    assert_a_resend_leaves_it_deleted(person)

    guesser = Person(memory, f"{person.user_id}-2")
    assert delete_the_pin(guesser) == plain
    assert not {digest[-32:] for digest in left} & {digest[-32:] for digest in hashes(guesser)}


def test_a_retry_key_gives_no_guess_away(person, memory):
    digests = set()
    for someone in (person, Person(memory, f"{person.user_id}-2")):
        someone.append("My PIN is 4417", request_id="r1")
        digests.add(someone.sql("SELECT digest FROM requests WHERE {mine}")[-32:])
    assert len(digests) == 2


def test_a_deletion_holds_when_an_earlier_message_is_redacted_differently(person):
    history = ["Call me on +44 20 7946 0958", "I will", *HISTORY]
    ids = person.append(*history, redaction={"phone_numbers": False})
    for message_id in ids[-2:]:
        person.call("DeleteMessage", message_id=message_id)
    person.resend(*history, "And now?", answer="Nothing")
    assert person.said() == [*history[:-2], "And now?", "Nothing"]
    assert len(person.branches()) == 1


def test_a_history_that_is_all_deleted_still_identifies_its_thread(person):
    first = person.resend(HISTORY[2], answer=HISTORY[3], thread_id="auto")["thread_id"]
    for message in person.transcript(first):
        person.call("DeleteMessage", message_id=message["id"])
    assert person.resend(*HISTORY[2:], "So?", answer="No", thread_id="auto")["thread_id"] == first
    assert person.said(first) == ["So?", "No"]


@pytest.fixture(scope="module")
def other_key():
    with Service("memory") as service:
        yield service


def test_a_deletion_holds_under_another_key(person, other_key):
    delete_the_pin(person)
    lines, left = person.export(), hashes(person)[2:]
    person.call("EraseUser")
    moved = Person(other_key, person.user_id)
    delete_the_pin(moved)
    assert not set(left) & set(hashes(moved))
    moved.call("EraseUser")
    eventually(lambda: moved.restore(lines))
    assert_a_resend_leaves_it_deleted(moved)


def test_the_plain_hashes_of_an_earlier_export_get_a_key(person, memory):
    plain = delete_the_pin(person)
    text = "\n".join(person.export())
    for pair in zip(hashes(person)[2:], plain, strict=True):
        text = text.replace(*(base64.b64encode(bytes.fromhex(digest)).decode() for digest in pair))
    assert exported_hashes(text.splitlines()) == plain
    moved = Person(memory, f"{person.user_id}-2")
    moved.restore(text.splitlines())
    assert not set(plain) & set(hashes(moved))
    assert_a_resend_leaves_it_deleted(moved)


def test_the_plain_hashes_of_an_earlier_database_get_a_key(other_key, user):
    person = Person(other_key, user)
    plain = delete_the_pin(person)
    for depth, digest in enumerate(plain, 2):
        person.sql(
            f"UPDATE messages SET text_hash = '\\x{digest}' WHERE {{mine}} AND depth = {depth}"
        )
    person.sql("DELETE FROM tombstones; UPDATE hash_key SET key = 'its own', wrapped = NULL")
    other_key.restart()
    assert not set(plain) & set(hashes(person))
    assert_a_resend_leaves_it_deleted(person)
