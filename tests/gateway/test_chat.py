"""The chat turn, by gRPC and as JSON Lines."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory.errors import InvalidArgument, NotFound
from tests.gateway.talk import CHAT_ROUTE, WAIT_SECONDS, chat, contents, said, stored
from tests.harness import eventually
from tests.harness.scripted_model import CONTEXT_TOKENS, Stall

LOCKER = "My locker code word is heron"
ABOUT_LOCKER = "What is my locker code word?"


def test_a_turn_is_streamed_stored_and_shown_to_the_next(gateway, model, user):
    model.will(user, "Hello", " there.")
    first = chat(gateway, user, "Hi")
    chat(gateway, user, "Bye")

    assert first["text"] == "Hello there."
    assert first["finish"]["reason"] == "stop"
    messages = stored(gateway, user)
    assert [m["content"] for m in messages] == ["Hi", "Hello there.", "Bye", "Noted."]
    assert [m["id"] for m in messages[:2]] == [first["message_id"], first["finish"]["message_id"]]
    assert model.prompt(user)[1:] == [
        ("user", "Hi"),
        ("assistant", "Hello there."),
        ("user", "Bye"),
    ]


def test_the_message_is_stored_before_the_answer_starts(gateway, model, user):
    model.will(user, stall := Stall(), "Late.")
    request = {"user_id": user, "thread_id": "t", "text": "Hi"}
    with gateway.http.stream("POST", CHAT_ROUTE, json=request) as response:
        lines = map(json.loads, response.iter_lines())
        assert next(lines)["start"]["run_id"] == response.headers["x-request-id"]
        assert contents(gateway, user) == ["Hi"]
        stall.set()
        assert [next(iter(line)) for line in lines] == ["text", "finish"]


def test_turns_on_one_thread_keep_their_order(gateway, model, user):
    model.will(user, stall := Stall(), "First.")
    with ThreadPoolExecutor() as pool:
        turns = [pool.submit(chat, gateway, user, "One")]
        assert stall.reached.wait(WAIT_SECONDS)
        turns.append(pool.submit(chat, gateway, user, "Two"))
        eventually(lambda: gateway.metric("backstory_gateway_turns_active") == 2)
        stall.set()
        assert [turn.result()["text"] for turn in turns] == ["First.", "Noted."]
    assert contents(gateway, user) == ["One", "First.", "Two", "Noted."]


def test_concurrent_users_and_threads_never_mix(gateway, model, user):
    places = [(f"{user}-{n}", thread) for n in range(4) for thread in "ab"]

    def converse(place):
        for turn in range(2):
            chat(gateway, place[0], f"{place} {turn}", place[1])

    with ThreadPoolExecutor(len(places)) as pool:
        list(pool.map(converse, places))
    for place in places:
        assert contents(gateway, *place)[::2] == [f"{place} 0", f"{place} 1"]
        others = {other for other, _ in places} - {place[0]}
        assert not any(other in str(model.requests[place[0]]) for other in others)


@pytest.mark.parametrize(
    ("fields", "error", "named"),
    [
        ({"thread_id": ""}, InvalidArgument, "thread_id"),
        ({"user_id": ""}, InvalidArgument, "user_id"),
        ({"text": " "}, InvalidArgument, "empty"),
        ({"text": "a\0b"}, InvalidArgument, r"U\+0000"),
        ({"agent": "nobody"}, NotFound, "default.*stateless"),
    ],
)
def test_a_bad_request_is_refused_before_the_model(gateway, model, user, fields, error, named):
    with pytest.raises(error, match=named):
        gateway.call("Chat", **{"user_id": user, "thread_id": "t", "text": "Hi", **fields})
    assert not model.requests[user]
    assert not contents(gateway, user)


def test_a_stateless_agent_reads_and_stores_nothing(gateway, model, user):
    chat(gateway, user, LOCKER)
    chat(gateway, user, ABOUT_LOCKER, "", agent="stateless")
    assert model.prompt(user)[1:] == [("user", ABOUT_LOCKER)]
    assert len(gateway.call("ListThreads", user_id=user)["threads"]) == 1


@pytest.mark.parametrize(
    ("agent", "recalls"), [("default", True), ("amnesiac", False), ("insular", False)]
)
def test_a_preset_decides_what_is_recalled(gateway, model, user, agent, recalls):
    chat(gateway, user, LOCKER, "earlier")
    turn = chat(gateway, user, ABOUT_LOCKER, agent=agent)
    assert (LOCKER in turn["used_memories"]) == recalls
    assert ("heron" in str(model.prompt(user))) == recalls


def test_presets_can_share_one_memory(gateway, user):
    chat(gateway, user, "One")
    chat(gateway, user, "Two", agent="twin")
    assert contents(gateway, user)[::2] == ["One", "Two"]


def test_the_window_is_bounded(gateway, user):
    history = said(*(f"This is message number {n}." for n in range(20)))
    gateway.call("AppendMessages", user_id=user, agent="narrow", thread_id="t", messages=history)
    context = chat(gateway, user, "Hi", agent="narrow")["report"]
    assert 0 < context["usage"]["window"] <= 60
    assert context["messages_left_out"] > 0


def test_a_turn_reports_the_summary_that_it_is_first_to_use(gateway, user):
    texts = [f"On day {n} we walked the coast path as far as lighthouse {n}." for n in range(16)]
    turns = [chat(gateway, user, text, agent="folding") for text in texts]
    assert not turns[0]["compressed_this_turn"]
    assert any(turn["compressed_this_turn"] and turn["summary_excerpt"] for turn in turns)


def test_a_preset_sets_the_model_the_sampling_and_the_room_for_the_answer(gateway, model, user):
    turn = chat(gateway, user, "Hi", agent="tuned")
    (request,) = model.requests[user]
    sampling = request.sampling
    assert (request.model, request.shared_prompt) == ("large", "You are tuned.")
    assert (sampling.temperature, sampling.top_k, sampling.stop) == (0.5, 7, ["END"])
    assert turn["report"]["usage"]["budget"] == CONTEXT_TOKENS - sampling.max_tokens == 4000
    assert turn["path"] == "PATH_SLOW"


@pytest.mark.parametrize(("agent", "kept"), [("default", False), ("verbatim", True)])
def test_a_preset_decides_what_is_redacted(gateway, model, user, agent, kept):
    text = "Ring me on (415) 555-0134"
    turn = chat(gateway, user, text, agent=agent)
    assert model.prompt(user)[-1] == ("user", text)
    assert contents(gateway, user, agent=agent)[0] == text
    assert bool(gateway.call("Search", user_id=user, query="0134", min_score=0.1)["hits"]) == kept
    # A sealed number is not lost, so it isn't counted.
    assert turn["redacted"] == {}


def test_facts_are_extracted_after_the_reply_unless_the_preset_says_no(gateway, user):
    chat(gateway, user, "I am allergic to peanuts.", agent="verbatim")
    chat(gateway, user, "I live in Leeds.")
    facts = eventually(lambda: gateway.call("ListFacts", user_id=user)["facts"])
    assert [fact["value"] for fact in facts] == ["Leeds"]


def test_an_overflow_is_met_with_a_smaller_context(gateway, model, user):
    history = said(*(f"This is message number {n}." for n in range(40)))
    gateway.call("AppendMessages", user_id=user, thread_id="t", messages=history)
    model.will(user, InvalidArgument("CONTEXT_OVERFLOW", "too long", excess_tokens=100))

    assert chat(gateway, user, "Hi")["text"] == "Noted."
    first, second = model.requests[user]
    assert 2 < len(second.messages) < len(first.messages)
    assert second.messages[-2].content == history[-1]["content"]
    assert contents(gateway, user)[40:] == ["Hi", "Noted."]


def test_a_message_is_archived_once_with_or_without_its_turn(gateway, model, user):
    for _ in range(2):
        archived = chat(gateway, user, "Unsent", request_id="a", archive_only=True)
    assert not model.requests[user]
    chat(gateway, user, "Sent", request_id="b")
    chat(gateway, user, "Sent", request_id="b", archive_only=True)
    assert contents(gateway, user) == ["Unsent", "Sent", "Noted."]
    assert archived["message_id"] == stored(gateway, user)[0]["id"]


def test_auto_starts_a_thread_that_can_be_continued(gateway, user):
    first, other = (chat(gateway, user, "Hi", "auto")["thread_id"] for _ in range(2))
    chat(gateway, user, "Again", first)
    assert first != other
    assert contents(gateway, user, first)[::2] == ["Hi", "Again"]


def test_a_turn_is_logged_without_its_text(gateway, user):
    earlier = chat(gateway, user, LOCKER, "earlier")
    turn = chat(gateway, user, ABOUT_LOCKER)

    def logged():
        return [json.loads(line) for line in gateway.logs().splitlines() if turn["run_id"] in line]

    (line,) = eventually(logged)
    expected = {"agent": "default", "thread_id": "t", "tokens_in": 10, "tokens_out": 2}
    assert expected.items() <= line.items()
    assert earlier["message_id"] in line["recalled"]
    assert line["truncated"] is False
    assert "latency_ms" in line
    assert "heron" not in gateway.logs() + gateway.http.get("/metrics").text


def test_a_message_is_edited_and_its_answer_made_again(gateway, model, user):
    for answer in ("One.", "Apples.", "Pears.", "Leeks."):
        model.will(user, answer)
    chat(gateway, user, "Count.")
    asked = chat(gateway, user, "Name a fruit.")["message_id"]

    assert chat(gateway, user, "Name a fruit.", replaces_message_id=asked)["message_id"] == asked
    assert "Apples." not in str(model.prompt(user))
    assert contents(gateway, user) == ["Count.", "One.", "Name a fruit.", "Pears."]

    edit = {"text": "Name a vegetable.", "replaces_message_id": asked, "request_id": "edit"}
    chat(gateway, user, **edit)
    assert "fruit" not in str(model.prompt(user))
    chat(gateway, user, **edit, archive_only=True)
    assert contents(gateway, user) == ["Count.", "One.", "Name a vegetable.", "Leeks."]
    branches = gateway.call("ListBranches", user_id=user, thread_id="t")["branches"]
    assert [branch["preview"] for branch in branches] == ["Apples.", "Pears.", "Leeks."]

    with pytest.raises(NotFound):
        chat(gateway, user, "Elsewhere.", thread_id="other", replaces_message_id=asked)
