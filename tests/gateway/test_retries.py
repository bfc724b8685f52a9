"""A turn that is sent again is stored once, and one that is said again is stored twice."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from backstory.errors import ResourceExhausted, Unavailable
from tests.gateway.talk import CHAT_ROUTE, ROUTES, WAIT_SECONDS, ask, contents, stored
from tests.harness import Service, eventually, run_sql
from tests.harness.scripted_model import Stall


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
