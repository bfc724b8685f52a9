"""All of Backstory in front of upstreams that refuse as the real providers do."""

import json
import random

import pytest

from backstory.messages import to_message, to_openai
from backstory_inference.upstream.conversation import well_formed
from tests.harness import Service, Stack, eventually
from tests.inference import providers as played
from tests.inference.asking import WEATHER, ask

CALL = {"id": "imported-call", "function": {"name": "get_weather", "arguments": "{}"}}
OTHER_MODELS_LOOP = [
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "content": "Sunny"},
]


@pytest.fixture(scope="module")
def providers():
    with played.providers() as url_and_seen:
        yield url_and_seen


@pytest.fixture
def seen(providers):
    providers[1].clear()
    return providers[1]


@pytest.fixture(scope="module")
def stack(providers, tmp_path_factory):
    """It starts although `GET /models` is refused. Jobs go to OpenAI, and built-ins to Claude."""
    agents = tmp_path_factory.mktemp("agents")
    for name in played.MODELS:
        memory = {"agent": "shared", "extract_facts": name == "openai"}
        presets = {
            name: {"memory_policy": "thread_window", "memory": memory},
            f"{name}-bare": {"memory_policy": "none", "extra_body": {"thinking": {"budget": 5}}},
            f"{name}-searching": {
                "memory_policy": "thread_window",
                "memory": memory | {"tools": ["search_memory"]},
            },
        }
        for agent, preset in presets.items():
            (agents / f"{agent}.agent.json").write_text(json.dumps(preset | {"model": name}))
            (agents / f"{agent}.prompt.md").write_text("Be brief.")
    flags = "--upstream", providers[0], "--model", "claude", "--agents", str(agents)
    with Stack(*flags, model_context_tokens=8192, job_model="openai") as stack:
        yield stack


@pytest.fixture
def complete(stack, user):
    def complete(model, *messages, **fields):
        sent = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        body = {"model": model, "messages": sent, "user": user, "thread_id": "t", **fields}
        reply = stack.http.post("/v1/chat/completions", json=body).json()
        return reply.get("error") or reply["choices"][0]["message"]

    return complete


def store(stack, user, messages):
    stack.call("AppendMessages", user_id=user, agent="shared", thread_id="t", messages=messages)


def calling(body):
    return [message for message in body["messages"] if "tool_calls" in message]


@pytest.mark.parametrize("agent", ["default", "stateless"])
def test_a_built_in_preset_sends_nothing_that_was_not_asked_for(complete, seen, agent):
    assert complete(agent, "Hello")["content"] == "Done."
    assert seen["claude"][0].keys() == {
        "model",
        "messages",
        "stream",
        "stream_options",
        "max_tokens",
    }


def test_a_refused_temperature_that_the_caller_set_is_the_callers_error(complete):
    assert "temperature" in complete("claude", "Hello", temperature=0)["message"]


def test_a_model_that_reasons_in_secret_chats_and_finds_facts(stack, complete, seen, user):
    assert complete("openai", "Of all knots, I always reach for the bowline.")["content"] == "Done."
    eventually(lambda: "bowline" in json.dumps(stack.call("ListFacts", user_id=user)))
    # The first refusal is the only one.
    assert sum("max_tokens" in body for body in seen["openai"]) <= 1


def test_reasoning_goes_back_inside_a_loop_of_memory_tools_and_on_later_turns(complete, seen):
    assert complete("deepseek-searching", "Please look it up")["content"] == "Done."
    assert complete("deepseek-searching", "Thanks")["content"] == "Done."
    for body in seen["deepseek"][1:]:
        assert calling(body)[0]["reasoning_content"].endswith("Please look it up")
    assert len(seen["deepseek"]) == 3


def test_stored_reasoning_is_redacted_and_forgotten_like_any_text(stack, complete, seen, user):
    complete("deepseek-searching", "I keep bees in Tromso. Call +1 415 555 0134, and look it up")
    complete("deepseek-searching", "Thanks")
    reasoning = calling(seen["deepseek"][-1])[0]["reasoning_content"]
    assert "bees" in reasoning and "0134" not in reasoning
    stack.call("Forget", user_id=user, text="I keep bees in Tromso")
    assert complete("deepseek-searching", "And now?")["content"] == "Done."
    assert "bees" not in json.dumps(seen["deepseek"][-1])


def test_parallel_calls_with_one_index_come_apart_and_their_signature_goes_back(complete, seen):
    calls = complete("gemini", "Please look", tools=[WEATHER])["tool_calls"]
    assert [json.loads(call["function"]["arguments"])["city"] for call in calls] == ["Oslo", "Rome"]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Sun"} for call in calls]
    assert complete("gemini", *results, tools=[WEATHER])["content"] == "Done."
    assert calling(seen["gemini"][-1])[0]["tool_calls"][0]["extra_content"] == played.SIGNATURE


def test_an_error_in_an_array_is_read(complete):
    assert "(Refused as asked.)" in complete("gemini", "Now refuse this")["message"]


@pytest.mark.parametrize("model", ["deepseek", "gemini", "mistral"])
def test_a_thread_goes_on_after_calls_that_another_model_made(stack, complete, user, model):
    store(stack, user, OTHER_MODELS_LOOP)
    assert complete(model, "And tomorrow?")["content"] == "Done."


def test_one_providers_fields_do_not_break_the_thread_for_another(complete):
    complete("deepseek-searching", "Please look it up")
    assert complete("mistral", "Thanks")["content"] == "Done."


def test_an_unanswered_turn_does_not_break_its_thread(complete, seen):
    assert complete("mistral", "Now refuse this")["code"] == "upstream_refused"
    complete("mistral", "Hello again")
    roles = [message["role"] for message in seen["mistral"][-1]["messages"]]
    assert roles == ["system", "user"] and "Hello again" in played.last_said(seen["mistral"][-1])


def test_any_thread_becomes_a_conversation_that_the_strictest_takes_and_loses_no_text():
    chance, ids = random.Random(3), ["aaaaaaaaa", "bbbbbbbbb"]
    for _ in range(1000):
        thread = [
            {
                "role": chance.choice(["system", "user", "assistant", "assistant", "tool", "tool"]),
                "content": chance.choice(["", f"<{number}>"]),
                "tool_calls": [
                    CALL | {"id": i} for i in chance.choices(ids, k=chance.randrange(3))
                ],
                "tool_call_id": chance.choice(ids),
            }
            for number in range(chance.randrange(1, 8))
        ]
        sent = [to_openai(message) for message in well_formed(list(map(to_message, thread)))]
        played.mistral({"messages": sent})
        assert all(message["content"] in json.dumps(sent) for message in thread)


@pytest.mark.parametrize("choice", ["required", WEATHER])
def test_a_required_call_is_made_where_tool_choice_is_ignored(complete, choice):
    message = complete("ollama", "Hello", tools=[WEATHER], tool_choice=choice)
    (call,) = message["tool_calls"]
    assert call["function"] == {"name": "get_weather", "arguments": '{"city": "Oslo"}'}
    assert not message["content"]


def test_text_never_passes_for_a_required_call(complete):
    error = complete("stubborn", "Hello", tools=[WEATHER], tool_choice="required")
    assert error["code"] == "tool_not_called"


SCHEMA = {"type": "object", "properties": {"b": {}, "a": {"default": None}}}
STRICT_FORMAT = {"name": "pair", "strict": True, "schema": SCHEMA}


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False, "n": 2}},
        {"response_format": {"type": "json_object"}},
        {"response_format": {"type": "json_schema", "json_schema": STRICT_FORMAT}},
        {"tools": [{"type": "function", "function": WEATHER["function"] | {"strict": True}}]},
    ],
)
def test_what_the_caller_and_the_preset_ask_for_arrives_unchanged(complete, seen, fields):
    complete("plain-bare", "Hello", **fields)
    (body,) = seen["plain"]
    assert {name: body[name] for name in fields} == fields and body["thinking"] == {"budget": 5}


def test_the_responses_route_passes_on_the_same(stack, seen, user):
    text = {"format": {"type": "json_schema", **STRICT_FORMAT}}
    asked = {"input": "Hello", "user": user, "text": text, "reasoning": {"effort": "high"}}
    stack.http.post("/v1/responses", json={"model": "plain", **asked}).raise_for_status()
    (body,) = seen["plain"]
    assert (body["response_format"]["json_schema"], body["reasoning_effort"]) == (
        STRICT_FORMAT,
        "high",
    )


def test_a_caller_cannot_replace_the_upstreams_template(complete):
    error = complete("plain", "Hello", chat_template_kwargs={"chat_template": "{{ 1 }}"})
    assert error["code"] == "bad_sampling"


@pytest.mark.parametrize(("model", "kept"), [("gemini", "CiQB0e2K"), ("deepseek", "They said")])
def test_without_memory_the_client_carries_the_providers_fields(complete, seen, model, kept):
    calls = complete(f"{model}-bare", "Please look", tools=[WEATHER])
    results = [
        {"role": "tool", "tool_call_id": c["id"], "content": "Sun"} for c in calls["tool_calls"]
    ]
    assert complete(f"{model}-bare", "Please look", calls, *results)["content"] == "Done."
    assert kept in json.dumps(calling(seen[model][-1]))


def test_a_jobs_schema_goes_into_the_prompt_where_only_json_object_is_known(providers, seen):
    settings = {"upstream_url": providers[0], "model": "deepseek", "model_context_tokens": 999}
    with Service("inference", **settings) as service:
        assert ask(service, "Hello", json_schema='{"title": "pair"}').text == "Done."
    assert "pair" in seen["deepseek"][-1]["messages"][0]["content"]
