"""Users never see each other, and every replica sees every acknowledged write."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import Service
from tests.harness.bulk import multiply_history
from tests.memory.person import Person, text_of


def test_ids_that_look_alike_are_different_users(memory, user):
    people = [Person(memory, name, tenant=user) for name in ("a", "A", "a ", "a/b", "%", "*")]
    for number, person in enumerate(people):
        person.append(f"my locker number is {number}")
    assert people[-1].call("EraseUser")["messages"] == 1
    for number, person in enumerate(people[:-1]):
        assert person.search("locker number") == person.said() == [f"my locker number is {number}"]


def test_one_user_id_in_two_tenants_is_two_users(memory, user):
    first, second = (Person(memory, user, tenant) for tenant in ("first", "second"))
    first.append("my locker word is heron")
    assert (second.said(), second.search("locker word")) == ([], [])
    assert second.call("EraseUser")["messages"] == 0
    assert first.said() == ["my locker word is heron"]


def test_a_message_id_opens_nothing_for_another_user(person, memory):
    (message_id,) = person.append("my locker word is heron")
    other = Person(memory, person.user_id + "-other")
    other.append("hello")
    assert other.call("DeleteMessage", message_id=message_id)["messages"] == 0
    assert "heron" not in text_of(other.context(f"Show [MemoryRef: {message_id} - x]"))
    with pytest.raises(Exception, match="no content"):
        other.call("FetchContent", key=message_id)


def test_concurrent_users_and_threads_never_mix(memory, replica, user):
    def converse(number):
        name, thread_id = f"{user}-{number // 2}", f"t{number % 2}"
        for turn in range(6):
            writer, reader = [Person(s, name) for s in (memory, replica)][:: 1 if turn % 2 else -1]
            writer.append(f"locker word of {name} in {thread_id}: w{turn}", thread_id=thread_id)
            hits = reader.search(f"locker word {thread_id} w{turn}", limit=50)
            assert f"locker word of {name} in {thread_id}: w{turn}" in hits
            assert all(name in hit for hit in hits)
            window = reader.context("and?", thread_id=thread_id, recall={"max_tokens": 0})
            assert [m["content"] for m in window["messages"][:-1]] == [
                f"locker word of {name} in {thread_id}: w{n}" for n in range(turn + 1)
            ]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(8)))


def test_a_small_user_is_found_beside_a_very_large_one():
    with Service("memory") as memory:
        large, small = Person(memory, "large"), Person(memory, "small")
        large.append(*[f"locker {number}" for number in range(100)])
        multiply_history(memory.database_url, "large", 1000)
        texts = [f"The locker word is {word}" for word in ("ash", "elm", "fir", "oak", "yew")]
        small.append(*texts)
        assert large.sql("SELECT count(*) FROM passages WHERE {mine}") == "100000"
        for index_cache in (False, True):
            small.warm()
            assert sorted(small.search("locker", retrieval={"index_cache": index_cache})) == texts


def test_another_users_words_leave_scores_alone(person, memory):
    person.append("The heron stood in the reeds", "A kestrel hovered")
    person.warm()
    before = person.call("Search", query="heron")["hits"]
    Person(memory, person.user_id + "-other").append(*[f"heron {n}" for n in range(50)])
    after = person.call("Search", query="heron")["hits"]
    assert [hit["score"] for hit in after] == pytest.approx([h["score"] for h in before], abs=1e-3)


def test_a_replica_with_a_warm_cache_finds_a_new_message_at_once(person, replica):
    elsewhere = Person(replica, person.user_id)
    person.append("Good morning")
    elsewhere.warm()
    person.append("My locker code word is heron")
    assert elsewhere.search("locker code word")[0] == "My locker code word is heron"


def test_an_erased_user_who_returns_has_only_their_new_messages(person, replica):
    elsewhere = Person(replica, person.user_id)
    person.append("My locker word is heron")
    person.warm()
    elsewhere.warm()
    person.call("EraseUser")
    person.append("My locker word is otter")
    assert person.search("locker") == elsewhere.search("locker") == ["My locker word is otter"]


def test_the_services_own_role_sees_only_the_tenant_that_is_set(memory, postgres, user):
    for tenant in (user, f"{user}-other"):
        person = Person(memory, "ada", tenant)
        person.append("I live in Leeds", request_id="r1", extract_facts=True)
        person.note("Call her Captain")
        person.call("PutFact", type="fact", key="pet", value="cat")
        person.begin("still typing")

    def sql(statement):
        return postgres.sql(statement, memory.database_url).splitlines()

    tables = sql(
        "SELECT relname, relrowsecurity AND relforcerowsecurity FROM pg_class"
        " WHERE relnamespace = 'backstory'::regnamespace AND relkind IN ('r', 'p')"
    )
    unprotected = {table.removesuffix("|f") for table in tables if table.endswith("|f")}
    assert unprotected == {"migrations", "recipes", "hash_key"}
    every_row = " UNION ".join(
        f"SELECT tenant FROM backstory.{table.removesuffix('|t')}"
        for table in tables
        if table.endswith("|t")
    )
    assert {user, f"{user}-other"} <= set(sql(every_row))
    assert [row for row in sql(f"SELECT backstory.enter('', ''); {every_row}") if row] == []
    assert [row for row in sql(f"SELECT backstory.enter('{user}', ''); {every_row}") if row] == [
        user
    ]
