"""`POST /v1/responses`, through the official client."""

import json
from functools import partial

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from backstory.errors import ResourceExhausted, Unavailable
from backstory.v1.inference_pb2 import GenerateResponse
from tests.gateway.talk import contents, openai_client, said, stored
from tests.harness import Service
from tests.harness.scripted_model import call_of

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": True}
THOUGHT = GenerateResponse(reasoning="Hm.")


@pytest.fixture
def respond(client, user):
    return partial(client.responses.create, model="default", user=user)


def turns_seen(model, user) -> list[str]:
    """The last prompt, less the system's message and what was recalled."""
    return [text.rpartition("\n\n")[2] for _, text in model.prompt(user)[1:]]


def strict_events(gateway, **body) -> list[dict]:
    """The client builds its objects unchecked, so these are checked against its types."""
    reply = gateway.http.post("/v1/responses", json={"stream": True, **body})
    events = []
    for block in reply.text.strip().split("\n\n"):
        name, data = block.split("\n")
        events.append(event := json.loads(data.removeprefix("data: ")))
        assert name == f"event: {event['type']}"
        TypeAdapter(ResponseStreamEvent).validate_python(event)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    return events


def test_a_user_is_enough_to_store_and_recall(respond, gateway, model, user):
    first = respond(input="My locker code word is heron", instructions="Be brief.")
    assert Response.model_validate(first.to_dict()).output_text == "Noted."
    assert (first.status, first.usage.total_tokens) == ("completed", 12)
    assert model.prompt(user)[0][1].endswith("\n\nBe brief.")
    assert contents(gateway, user, first.thread_id) == ["My locker code word is heron", "Noted."]

    second = respond(input=said("What is my locker code word?"))
    assert second.thread_id != first.thread_id
    assert "My locker code word is heron" in second.used_memories
    explained = gateway.call("ExplainAnswer", user_id=user, message_id=second.message_id)
    assert "heron" in str(explained)


def test_conversations_that_open_alike_stay_apart_but_a_retry_does_not(
    client, gateway, model, user
):
    model.will(user, "Half", Unavailable("MODEL_GONE", "the model went away"))
    retrying = client.with_options(max_retries=1).responses
    threads = {retrying.create(model="default", user=user, input="Hi").thread_id for _ in "ab"}
    assert len(threads) == len(gateway.call("ListThreads", user_id=user)["threads"]) == 2


def test_a_previous_response_is_continued_or_branched_on_any_replica(respond, peers, model, user):
    one = respond(input="One", instructions="Be brief.")
    with Service("gateway", **peers) as replica, openai_client(replica) as elsewhere:
        go_on = partial(elsewhere.responses.create, model="default", user=user)
        two = go_on(input="Two", previous_response_id=one.id)
        assert turns_seen(model, user) == ["One", "Noted.", "Two"]
        assert "Be brief." not in str(model.prompt(user))
        assert (two.thread_id, two.previous_response_id) == (one.thread_id, one.id)

        go_on(input="Deux", previous_response_id=one.id)
        assert turns_seen(model, user) == ["One", "Noted.", "Deux"]
        respond(input="Three", previous_response_id=two.id)
        assert turns_seen(model, user) == ["One", "Noted.", "Two", "Noted.", "Three"]
        assert contents(replica, user, one.thread_id)[::2] == ["One", "Two", "Three"]


def test_the_same_answer_again_has_an_id_of_its_own(respond, gateway, user):
    one = respond(input="One")
    for again in [respond(input="Two", previous_response_id=one.id) for _ in "ab"]:
        respond(input="Three", previous_response_id=again.id)
        assert stored(gateway, user, one.thread_id)[3]["id"] == again.message_id
        assert contents(gateway, user, one.thread_id)[::2] == ["One", "Two", "Three"]


def test_a_previous_response_opens_nothing_for_anyone_else(respond, gateway, model, user):
    mine = respond(input="My locker code word is heron")
    gone = respond(input="Hello")
    gateway.call("DeleteThread", user_id=user, thread_id=gone.thread_id)
    for fields in (
        {"user": f"{user}-other"},
        {"model": "insular"},
        {"conversation": "another"},
        {"previous_response_id": gone.id},
        {"previous_response_id": "resp_1"},
        {"previous_response_id": respond(input="Psst", store=False).id, "stream": True},
    ):
        with pytest.raises(openai.BadRequestError) as refusal:
            respond(**{"input": "And?", "previous_response_id": mine.id, **fields})
        assert refusal.value.code == "previous_response_not_found"
    assert not model.requests[f"{user}-other"]
    assert len(contents(gateway, user, mine.thread_id)) == 2


def test_without_store_any_branch_is_read_and_nothing_changes(respond, gateway, model, user):
    one = respond(input="One")
    two = respond(input="Two. My locker word is heron.", previous_response_id=one.id)
    gateway.call("Forget", user_id=user, text="My locker word is heron")
    respond(input="Deux", previous_response_id=one.id)
    for previous, between in ((one, []), (two, ["Two. [forgotten]", "Noted."])):
        assert respond(input="Psst", previous_response_id=previous.id, store=False).store is False
        assert turns_seen(model, user) == ["One", "Noted.", *between, "Psst"]
    assert contents(gateway, user, one.thread_id) == ["One", "Noted.", "Deux", "Noted."]


@pytest.mark.parametrize(
    "naming", [{"conversation": {"id": "t"}}, {"metadata": {"thread_id": "t"}}]
)
def test_a_thread_can_be_named(respond, gateway, user, naming):
    respond(input="One", **naming)
    respond(input="Two", store=False, extra_body={"remember": True}, **naming)
    assert contents(gateway, user) == ["One", "Noted.", "Two", "Noted."]


@pytest.mark.parametrize("way", ["by id", "whole", "by reference"])
def test_calls_are_answered_however_the_client_keeps_its_history(
    respond, gateway, model, user, way
):
    calls = call_of("weather", city="Oslo"), call_of("weather", city="Rome")
    model.will(user, THOUGHT, "Looking.", *calls)
    asked = respond(input="Weather?", tools=[WEATHER])
    assert model.requests[user][-1].tools[0].function.strict
    thought, text, *wanted = asked.output
    assert [(call.call_id, call.arguments) for call in wanted] == [
        (call.id, call.function.arguments) for call in calls
    ]
    results = [{"type": "function_call_output", "call_id": c.id, "output": "Rain"} for c in calls]
    references = [{"type": "item_reference", "id": item.id} for item in (thought, text)]
    brief = {"role": "developer", "content": "Be brief."}
    histories = {
        "by id": {"input": [brief, *results], "previous_response_id": asked.id},
        "whole": {"input": [brief, *said("Weather?"), *asked.output, *results]},
        "by reference": {"input": [brief, *said("Weather?"), *references, *wanted, *results]},
    }
    assert respond(tools=[WEATHER], **histories[way]).thread_id == asked.thread_id
    thread = ["Weather?", "Looking.", "Rain", "Rain", "Noted."]
    assert contents(gateway, user, asked.thread_id) == thread
    assert turns_seen(model, user) == thread[:-1]
    assert model.prompt(user)[0][1].endswith("Be brief.")


def test_an_agent_that_is_run_again_answers_its_own_call(respond, model, user):
    for _ in range(7):
        model.will(user, call := call_of("weather"))
        asked = respond(input="Weather?", tools=[WEATHER])
        result = {"type": "function_call_output", "call_id": call.id, "output": "Rain"}
        answered = respond(input=[*said("Weather?"), *asked.output, result], tools=[WEATHER])
        assert answered.thread_id == asked.thread_id


def test_a_stream_has_typed_events_that_add_up_to_the_response(gateway, model, user):
    model.will(user, THOUGHT, "Look", "ing.", call_of("weather", city="Oslo"))
    events = strict_events(gateway, user=user, input="Weather?", tools=[WEATHER])
    stages = """created in_progress
        output_item.added reasoning_summary_part.added reasoning_summary_text.delta
        reasoning_summary_text.done reasoning_summary_part.done output_item.done
        output_item.added content_part.added output_text.delta output_text.delta
        output_text.done content_part.done output_item.done
        output_item.added function_call_arguments.delta function_call_arguments.done
        output_item.done completed"""
    assert [event["type"] for event in events] == [f"response.{s}" for s in stages.split()]
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert events[-1]["response"]["output"] == done
    assert done[1]["content"][0]["text"] == "Looking."


def test_an_answer_that_reaches_its_limit_is_incomplete(gateway, model, user):
    model.will(user, THOUGHT, GenerateResponse(finish={"reason": "length"}))
    last = strict_events(gateway, user=user, input="Hi", max_output_tokens=16)[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["incomplete_details"] == {"reason": "max_output_tokens"}
    assert model.requests[user][-1].sampling.max_tokens == 16


def test_a_failure_is_a_status_before_any_output_and_an_event_after(respond, gateway, model, user):
    model.will(user, ResourceExhausted("QUEUE_FULL", "busy", retry_after=1))
    with pytest.raises(openai.RateLimitError):
        respond(input="Hi", stream=True)
    model.will(user, "Half", Unavailable("MODEL_GONE", "the model went away"))
    *_, error, failed = strict_events(gateway, user=user, input="Hi")
    assert (error["code"], failed["type"]) == ("model_gone", "response.failed")
    respond(input="Go on", previous_response_id=failed["response"]["id"])
    assert turns_seen(model, user) == ["Hi", "Half", "Go on"]


def test_output_can_be_structured(client, model, user):
    class Capital(BaseModel):
        city: str

    model.will(user, '{"city": "Paris"}')
    reply = client.responses.parse(model="default", user=user, input="France?", text_format=Capital)
    assert reply.output_parsed == Capital(city="Paris")
    assert json.loads(model.requests[user][-1].json_schema)["required"] == ["city"]


def test_an_image_is_stored_as_the_other_route_has_it(respond, gateway, user):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    look = [{"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]}]
    message = stored(gateway, user, respond(input=look).thread_id)[0]
    part = {"type": "image_url", "image_url": {"url": image["image_url"]}}
    assert (message["content"], message["parts"]) == ("Look", [part])


@pytest.mark.parametrize(
    ("extra", "param", "named"),
    [
        ({"tools": [WEATHER, {"type": "web_search"}]}, "tools.1.type", "web_search"),
        ({"tool_choice": {"type": "file_search"}}, "tool_choice.type", "file_search"),
        ({"tool_choice": {"type": "function", "name": "x"}}, "tool_choice", "has none"),
        ({"input": [{"type": "computer_call"}]}, "input.0.type", "computer_call"),
        ({"input": [{"type": "function_call_output"}]}, "input.0.call_id", "required"),
        ({"input": [{"role": "tool", "content": "x"}]}, "input.0.role", "developer"),
        ({"input": [{"role": "user", "content": [7]}]}, "input.0.content", "parts"),
        ({"input": []}, "input", "user's message"),
        ({"input": None}, "input", "required"),
        ({"background": True}, "background", "not supported"),
        ({"include": ["message.output_text.logprobs"]}, "include", "logprobs"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema", "required"),
        (
            {"model": "stateless", "previous_response_id": "resp_" + "0" * 32},
            "previous_response_id",
            "stores nothing",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(respond, gateway, user, extra, param, named):
    with pytest.raises(openai.BadRequestError, match=named) as refusal:
        respond(input="Hi", extra_body=extra)
    assert refusal.value.param == param
    assert not gateway.call("ListThreads", user_id=user)["threads"]
