"""Tokens a second and time to the first token, through the gateway, beside their baselines."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx

from backstory_inference.weights.locate import locate
from benchmarks.client import Json
from benchmarks.engines import bare_loop_rate, packaged_server
from benchmarks.report import print_table, progress
from benchmarks.scoring import count_tokens, encode
from benchmarks.texts import Texts
from tests.harness import MODEL, Stack

_TOKENS, _STREAMS, _ROUNDS = 128, 8, 5
_SYSTEM = "Be brief."
_TOPICS = ("rivers", "bridges", "bees", "trains", "volcanoes", "clocks", "bread", "comets")
_THREAD_TOKENS = 1000
_PRESETS = {
    "bare": {"memory_policy": "none"},
    "thread": {"memory_policy": "thread_window", "memory": {"extract_facts": False}},
    "window": {
        "memory_policy": "thread_window",
        "memory": {"extract_facts": False, "thread_window": {"max_context_tokens": _THREAD_TOKENS}},
    },
}


class Streamed(NamedTuple):
    first_token_seconds: float
    usage: Json


def measure_generation(texts: Texts) -> None:
    weights, rows = locate(MODEL).path, []
    with tempfile.TemporaryDirectory() as agents:
        for name, preset in _PRESETS.items():
            Path(agents, f"{name}.agent.json").write_text(json.dumps(preset))
            Path(agents, f"{name}.prompt.md").write_text(_SYSTEM)
        with Stack("--agents", agents) as stack, packaged_server(weights) as packaged:
            for streams in (1, _STREAMS):
                progress(f"generation: {streams} at once")
                prompts = [encode(_rendered(topic)) for topic in _TOPICS[:streams]]
                rounds = [
                    (bare_loop_rate(weights, prompts, _TOKENS), _rate(stack.http_url, streams))
                    for _ in range(_ROUNDS)
                ]
                bare, ours = map(median, zip(*rounds, strict=True))
                against = f"{ours / bare:.0%} of the bare loop's {bare:.0f}"
                rows.append((f"Tokens a second, {streams} at once", f"{ours:.0f}", against))
            theirs = median(_rate(packaged, _STREAMS) for _ in range(3))
            against = f"{ours / theirs:.2f} times `llama_cpp.server`'s {theirs:.0f}"
            rows.append((f"Tokens a second, {_STREAMS} at once", f"{ours:.0f}", against))
            rows += [_next_turn(stack, texts), _past_the_window(stack, texts)]
    print_table("Generation", ("Measure", "Measured", "Against its baseline"), rows)


def _request(topic: str) -> str:
    return f"Write a very long essay about {topic}, in at least ten paragraphs."


def _rendered(topic: str) -> str:
    turns = ("system", _SYSTEM), ("user", _request(topic))
    body = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns)
    return f"{body}<|im_start|>assistant\n"


def _rate(url: str, streams: int) -> float:
    def generate(topic: str) -> int:
        usage = _chat(client, "bare", [{"role": "user", "content": _request(topic)}], _TOKENS).usage
        return int(usage["completion_tokens"])

    # Lets the inference service see that the cores are free again.
    time.sleep(2.5)
    with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
        started = time.perf_counter()
        with ThreadPoolExecutor(streams) as pool:
            tokens = sum(pool.map(generate, _TOPICS[:streams]))
        return tokens / (time.perf_counter() - started)


def _next_turn(stack: Stack, texts: Texts) -> tuple[str, str, str]:
    """A turn on a thread whose last turn was just read, against a turn on its unread twin."""
    cold, warm, sizes = [], [], []
    for number in range(_ROUNDS):
        progress(f"generation: first token {number + 1}")
        history, thread = texts.messages(100), []
        while sum(count_tokens(message["content"]) + 5 for message in thread) < _THREAD_TOKENS:
            thread += texts.messages(2)
        user, twin, question = f"warm-{number}", f"cold-{number}", texts.sentence_run()[:60]
        for name in (user, twin):
            _append(stack, name, "thread", "earlier", history)
        _append(stack, user, "thread", "t", thread)
        _turn(stack, user, "thread", texts.sentence_run()[:60])
        listed = stack.call("ListMessages", user_id=user, agent="thread", thread_id="t")
        _append(stack, twin, "thread", "t", listed["messages"])
        cold.append(_turn(stack, twin, "thread", question).first_token_seconds)
        streamed = _turn(stack, user, "thread", question)
        warm.append(streamed.first_token_seconds)
        sizes.append((streamed.usage["prompt_tokens"], _cached(streamed)))
    prompt, cached = map(median, zip(*sizes, strict=True))
    return (
        f"First token on the next turn: {prompt:,} tokens, {cached:,} of them cached",
        f"{1000 * median(warm):.0f} ms",
        f"{median(warm) / median(cold):.0%} of a cold read's {1000 * median(cold):,.0f} ms",
    )


def _past_the_window(stack: Stack, texts: Texts) -> tuple[str, str, str]:
    _append(stack, "long", "window", "t", texts.messages(60))
    turns = [_turn(stack, "long", "window", texts.sentence_run(), 0) for _ in range(21)][1:]
    share = sum(map(_cached, turns)) / sum(turn.usage["prompt_tokens"] for turn in turns)
    return "Prompt tokens from the cache, in 20 turns past the window", f"{share:.0%}", ""


def _cached(streamed: Streamed) -> int:
    return int(streamed.usage["prompt_tokens_details"]["cached_tokens"])


def _append(stack: Stack, user: str, agent: str, thread: str, messages: list[Json]) -> None:
    stack.call("AppendMessages", user_id=user, agent=agent, thread_id=thread, messages=messages)


def _turn(stack: Stack, user: str, agent: str, text: str, rest: float = 2.5) -> Streamed:
    time.sleep(rest)
    messages = [{"role": "user", "content": text}]
    return _chat(stack.http, agent, messages, 24, user_id=user, thread_id="t")


def _chat(
    client: httpx.Client, model: str, messages: list[Json], max_tokens: int, **fields: str
) -> Streamed:
    body = {"model": model, "messages": messages, "max_tokens": max_tokens, "temperature": 0}
    body |= {"stream": True, "stream_options": {"include_usage": True}, **fields}
    started, first, pieces, usage = time.perf_counter(), 0.0, 0, None
    with client.stream("POST", "/v1/chat/completions", json=body) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data: {"):
                chunk = json.loads(line.removeprefix("data: "))
                usage = chunk.get("usage") or usage
                if any(choice["delta"].get("content") for choice in chunk["choices"]):
                    first, pieces = first or time.perf_counter() - started, pieces + 1
    # The packaged server reports no usage in a stream, and sends a piece for each token.
    return Streamed(first, usage or {"completion_tokens": pieces})
