"""A chat turn that brings a large tool result, against one that brings a small one."""

import time
from statistics import median

from benchmarks.client import Json
from benchmarks.speed.rig import Rig
from benchmarks.texts import Texts

SMALL, LARGE = 2_000, 200_000
_ROUNDS, _ENOUGH_SECONDS = 7, 30
_LAST_WORD = "quillwort"


async def measure(rig: Rig) -> None:
    await _time_turn(rig, "first-turn", SMALL)
    small, large, found = [], [], 0
    while len(large) < _ROUNDS and sum(large) < _ENOUGH_SECONDS:
        small.append((await _time_turn(rig, f"small-{len(small)}", SMALL))[0])
        seconds, is_found = await _time_turn(rig, f"large-{len(large)}", LARGE)
        large.append(seconds)
        found += is_found
    rig.add(
        "A chat turn with a 200 KB tool result, p50",
        f"{1000 * median(large):,.0f} ms; its last word found at once in {found} of {len(large)}",
        f"{median(large) / median(small):.1f} times the {1000 * median(small):.0f} ms with 2 KB",
    )


def tool_turn(texts: Texts, user: str, size: int) -> Json:
    """A request for the OpenAI route that ends in a tool's result of this many characters."""
    call = {"id": "c1", "type": "function", "function": {"name": "read_page", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Read the page and tell me what it says."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": f"{texts.page(size)} {_LAST_WORD}"},
    ]
    return {"model": "default", "user": user, "thread_id": "t", "messages": messages}


async def _time_turn(rig: Rig, user: str, size: int) -> tuple[float, bool]:
    """Its seconds, and whether a search straight after it finds the end of the result."""
    request = tool_turn(rig.texts, user, size)
    await rig.replica.wait_until_idle()
    started = time.perf_counter()
    await rig.gateway.post("/v1/chat/completions", request)
    seconds = time.perf_counter() - started
    hits = (await rig.gateway.call("Search", user_id=user, query=_LAST_WORD))["hits"]
    # Embedding behind the reply would slow the next turn, which is the baseline.
    await rig.gateway.call("EraseUser", user_id=user)
    return seconds, any(_LAST_WORD in hit["text"] for hit in hits)
