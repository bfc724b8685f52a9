"""What Open WebUI and LibreChat send."""

import json

import openai
import pytest

from tests.gateway.talk import contents, said
from tests.harness.scripted_model import CONTEXT_TOKENS


@pytest.fixture
def send(client, user):
    def create(messages, task="", model="default", **fields):
        headers = {
            "X-OpenWebUI-User-Id": user,
            "X-OpenWebUI-Chat-Id": "t",
            "X-Backstory-Task": task,
        }
        return client.chat.completions.create(
            model=model, messages=messages, extra_headers=headers, **fields
        )

    return create


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("host.docker.internal:8080", 200),
        ("host.containers.internal", 200),
        ("host.docker.internal.example", 403),
    ],
)
def test_a_container_may_call_its_host_by_name(gateway, host, status):
    assert gateway.http.get("/v1/models", headers={"host": host}).status_code == status


def test_three_dozen_tools_fit_or_are_refused_with_the_remedy(send, model, user):
    sentence = "Finds the notes that the user wrote, by their words or by the day of writing. "
    properties = {f"field_{n}": {"type": "string", "description": sentence} for n in range(4)}
    parameters = {"type": "object", "properties": properties, "required": ["field_0"]}
    function = {"description": sentence * 2, "parameters": parameters}
    tools = [{"type": "function", "function": function | {"name": f"t{n}"}} for n in range(36)]
    assert len(json.dumps(tools)) > 26_000  # as much as Open WebUI's
    send(said("Hi"), model="roomy", tools=tools)
    assert len(model.requests[user][-1].tools) == 36
    with pytest.raises(openai.BadRequestError, match=r"and tools.*BACKSTORY_MODEL_CONTEXT_TOKENS"):
        send(said("Hi"), tools=tools)


@pytest.mark.parametrize(
    "headers",
    [{"X-OpenWebUI-Chat-Id": "t"}, {"X-Backstory-Thread": "t", "X-Backstory-Resends": "true"}],
)
def test_the_first_answer_can_be_regenerated(client, gateway, model, user, headers):
    for answer in ("Hello.", "Good day."):
        model.will(user, answer)
        client.chat.completions.create(
            model="default", messages=said("Hi"), user=user, extra_headers=headers
        )
        assert model.prompt(user)[1:] == [("user", "Hi")]
        assert contents(gateway, user) == ["Hi", answer]


@pytest.mark.parametrize("earlier", [(), ("Hi", "Noted.")])
def test_continue_lengthens_the_stored_answer(send, gateway, model, user, earlier):
    model.will(user, "One, two,")
    send(said(*earlier, "Count"))
    model.will(user, " three.")
    reply = send(said(*earlier, "Count", "One, two,"))
    assert reply.choices[0].message.content == " three."
    *seen, (role, request) = model.prompt(user)[1:]
    assert [text for _, text in seen] == [*earlier, "Count", "One, two,"]
    assert role == "user" and request.startswith("Continue")

    history = (*earlier, "Count", "One, two, three.", "Thanks")
    send(said(*history))
    assert contents(gateway, user) == [*history, "Noted."]
    assert len(gateway.call("ListBranches", user_id=user, thread_id="t")["branches"]) == 2


def test_the_answer_to_continue_counts_against_the_budget(send):
    def budget(*texts):
        return send(said(*texts), extra_body={"explain": True}).report["usage"]["budget"]

    assert budget("Count", "word " * 500) + 500 < budget("Count") < CONTEXT_TOKENS


def test_retrieved_text_in_the_system_message_is_shown_and_never_stored(send, gateway, model, user):
    history = []
    for number, question in enumerate(("Who is allergic?", "And to what?")):
        system = {
            "role": "system",
            "content": f'<source id="{number}">I\'m allergic to eggs</source>',
        }
        history += [question, "Noted."]
        send([system, *said(*history[:-1])])
        assert system["content"] in model.prompt(user)[0][1]
    assert contents(gateway, user) == history
    assert gateway.call("GetProfile", user_id=user)["lines"] == []


def test_a_title_from_the_stateless_agent_ignores_the_endpoints_headers(client, gateway, user):
    headers = {"X-Backstory-User": user, "X-Backstory-Thread": "t", "X-Backstory-Collections": "c"}
    client.chat.completions.create(
        model="stateless", messages=said("Title?"), extra_headers=headers
    )
    assert not gateway.call("ListThreads", user_id=user)["threads"]
