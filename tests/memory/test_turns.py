"""The two halves of a chat turn: leases, retries and resent histories."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from backstory.errors import AlreadyExists, InvalidArgument, NotFound
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.threads import Link
from backstory_memory.transcript.history import Tree
from tests.harness import Postgres, Service
from tests.memory.person import Person, text_of


def test_the_question_is_stored_before_the_answer_and_the_answer_once(person):
    begun = person.begin("Hello?")
    assert person.said() == ["Hello?"]
    assert person.finish(begun, "Hi.") == person.finish(begun, "Hi.")
    assert person.said() == ["Hello?", "Hi."]


def test_a_turn_costs_two_write_transactions(user):
    with (
        Postgres(autovacuum="off") as postgres,
        Service("memory", database_url=postgres.new_database()) as memory,
    ):
        person, written = Person(memory, user), "SELECT pg_snapshot_xmax(pg_current_snapshot())"
        # By its end, the sweeps that run at the start are over.
        person.finish(person.begin("Hello?"), "Hi.")
        before = int(postgres.sql(written))
        for number in range(4):
            person.finish(person.begin(f"Question {number}?"), "An answer.")
        assert int(postgres.sql(written)) - before == 2 * 4


def test_a_turn_that_cannot_fit_stores_nothing(person):
    with pytest.raises(InvalidArgument, match="budget"):
        person.begin("a long question " * 20, context={"token_budget": 30})
    assert person.said() == []


def test_a_second_turn_waits_for_the_first_on_any_replica(person, replica):
    first = person.begin("First?")
    with ThreadPoolExecutor() as pool:
        second = pool.submit(Person(replica, person.user_id).begin, "Second?")
        assert not wait([second], timeout=0.5).done
        person.finish(first, "One.")
        assert text_of(second.result()["context"]) == "First?\nOne.\nSecond?"


def test_an_expired_lease_frees_the_thread_and_refuses_an_answer_with_no_place(person):
    abandoned = person.begin("First?", lease_seconds=1)
    person.finish(person.begin("Second?"), "Two.")
    with pytest.raises(NotFound, match="nothing was stored"):
        person.finish(abandoned, "One.")
    assert person.said() == ["First?", "Second?", "Two."]


def test_a_late_answer_is_kept_beside_the_turn_that_overtook_it(person):
    late = person.begin("First?", lease_seconds=0)
    second = person.begin("Second?")
    ids = person.finish(late, "Quokkas.", turn_message_ids=late["message_ids"])
    assert person.finish(late, "Quokkas.", turn_message_ids=late["message_ids"]) == ids
    person.finish(second, "Two.")
    assert person.said() == ["First?", "Second?", "Two."]
    assert person.search("Quokkas")[0] == "Quokkas."
    person.call("SwitchBranch", thread_id="main", head_message_id=ids[0])
    assert person.said() == ["First?", "Quokkas."]
    assert person.search("Quokkas")[0] == "Quokkas."


def test_a_late_answer_that_the_client_has_resent_is_stored_once(person):
    late = person.begin("First?", lease_seconds=0)
    person.resend("First?", "One.", "Second?", answer="Two.")
    person.finish(late, "One.", turn_message_ids=late["message_ids"])
    assert person.said() == ["First?", "One.", "Second?", "Two."]
    assert len(person.branches()) == 1


def test_a_late_answer_ends_a_thread_that_has_not_moved_on(person):
    late = person.begin("First?", lease_seconds=0)
    person.finish(person.begin("First?", retry=True))
    person.finish(late, "One.", turn_message_ids=late["message_ids"])
    assert person.said() == ["First?", "One."]


def test_a_restarted_gateway_takes_over_its_own_lease(person):
    person.begin("First?", gateway_address="here:1", gateway_run="old")
    person.begin("Second?", gateway_address="here:1", gateway_run="new")
    assert person.said() == ["First?", "Second?"]


def test_an_answer_does_not_bring_back_an_erased_user(person):
    begun = person.begin("Hello?")
    person.call("EraseUser")
    with pytest.raises(NotFound):
        person.finish(begun, "Hi.", turn_message_ids=begun["message_ids"])
    assert person.call("ListThreads")["threads"] == []


def test_a_turn_and_an_append_share_their_retry_key(person):
    person.append("Hello?", request_id="r1")
    person.finish(person.begin("Hello?", request_id="r1"), "Hi.")
    person.append("Hello?", request_id="r1")
    with pytest.raises(AlreadyExists):
        person.begin("Hello?", request_id="r1")
    assert person.said() == ["Hello?", "Hi."]


def test_the_model_sees_the_turn_as_typed_and_storage_does_not(person):
    begun = person.begin("My SSN is 219-09-9999")
    assert text_of(begun["context"]) == "My SSN is 219-09-9999"
    assert begun["redacted"] == {"ssns": 1}
    assert "9999" not in person.said()[0]


def test_the_model_sees_a_resent_history_as_it_was_sent(person):
    arguments, result = '{"to": "219-09-9999"}', "DB_PASS=hunter22"
    call = {"id": "c1", "function": {"name": "read", "arguments": arguments}}
    history = [
        "Call 219-09-9999",
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
        "Done",
    ]
    for turn in (["Thanks"], ["Thanks", "Ok", "Again?"]):
        shown = person.resend(*history, *turn, answer="Ok")["context"]["messages"]
        assert [shown[0]["content"], shown[2]["content"]] == [history[0], result]
        assert shown[1]["tool_calls"][0]["function"]["arguments"] == arguments
    assert "09-9999" not in str(person.transcript()) and result not in str(person.transcript())
    assert "09-9999" not in str(person.begin("And from storage?")["context"])


def test_a_turn_too_large_to_show_is_quoted_as_it_was_sent(person):
    file = "All is well here.\n" * 900 + "The plumber is on 219-09-9999.\n" + "So it goes.\n" * 900
    begun = person.begin(file + "How do I reach the plumber?", context={"token_budget": 1000})
    assert "MemoryRef" in text_of(begun["context"]) and "219-09-9999" in text_of(begun["context"])
    assert "219-09-9999" not in person.said()[0]


def test_a_resent_history_is_stored_once_without_prompt_or_recall(person):
    person.append("My locker word is heron", thread_id="last week")
    history = []
    for question, answer in [("Hi", "Hello"), ("ok", "ok"), ("My locker word?", "Heron")]:
        begun = person.resend(*history, question, answer=answer, context={"system_prompt": "Hi."})
        history += [question, answer]
    assert "heron" in text_of(begun["context"])
    assert person.said() == history
    assert len(person.branches()) == 1


def test_a_resent_redacted_or_deleted_message_neither_branches_nor_returns(person):
    history = ["Call 219-09-9999", "Noted", "My locker word is heron", "Fine"]
    person.resend(history[0], answer=history[1])
    begun = person.resend(*history[:3], answer=history[3])
    person.call("DeleteMessage", message_id=begun["message_ids"][0])
    last = person.resend(*history, "And now?", answer="Nothing")
    assert len(person.branches()) == 1
    assert len(person.said()) == 5
    assert "heron" not in text_of(last["context"]) + str(person.search("locker word heron"))


def test_a_long_history_is_stored_once_and_not_redacted_again(person, memory):
    history = [f"{number}: 219-09-9999" for number in range(2000)]
    with pytest.raises(InvalidArgument, match="BACKSTORY_MAX_BATCH_MESSAGES"):
        person.append(*history)
    person.resend(*history, "First?", answer="One.")
    redacted = memory.metric("backstory_memory_redactions_total")
    person.resend(*history, "First?", "One.", "Second?", answer="Two.")
    assert memory.metric("backstory_memory_redactions_total") == redacted
    assert person.sql("SELECT count(*) FROM messages WHERE {mine}") == "2004"
    assert "09-9999" not in str(person.said())


def test_a_remembered_history_is_stored_redacted_in_another_thread(person):
    for thread_id in ("main", "copy"):
        begun = person.resend("Call 219-09-9999", "Noted", "Ok", answer="Ok", thread_id=thread_id)
        assert begun["redacted"] == {"ssns": 1}
    assert person.said("copy") == person.said() == ["Call [REDACTED_SSN]", "Noted", "Ok", "Ok"]


def test_a_resent_history_may_carry_a_retry_key(person):
    history, fields = ["Hi", "Hello", "Tea?"], {"resent_history": True, "request_id": "r1"}
    person.finish(person.begin(*history, **fields))
    person.finish(person.begin(*history, **fields), "Yes")
    assert person.said() == [*history, "Yes"]
    with pytest.raises(AlreadyExists, match="other content"):
        person.begin("Hey", "Hello", "Tea?", **fields)


def test_an_edited_history_branches_at_the_edit(person):
    person.resend("Hi", answer="Hello")
    person.resend("Hi", "Hello", "I like tea", answer="Nice")
    edited = person.resend("Hi", "Hello", "I like coffee", answer="Good")
    assert text_of(edited["context"]) == "Hi\nHello\nI like coffee"
    assert person.said() == ["Hi", "Hello", "I like coffee", "Good"]
    assert [branch["own_message_count"] for branch in person.branches()] == [2, 0]


def test_a_regenerated_answer_replaces_the_old_one_only_once_it_exists(person):
    person.resend("Hi", answer="Hello")
    person.finish(person.begin("Hi", resent_history=True))
    assert person.said() == ["Hi", "Hello"]
    again = person.resend("Hi", answer="Howdy")
    assert text_of(again["context"]) == "Hi"
    assert person.said() == ["Hi", "Howdy"]


def test_a_client_that_prunes_its_history_continues_the_thread(person):
    person.append("q1", "a1", "q2", "a2")
    person.resend("q2", "a2", "q3", answer="a3")
    assert person.said() == ["q1", "a1", "q2", "a2", "q3", "a3"]


def test_a_history_that_repeats_itself_is_aligned_in_few_steps():
    compared = []

    class Counted(bytes):
        def __eq__(self, other):
            compared.append(other)
            return super().__eq__(other)

        __hash__ = bytes.__hash__

    blank = Link._make([0] * len(Link._fields))
    hashes = [Counted(b"Any news?"), Counted(b"Okay.")] * 2000
    links = [
        blank._replace(seq=at + 1, parent_seq=at or None, depth=at, active=True, text_hash=one)
        for at, one in enumerate(hashes)
    ]
    tree = Tree(Owner("tenant", "user"), links)
    assert tree.align([*hashes, b"Any news?"]) == links
    assert tree.align([*hashes[-1000:], b"Goodbye."]) == links[-1000:]
    assert len(compared) < 20 * len(hashes)


def test_the_history_identifies_an_auto_thread(person):
    def thread_of(*history, answer):
        return person.resend(*history, answer=answer, thread_id="auto")["thread_id"]

    first = thread_of("Hi", answer="Hello")
    assert thread_of("Hi", "Hello", "Tea?", answer="Yes") == first
    second = thread_of("Hi", answer="Howdy")
    assert second != first
    assert thread_of("Hi", "Howdy", "Jazz?", answer="No") == second
    assert thread_of("Hi", "Hello", "Tea?", "Yes", "Milk?", answer="No") == first


def test_a_read_only_turn_stores_nothing(person):
    person.append("Hi", "Hello")
    begun = person.begin("Hi", "Hello", "A title?", resent_history=True, read_only=True)
    assert text_of(begun["context"]) == "Hi\nHello\nA title?"
    assert person.said() == ["Hi", "Hello"]
