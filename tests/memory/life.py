"""A user who has every kind of record."""

from tests.memory.person import said

LONG_ANSWER = "The harbour walk passes the old market, and the old market sells fresh figs. " * 4
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}


def live(person):
    person.tell(said("I live in Leeds", "2023-01-05"), "I like tea", thread_id="facts")
    person.tell(said("I moved to Porto", "2024-06-01"), "I like jazz", thread_id="facts")
    person.call("DeleteFact", type="preference", key="likes:jazz")
    person.call("PutFact", agent="shop", type="project", key="port", value="8081", pinned=True)
    person.note("First")
    person.note("# Ada\nCall her Captain")
    person.call("StoreContent", content="The linker failed. " * 900, content_type="text/x-log")

    *_, secret = person.append(
        said("Weather?", name="Ada", metadata={"app": [1, None]}, importance=0.5, source_id="s1"),
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "Sunny\u2028and 21 °C 🌞"},
        said("A photo", parts=[{"type": "image_url", "image_url": {"url": "x"}}], pinned=True),
        said("My locker word is heron"),
        agent="shop",
    )
    person.call("DeleteMessage", message_id=secret)

    _, answer = person.append("Name a colour", "Red", thread_id="branched")
    edit = {"role": "assistant", "content": "Blue"}
    person.append(edit, thread_id="branched", replaces_message_id=answer)

    turns = [text for n in range(60) for text in (f"Where to on day {n}?", f"{n}: {LONG_ANSWER}")]
    person.append(*turns, thread_id="long")
    person.await_jobs()


def everything(person):
    """All that the API shows of a user."""
    threads = person.call("ListThreads")["threads"]
    places = [{"agent": thread["agent"], "thread_id": thread["thread_id"]} for thread in threads]
    return {
        "threads": threads,
        "messages": [person.transcript(**place) for place in places],
        "branches": [person.call("ListBranches", **place) for place in places],
        "facts": person.call("ListFacts")["facts"],
        "homes": person.call("GetFactHistory", type="fact", key="home")["facts"],
        "notes": person.call("ListNotesVersions")["versions"],
    }
