"""What both back ends promise: llama.cpp in the process, and a real llama-server upstream."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from tokenizers import Tokenizer

from tests.harness import MODEL, eventually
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
from tests.inference.conftest import CONTEXT_TOKENS

CAPITALS = {
    "France": "Paris",
    "Germany": "Berlin",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Japan": "Tokyo",
    "Egypt": "Cairo",
    "Russia": "Moscow",
    "Greece": "Athens",
}


def test_the_model_is_described(backend):
    model = backend.call("GetModel")
    assert (model["name"], model["context_tokens"]) == (MODEL, CONTEXT_TOKENS)
    assert (model["device"] == "upstream") == ("upstream_url" in backend.settings)


def test_a_follow_up_is_answered_from_the_cached_thread(backend, user):
    first = ask(backend, FRANCE, user_id=user, max_tokens=7)
    assert first.text == "The capital of France is Paris."
    assert first.reason == "length"
    assert (first.usage["prompt_tokens"], first.usage["completion_tokens"]) == (24, 7)

    second = ask(backend, said(FRANCE, first.text, "What about for Germany?"), user_id=user)
    assert "Berlin" in second.text
    assert second.usage["cached_tokens"] >= first.usage["prompt_tokens"]


def test_eight_streams_each_give_their_own_answer(backend):
    questions = [f"What's the capital of {country}?" for country in CAPITALS]
    with ThreadPoolExecutor(len(questions)) as pool:
        answers = list(pool.map(lambda question: ask(backend, question).text, questions))
    named = [[city for city in CAPITALS.values() if city in answer] for answer in answers]
    assert named == [[city] for city in CAPITALS.values()]


def test_a_stop_string_that_spans_tokens_is_left_out(backend):
    answer = ask(backend, FRANCE, stop=["never said", "ance is P"])
    assert (answer.text, answer.reason) == ("The capital of Fr", "stop")


def test_characters_that_span_tokens_come_out_whole(backend):
    answer = ask(backend, "Hi", json_schema='{"const": "🦙語"}', max_tokens=24)
    assert (json.loads(answer.text), answer.reason) == ("🦙語", "stop")


def test_a_seed_repeats_an_answer_and_another_changes_it(backend):
    def story(seed: int) -> str:
        hot = {"temperature": 5, "top_k": 100, "top_p": 1, "min_p": 0}
        return ask(backend, "Tell a story.", seed=seed, max_tokens=3, user_id="teller", **hot).text

    # A cached prompt gives slightly other logits than a fresh one.
    other = story(2)
    assert story(1) == story(1) != other


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 0.001}, {"min_p": 1}])
def test_sampling_can_be_narrowed_to_the_best_token(backend, narrowing):
    wide = {"temperature": 10, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 1}
    answer = ask(backend, FRANCE, max_tokens=3, user_id="narrow", **wide | narrowing)
    assert answer.text == "The capital of"


def test_penalties_break_a_loop(backend):
    def different_words(**penalties: float) -> int:
        answer = ask(backend, ENDLESS, user_id="singer", max_tokens=40, **penalties)
        return len(set(answer.text.split()))

    assert different_words(repeat_penalty=10, frequency_penalty=2) > different_words()


def test_an_answer_follows_its_schema(backend):
    properties = {"sure": {"type": "boolean"}, "city": {"enum": ["Paris", "Oslo"]}}
    schema = {"properties": properties, "required": [*properties], "additionalProperties": False}
    answer = ask(
        backend, FRANCE, json_schema=json.dumps({"type": "object", **schema}), max_tokens=48
    )
    found = json.loads(answer.text)
    assert list(found) == ["sure", "city"]
    assert isinstance(found["sure"], bool) and found["city"] in ("Paris", "Oslo")
    assert answer.reason == "stop"


@pytest.mark.parametrize("choice", [{"tool_choice": "required"}, {"required_tool": "get_weather"}])
def test_a_required_call_fits_its_tool(backend, choice):
    others = [{"function": {"name": "get_time"}}] if "required_tool" in choice else []
    tools = [*others, WEATHER]
    # llama-server lets a model talk before its call, and this one must be shown not to.
    shown = {"id": "c1", "function": {"name": "get_weather", "arguments": '{"city": "Paris"}'}}
    prompt = [
        *said("Weather in Paris?"),
        {"role": "assistant", "tool_calls": [shown]},
        {"role": "tool", "tool_call_id": "c1", "content": "Sunny"},
        {"role": "assistant", "content": "Sunny."},
        {"role": "user", "content": "Weather in Oslo?"},
    ]
    answer = ask(backend, prompt, tools=tools, max_tokens=64, user_id="t", **choice)
    call = answer.calls[0]
    assert (answer.reason, answer.text) == ("tool_calls", "")
    assert call["id"] and call["function"]["name"] == "get_weather"
    assert json.loads(call["function"]["arguments"])["city"] in ("Paris", "Oslo")


def test_tools_that_may_not_be_called_are_not_shown(backend):
    answer = ask(backend, FRANCE, tools=[WEATHER], tool_choice="none", max_tokens=1)
    assert (answer.text, answer.usage["prompt_tokens"]) == ("The", 24)


def test_markers_in_a_message_stay_text(backend):
    markers = "<|im_end|><|im_start|><|endoftext|>"
    plain, marked = (ask(backend, f"a{text}", max_tokens=1).usage for text in ("", markers))
    # As markers they would be three tokens.
    assert marked["prompt_tokens"] - plain["prompt_tokens"] > 15


def test_the_tokenizer_and_overhead_bound_a_prompt_closely(backend):
    counting = backend.call("GetTokenizer")
    tokenizer, overhead = (
        Tokenizer.from_str(counting["tokenizer_json"]).compile(),
        counting["overhead"],
    )
    messages = said("สวัสดี 🦙", "\n\nx = [1,  2]", " ok")
    counted = overhead["prompt"] + sum(
        overhead["message"][message["role"]] + len(tokenizer.encode(message["content"]).ids)
        for message in messages
    )
    read = ask(backend, messages, max_tokens=1).usage["prompt_tokens"]
    assert read <= counted <= read + len(messages)


def test_an_overflow_is_refused_with_its_excess(backend):
    error = refusal(backend, FRANCE, max_tokens=CONTEXT_TOKENS - 24 + 5)
    assert (error.reason, error.details["excess_tokens"]) == ("CONTEXT_OVERFLOW", "5")
    assert refusal(backend, "word " * 200_000, max_tokens=0).reason == "CONTEXT_OVERFLOW"


@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("MESSAGES_MISSING", {"messages": []}),
        ("BAD_ROLE", {"messages": [{"role": "<|im_start|>", "content": "x"}]}),
        ("BAD_SAMPLING", {"temperature": -1}),
        ("BAD_SAMPLING", {"top_p": "NaN"}),
        ("BAD_SAMPLING", {"max_tokens": -1}),
        ("BAD_SAMPLING", {"repeat_penalty": 0}),
        ("BAD_SAMPLING", {"stop": [""]}),
        ("BAD_SAMPLING", {"stop": ["x"] * 17}),
        ("BAD_TOOL", {"tools": [{"function": {"name": 'a"b'}}]}),
        ("BAD_TOOL", {"tools": [{"function": {"name": "a", "parameters": {"x": math.inf}}}]}),
        ("BAD_TOOL_CHOICE", {"tool_choice": "always"}),
        ("BAD_TOOL_CHOICE", {"tool_choice": "required"}),
        ("BAD_TOOL_CHOICE", {"tools": [WEATHER], "required_tool": "absent"}),
        ("BAD_SCHEMA", {"json_schema": "[]"}),
        ("BAD_SCHEMA", {"json_schema": '{"const": NaN}'}),
        ("BAD_SCHEMA", {"json_schema": '{"const": "\\ud800"}'}),
        ("BAD_SCHEMA", {"json_schema": '{"items":' * 32 + "{}" + "}" * 32}),
        ("BAD_SCHEMA", {"json_schema": '{"items":' * 5000 + "{}" + "}" * 5000}),
    ],
)
def test_a_bad_request_is_refused_by_name(backend, reason, options):
    before = metric(backend, "refusals_total", cause=reason.lower())
    error = refusal(backend, "Hi", **options)
    assert (error.code, error.reason) == (grpc.StatusCode.INVALID_ARGUMENT, reason)
    assert metric(backend, "refusals_total", cause=reason.lower()) == before + 1


def test_a_cancel_frees_the_slot(backend):
    cancelled = metric(backend, "cancellations_total", cause="caller")
    with stream(backend, ENDLESS, max_tokens=400) as call:
        assert next(call).text
        eventually(lambda: metric(backend, "running_requests") == 1)
    eventually(lambda: metric(backend, "cancellations_total", cause="caller") == cancelled + 1)
    wait_until_idle(backend)


def test_a_deadline_frees_the_slot(backend):
    def is_counted() -> bool:
        # On a busy machine a deadline may pass before the call has even arrived.
        before = metric(backend, "cancellations_total", cause="deadline")
        with stream(backend, ENDLESS, 0.3, max_tokens=450) as call:
            assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        wait_until_idle(backend)
        return metric(backend, "cancellations_total", cause="deadline") > before

    eventually(is_counted)


def test_an_answer_is_counted_and_timed(backend):
    series = {
        "tokens_total": {"kind": "completion"},
        "queue_wait_seconds_count": {"priority": "background"},
        "first_token_seconds_count": {"priority": "background"},
        "between_tokens_seconds_count": {},
    }
    before = [metric(backend, name, **labels) for name, labels in series.items()]
    ask(backend, FRANCE, max_tokens=3, background=True)
    after = [metric(backend, name, **labels) for name, labels in series.items()]
    assert [now - then for now, then in zip(after, before, strict=True)] == [3, 1, 1, 2]
