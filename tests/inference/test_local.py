"""What only the llama.cpp back end does."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.harness import Service
from tests.inference.asking import (
    ENDLESS,
    FRANCE,
    WEATHER,
    ask,
    metric,
    refusal,
    said,
    stream,
    wait_until_idle,
)


def test_another_user_reuses_only_the_presets_prompt(local, user):
    system = "You are a careful assistant, and you answer in one short sentence."
    prompt = said("My locker code word is heron. " + FRANCE, system=system)
    first, again, other = (
        ask(local, prompt, user_id=name, shared_prompt=system, max_tokens=1).usage
        for name in (user, user, f"{user}-other")
    )
    assert again["cached_tokens"] == first["prompt_tokens"] - 1
    assert 10 < other["cached_tokens"] < 20 < first["prompt_tokens"]


def test_a_reader_who_reads_nothing_stalls_nobody(local):
    with stream(local, ENDLESS, max_tokens=400):
        assert "Paris" in ask(local, FRANCE).text


def test_after_200_cancellations_every_slot_is_free_and_memory_is_flat(local):
    def cancel_soon(seed):
        with stream(local, ENDLESS, max_tokens=400, user_id="restless", temperature=1):
            time.sleep(random.Random(seed).uniform(0, 0.25))

    def resident_after(seeds):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(cancel_soon, seeds))
        wait_until_idle(local)
        return psutil.Process(local.pid).memory_info().rss - metric(local, "prefix_cache_bytes")

    warm = resident_after(range(24))
    assert resident_after(range(200)) - warm < 30 * 2**20
    assert "Paris" in ask(local, FRANCE).text


@pytest.mark.parametrize(
    "options",
    [
        {"json_schema": '{"type": "array", "minItems": 99}', "max_tokens": 2},
        {"tools": [WEATHER], "tool_choice": "required", "max_tokens": 1},
        {"temperature": 1e-30, "top_k": 2**31 - 1, "seed": -1},
        {"temperature": 10, "top_p": 0, "min_p": 1},
        {"messages": said("word " * 450)},
        {"messages": [{"role": "user", "content": ""}]},
    ],
)
def test_no_odd_request_aborts_the_process(local, options):
    assert ask(local, "Hi", **options).reason in ("stop", "length")


@pytest.mark.parametrize("schema", ['{"$ref": "#"}', '{"type": "string", "pattern": "("}'])
def test_a_schema_that_cannot_be_followed_is_refused(local, schema):
    assert refusal(local, "Hi", json_schema=schema).reason == "BAD_SCHEMA"


def test_a_full_queue_refuses_at_once_with_a_hint():
    with Service("inference", model_slots=1, model_queue_size=0) as service:
        assert "on the" in service.logs() and service.call("GetModel")["device"] in service.logs()
        with stream(service, ENDLESS, max_tokens=4000) as running:
            next(running)
            refused = refusal(service, FRANCE)
        assert refused.reason == "OVERLOADED" and refused.retry_after >= 1


def test_asking_for_a_gpu_that_is_not_there_is_an_error(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with (
        pytest.raises(AssertionError, match="finds none"),
        Service("inference", model_device="gpu"),
    ):
        pass
