"""What happens to stored messages over time: tiers, retention, crashes and another embedder."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from backstory.errors import BackstoryError
from tests.harness import Service, eventually
from tests.memory.life import LONG_ANSWER
from tests.memory.person import Person, said

TURNS = [f"{n}: {LONG_ANSWER}" if n else "ok" for n in range(120)]
CODECS = "SELECT string_agg(codec::text, '' ORDER BY depth) FROM messages WHERE {mine}"


def test_bodies_age_through_the_tiers_and_read_the_same(person):
    person.append(*TURNS)
    person.await_jobs()
    assert person.sql(CODECS) == "0" + "2" * 19 + "1" * 90 + "0" * 10
    assert person.said() == TURNS


def test_tiers_deduplication_and_redaction_can_be_turned_off(user):
    off = {"storage_tiers": False, "deduplicate": False, "redaction": False}
    with Service("memory", **off) as memory:
        person = Person(memory, user)
        person.append(*TURNS, *[said("Ring (415) 555-0134")] * 2)
        person.await_jobs()
        assert set(person.sql(CODECS)) == {"0"}
        assert person.search("Ring", limit=2) == ["Ring (415) 555-0134"] * 2


def test_retention_has_a_dry_run_and_spares_the_pinned(person):
    old = said("I live in Leeds", "2020-01-01"), said("Keep this", "2020-01-01", pinned=True)
    person.tell(*old, "Said today")
    assert person.call("ApplyRetention", max_age_days=30, dry_run=True) == {"messages": 1}
    assert len(person.said()) == 3
    assert person.call("ApplyRetention", max_age_days=30) == {"messages": 1}
    assert person.said() == ["Keep this", "Said today"] and person.facts() == {}


def test_a_kill_in_mid_write_loses_no_acknowledged_message(user):
    with Service("memory", job_lease_seconds=1) as memory:
        person, acknowledged, killed = Person(memory, user), [], threading.Event()

        def write(lane):
            with suppress(BackstoryError, ValueError):
                while not killed.is_set():
                    text = f"I like dish{lane}x{len(acknowledged)}"
                    person.append(text, extract_facts=True)
                    acknowledged.append(text)

        with ThreadPoolExecutor() as pool:
            writers = pool.map(write, range(4))
            eventually(lambda: len(acknowledged) > 40, interval=0.001)
            memory.kill()
            killed.set()
            list(writers)
        memory.start()
        assert set(acknowledged) <= set(person.said())
        person.await_jobs()
        assert len(person.facts(page_size=1000)) == len(set(person.said()))


def test_another_embedder_and_language_reindex_while_search_goes_on(user):
    with Service("memory") as memory:
        person = Person(memory, user)
        person.append(
            said("Ich war gestern beim Zahnarzt", "2021-03-04"),
            said("Ich war heute beim Zahnarzt", "2021-07-20"),
            said("Wir haben zwei Häuser besichtigt"),
            said("Mein Hund schläft den ganzen Tag"),
            said("我对花生过敏"),
        )
        multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        memory.restart(language="german", embedding_model=multilingual)
        assert person.search("Hund")[0] == "Mein Hund schläft den ganzen Tag"
        eventually(lambda: memory.metric("backstory_memory_messages_reindexed_total") == 5)

        assert person.search("peanut allergy")[0] == "我对花生过敏"
        keywords = {"retrieval": {"hybrid": False}}
        assert person.search("Haus", **keywords)[0] == "Wir haben zwei Häuser besichtigt"
        assert "gestern" in person.search("Wo war ich am 3. März 2021?")[0]
        assert not person.call("Search", query="Hund")["degraded"]


def test_vectors_of_another_size_are_never_compared(person):
    person.append("My locker word is heron")
    stale = "model = 'other:3', recipe = 'other', embedding = '[1,2,3]', word_bits = '\\x01'"
    person.sql(f"UPDATE passages SET {stale} WHERE {{mine}}")
    for index_cache in (False, True):
        reply = person.call("Search", query="locker", retrieval={"index_cache": index_cache})
        assert len(reply["hits"]) == 1 and "wait to be embedded" in reply["degraded_reason"]
