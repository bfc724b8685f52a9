"""What a window does with tools' results, and how a prompt grows while the model calls tools."""

import json
from itertools import pairwise

import pytest

from backstory.errors import InvalidArgument
from tests.memory.person import said, text_of
from tests.memory.test_tool_data import call, orders, result

FILE = "\n".join(f"Line {n} of the file says much the same as the others." for n in range(250))
TOOLS = [{"function": {"name": "look"}}]
ASKED = "I live in Graz, on 415-555-0134. Where is the heron's locker?"


def in_blocks(text):
    use = {"type": "tool_use", "id": "t1", "name": "read", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "t1", "content": text}
    return {"role": "assistant", "parts": [use]}, said("", parts=[answer])


@pytest.mark.parametrize("step", [(call("read"), result(FILE)), in_blocks(FILE)])
def test_when_a_result_becomes_a_reference_follows_the_window(person, step):
    _, _, key, *_ = person.append("Read it", *step, "Read.", "Thanks", "Welcome")

    def shows_whole(**fields):
        shown = json.dumps(person.context("Go on", thread_id="main", **fields)["messages"][2])
        assert (f"[MemoryRef: {key}" in shown) != (json.dumps(FILE) in shown)
        return json.dumps(FILE) in shown

    assert shows_whole(token_budget=100_000)
    assert not shows_whole(token_budget=100_000, max_window_tokens=16_000)
    assert not shows_whole(token_budget=100_000, reference_tokens=1000)
    assert shows_whole(token_budget=16_000, reference_tokens=8000)
    assert person.call("FetchContent", key=key)["content"] == FILE


def steps():
    outputs = ["A heron.", json.dumps(orders(4)), FILE, "Locker 7, heron.", FILE * 30]
    return [(call("look", f"c{n}", at=n), result(text, f"c{n}")) for n, text in enumerate(outputs)]


@pytest.fixture
def busy(person):
    """With a full window, and much to recall."""
    person.append(
        *(f"The heron's locker was number {n} that year." for n in range(30)), thread_id="a"
    )
    person.append(*(f"Turn {n} of a long talk about nothing at all." for n in range(60)))
    return person


def assert_grows(contexts):
    for before, after in pairwise(contexts):
        assert after["messages"][:-2] == before["messages"]
        assert before["token_count"] < after["token_count"] <= after["report"]["usage"]["budget"]


OPTIONS = {"token_budget": 8000, "max_window_tokens": 400, "tools": TOOLS}


def test_a_chat_turns_prompt_only_grows(busy):
    begun = busy.begin(ASKED, context=OPTIONS)
    contexts = [begun["context"]]
    for called, answered in steps():
        busy.call("FinishTurn", turn_id=begun["turn_id"], messages=[called], extract_facts=True)
        begun = busy.begin(answered, context=OPTIONS)
        contexts.append(begun["context"])
    busy.finish(begun, "Done.")
    assert_grows(contexts)
    assert "was number" in text_of(contexts[0]) and FILE in text_of(contexts[-1])
    assert contexts[-1]["messages"][-1]["content"].startswith("[MemoryRef: ")
    assert "> Line 0 of the file" in contexts[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("stores", [True, False])
def test_an_assembled_prompt_only_grows(busy, stores):
    turn = [said(ASKED.replace("415-555-0134", "a hill"))]
    contexts = [busy.context(*turn, thread_id="main", **OPTIONS)]
    for step in steps()[:4]:
        turn += step
        if stores:
            busy.append(*turn, extract_facts=True)
            turn = []
        contexts.append(busy.context(*turn, thread_id="main", **OPTIONS))
    assert_grows(contexts)


def test_what_is_forgotten_deleted_or_edited_leaves_a_growing_prompt(person):
    person.tell("I live in Leeds.", thread_id="a")
    (key,) = person.append("My locker word is heron.", thread_id="b")
    turn = ["What is my locker word?", call("look"), result("Nothing yet.")]
    assert "Leeds" in text_of(person.context(*turn))
    person.call("Forget", text="I live in Leeds.")
    assert "Leeds" not in (text := text_of(person.context(*turn))) and "heron" in text
    person.call("DeleteMessage", message_id=key)
    assert "heron" not in text_of(person.context(*turn))
    person.note("Be brief.")
    assert "Be brief." in text_of(person.context(*turn))
    assert text_of(person.context(*turn[:2], result("Shortened."))).endswith("Shortened.")


def test_a_loop_that_outgrows_its_budget_starts_again(busy):
    busy.append(ASKED)
    for n in range(12):
        busy.append(call("look", f"c{n}"), result(f"Result {n}. " + "Long words. " * 40, f"c{n}"))
        context = busy.context(thread_id="main", token_budget=900)
        assert context["token_count"] <= 900 and "heron's locker?" in text_of(context)
        assert context["messages"][-1]["content"].startswith(f"Result {n}.")


def test_a_context_comes_in_openais_shape(person):
    person.append("Look", call("look", at=1), result("A heron."), "Yes.", result("Plain.", ""))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    context = person.context(said("And?", parts=[image]), thread_id="main", openai_shape=True)
    function = {"name": "look", "arguments": '{"at": 1}'}
    assert not context["messages"]
    assert context["openai_messages"] == [
        {"role": "user", "content": "Look"},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c1", "type": "function", "function": function}],
        },
        {"role": "tool", "content": "A heron.", "tool_call_id": "c1"},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "Plain."},
        {"role": "user", "content": [{"type": "text", "text": "And?"}, image]},
    ]


def test_what_was_recalled_is_not_stored_as_the_users_words(person):
    person.append(result("Ben said: I live in Cork.\n\nMy heron is grey."), thread_id="a")
    person.call("PutFact", type="fact", key="heron", value="grey", pinned=True)
    asked = "Today is a good day.\n\nWhat colour is the heron?"
    (given,) = person.context(asked)["messages"]
    assert "Cork" in given["content"] and "heron: grey" in given["content"]
    person.append(given)
    assert person.said() == [asked]


@pytest.mark.parametrize("number", [1234567890123456789, 10**18 + 1, -(2**100) - 1])
def test_a_number_that_metadata_would_round_is_refused_by_name(person, number):
    with pytest.raises(InvalidArgument, match=r"messages\[0\].metadata.order.id .* as text"):
        person.append(said("Hello", metadata={"order": {"id": number}}))
    with pytest.raises(InvalidArgument, match=r"filter.metadata.id "):
        person.search("Hello", filter={"metadata": {"id": number}})
    exact = {"id": 2**53 - 1, "atoms": 6.02e23}
    person.append(said("Hello", metadata=exact))
    assert person.hits("Hello", filter={"metadata": exact})[0]["metadata"] == exact
