"""All of Backstory in front of upstreams that refuse as the real providers do."""

import json
import random

import pytest

from backstory.messages import to_message, to_openai
from backstory_inference.upstream.conversation import well_formed
from tests.harness import Service, Stack, eventually
from tests.inference import providers as played
from tests.inference.asking import WEATHER, ask, said

CALL = {"id": "imported-call", "function": {"name": "get_weather", "arguments": "{}"}}
TUNED = {"seed": 7, "top_k": 5, "frequency_penalty": 0.5, "reasoning_effort": "low"}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
LINKED_PICTURE = {"type": "image_url", "image_url": {"url": "https://pictures.example/a.png"}}
FILE = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:;base64,JVBERi0="}}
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
            f"{name}-tuned": {"memory_policy": "none", "sampling": TUNED},
            f"{name}-searching": {
                "memory_policy": "thread_window",
                "memory": memory | {"tools": ["search_memory"]},
            },
        }
        for agent, preset in presets.items():
            (agents / f"{agent}.agent.json").write_text(json.dumps(preset | {"model": name}))
            (agents / f"{agent}.prompt.md").write_text("Be brief.")
    flags = "--upstream", providers[0], "--model", "claude", "--agents", str(agents)
    with Stack(*flags, model_context_tokens=16384, job_model="openai") as stack:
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


def showing(*parts):
    return {"role": "user", "content": [{"type": "text", "text": "What is this?"}, *parts]}


def calling(body):
    return [message for message in body["messages"] if "tool_calls" in message]


@pytest.mark.parametrize("agent", ["default", "stateless"])
def test_a_built_in_preset_sends_nothing_that_was_not_asked_for(complete, seen, agent):
    assert complete(agent, "Hello")["content"] == "Done."
    # The default agent can forget when it is asked to.
    assert seen["claude"][0].keys() ^ ({"tools"} if agent == "default" else set()) == {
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
    stack.call("BackfillFacts", user_id=user)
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
    complete("deepseek-searching", "I keep bees in Tromso. My SSN is 219-09-9999, so look it up")
    complete("deepseek-searching", "Thanks")
    reasoning = calling(seen["deepseek"][-1])[0]["reasoning_content"]
    assert "bees" in reasoning and "9999" not in reasoning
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
    seen.clear()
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


def test_properties_reach_the_upstream_in_the_callers_order(stack, complete, seen, user):
    steps = {"type": "object", "properties": {"why": {}, "properties": {}, "how": {}}}
    schema = {"type": "object", "properties": {"thought": {}, "steps": steps, "answer": {}}}
    function = {"name": "solve", "parameters": schema}
    complete("plain", "Hello", tools=[{"type": "function", "function": function}])
    asked = {"model": "plain", "input": "Hi", "tools": [{"type": "function", **function}]}
    response = stack.http.post("/v1/responses", json=asked | {"user": user}).json()
    assert response["tools"][0]["parameters"] == schema and len(seen["plain"]) == 2
    for body in seen["plain"]:
        sent = body["tools"][0]["function"]["parameters"]
        assert sent == schema and list(sent["properties"]) == ["thought", "steps", "answer"]
        assert list(sent["properties"]["steps"]["properties"]) == ["why", "properties", "how"]


def test_a_presets_sampling_is_dropped_where_it_is_refused_and_only_there(complete, seen):
    assert complete("gemini-tuned", "Hello")["content"] == "Done."
    seen.clear()
    assert complete("gemini-tuned", "Hello")["content"] == "Done."
    (body,) = seen["gemini"]
    assert body.keys() & TUNED.keys() == {"reasoning_effort"}
    assert '"seed"' in complete("gemini-tuned", "Hello", seed=7)["message"]


def test_a_value_that_asks_for_nothing_is_dropped_too(complete):
    assert complete("gemini", "Hello", frequency_penalty=0)["content"] == "Done."


def test_a_refused_extra_body_is_the_operators_error(complete):
    assert complete("openai-bare", "Hello")["code"] == "upstream_misconfigured"


def test_tools_turn_reasoning_off_where_they_must_unless_the_caller_wants_it(complete, seen):
    assert complete("openai-tuned", "Please look", tools=[WEATHER])["tool_calls"]
    assert complete("openai-tuned", "Hello")["content"] == "Done."
    assert seen["openai"][-1]["reasoning_effort"] == "low"
    error = complete("openai-tuned", "Please look", tools=[WEATHER], reasoning_effort="high")
    assert "set reasoning_effort to 'none'" in error["message"]


def test_mistral_gets_speakers_and_the_seed_in_its_own_way_and_thinks_in_parts(complete, seen):
    named = {"role": "user", "name": "Ana", "content": "What frequency_penalty is best?"}
    message = complete("mistral-tuned", named, seed=3)
    assert (message["reasoning_content"], message["content"]) == ("Hmm.", "Done.")
    body = seen["mistral"][-1]
    assert (body["random_seed"], body["frequency_penalty"]) == (3, 0.5)
    assert played.last_said(body) == f"Ana: {named['content']}"


@pytest.mark.parametrize("part", [FILE, LINKED_PICTURE])
def test_a_refused_attachment_fails_its_own_turn_and_no_later_one(complete, seen, part):
    assert complete("ollama", showing(PICTURE))["content"] == "Done."
    assert complete("ollama", showing(part))["code"] == "upstream_refused"
    for text in ("Never mind", "And another thing"):
        assert complete("ollama", text)["content"] == "Done."
        body = seen["ollama"][-1]
        assert PICTURE in played.parts_of(body) and "is left out" in json.dumps(body)


def test_a_link_that_has_expired_does_not_break_its_thread(complete, seen):
    assert complete("plain", showing(LINKED_PICTURE))["content"] == "Done."
    assert complete("vllm", "And now?")["content"] == "Done."
    # It is left out only after a second failure, since one may be a passing fault.
    assert [bool(played.parts_of(body)) for body in seen["vllm"]] == [True, True, False]


def test_a_picture_that_one_model_saw_does_not_break_the_thread_for_another(complete):
    assert complete("plain", showing(PICTURE))["content"] == "Done."
    assert complete("openrouter", "Thanks")["content"] == "Done."


@pytest.mark.parametrize("model", ["openrouter", "filtering"])
def test_a_flagged_message_does_not_break_its_thread(stack, complete, seen, user, model):
    complete(model, "My kayak is yellow")
    refused = complete(model, "Here is a rude word")
    assert refused.get("code") == "upstream_refused" or refused["content"] == ""
    for text in ("Sorry", "Hello again"):
        assert complete(model, text)["content"] == "Done."
        assert "kayak" in json.dumps(seen[model][-1])
    thread = stack.call("ListMessages", user_id=user, agent="shared", thread_id="t")
    assert "a rude word" in json.dumps(thread)


def test_a_stored_call_whose_arguments_are_not_json_does_not_break_its_thread(
    stack, complete, user
):
    call = CALL | {"function": {"name": "get_weather", "arguments": '{"city": "Os'}}
    question, _, result = OTHER_MODELS_LOOP
    store(stack, user, [question, {"role": "assistant", "tool_calls": [call]}, result])
    assert complete("ollama", "And tomorrow?")["content"] == "Done."


def test_a_picture_in_a_tools_output_reaches_a_chat_route(stack, seen, user):
    picture = {"type": "input_image", "image_url": PICTURE["image_url"]["url"]}
    items = [
        {"role": "user", "content": "Take a screenshot"},
        {"type": "function_call", "call_id": "c", "name": "screenshot", "arguments": "{}"},
        {
            "type": "function_call_output",
            "call_id": "c",
            "output": [picture | {"detail": "original"}],
        },
    ]
    asked = {"model": "openai-searching", "input": items, "user": user}
    stack.http.post("/v1/responses", json=asked).raise_for_status()
    (shown,) = (part for part in played.parts_of(seen["openai"][-1]) if "image_url" in part)
    assert shown["image_url"] == {"url": picture["image_url"], "detail": "high"}


@pytest.mark.parametrize(
    ("given", "told", "is_cut"),
    [
        ("content_filter", "content_filter", True),
        ("refusal", "content_filter", True),
        ("model_length", "length", False),
        ("eos", "stop", False),
        ("error", None, True),
        ("abort", None, True),
    ],
)
def test_the_finish_reason_reaches_the_caller_and_a_cut_answer_is_stored_as_cut(
    stack, user, given, told, is_cut
):
    asked = said(f"Please end with {given}")
    body = {"model": "filtering", "messages": asked, "user": user, "thread_id": "t"}
    reply = stack.http.post("/v1/chat/completions", json=body)
    if told:
        assert reply.json()["choices"][0]["finish_reason"] == told
    else:
        assert reply.status_code == 503 and f"'{given}'" in reply.json()["error"]["message"]
    thread = stack.call("ListMessages", user_id=user, agent="shared", thread_id="t")["messages"]
    assert (thread[-1]["content"], thread[-1]["interrupted"]) == ("Half", is_cut)


def test_a_refused_key_is_a_bad_gateway_on_every_route_and_is_counted(stack, user):
    def count():
        return stack.metric("backstory_inference_refusals_total", cause="upstream_refused_key")

    before, text = count(), "Pretend that it is a bad key"
    for route, body in {
        "/v1/chat/completions": {"messages": [{"role": "user", "content": text}], "stream": True},
        "/v1/responses": {"input": text},
    }.items():
        reply = stack.http.post(route, json=body | {"user": user})
        assert (reply.status_code, reply.json()["error"]["type"]) == (502, "server_error")
        assert "check BACKSTORY_UPSTREAM_API_KEY" in reply.text
    assert count() == before + 2


def test_a_server_that_was_started_without_tools_is_the_operators_error(complete):
    error = complete("vllm-searching", "Hello")
    assert error["type"] == "server_error" and "--enable-auto-tool-choice" in error["message"]


def test_a_context_shrinks_until_an_upstream_that_counts_more_takes_it(stack, complete, seen, user):
    lines = [f"Line {n} of the log says that the pump ran well all day. " * 2 for n in range(60)]
    roles = ("user", "assistant")
    store(stack, user, [{"role": roles[n % 2], "content": text} for n, text in enumerate(lines)])
    assert complete("vllm", "Hello")["content"] == "Done." and len(seen["vllm"]) > 1


@pytest.fixture(scope="module")
def inference(providers):
    settings = {"upstream_url": providers[0], "model": "plain", "model_context_tokens": 4096}
    with Service("inference", **settings) as service:
        yield service


def job(inference, model, **properties):
    schema = json.dumps({"type": "object", "title": "a pair", "properties": properties})
    return ask(inference, "Hello", model=model, json_schema=schema, background=True)


def test_a_jobs_schema_goes_into_the_prompt_where_only_json_object_is_known(inference, seen):
    assert job(inference, "deepseek").text == "Done."
    body = seen["deepseek"][-1]
    assert body["response_format"] == {"type": "json_object"}
    assert "a pair" in body["messages"][0]["content"]


def test_claude_is_held_to_a_schema_if_it_can_be_and_else_only_told_it(inference, seen):
    pair = {"type": "array", "maxItems": 2, "items": {"type": "string"}}
    assert job(inference, "claude", pair=pair).text == played.PAIR
    seen.clear()
    assert job(inference, "claude", pair=pair).text == played.PAIR
    (body,) = seen["claude"]
    assert body["response_format"]["json_schema"]["strict"] and "temperature" not in body

    # No strict schema can describe an object with any keys.
    answer = job(inference, "claude", pair={"type": "object"})
    assert answer.text == played.PAIR and "response_format" not in seen["claude"][-1]
    assert answer.usage["prompt_tokens"] > 40 and answer.usage["completion_tokens"] > 10


def test_a_jobs_answer_comes_without_the_reasoning_before_it(inference):
    assert job(inference, "vllm").text == played.PAIR


def test_a_job_is_greedy_unless_it_says_otherwise(inference, seen):
    for sampling in ({}, {"temperature": 0.7}):
        inference.call("Generate", messages=said("Hello"), sampling=sampling, background=True)
    assert [body["temperature"] for body in seen["plain"]] == [0, 0.7]


def test_a_job_gets_room_to_reason_within_the_window_and_pays_for_one_short_try(inference, seen):
    first, second = (job(inference, "thinking") for _ in range(2))
    assert first.text == second.text == played.PAIR
    limits = [body["max_tokens"] for body in seen["thinking"]]
    assert limits[0] == 8 and len(limits) == 3 and all(3000 < one < 4096 for one in limits[1:])
    assert first.usage["completion_tokens"] > 1.5 * second.usage["completion_tokens"]
    # A caller's own limit is never raised.
    assert ask(inference, "Hello", model="thinking", json_schema="{}").reason == "length"
