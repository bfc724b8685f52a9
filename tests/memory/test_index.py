"""Large histories: segments, the change log, the cache's bound, and erasing in batches."""

import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from backstory.errors import Unavailable
from tests.harness import Service, eventually, run_sql
from tests.harness.bulk import multiply_history
from tests.memory.person import Person, said

SLOW = {"index_cache": False}
FRESH = {"index_cache": False, "slow_path": False}
# A loaded test machine must not send a read down the slow path.
CACHED = {"fast_deadline_ms": 0}
THINGS = [
    "kettle",
    "violin",
    "garden",
    "invoice",
    "ferry",
    "ladder",
    "printer",
    "cactus",
    "harbour",
    "recipe",
]
DEEDS = ["mended", "sold", "painted", "lost", "found", "moved", "cleaned", "ordered"]
REINDEX = """
INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)
SELECT tenant, user_id, 'reindex', '', '{}', now() FROM owners ON CONFLICT DO NOTHING
"""
LOOKUPS = "backstory_memory_index_cache_lookups_total"


def alter(memory, statement):
    """Citus sends a change of schema to its workers as it was typed, so it must come alone."""
    url = memory.database_url
    options = "options=-csearch_path%3Dbackstory%20-ccitus.enable_unsafe_triggers%3Don"
    run_sql(statement, f"{url}{'&' if '?' in url else '?'}{options}")


def chatter(chance, count):
    return [
        f"We {chance.choice(DEEDS)} the {' and the '.join(chance.sample(THINGS, 2))}, "
        f"number {chance.randrange(10**4)}."
        for _ in range(count)
    ]


def grow(person, times, messages=50):
    """Returns the ids of the thread `main`, which is the oldest."""
    ids = person.append(*chatter(random.Random(0), messages))
    multiply_history(person.server.database_url, person.user_id, times)
    person.await_jobs()
    return ids


def sealed(person):
    return int(person.sql("SELECT coalesce(sum(passages), 0) FROM segments WHERE {mine}"))


@pytest.mark.parametrize("seed", range(2))
def test_a_cached_index_ranks_as_a_fresh_one_after_any_writes(person, replica, seed):
    chance, reader = random.Random(seed), Person(replica, person.user_id)
    ids = grow(person, 42)
    assert sealed(person) == 2048
    reader.warm()
    misses = replica.metric(LOOKUPS, result="miss")

    def append():
        ids.extend(person.append(*chatter(chance, 2), " ".join(chatter(chance, 20))))

    def edit():
        ids.extend(person.append(*chatter(chance, 1), replaces_message_id=chance.choice(ids)))

    def switch():
        person.call("SwitchBranch", thread_id="main", head_message_id=chance.choice(ids))

    def delete():
        person.call("DeleteMessage", message_id=chance.choice(ids))

    def delete_thread():
        threads = person.call("ListThreads")["threads"]
        person.call("DeleteThread", thread_id=chance.choice(threads[:-1])["thread_id"])

    def ranked(query, retrieval, **fields):
        reply = reader.call("Search", query=query, limit=20, retrieval=retrieval, **fields)
        return reply["path"], [(hit["message_id"], hit["score"]) for hit in reply["hits"]]

    for step in range(12):
        for write in chance.choices([append, edit, switch, delete, delete_thread], k=2):
            write()
        if step % 4 == 3:
            person.await_jobs()
        (query,) = chatter(chance, 1)
        for fields in ({}, {"filter": {"thread_ids": ["main"]}}):
            cached = ranked(query, CACHED, **fields)
            assert cached == ("PATH_FAST", ranked(query, FRESH, **fields)[1])
    assert replica.metric(LOOKUPS, result="miss") == misses


def test_both_paths_find_the_same_in_a_sealed_history(person):
    chance = random.Random(1)
    for thread in range(4):
        person.append(*chatter(chance, 25), thread_id=f"t{thread}")
    person.append(said("Our locker word is heron", "2021-03-04", pinned=True), thread_id="odd")
    grow(person, 15)
    assert sealed(person)
    person.warm()
    for query in ("locker word", "What did we sell in March 2021?", *chatter(chance, 3)):
        for fields in ({}, {"filter": {"thread_ids": ["t1", "odd"]}}):
            fast, slow = (
                [
                    hit["text"].partition(" #")[0]
                    for hit in person.hits(query, retrieval=r, **fields)
                ]
                for r in (CACHED, SLOW)
            )
            assert fast[0] == slow[0]


def test_a_deleted_message_leaves_its_segment_at_once(person):
    ids = grow(person, 42)

    def holds(seq):
        # A place begins with its key, and then its thread's number.
        key = struct.pack("<qi", seq << 20, 1).hex()
        return person.sql(
            f"SELECT 1 FROM segments WHERE {{mine}} AND position('\\x{key}' IN places) > 0"
        )

    assert holds(4)
    person.call("DeleteMessage", message_id=ids[3])
    assert not holds(4)
    person.await_jobs()
    assert holds(5) and not holds(4)


def test_an_index_that_the_log_has_left_behind_is_loaded_again(person):
    heron, _ = person.append("My locker word is heron", "The locker is upstairs")
    person.warm()
    person.call("DeleteMessage", message_id=heron)
    person.sql("DELETE FROM changes WHERE {mine}")
    assert person.search("locker", retrieval=CACHED) == ["The locker is upstairs"]


def test_a_cold_read_finds_the_oldest_of_twenty_thousand_in_other_words(person):
    person.append("My beagle chewed the sofa", thread_id="first")
    person.append(*chatter(random.Random(0), 250))
    multiply_history(person.server.database_url, person.user_id, 80)
    for thread in person.call("ListThreads", page_size=1000)["threads"]:
        if thread["thread_id"].startswith("first #"):
            person.call("DeleteThread", thread_id=thread["thread_id"])
    person.await_jobs()
    reply = person.call("Search", query="Which dog ruined some furniture?")
    assert (reply["path"], reply["hits"][0]["text"]) == ("PATH_SLOW", "My beagle chewed the sofa")

    person.sql("DELETE FROM segments WHERE {mine}")
    reply = person.call("Search", query="Which dog ruined some furniture?", retrieval=SLOW)
    assert reply["degraded"] and "older part was not searched" in reply["degraded_reason"]


def test_a_text_said_hundreds_of_times_hides_nothing(person):
    person.append("The backup failed because the disk was full", thread_id="cause")
    person.append(*[said("Did the backup fail?")] * 600, thread_id="cron")
    person.warm()
    for retrieval in (CACHED, SLOW):
        found = person.search("Did the backup fail?", retrieval=retrieval)
        assert found == ["Did the backup fail?", "The backup failed because the disk was full"]


def test_a_user_too_large_for_the_cache_is_never_loaded_and_evicts_nobody():
    with Service("memory", index_cache_mb=1) as memory:
        large, small = Person(memory, "large"), Person(memory, "small")
        grow(large, 90)
        small.append("My locker word is heron")
        small.warm()
        held = memory.metric("backstory_memory_index_cache_bytes")
        for retrieval in ({}, {}, {"slow_path": False}):
            reply = large.call("Search", query="ferry", retrieval=retrieval)
            assert reply["path"] == "PATH_SLOW" and "ferry" in reply["hits"][0]["text"]
            assert memory.metric("backstory_memory_index_cache_bytes") < held + 20_000
        assert small.call("Search", query="locker")["path"] == "PATH_FAST"


def test_a_large_message_is_found_by_keyword_at_once_and_by_meaning_later(user):
    lines = chatter(random.Random(2), 1200)
    lines[700] = "A beagle chewed up the sofa cushions."
    with Service("memory") as memory:
        person = Person(memory, user)
        person.append("Good morning")
        person.warm()
        # Holds the job back, so that the reply is seen not to have waited for it.
        alter(memory, "ALTER TABLE jobs ADD CONSTRAINT held CHECK (NOT started)")
        person.append({"role": "tool", "content": "\n".join(lines)})
        assert memory.metric("backstory_memory_passages_embedded_total") < 10
        for retrieval in (CACHED, SLOW):
            assert "beagle" in person.search("beagle", retrieval=retrieval)[0]
        alter(memory, "ALTER TABLE jobs DROP CONSTRAINT held")
        person.await_jobs()
        reply = person.call("Search", query="Which dog ruined some furniture?", retrieval=CACHED)
        assert reply["path"] == "PATH_FAST" and "beagle" in reply["hits"][0]["text"]


def test_a_large_user_is_unreadable_at_once_and_erased_across_a_restart():
    with Service("memory") as memory:
        person, other = Person(memory, "large"), Person(memory, "other")
        grow(person, 90)
        person.note("Call her Captain")
        person.call("PutFact", type="fact", key="pet", value="cat")
        other.append("My locker word is heron")
        person.warm()
        sleeps = "LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END'"
        alter(memory, f"CREATE FUNCTION dawdle() RETURNS trigger {sleeps}")
        alter(memory, "CREATE TRIGGER dawdle AFTER DELETE ON messages EXECUTE FUNCTION dawdle()")
        reply = person.call("EraseUser")
        assert reply["pending"] and reply["messages"] == 4500
        assert not (person.search("ferry") or person.transcript() or person.facts())
        assert len(person.export()) == 2 and len(person.context("ferry?")["messages"]) == 1
        assert memory.call("ListUsers")["user_ids"] == ["other"]
        with pytest.raises(Unavailable, match="being erased"):
            person.append("I am back")

        memory.kill()
        assert int(person.sql("SELECT count(*) FROM messages WHERE {mine}")) > 0
        alter(memory, "DROP TRIGGER dawdle ON messages")
        memory.start()
        eventually(lambda: person.sql("SELECT count(*) FROM owners WHERE {mine}") == "0")
        person.append("I am back")
        assert person.said() == ["I am back"] and other.search("locker")


def test_replicas_with_different_embedders_converge_on_the_newer(postgres, user):
    # Under another name it is another model to the service, and needs no second download.
    newer = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent
    url = postgres.new_database()
    reindexed = "backstory_memory_messages_reindexed_total"
    with Service("memory", database_url=url) as old:
        person = Person(old, user)
        person.append("My beagle chewed the sofa", "Oh dear")
        with Service("memory", database_url=url, embedding_model=newer) as new:
            eventually(lambda: new.metric(reindexed) == 2)
            # The old one, which still serves, writes more and must not undo the new one's work.
            person.append("It was a green sofa")
            person.sql(REINDEX)
            person.await_jobs()
            assert new.metric(reindexed) == 3
            assert old.metric(reindexed) == 0
            assert person.sql("SELECT DISTINCT model FROM passages") == f"{newer}:384"


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_history_of_750_000_is_served_inside_the_caches_bound_and_erased():
    with Service("memory", index_cache_mb=128) as memory:
        person = Person(memory, "large")
        ids = person.append(*chatter(random.Random(0), 500))
        multiply_history(memory.database_url, "large", 200)
        waiting = "SELECT count(*) FROM jobs"
        eventually(lambda: person.sql(waiting) == "0", timeout=300)
        person.warm()
        person.append("Another answer", replaces_message_id=ids[-1])
        assert person.call("Search", query="answer", retrieval=CACHED)["path"] == "PATH_FAST"
        assert memory.metric(LOOKUPS, result="behind") == 1

        multiply_history(memory.database_url, "large", 8)
        eventually(lambda: person.sql(waiting) == "0", timeout=600)
        for _ in range(3):
            assert person.call("Search", query="ferry")["path"] == "PATH_SLOW"
        assert memory.metric("backstory_memory_index_cache_bytes") < 2**20
        assert person.call("EraseUser")["messages"] > 750_000 and not person.search("ferry")
        eventually(lambda: not person.call("EraseUser")["pending"], timeout=600)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_reads_of_a_large_history_stay_right_beside_its_writes(person):
    person.append(*chatter(random.Random(0), 500))
    multiply_history(person.server.database_url, person.user_id, 320)
    eventually(lambda: person.sql("SELECT count(*) FROM jobs WHERE {mine}") == "0", timeout=600)
    person.warm()

    def write_and_read(number):
        text = f"The code of locker L{number} is {number * 7919}"
        person.append(text, thread_id=f"locker-{number}")
        reply = person.call("Search", query=f"locker L{number}", retrieval=CACHED)
        return reply["path"] == "PATH_FAST" and reply["hits"][0]["text"] == text

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_read, range(100, 220)))
