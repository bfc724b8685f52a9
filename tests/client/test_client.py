import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory import AsyncClient, BufferedWriter, Client
from backstory.errors import DeadlineExceeded, InvalidArgument, NotFound, Unavailable
from tests.harness import TcpProxy, eventually

HERON = {"role": "user", "content": "My locker code word is heron"}
QUESTION = [{"role": "user", "content": "What is my locker code word?"}]


@pytest.fixture(params=["address", "http_url"])
def url(request, stack):
    return getattr(stack, request.param)


def said(client, user, thread="t"):
    return [message.content for message in client.messages(user, thread)]


def test_every_method_by_grpc_and_by_json(url, user):
    with Client(url) as client:
        (message_id,) = client.append(user, "t", [HERON])
        context = client.context(user, "new", QUESTION, token_budget=200)
        assert "heron" in context.messages[-1]["content"] and context.token_count <= 200
        assert [hit.message_id for hit in client.search(user, "locker", roles="user")] == [
            message_id
        ]
        assert [thread.thread_id for thread in client.threads(user)] == ["t"]
        assert user in client.users()
        assert client.put_fact(user, "fact", "pet", "cat").value == "cat"
        key = client.store_content(user, "A long report").key
        assert client.fetch_content(user, key, offset=2, length=4) == "long"
        lines = list(client.export_user(user))
        assert client.erase_user(user).messages == 2
        assert client.import_user(user, lines).messages == 2
        assert [fact.key for fact in client.facts(user)] == ["pet"]
        assert client.delete_fact(user, "fact", "pet") and client.notes(user) == ""
        assert client.delete_message(user, key) and client.delete_thread(user, "t") == 1
        with pytest.raises(NotFound, match="no content"):
            client.fetch_content(user, key)


async def test_the_asynchronous_client_streams_a_chat(url, user):
    async with AsyncClient(url) as client:
        turn = client.chat(user, "t", "What's the capital of France?", timeout=120)
        assert "Paris" in "".join([event.text async for event in turn])
        assert len([message async for message in client.messages(user, "t")]) == 2


def test_a_long_thread_comes_page_by_page(client, user):
    texts = [str(number) for number in range(501)]
    client.append(user, "t", [{"role": "user", "content": text} for text in texts])
    assert said(client, user) == texts


def test_a_write_whose_reply_is_lost_is_retried_and_stored_once(url, client, user):
    with TcpProxy(url) as proxy, ThreadPoolExecutor() as pool:
        with Client(proxy.url if "//" in url else proxy.address) as far:
            far.notes(user)
            proxy.delay(1)
            appending = pool.submit(far.append, user, "t", [HERON])
            eventually(lambda: said(client, user), interval=0.01)
            proxy.cut()
            proxy.restore()
            assert len(appending.result()) == 1
        assert said(client, user) == [HERON["content"]]


def test_a_silent_or_absent_server_is_a_plain_exception(url, user):
    with (
        TcpProxy(url) as proxy,
        Client(proxy.url if "//" in url else proxy.address, timeout=1) as far,
    ):
        proxy.delay(float("inf"))
        with pytest.raises(DeadlineExceeded):
            far.notes(user)
        proxy.cut()
        with pytest.raises((Unavailable, DeadlineExceeded)):
            far.notes(user)


def test_the_client_loads_no_server_dependency():
    code = "import sys, backstory.cli.commands; backstory.Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncpg", "numpy", "pydantic", "starlette", "uvloop"}.intersection(loaded)


def test_the_writer_sends_by_size_by_time_and_on_close(client, user):
    with BufferedWriter(client, batch_size=2, interval=3600) as writer:
        writer.add(user, "t", HERON)
        writer.add(user, "t", HERON)
        eventually(lambda: len(said(client, user)) == 2)
        writer.add(user, "t", HERON)
        assert len(said(client, user)) == 2
    assert len(said(client, user)) == 3
    with BufferedWriter(client, interval=0.05) as writer:
        writer.add(user, "t", HERON)
        eventually(lambda: len(said(client, user)) == 4)


def test_the_writer_drops_only_what_is_refused(client, user):
    writer = BufferedWriter(client, interval=3600)
    for role in ("user", "wizard", "assistant"):
        writer.add(user, "t", {"role": role, "content": role})
    with pytest.raises(InvalidArgument, match="1 refused"):
        writer.close()
    assert said(client, user) == ["user", "assistant"]
