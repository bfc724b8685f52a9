import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from backstory.errors import InvalidArgument, ResourceExhausted
from tests.gateway.talk import WAIT_SECONDS, chat, contents, said
from tests.harness import Service, TcpProxy, calls, eventually
from tests.harness.scripted_model import Stall

SEARCH = "/backstory.v1.MemoryService/Search"
HEAVY = {"authorization": "Bearer heavy-0123456789"}


@pytest.fixture(scope="module")
def link(memory):
    with TcpProxy(memory.address) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def limited(peers, link):
    with Service(
        "gateway",
        **peers | {"memory_address": link.address},
        api_keys="heavy:heavy-0123456789,light:light-0123456789",
        max_request_bytes=4096,
        max_tools=2,
        max_schema_bytes=200,
        max_requests_per_tenant=1,
        max_streams_per_tenant=1,
    ) as service:
        yield service


def tool(description=""):
    return {"type": "function", "function": {"name": "f", "description": description}}


@pytest.mark.parametrize("content", [b" " * 5000, [b" " * 2500] * 2], ids=["sized", "chunked"])
@pytest.mark.parametrize("path", [SEARCH, "/v1/chat/completions", "/v1/responses", "/mcp"])
def test_a_large_request_is_refused_by_name(limited, path, content):
    response = limited.http.post(path, content=content, headers=HEAVY)
    assert response.status_code == 413
    assert "BACKSTORY_MAX_REQUEST_BYTES" in response.json()["error"]["message"]


def test_a_large_grpc_request_is_refused(limited, user):
    request = {"user_id": user, "query": "x" * 5000}
    with pytest.raises(ResourceExhausted, match="4096"):
        calls.call_grpc(limited.channel, calls.METHODS["Search"], [request], list(HEAVY.items()))


@pytest.mark.parametrize(
    ("tools", "setting"), [([tool()] * 3, "MAX_TOOLS"), ([tool("x" * 300)], "MAX_SCHEMA_BYTES")]
)
def test_tools_are_limited_at_every_door(limited, user, tools, setting):
    request = {"user_id": user, "thread_id": "t", "messages": said("Hi"), "tools": tools}
    with pytest.raises(InvalidArgument, match=setting):
        limited.call("AssembleContext", api_key="heavy-0123456789", **request)
    assert setting in limited.http.post("/v1/chat/completions", json=request, headers=HEAVY).text
    request = {"user": user, "input": "Hi", "tools": [one | one["function"] for one in tools]}
    assert setting in limited.http.post("/v1/responses", json=request, headers=HEAVY).text


def test_a_response_schema_is_limited(limited):
    wanted = {"type": "json_schema", "json_schema": {"schema": {"title": "x" * 300}}}
    request = {"model": "stateless", "messages": said("Hi"), "response_format": wanted}
    response = limited.http.post("/v1/chat/completions", json=request, headers=HEAVY)
    assert "MAX_SCHEMA_BYTES" in response.text


def test_a_tenants_streams_block_neither_its_reads_nor_other_tenants(limited, model, user):
    model.will(user, stall := Stall())
    with ThreadPoolExecutor() as pool:
        running = pool.submit(chat, limited, user, "Hi", api_key="heavy-0123456789")
        assert stall.reached.wait(WAIT_SECONDS)
        with pytest.raises(ResourceExhausted, match="MAX_STREAMS_PER_TENANT") as refusal:
            chat(limited, user, "Hi", "other", api_key="heavy-0123456789")
        assert refusal.value.retry_after
        assert contents(limited, user, api_key="heavy-0123456789") == ["Hi"]
        assert chat(limited, user, "Hi", api_key="light-0123456789")["text"] == "Noted."
        stall.set()
        running.result()
    eventually(lambda: chat(limited, user, "Again", api_key="heavy-0123456789"))


def test_a_tenants_requests_are_limited_apart_from_anothers(limited, link, user):
    def search(key):
        headers = {"authorization": f"Bearer {key}-0123456789"}
        return limited.http.post(SEARCH, json={"user_id": user, "query": "x"}, headers=headers)

    link.delay(math.inf)
    with ThreadPoolExecutor() as pool:
        try:
            light, *heavy = (pool.submit(search, key) for key in ("light", "heavy", "heavy"))
            (refused,) = eventually(lambda: [sent.result() for sent in heavy if sent.done()])
        finally:
            link.restore()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert "MAX_REQUESTS_PER_TENANT" in refused.text
    assert sorted(sent.result().status_code for sent in [light, *heavy]) == [200, 200, 429]
