"""A turn that is sent again is stored once, and one that is said again is stored twice."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import openai
import pytest

from backstory.errors import ResourceExhausted, Unavailable
from tests.gateway.talk import CHAT_ROUTE, ROUTES, WAIT_SECONDS, ask, contents, said, stored
from tests.harness import Service, eventually, run_sql
from tests.harness.scripted_model import Stall

FIRST_RETRY = {"x-stainless-retry-count": "1"}
QUESTION = "Which museums open on Mondays?"


@pytest.mark.parametrize("removal", [("EraseUser", {}), ("DeleteThread", {"thread_id": "t"})])
def test_an_sdk_brings_back_nothing_removed_mid_turn(gateway, client, model, user, removal):
    model.will(user, "Half", stall := Stall())
    retrying = client.with_options(max_retries=2)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, retrying, "completions", user, "My secret", thread_id="t")
        assert stall.reached.wait(WAIT_SECONDS)
        gateway.call(removal[0], user_id=user, **removal[1])
        stall.set()
        with pytest.raises(openai.NotFoundError):
            asking.result()
    assert gateway.call("ListThreads", user_id=user)["threads"] == []


@pytest.mark.parametrize("history", [(), ("My secret", "Noted.")])
def test_an_erase_between_two_tries_of_an_sdk_holds(gateway, client, model, user, history):
    request = {"model": "default", "user": user, "extra_body": {"thread_id": "t"}}
    send = partial(client.chat.completions.create, **request, messages=said(*history, "Hello?"))
    model.will(user, Unavailable("UPSTREAM_DOWN", "the model is away"))
    with pytest.raises(openai.InternalServerError):
        send()
    gateway.call("EraseUser", user_id=user)
    with pytest.raises(openai.NotFoundError):
        send(extra_headers=FIRST_RETRY)
    assert gateway.call("ListThreads", user_id=user)["threads"] == []
    # A turn that begins after the erase is stored, and can be retried.
    for headers in (None, FIRST_RETRY):
        send(messages=said(*history, "Anew"), extra_headers=headers)
    assert contents(gateway, user) == [*history, "Anew", "Noted."]


@pytest.mark.parametrize("headers", [None, {"Idempotency-Key": "k1"}])
def test_a_plain_client_that_resends_after_failures_stores_once(
    gateway, client, model, user, headers
):
    for _ in range(2):
        model.will(user, Unavailable("UPSTREAM_DOWN", "the model is away"))
        with pytest.raises(openai.APIStatusError):
            ask(client, "completions", user, "Hello?", headers=headers, thread_id="t")
    ask(client, "completions", user, "Hello?", headers=headers, thread_id="t")
    assert contents(gateway, user) == ["Hello?", "Noted."]


@pytest.mark.parametrize("route", ROUTES)
def test_an_answered_idempotency_key_gets_the_same_answer(gateway, client, model, user, route):
    model.will(user, "Once.")
    key = {"Idempotency-Key": "k1"}
    first, again = (ask(client, route, user, "Hello?", headers=key, thread_id="t") for _ in "12")
    assert "Once." in again.model_dump_json() and len(model.requests[user]) == 1
    assert route == "completions" or again.id == first.id
    assert contents(gateway, user) == ["Hello?", "Once."]


def test_a_repeated_message_that_meets_a_rate_limit_is_a_turn_of_its_own(
    gateway, client, model, user
):
    model.will(user, "One.")
    model.will(user, ResourceExhausted("UPSTREAM_BUSY", "slow down", retry_after=0))
    model.will(user, "Two.")
    for _ in range(2):
        ask(client.with_options(max_retries=2), "completions", user, "continue", thread_id="t")
    assert contents(gateway, user) == ["continue", "One.", "continue", "Two."]


@pytest.mark.parametrize("headers", [None, {"Idempotency-Key": "k1"}, FIRST_RETRY])
def test_a_failed_turn_that_another_has_overtaken_is_stored_once(
    gateway, client, model, user, headers
):
    model.will(user, "Fe", Unavailable("UPSTREAM_DOWN", "the model is away"))
    with pytest.raises(openai.APIStatusError):
        ask(client, "completions", user, QUESTION, headers=headers, thread_id="t")
    ask(client, "completions", user, "From my phone", thread_id="t")
    model.will(user, "The Louvre.")
    reply = ask(client, "completions", user, QUESTION, headers=headers, thread_id="t")
    assert contents(gateway, user) == [QUESTION, "Fe", "From my phone", "Noted."]
    hits = gateway.call("Search", user_id=user, query="Louvre")["hits"]
    assert reply.message_id in [hit["message_id"] for hit in hits]
    gateway.call("SwitchBranch", user_id=user, thread_id="t", head_message_id=reply.message_id)
    assert contents(gateway, user) == [QUESTION, "The Louvre."]


@pytest.mark.parametrize(
    ("headers", "minutes", "copies"), [(FIRST_RETRY, 0, 1), (FIRST_RETRY, 10, 2), (None, 0, 2)]
)
def test_an_answered_turn_that_was_overtaken_is_only_taken_for_a_prompt_retry(
    gateway, memory, client, user, headers, minutes, copies
):
    for text in (QUESTION, "From my phone"):
        ask(client, "completions", user, text, thread_id="t")
    earlier = f"created_at = created_at - interval '{minutes} minutes'"
    run_sql(
        f"UPDATE backstory.messages SET {earlier} WHERE user_id = '{user}'", memory.database_url
    )
    ask(client, "completions", user, QUESTION, headers=headers, thread_id="t")
    texts = contents(gateway, user)
    assert texts[:4] == [QUESTION, "Noted.", "From my phone", "Noted."]
    assert texts.count(QUESTION) == copies


@pytest.mark.parametrize("is_its_own", [False, True])
def test_a_refusal_of_another_request_or_try_does_not_double_a_turn_whose_reply_was_lost(
    gateway, client, model, user, is_its_own
):
    def send(text, retries):
        count = {"x-stainless-retry-count": str(retries)}
        ask(client, "completions", user, text, headers=count, thread_id="t")

    model.will(user, Unavailable("UPSTREAM_DOWN", "the model is away"))
    with pytest.raises(openai.APIStatusError):
        send("One" if is_its_own else "Two", 0)
    for retries in (1, 2) if is_its_own else (0, 1):
        send("One", retries)
    assert contents(gateway, user).count("One") == 1


def test_open_webuis_temporary_chat_is_not_stored(gateway, client, user):
    ask(client, "completions", user, "A secret", headers={"X-OpenWebUI-Chat-Id": "local:abc"})
    assert gateway.call("ListThreads", user_id=user)["threads"] == []


def test_a_killed_gateway_loses_only_the_end_of_an_answer(gateway, peers, memory, model, user):
    model.will(user, "Half", Stall())
    request = {"user_id": user, "thread_id": "t", "text": "Hi"}
    saved = f"SELECT 1 FROM backstory.leases WHERE user_id = '{user}' AND so_far IS NOT NULL"
    with Service("gateway", **peers) as doomed:
        with doomed.http.stream("POST", CHAT_ROUTE, json=request):
            eventually(lambda: run_sql(saved, memory.database_url))
            doomed.kill()
        (answer,) = eventually(lambda: stored(gateway, user)[1:])
    assert (answer["content"], answer["interrupted"]) == ("Half", True)
