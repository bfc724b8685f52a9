"""Requests that are costly or too large, as one user might send them."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from itertools import cycle
from typing import NamedTuple

from benchmarks.client import BUDGET, SERVICE, Json
from benchmarks.speed.rig import USER, Rig
from benchmarks.speed.turns import LARGE, tool_turn

SENDER = "heavy"
_CHAT = "/v1/chat/completions"


class Request(NamedTuple):
    """Encoded beforehand, so that encoding doesn't hold up the client that is being timed."""

    route: str
    body: bytes


class HeavyInput(NamedTuple):
    title: str
    requests: Iterable[Request]


async def heavy_inputs(rig: Rig) -> AsyncIterator[HeavyInput]:
    """Each is made when it is asked for. The first needs a replica that hasn't cached the user."""
    texts, size = rig.texts, f"{rig.messages:,} messages"
    reads = [_context(USER, texts.question()) for _ in range(50)]
    yield HeavyInput(f"Cold reads of {size}", cycle(reads))
    slow = {"retrieval": {"index_cache": False}}
    slow_reads = [_context(USER, texts.question(), recall=slow) for _ in range(50)]
    yield HeavyInput(f"Slow-path reads of {size}", cycle(slow_reads))
    yield HeavyInput(f"Regenerates and reads at {size}", await _regenerates(rig))

    turn = tool_turn(texts, SENDER, LARGE)
    yield HeavyInput("A chat turn with a 200 KB tool result", [_request(_CHAT, turn)])
    yield HeavyInput("A 1 MB append", [_append([{"role": "user", "content": texts.page(10**6)}])])
    yield HeavyInput("A batch of 500 messages", [_append(texts.messages(500))])
    yield HeavyInput("A batch of 5,000 messages", cycle([_append(texts.messages(5000))]))
    metadata = {f"key-{number:06}": [number, "some value"] for number in range(170_000)}
    tagged = {"role": "user", "content": "See the metadata.", "metadata": metadata}
    yield HeavyInput("6 MB of metadata", cycle([_append([tagged])]))
    yield HeavyInput("1.4 MB of tool schemas", cycle([_context(SENDER, "Go on.", tools=_tools())]))
    query = texts.page(10**5) * 300
    yield HeavyInput("A 30 MB query", cycle([_rpc("Search", user_id=SENDER, query=query)]))
    yield HeavyInput("A history of 2,000 messages, sent and resent", _resent_history(rig))

    await _put_facts(rig, rig.usual)
    with_facts = [_context(SENDER, texts.question()) for _ in range(50)]
    yield HeavyInput(f"Contexts of a user with {rig.usual:,} facts", cycle(with_facts))
    yield HeavyInput(f"Erasing {size}", [_rpc("EraseUser", user_id=USER)])
    # Last, since it is embedded for minutes afterwards.
    document = texts.page(11 * 10**6).encode()[: 10 * 2**20].decode(errors="ignore")
    put = _rpc("PutDocument", collection=SENDER, name="manual", content=document)
    yield HeavyInput("A 10 MiB document", [put])


async def _regenerates(rig: Rig) -> list[Request]:
    place = {"user_id": USER, "thread_id": rig.ingested_threads()[0]}
    answer = (await rig.gateway.call("ListMessages", **place))["messages"][-1]
    requests = []
    for _ in range(200):
        again = [{"role": "assistant", "content": rig.texts.sentence_run()}]
        requests += [
            _rpc("AppendMessages", messages=again, replaces_message_id=answer["id"], **place),
            _context(USER, rig.texts.question()),
        ]
    return requests


def _resent_history(rig: Rig) -> list[Request]:
    history, requests = rig.texts.messages(2000), []
    for _ in range(10):
        history.append({"role": "user", "content": rig.texts.question()})
        turn = {"model": "default", "user": SENDER, "thread_id": "t", "messages": history}
        requests.append(_request(_CHAT, turn))
        history.append({"role": "assistant", "content": "Noted."})
    return requests


def _tools() -> list[Json]:
    field = {"type": "string", "description": "One of the fields."}
    schema = {"type": "object", "properties": {f"field_{n}": field for n in range(200)}}
    return [{"function": {"name": f"tool_{n}", "parameters": schema}} for n in range(100)]


async def _put_facts(rig: Rig, number: int) -> None:
    keys = iter(range(number))

    async def put() -> None:
        for key in keys:
            fact = {"type": "fact", "key": f"item:{key}", "value": rig.texts.sentence_run()[:30]}
            await rig.gateway.call("PutFact", user_id=SENDER, **fact)

    await asyncio.gather(*(put() for _ in range(16)))


def _append(messages: list[Json]) -> Request:
    return _rpc("AppendMessages", user_id=SENDER, thread_id="t", messages=messages)


def _context(user: str, question: str, **fields: object) -> Request:
    turn = [{"role": "user", "content": question}]
    return _rpc("AssembleContext", user_id=user, messages=turn, token_budget=BUDGET, **fields)


def _rpc(method: str, **fields: object) -> Request:
    return _request(f"{SERVICE}/{method}", fields)


def _request(route: str, fields: Json) -> Request:
    return Request(route, json.dumps(fields).encode())
