"""The fast, slow and degraded paths, their switches, and the reranker."""

import asyncio
import gc
import math
import random

import pytest

from backstory.errors import FailedPrecondition, Unavailable
from backstory_memory.recall.deadlines import DatabaseWatch, Deadline, Late
from tests.harness import Service, TcpProxy, eventually
from tests.memory.person import Person, said, text_of

HERON = "My locker code word is heron"
BREAKER = "backstory_memory_breaker_state"


def path(person, **retrieval):
    reply = person.call("Search", query="locker code", retrieval=retrieval)
    assert reply["hits"][0]["text"] == HERON
    return reply["path"]


def test_a_first_read_is_slow_and_warms_the_index(person):
    person.append(HERON)
    assert path(person) == "PATH_SLOW"
    eventually(lambda: path(person) == "PATH_FAST")
    assert path(person, index_cache=False) == "PATH_SLOW"


def test_without_the_slow_path_a_first_read_waits_for_the_index(person):
    person.append(HERON)
    assert path(person, slow_path=False, fast_deadline_ms=0, slow_deadline_ms=0) == "PATH_FAST"


def test_messages_that_are_long_gone_cost_nothing_and_change_no_score(person):
    def scores(**retrieval):
        hits = person.hits("locker code", filter={"roles": ["user"]}, retrieval=retrieval)
        return {hit["text"]: pytest.approx(hit["score"], abs=0.01) for hit in hits}

    person.append(HERON, "Noted", "The locker is upstairs", "Good", "Good night")
    before = scores(index_cache=False)
    # As if that many had been written and deleted, before the first load and after it.
    for thread in "load", "catch up":
        person.sql("UPDATE owners SET last_seq = last_seq + 10 ^ 12 WHERE {mine}")
        assert scores(index_cache=False) == before
        (added,) = person.append(thread, thread_id=thread)
        person.warm()
        assert person.search(thread)[0] == thread
        person.call("DeleteMessage", message_id=added)
        person.warm()


def test_a_value_that_only_contains_the_filters_takes_no_place_on_the_slow_path(person):
    wider = [said(f"Locker code number {n}", metadata={"tags": ["a", "b"]}) for n in range(400)]
    person.append(said("Good morning", metadata={"tags": ["a"]}), thread_id="first")
    person.append(*wider)
    wanted = {"metadata": {"tags": ["a"]}}
    slow = person.search("locker code", filter=wanted, retrieval={"index_cache": False})
    person.warm()
    assert slow == person.search("locker code", filter=wanted) == ["Good morning"]


def test_a_history_is_sized_by_what_is_left_of_it(person):
    def counted():
        return int(person.sql("SELECT message_count FROM owners WHERE {mine}"))

    first, *_ = person.append("One", "Two", "Three")
    person.append("Four", "Five", thread_id="other")
    for _ in range(2):
        person.call("DeleteMessage", message_id=first)
        assert counted() == 4
    lines = person.export()
    person.restore(lines)
    assert counted() == 4
    person.call("DeleteThread", thread_id="main")
    assert counted() == 2
    person.call("EraseUser")
    person.restore(lines)
    assert counted() == 4


@pytest.mark.parametrize("seed", range(3))
def test_a_cached_index_agrees_with_a_new_one_after_any_writes(person, replica, seed):
    chance, reader, ids = random.Random(seed), Person(replica, person.user_id), []
    towns = iter(f"Town{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh")

    def state(text):
        ids.extend(person.tell(said(text), thread_id="main"))

    def edit():
        replaced = chance.choice(ids)
        ids.extend(person.tell(f"I like {next(towns)}", replaces_message_id=replaced))

    def switch():
        person.call("SwitchBranch", thread_id="main", head_message_id=chance.choice(ids))

    def found(**retrieval):
        hits = reader.hits("town", limit=200, retrieval={"slow_path": False, **retrieval})
        return {hit["text"]: hit["outdated"] for hit in hits}

    writes = {
        lambda: state(f"I live in {next(towns)}"): 6,
        lambda: state(f"I like {next(towns)}"): 2,
        lambda: person.call("PutFact", type="fact", key="home", value=next(towns)): 1,
        lambda: person.call("DeleteFact", type="fact", key="home"): 2,
        lambda: person.call("DeleteMessage", message_id=chance.choice(ids)): 1,
        switch: 1,
        edit: 1,
    }
    state("Good morning")
    for _ in range(8):
        assert found() == found(index_cache=False)
        for write in chance.choices(list(writes), list(writes.values()), k=2):
            write()


def test_without_hybrid_retrieval_only_keywords_and_recency_count(person):
    person.append(HERON, "Good night")
    hits = person.hits("locker", retrieval={"hybrid": False}, explain=True)
    assert hits[0]["text"] == HERON and "meaning" not in hits[0]["score_terms"]


def test_with_no_cache_every_read_is_slow(user):
    with Service("memory", index_cache_mb=0, fast_deadline_ms=0, slow_deadline_ms=0) as memory:
        person = Person(memory, user)
        person.append(HERON)
        assert {path(person) for _ in range(5)} == {"PATH_SLOW"}
        assert memory.metric("backstory_memory_index_cache_bytes") == 0


def test_the_cache_keeps_to_its_size(user):
    with Service("memory", index_cache_mb=1) as memory:
        for number in range(70):
            person = Person(memory, f"{user}-{number}")
            person.append(HERON)
            assert path(person, slow_path=False) == "PATH_FAST"
        assert 2**19 < memory.metric("backstory_memory_index_cache_bytes") <= 2**20
        assert memory.metric("backstory_memory_index_cache_users") < 70


@pytest.mark.parametrize("fault", ["slowed", "stopped"])
def test_replies_degrade_while_postgres_is_away_and_recover_unaided(postgres, user, fault):
    with (
        TcpProxy(postgres.new_database()) as proxy,
        Service("memory", database_url=proxy.url) as memory,
    ):
        person, stranger = Person(memory, user), Person(memory, f"{user}-other")
        person.append(HERON)
        person.warm()
        proxy.delay(math.inf) if fault == "slowed" else proxy.cut()

        context = person.context("What is my locker code?")
        assert (context["path"], context["degraded"]) == ("PATH_DEGRADED", True)
        assert "heron" in text_of(context) and "postgres" in context["degraded_reason"]
        for _ in range(6):
            with pytest.raises(Unavailable):
                stranger.search("locker")
        assert memory.metric(BREAKER, dependency="database") == 2

        proxy.restore()
        eventually(lambda: path(person) == "PATH_FAST")
        assert memory.metric(BREAKER, dependency="database") == 0


async def test_a_read_that_fails_after_it_was_given_up_logs_no_error(caplog):
    async def read():
        try:
            await asyncio.Event().wait()
        finally:
            raise Unavailable("DATABASE_UNAVAILABLE", "the connection broke while it was cancelled")

    with pytest.raises(Late):
        await DatabaseWatch(database=None).run(read(), Deadline(0.01, stretches=False))
    await asyncio.sleep(0.05)
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_the_reranker_adds_its_term_and_has_a_deadline_of_its_own(user):
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    with Service("memory", reranker_model=model, reranker_deadline_ms=60_000) as memory:
        person = Person(memory, user)
        person.append(HERON, *(f"Locker {n} was painted. " * 12 for n in range(15)))
        best = person.hits("What is my locker code word?", explain=True)[0]
        assert best["text"] == HERON and best["score_terms"]["reranker"] > 0

        memory.restart(reranker_deadline_ms=1)
        late = person.call("Search", query="locker code")
        assert late["degraded"] and "reranker" in late["degraded_reason"]
        fused = person.search("locker code", retrieval={"rerank": False})
        assert [hit["text"] for hit in late["hits"]] == fused


def test_asking_for_a_reranker_that_is_not_there_names_the_setting(person):
    with pytest.raises(FailedPrecondition, match="BACKSTORY_RERANKER_MODEL"):
        person.search("locker", retrieval={"rerank": True})
