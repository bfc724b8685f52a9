"""Turns that are cancelled, time out, fail, or meet a shutdown."""

import asyncio
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import httpx
import openai
import psutil
import pytest

from backstory.errors import DeadlineExceeded, FailedPrecondition, Unavailable
from backstory.serving.call import Call
from backstory.v1.chat_pb2 import ChatRequest
from backstory.v1.chat_pb2_grpc import ChatServiceStub
from backstory_gateway.access.credentials import CredentialSettings
from backstory_gateway.access.limits import Limits
from backstory_gateway.gateway import Gateway
from backstory_gateway.settings import GatewaySettings
from tests.gateway.talk import CHAT_ROUTE, WAIT_SECONDS, chat, contents, openai_client, said, stored
from tests.harness import Service, TcpProxy, eventually
from tests.harness.scripted_model import Stall


def assert_kept_and_marked(server, user, **fields):
    answer = eventually(lambda: stored(server, user, **fields)[1:])
    assert [(m["content"], m["interrupted"]) for m in answer] == [("Half", True)]


def leave_grpc(gateway, user, stall):
    stream = ChatServiceStub(gateway.channel).Chat(
        ChatRequest(user_id=user, thread_id="t", text="Hi")
    )
    next(event for event in stream if event.text)
    assert stall.reached.wait(WAIT_SECONDS)
    stream.cancel()


def leave_json_lines(gateway, user, stall):
    request = {"user_id": user, "thread_id": "t", "text": "Hi"}
    with gateway.http.stream("POST", CHAT_ROUTE, json=request) as response:
        lines = response.iter_lines()
        next(line for line in lines if "Half" in line)
        assert stall.reached.wait(WAIT_SECONDS)


def leave_openai(gateway, user, stall):
    with (
        openai_client(gateway) as client,
        client.chat.completions.create(
            model="default",
            messages=said("Hi"),
            stream=True,
            user=user,
            metadata={"thread_id": "t"},
        ) as stream,
    ):
        next(chunk for chunk in stream if chunk.choices[0].delta.content)
        assert stall.reached.wait(WAIT_SECONDS)


@pytest.mark.parametrize("leave", [leave_grpc, leave_json_lines, leave_openai])
def test_a_client_that_leaves_stops_the_model_and_frees_the_thread(gateway, model, user, leave):
    model.will(user, "Half", stall := Stall())
    leave(gateway, user, stall)
    assert stall.abandoned.wait(WAIT_SECONDS)
    assert_kept_and_marked(gateway, user)
    assert chat(gateway, user, "Go on")["text"] == "Noted."
    eventually(lambda: gateway.metric("backstory_gateway_turns_active") == 0)


async def test_a_client_that_leaves_an_unstreamed_completion_stops_the_model(gateway, model, user):
    model.will(user, stall := Stall())
    request = {"messages": said("Hi"), "user_id": user, "thread_id": "t"}
    async with httpx.AsyncClient(base_url=gateway.http_url, timeout=None, trust_env=False) as http:
        waiting = asyncio.create_task(http.post("/v1/chat/completions", json=request))
        assert await asyncio.to_thread(stall.reached.wait, WAIT_SECONDS)
        waiting.cancel()
        await asyncio.wait([waiting])
    assert await asyncio.to_thread(stall.abandoned.wait, WAIT_SECONDS)


def test_a_presets_timeout_ends_the_turn(gateway, model, user):
    model.will(user, Stall())
    with pytest.raises(DeadlineExceeded):
        chat(gateway, user, "Hi", agent="hasty")
    eventually(lambda: gateway.metric("backstory_gateway_turns_total", outcome="timeout"))


def test_a_failure_in_mid_answer_is_the_last_line(gateway, model, user):
    model.will(user, "Half", Unavailable("MODEL_GONE", "the model went away"))
    response = gateway.http.post(CHAT_ROUTE, json={"user_id": user, "thread_id": "t", "text": "Hi"})
    assert json.loads(response.text.splitlines()[-1])["error"]["reason"] == "MODEL_GONE"
    assert_kept_and_marked(gateway, user)


def test_a_failure_in_mid_answer_reaches_an_openai_client(client, model, user):
    model.will(user, "Half", Unavailable("MODEL_GONE", "the model went away"))
    stream = client.chat.completions.create(
        model="guessing", messages=said("Hi"), user=user, stream=True
    )
    with pytest.raises(openai.APIError, match="went away"):
        list(stream)


async def test_cancelled_and_timed_out_turns_leave_no_task_behind(peers, model, memory, user):
    service = Gateway(GatewaySettings(**peers), CredentialSettings(), Limits()).chat

    async def run(thread_id, call, heard):
        request = ChatRequest(user_id=user, thread_id=thread_id, text="Hi")
        async with aclosing(service.Chat(request, call)) as events:
            async for event in events:
                if event.text:
                    heard.set()

    # The first turn starts the tasks that watch the replicas, which are meant to stay.
    model.will(user, "Hello")
    await run("first", Call(), asyncio.Event())
    before = asyncio.all_tasks()

    # Each of these is cancelled a little later in its turn than the one before.
    for step in range(20):
        model.will(user, "Half", Stall())
        turn = asyncio.create_task(run(f"early-{step}", Call(), asyncio.Event()))
        await asyncio.wait([turn], timeout=step * 0.002)
        turn.cancel()
        await asyncio.wait([turn])

    model.will(user, "Half", Stall())
    with pytest.raises(DeadlineExceeded):
        await run("late", Call(deadline=asyncio.get_running_loop().time() + 2), asyncio.Event())

    model.will(user, "Half", Stall())
    turn = asyncio.create_task(run("t", Call(), heard := asyncio.Event()))
    await asyncio.wait_for(heard.wait(), WAIT_SECONDS)
    while not turn.done():
        turn.cancel()
        await asyncio.sleep(0)

    if left := asyncio.all_tasks() - before:
        await asyncio.wait(left, timeout=WAIT_SECONDS)
    assert asyncio.all_tasks() == before
    assert_kept_and_marked(memory, user)


def test_an_answer_is_stored_after_a_break_and_a_shutdown_lets_streams_finish(
    peers, memory, model, user
):
    with (
        TcpProxy(memory.address) as link,
        Service("gateway", **peers | {"memory_address": link.address}, drain_seconds=90) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        model.will(user, "Whole", stall := Stall())
        turn = pool.submit(chat, gateway, user, "Hi")
        assert stall.reached.wait(WAIT_SECONDS)
        link.cut()
        stall.set()
        assert gateway.http.get("/readyz").json()["parts"]["memory"] == "unavailable"
        assert gateway.http.get("/livez").status_code == 200
        link.restore()
        assert turn.result()["finish"]["message_id"] == stored(memory, user)[1]["id"]

        stalls = [Stall(), Stall()]
        for stall in stalls:
            model.will(user, "Before", stall, " and after")
        request = {"user_id": user, "thread_id": "http", "text": "Hi"}
        by_http = pool.submit(gateway.http.post, CHAT_ROUTE, json=request)
        by_grpc = pool.submit(chat, gateway, user, "Hi", "grpc")
        assert all(stall.reached.wait(WAIT_SECONDS) for stall in stalls)
        psutil.Process(gateway.pid).send_signal(signal.SIGTERM)
        eventually(lambda: not gateway.is_ready())
        for stall in stalls:
            stall.set()
        assert "finish" in by_http.result().text
        assert by_grpc.result()["text"] == "Before and after"
        eventually(lambda: not gateway.running)
        assert gateway.stop() == 0
    for thread_id in ("http", "grpc"):
        assert contents(memory, user, thread_id) == ["Hi", "Before and after"]


def test_an_answer_that_outlasts_the_drain_is_kept_and_marked(peers, memory, model, user):
    model.will(user, "Half", Stall())
    request = {"user_id": user, "thread_id": "t", "text": "Hi"}
    with (
        Service("gateway", **peers, drain_seconds=0) as gateway,
        gateway.http.stream("POST", CHAT_ROUTE, json=request) as response,
    ):
        lines = response.iter_lines()
        next(line for line in lines if "Half" in line)
        assert gateway.stop() == 0
    assert_kept_and_marked(memory, user)


def test_without_a_model_memory_is_served_and_chat_stores_nothing(memory, model, user):
    with (
        TcpProxy(model.address) as link,
        Service("gateway", memory_address=memory.address) as gateway,
    ):
        assert gateway.http.get("/health").json()["parts"]["inference"] == "off"
        assert not gateway.call("ListAgents")["has_model"]
        with pytest.raises(FailedPrecondition, match="no model"):
            chat(gateway, user, "Hi")

        link.cut()
        gateway.restart(inference_address=link.address)
        health = gateway.http.get("/health")
        assert (health.status_code, health.json()["parts"]["inference"]) == (503, "unavailable")
        with pytest.raises(Unavailable, match="inference"):
            chat(gateway, user, "Hi")
        assert not contents(gateway, user)
