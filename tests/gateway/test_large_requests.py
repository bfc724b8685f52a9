"""The default limits: what users really bring passes, and what would stall a server is refused."""

import json

import psutil
import pytest
from google.protobuf.json_format import ParseDict

from backstory.errors import InvalidArgument
from backstory.serving.limits import RequestLimits
from backstory.serving.outline import outline_type
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from backstory.v1.turn_pb2 import BeginTurnRequest
from tests.gateway.talk import contents, said, stored
from tests.harness import Service, calls, eventually
from tests.harness.servers import is_alive

COMPLETIONS = "/v1/chat/completions"


def pairs(kilobytes):
    return {f"key{number}": "v" * 1000 for number in range(kilobytes)}


def tools(count, properties):
    described = {"type": "string", "description": "What this argument is for. " * 4}
    schema = {"type": "object", "properties": {f"p{n}": described for n in range(properties)}}
    return [
        {"type": "function", "function": {"name": f"tool{number}", "parameters": schema}}
        for number in range(count)
    ]


def message(**fields):
    return {"role": "user", "content": "Hi", **fields}


MANY_VALUES = {"type": "chart", "points": [0] * 50_000}
# The RPC, its fields, and the setting that the refusal must name.
PAST_A_LIMIT = {
    "metadata": ("AppendMessages", {"messages": [message(metadata=pairs(6000))]}, "METADATA"),
    "spread metadata": (
        "AppendMessages",
        {"messages": [message(metadata=pairs(10))] * 600},
        "TOTAL_METADATA",
    ),
    "context metadata": (
        "AssembleContext",
        {"messages": [message(metadata=pairs(70))]},
        "METADATA",
    ),
    "content metadata": ("StoreContent", {"content": "x", "metadata": pairs(6000)}, "METADATA"),
    "filter metadata": ("Search", {"query": "x", "filter": {"metadata": pairs(70)}}, "METADATA"),
    "filter": ("AssembleContext", {"recall": {"filter": {"agents": ["a" * 99] * 2000}}}, "QUERY"),
    "schemas": ("AssembleContext", {"tools": tools(100, 90)}, "TOTAL_SCHEMA"),
    "query": ("Search", {"query": "word " * 6_000_000}, "QUERY"),
    "query by a byte": ("Search", {"query": "é" * 2**16 + "x"}, "QUERY"),
    "batch": ("AppendMessages", {"messages": [message()] * 1001}, "BATCH"),
    "history": ("AssembleContext", {"messages": [{}] * 20_001}, "HISTORY"),
    "parts": ("AppendMessages", {"messages": [message(parts=[MANY_VALUES])]}, "PART"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_request_past_a_limit_is_refused_by_name_on_every_door(gateway, memory, user, case):
    method, fields, setting = PAST_A_LIMIT[case]
    fields = {"user_id": user, **fields}
    if method == "AppendMessages":
        fields["thread_id"] = "t"
    passed_on = memory.metric("backstory_memory_rpcs_total", method=method)
    with pytest.raises(InvalidArgument, match=f"BACKSTORY_MAX_{setting}_"):
        gateway.call(method, **fields)
    with pytest.raises(InvalidArgument, match=f"BACKSTORY_MAX_{setting}_"):
        calls.call_grpc(gateway.channel, calls.METHODS[method], [fields], [])
    assert memory.metric("backstory_memory_rpcs_total", method=method) == passed_on

    with pytest.raises(InvalidArgument, match=f"BACKSTORY_MAX_{setting}_"):
        memory.call(method, **fields)
    assert not contents(gateway, user)


@pytest.mark.parametrize(
    ("fields", "setting"),
    [
        ({"metadata": pairs(6000)}, "METADATA"),
        ({"tools": tools(100, 90)}, "TOTAL_SCHEMA"),
        ({"messages": [message()] * 20_001}, "HISTORY"),
        ({"messages": [message(content=[MANY_VALUES])]}, "PART"),
    ],
    ids=["metadata", "schemas", "history", "parts"],
)
def test_a_completion_past_a_limit_is_refused_by_name(gateway, user, fields, setting):
    request = {"user": user, "thread_id": "t", "messages": said("Hi"), **fields}
    response = gateway.http.post(COMPLETIONS, json=request)
    assert response.status_code == 400
    assert f"BACKSTORY_MAX_{setting}_" in response.json()["error"]["message"]
    assert not contents(gateway, user)


@pytest.mark.parametrize("words", [30_000, 6_000_000])
def test_a_huge_query_by_mcp_is_refused_by_name(gateway, user, words):
    call = {"name": "search_memory", "arguments": {"query": "word " * words}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    response = gateway.http.post("/mcp", json=request, headers={"x-backstory-user": user})
    assert response.json()["error"]["reason"] == "QUERY_TOO_LARGE"


def test_a_long_history_with_many_tools_and_large_parts_reaches_the_model(client, model):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 2**21}}
    call = {"id": "c", "type": "function", "function": {"name": "tool0", "arguments": "{}"}}
    history = [
        *said(*(f"Message {number}" for number in range(2000))),
        message(content=[image]),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "a line, of a log\n" * 12_000},
    ]
    client.chat.completions.create(
        model="stateless", user="collector", messages=history, tools=tools(100, 30)
    )
    (request,) = model.requests["collector"]
    assert [sent.content for sent in request.messages[1:]] == [
        sent["content"] if isinstance(sent.get("content"), str) else "" for sent in history
    ]
    assert len(request.tools) == 100 and request.messages[-3].parts[0]["type"] == "image_url"


def test_what_users_bring_is_within_the_limits():
    turn = {"messages": [message()] * 2000, "tools": tools(128, 30)}
    turn["tools"].append({"function": {"name": "search_memory"}})  # the gateway's own
    append = {"messages": [message(content="x" * 2**20), *[message(metadata=pairs(1))] * 999]}
    for request in (
        ParseDict({"context": turn}, BeginTurnRequest()),
        ParseDict(append, AppendMessagesRequest()),
    ):
        assert RequestLimits().parse(request.SerializeToString(), type(request)) == request


def test_an_outline_has_the_size_of_metadata_and_none_of_its_values():
    request = ParseDict({"messages": [message(metadata=pairs(3))]}, AppendMessagesRequest())
    (outlined,) = outline_type(request.DESCRIPTOR).FromString(request.SerializeToString()).messages
    assert outlined.metadata.ByteSize() == request.messages[0].metadata.ByteSize()
    assert not outlined.metadata.fields


def test_large_json_goes_in_and_comes_back_whole(gateway, user):
    metadata = {"rows": [{"n": n, "even": n % 2 == 0, "note": None} for n in range(1000)]}
    gateway.call(
        "AppendMessages", user_id=user, thread_id="t", messages=[message(metadata=metadata)] * 3
    )
    assert [each["metadata"] for each in stored(gateway, user)] == [metadata] * 3


def test_a_worker_that_dies_is_replaced_and_none_outlives_the_gateway(peers, user):
    def search():
        body = json.dumps({"user_id": user, "query": "a, " * 1000})
        return gateway.http.post(calls.route(calls.METHODS["Search"]), content=body).status_code

    def workers():
        children = psutil.Process(gateway.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    with Service("gateway", **peers) as gateway:
        assert not workers()
        assert search() == 200
        (first,) = workers()
        first.kill()
        eventually(lambda: not is_alive(first))
        assert search() == 200
        (second,) = workers()
        psutil.Process(gateway.pid).kill()
        eventually(lambda: not is_alive(second))
