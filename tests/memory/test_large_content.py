import pytest

from backstory.errors import InvalidArgument, NotFound
from tests.memory.person import text_of

LINES = [f"Step {n} of the build went as it should, and took a little while." for n in range(160)]
LINES[111] = "The linker failed on the symbol frobnicate_widget."
LOG = "\n\n".join(LINES)


def test_a_large_message_is_stored_whole_and_shown_as_a_reference(person):
    key, _ = person.append(LOG, "I see")
    assert person.said()[0] == LOG
    context = person.context("Thanks", thread_id="main", token_budget=20_000)
    assert context["messages"][0]["content"].startswith(f"[MemoryRef: {key} - ")


def test_a_large_new_turn_is_whole_if_it_fits(person):
    assert text_of(person.begin(LOG, context={"token_budget": 20_000})["context"]) == LOG


def test_a_large_new_turn_that_cannot_fit_is_a_reference_at_once(person):
    begun = person.begin(LOG + "\n\nWhy did the linker fail?", context={"token_budget": 600})
    context = begun["context"]
    assert f"[MemoryRef: {begun['message_ids'][0]}" in text_of(context)
    assert "frobnicate_widget" in text_of(context)
    assert "Why did the linker fail?" in text_of(context)
    assert context["truncated"] and context["token_count"] <= 600


def test_asking_about_a_reference_brings_its_relevant_part(person):
    person.append(LOG, "I see")
    context = person.context("Which symbol did the linker fail on?", thread_id="main")
    assert "frobnicate_widget" in text_of(context)


def test_naming_a_reference_expands_it_even_without_recall(person):
    stored = person.call("StoreContent", content=LOG)
    question = f"In {stored['reference']}, why did the linker fail?"
    context = person.context(question, token_budget=500, recall={"max_tokens": 0})
    assert "frobnicate_widget" in text_of(context) and context["token_count"] <= 500


def test_stored_content_is_fetched_searched_and_deleted_by_its_key(person):
    about = {"content_type": "text/x-log", "metadata": {"job": "7"}}
    key = person.call("StoreContent", content=LOG, **about)["key"]
    part = person.call("FetchContent", key=key, offset=5, length=20)
    assert part == {"content": LOG[5:25], "total_length": len(LOG), **about}
    hit = person.hits("frobnicate_widget")[0]
    assert (hit["message_id"], hit["thread_id"]) == (key, "")
    assert person.call("ListThreads")["threads"] == []
    person.call("DeleteMessage", message_id=key)
    with pytest.raises(NotFound):
        person.call("FetchContent", key=key)


def test_a_large_write_is_checked_and_redacted_like_a_small_one(person, memory):
    name = "backstory_memory_redactions_total"
    text = f"{LOG * 8} Call 415-555-0134 about SSN 219-09-9999."
    before = memory.metric(name, kind="ssns")
    with pytest.raises(InvalidArgument, match=r"messages\[1\].role"):
        person.append(text, {"role": "robot"})
    person.append(text)
    assert person.search("call")[0].endswith("Call 415-555-0134 about SSN [REDACTED_SSN].")
    assert memory.metric(name, kind="ssns") == before + 1
    person.call("EraseUser")
