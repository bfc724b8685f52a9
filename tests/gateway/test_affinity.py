"""Each user's calls go to one replica, and to the next when that one is down or full."""

import asyncio
import socket
from collections import Counter
from contextlib import aclosing

import pytest

from backstory.errors import ResourceExhausted, Unavailable
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.serving.settings import ServerSettings
from backstory.v1 import inference_pb2
from tests.gateway.talk import chat
from tests.harness import Service
from tests.harness.scripted_model import ScriptedModel, Stall

INFERENCE = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"]
USERS = [f"user-{number}" for number in range(60)]
FULL = ResourceExhausted("OVERLOADED", "the model is busy")


@pytest.fixture
def models():
    started = [ScriptedModel() for _ in range(3)]
    yield started
    for model in started:
        model.stop()


def listing(servers):
    return "ipv4:" + ",".join(server.address for server in servers)


def peer_at(address):
    return Peer("inference", address, ServerSettings(), INFERENCE)


async def served_by(peer, models, user):
    """The models that were asked."""
    before = [len(model.requests[user]) for model in models]
    request = inference_pb2.GenerateRequest(user_id=user)
    async with aclosing(
        peer.stream("Generate", request, inference_pb2.GenerateResponse, Call())
    ) as events:
        assert "".join([event.text async for event in events]) == "Noted."
    return [at for at, model in enumerate(models) if len(model.requests[user]) > before[at]]


async def homes(peer, models):
    return {user: (await served_by(peer, models, user))[0] for user in USERS}


async def test_gateways_agree_and_a_lost_replica_moves_only_its_users(models):
    one, another = peer_at(listing(models)), peer_at(listing(reversed(models)))
    before = await homes(one, models)
    assert await homes(another, models) == before
    assert min(Counter(before.values())[at] for at in range(3)) >= 4

    models[0].stop()
    await asyncio.sleep(0.1)
    after = await homes(one, models)
    assert {user for user in USERS if after[user] != before[user]} == {
        user for user in USERS if before[user] == 0
    }
    assert await one.is_serving()
    await asyncio.gather(one.close(), another.close())


async def test_a_full_replica_passes_the_call_on_unless_it_has_begun_to_answer(models):
    peer = peer_at(listing(models))
    (home,) = await served_by(peer, models, "ada")
    models[home].will("ada", FULL)
    assert len(await served_by(peer, models, "ada")) == 2
    assert await served_by(peer, models, "ada") == [home]

    models[home].will("ada", "Half an", FULL)
    with pytest.raises(ResourceExhausted):
        await served_by(peer, models, "ada")
    for model in models:
        model.will("ada", FULL)
    with pytest.raises(ResourceExhausted):
        await served_by(peer, models, "ada")
    await peer.close()


async def test_replicas_follow_dns_and_one_that_leaves_finishes_its_calls(models, monkeypatch):
    named, asked = [], asyncio.Queue()

    async def look_up(host, port, **_):
        asked.put_nowait(host)
        if not named:
            raise socket.gaierror
        places = [model.address.split(":") for model in named]
        return [(socket.AF_INET, 0, 0, "", (ip, int(port))) for ip, port in places]

    async def name(*chosen):
        named[:] = chosen
        while not asked.empty():
            asked.get_nowait()
        assert await asked.get() == "inference.test"

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", look_up)
    peer = peer_at("dns:///inference.test:50051")
    with pytest.raises(Unavailable, match="DNS"):
        await served_by(peer, models, "ada")
    named[:] = models[:2]
    before = await homes(peer, models)
    await name(*models)
    after = await homes(peer, models)
    assert {after[user] for user in USERS if after[user] != before[user]} == {2}

    mover, stall = next(user for user in USERS if after[user] == 2), Stall()
    models[2].will(mover, stall, "Noted.")
    running = asyncio.create_task(served_by(peer, models, mover))
    await asyncio.to_thread(stall.reached.wait)
    await name(*models[:2])
    await name()
    stall.set()
    assert await running == [2]
    assert await homes(peer, models) == before
    await peer.close()


def test_a_users_turns_and_reads_share_a_memory_replica(memory, models, user):
    with Service("memory", database_url=memory.database_url) as other:
        replicas, counter = (memory, other), "backstory_memory_rpcs_total"
        peers = {"memory_address": listing(replicas), "inference_address": listing(models)}
        with Service("gateway", **peers) as gateway:
            before = [replica.metric(counter) for replica in replicas]
            for turn in range(4):
                chat(gateway, user, f"Locker {turn} is mine")
                assert gateway.call("Search", user_id=user, query="locker")["hits"]
            after = [replica.metric(counter) for replica in replicas]
    assert sum(now > then for now, then in zip(after, before, strict=True)) == 1
    assert sum(bool(model.requests[user]) for model in models) == 1
