"""The whole stack with the small model."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.gateway.talk import chat, contents, openai_client, said, write_presets
from tests.harness import Stack

# The small model copies what was said into a note only once it has seen that done.
NOTE = {"name": "add_note", "arguments": json.dumps({"text": "Call me Sam."})}
NOTE_TAKEN = [
    {"role": "user", "content": "Call me Sam."},
    {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": NOTE}]},
    {"role": "tool", "tool_call_id": "c1", "content": "Saved."},
    {"role": "assistant", "content": "Noted."},
]


def test_a_follow_up_is_answered_from_the_thread(stack, user):
    assert "Paris" in chat(stack, user, "What's the capital of France?")["text"]
    assert "Berlin" in chat(stack, user, "What about for Germany?")["text"]


def test_an_openai_client_streams_a_follow_up(stack, user):
    with openai_client(stack) as client:
        for question in ("What's the capital of France?", "What about for Germany?"):
            stream = client.chat.completions.create(
                model="default",
                messages=said(question),
                stream=True,
                extra_body={"user_id": user, "thread_id": "t"},
            )
            answer = "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    assert "Berlin" in answer
    assert contents(stack, user)[-1] == answer


def test_an_answer_follows_its_json_schema(stack):
    properties = {"capital": {"type": "string", "maxLength": 20}}
    schema = {"type": "object", "properties": properties, "required": ["capital"]}
    with openai_client(stack) as client:
        reply = client.chat.completions.create(
            model="stateless",
            messages=said("What's the capital of France?"),
            response_format={"type": "json_schema", "json_schema": {"name": "c", "schema": schema}},
        )
    assert "capital" in json.loads(reply.choices[0].message.content)


def test_health_and_metrics_cover_all_three_services(stack, user):
    chat(stack, user, "Hello")
    parts = stack.http.get("/health").json()["parts"]
    assert parts == {"gateway": "ready", "memory": "ready", "inference": "ready"}
    page = stack.http.get("/metrics").text
    names = [family.name for family in text_string_to_metric_families(page)]
    assert len(names) == len(set(names))
    for service in parts:
        assert any(name.startswith(f"backstory_{service}_") for name in names)
    assert user not in page


def test_a_name_survives_a_restart_by_recall_and_by_the_notes_tool(tmp_path, user):
    scribe = {"sampling": {"temperature": 0, "max_tokens": 96}, "memory": {"tools": ["add_note"]}}
    noted = f"{user}-noted"
    with Stack("--agents", write_presets(tmp_path, scribe=scribe)) as stack:
        chat(stack, user, "Call me Captain.")
        with openai_client(stack) as client:
            client.chat.completions.create(
                model="scribe",
                messages=[*NOTE_TAKEN, *said("Call me Captain.")],
                tool_choice={"type": "function", "function": {"name": "add_note"}},
                extra_body={"user_id": noted, "thread_id": "t"},
            )
        stack.restart()

        assert "Captain" in chat(stack, user, "What's my name?", "new")["text"]
        context = stack.call(
            "AssembleContext",
            user_id=noted,
            agent="scribe",
            thread_id="new",
            messages=said("Hello"),
            recall={"max_tokens": 0},
        )
        assert "Captain" in context["messages"][0]["content"]
