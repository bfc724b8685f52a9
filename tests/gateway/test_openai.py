"""The OpenAI door, through the official client."""

import json

import openai
import pytest

from backstory.errors import ResourceExhausted, Unavailable
from tests.gateway.talk import contents, said, stored
from tests.harness.scripted_model import CONTEXT_TOKENS, call_of

SYSTEM = {"role": "system", "content": "Speak like a pirate."}
WEATHER = {
    "type": "function",
    "function": {"name": "weather", "parameters": {"type": "object"}, "strict": True},
}


@pytest.fixture
def complete(client, user):
    def create(messages, model="default", thread_id="t", extra=None, **parameters):
        body = {"user_id": user, "thread_id": thread_id, **(extra or {})}
        return client.chat.completions.create(
            model=model, messages=messages, extra_body=body, **parameters
        )

    return create


def branches(gateway, user):
    return len(gateway.call("ListBranches", user_id=user, thread_id="t")["branches"])


def test_agents_and_aliases_are_the_models(client):
    assert {"default", "stateless", "gpt-4o"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("org/model").id == "org/model"
    with pytest.raises(openai.NotFoundError, match="stateless") as refusal:
        client.chat.completions.create(model="gpt-0", messages=said("Hi"))
    assert (refusal.value.type, refusal.value.code) == ("invalid_request_error", "agent_not_found")


def test_a_reply_says_what_memory_did(complete):
    complete(said("My locker code word is heron"), thread_id="earlier")
    reply = complete(said("What is my locker code word?"))
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("Noted.", "stop")
    assert reply.usage.total_tokens == 12
    assert "My locker code word is heron" in reply.used_memories
    assert 0 < reply.context_usage < 1
    assert (reply.summary_excerpt, reply.compressed_this_turn) == ("", False)


def test_a_stream_has_a_role_then_text_a_finish_and_usage(complete, model, user):
    model.will(user, "Hello", " there.")
    *chunks, last = complete(said("Hi"), stream=True, stream_options={"include_usage": True})
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant"
    assert [choice.delta.content for choice in choices] == ["", "Hello", " there.", None]
    assert [choice.finish_reason for choice in choices] == [None, None, None, "stop"]
    assert (last.choices, last.usage.completion_tokens) == ([], 2)
    assert len({(chunk.id, chunk.created) for chunk in [*chunks, last]}) == 1
    assert chunks[0].used_memories == []


@pytest.mark.parametrize(
    "naming",
    [
        lambda user: {"user": user, "metadata": {"thread_id": "t"}},
        lambda user: {"metadata": {"user_id": user, "thread_id": "t"}},
        lambda user: {"safety_identifier": user, "extra_headers": {"X-Backstory-Thread": "t"}},
        lambda user: {"extra_headers": {"X-Backstory-User": user, "X-Backstory-Thread": "t"}},
        lambda user: {"extra_headers": {"X-OpenWebUI-User-Id": user, "X-OpenWebUI-Chat-Id": "t"}},
    ],
)
def test_the_user_and_thread_can_be_named_in_several_ways(client, gateway, user, naming):
    client.chat.completions.create(model="default", messages=said("Hi"), **naming(user))
    assert contents(gateway, user) == ["Hi", "Noted."]


def test_a_user_id_without_a_thread_is_refused_with_the_remedy(complete):
    with pytest.raises(openai.BadRequestError, match=r"thread_id.*auto"):
        complete(said("Hi"), thread_id="")


def test_a_client_may_send_only_what_is_new(complete, gateway, model, user):
    for text in ("ok", "ok"):
        complete([SYSTEM, *said(text)])
    assert contents(gateway, user) == ["ok", "Noted.", "ok", "Noted."]
    assert len(model.prompt(user)) == 4


def test_resent_history_is_stored_once_without_prompts_or_recalled_text(
    complete, gateway, model, user
):
    complete(said("My locker code word is heron"), thread_id="earlier")
    history = [SYSTEM, {"role": "developer", "content": "Be brief."}]
    for text in ("What is my locker code word?", "Thanks", "Bye"):
        history.append({"role": "user", "content": text})
        history.append(complete(history).choices[0].message)
    assert contents(gateway, user)[::2] == ["What is my locker code word?", "Thanks", "Bye"]
    assert branches(gateway, user) == 1
    preset_prompt = model.requests[user][-1].shared_prompt
    assert model.prompt(user)[0][1].startswith(
        f"{preset_prompt}\n\n{SYSTEM['content']}\n\nBe brief."
    )


def test_an_edit_or_a_regeneration_starts_a_branch(complete, gateway, model, user):
    complete(said("One"))
    complete(said("One", "Noted.", "Two"))
    complete(said("One", "Noted.", "Deux"))
    model.will(user, "Again.")
    complete(said("One", "Noted.", "Deux"))
    assert contents(gateway, user) == ["One", "Noted.", "Deux", "Again."]
    assert branches(gateway, user) == 3


def test_redacted_and_deleted_messages_do_not_branch_or_come_back(complete, gateway, model, user):
    history = said("Ring (415) 555-0134", "Noted.", "My secret is plum", "Noted.", "Bye")
    complete(history[:1])
    complete(history[:3])
    gateway.call("DeleteMessage", user_id=user, message_id=stored(gateway, user)[2]["id"])
    complete(history)
    assert branches(gateway, user) == 1
    assert contents(gateway, user)[-2:] == ["Bye", "Noted."]
    for text in (str(contents(gateway, user)), str(model.prompt(user))):
        assert "plum" not in text
    assert contents(gateway, user)[0] == "Ring (415) 555-0134"


@pytest.mark.parametrize("history", [said("Two"), said("One", "Noted.", "Two")])
def test_the_clients_own_retry_stores_the_message_once(client, gateway, model, user, history):
    request = {"model": "default", "user": user, "metadata": {"thread_id": "t"}}
    client.chat.completions.create(messages=said("One"), **request)
    model.will(user, "Half", Unavailable("MODEL_GONE", "the model went away"))
    client.with_options(max_retries=1).chat.completions.create(messages=history, **request)
    assert contents(gateway, user) == ["One", "Noted.", "Two", "Noted."]


def test_a_retry_of_a_message_that_never_arrived_is_appended(complete, gateway, user):
    complete(said("One"))
    complete(said("Two"), extra_headers={"x-stainless-retry-count": "1"})
    assert contents(gateway, user) == ["One", "Noted.", "Two", "Noted."]


def test_the_history_identifies_an_automatic_thread(client, gateway, user):
    def thread_of(*texts):
        reply = client.chat.completions.create(model="gpt-4o", messages=said(*texts), user=user)
        assert reply.model == "gpt-4o"
        return reply.thread_id

    tea, jazz = thread_of("Tea?"), thread_of("Jazz?")
    assert thread_of("Tea?", "Noted.", "Green") == tea != jazz
    assert contents(gateway, user, tea, agent="guessing") == ["Tea?", "Noted.", "Green", "Noted."]


@pytest.mark.parametrize(
    "marking",
    [
        {"extra": {"remember": False}},
        {"extra": {"remember": False}, "thread_id": ""},
        {"extra_headers": {"X-Backstory-Task": "title_generation"}},
    ],
)
def test_a_request_can_recall_and_store_nothing(complete, gateway, model, user, marking):
    complete(said("My locker code word is heron"))
    complete(said("Give a title for my locker code word"), **marking)
    assert "heron" in str(model.prompt(user))
    assert len(contents(gateway, user)) == 2
    assert len(gateway.call("ListThreads", user_id=user)["threads"]) == 1


def test_content_parts_are_stored_as_they_came(complete, gateway, user):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Look"}, image, {"type": "text", "text": "at this"}]
    complete([{"role": "user", "content": parts, "name": "Ada"}])
    message = stored(gateway, user)[0]
    assert (message["content"], message["parts"]) == ("Look\nat this", [image])
    assert message["name"] == "Ada"


def test_a_clients_tool_is_called_and_answered(client, gateway, model, user):
    request = {"model": "default", "user": user, "metadata": {"thread_id": "t"}, "tools": [WEATHER]}
    model.will(user, call_of("weather", city="Oslo"), call_of("weather", city="Rome"))
    with client.chat.completions.stream(messages=said("Weather?"), **request) as stream:
        (choice,) = stream.get_final_completion().choices
    calls = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert [json.loads(call.function.arguments)["city"] for call in calls] == ["Oslo", "Rome"]

    results = [{"role": "tool", "tool_call_id": call.id, "content": "Rain"} for call in calls]
    client.chat.completions.create(
        messages=[*said("Weather?"), choice.message, *results], **request
    )
    roles = ["user", "assistant", "tool", "tool", "assistant"]
    assert [message["role"] for message in stored(gateway, user)] == roles
    assert branches(gateway, user) == 1


def test_parallel_tool_calls_can_be_turned_off(complete, model, user):
    model.will(user, call_of("weather", city="Oslo"), call_of("weather", city="Rome"))
    reply = complete(said("Weather?"), tools=[WEATHER], parallel_tool_calls=False)
    assert len(reply.choices[0].message.tool_calls) == 1
    assert reply.choices[0].message.content is None


def test_parameters_override_the_preset(complete, model, user):
    schema = {"type": "object", "properties": {"b": {}, "a": {}}}
    complete(
        said("Hi"),
        "tuned",
        temperature=0,
        stop="X",
        max_completion_tokens=100_000,
        response_format={"type": "json_schema", "json_schema": {"name": "n", "schema": schema}},
        n=1,
        store=True,
        seed=None,
    )
    (request,) = model.requests[user]
    sampling = request.sampling
    assert (sampling.temperature, sampling.stop, sampling.top_k) == (0, ["X"], 7)
    assert sampling.max_tokens == CONTEXT_TOKENS // 2
    assert request.json_schema == json.dumps(schema)


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"logit_bias": {"1": 5}}, "logit_bias"),
        ({"threadid": "t"}, "threadid"),
        ({"temperature": 9}, "temperature"),
        ({"max_tokens": 2**40}, "max_tokens"),
        ({"metadata": {"user_id": 7}, "user_id": ""}, "metadata.user_id"),
        ({"tools": [{"type": "custom"}]}, "tools.0.type"),
        ({"tool_choice": WEATHER}, "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        ({"messages": []}, "messages"),
        ({"messages": [SYSTEM]}, "messages"),
        ({"messages": said("Hi", "Hello")[1:]}, "messages"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages.0.content"),
        ({"messages": [{"role": "function", "content": "x"}]}, "messages.0.role"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(complete, gateway, user, extra, named):
    with pytest.raises(openai.BadRequestError) as refusal:
        complete(said("Hi"), extra=extra)
    assert refusal.value.param == named
    assert not contents(gateway, user)


def test_an_overloaded_model_is_a_status_even_for_a_stream(complete, model, user):
    model.will(user, ResourceExhausted("QUEUE_FULL", "busy", retry_after=1.5))
    with pytest.raises(openai.RateLimitError) as refusal:
        complete(said("Hi"), stream=True)
    assert refusal.value.response.headers["retry-after"] == "2"
