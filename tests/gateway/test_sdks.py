"""Real SDKs hold a conversation with a tool call, and recall it in a new one, given only a user.

The model is scripted, since the small one calls no tool unless it is made to.
"""

import asyncio
import subprocess
from pathlib import Path

import agents
import openai
import pytest

from tests.gateway.talk import said
from tests.harness.scripted_model import call_of
from tests.harness.tools import tool

OPENING = "Look up the code word of my locker."
RESULT = "The code word of the locker is heron."
QUESTION = "What was the code word of my locker?"
THREAD = [OPENING, "", RESULT, "Found it.", "Thanks", "Noted."]
LOOK_UP = {"name": "look_up", "parameters": {"type": "object", "properties": {}}}


@pytest.fixture
def conversation(gateway, model, user):
    """Scripts the model, and gives a check of what was stored and recalled."""
    model.will(user, call_of("look_up"))
    model.will(user, "Found ", "it.")

    def check():
        threads = gateway.call("ListThreads", user_id=user)["threads"]
        listed = [
            gateway.call("ListMessages", user_id=user, thread_id=t["thread_id"]) for t in threads
        ]
        stored = [[message["content"] for message in one["messages"]] for one in listed]
        assert stored == [[QUESTION, "Noted."], THREAD]
        _, (_, turn) = model.prompt(user)
        assert RESULT in turn and turn.endswith(QUESTION)

    return check


@pytest.mark.parametrize("streamed", [False, True])
def test_chat_completions(client, user, conversation, streamed):
    def answer(messages):
        tools = [{"type": "function", "function": LOOK_UP | {"strict": True}}]
        request = {"model": "default", "user": user, "messages": messages, "tools": tools}
        if not streamed:
            return client.chat.completions.create(**request).choices[0].message
        with client.chat.completions.stream(**request) as stream:
            return stream.get_final_completion().choices[0].message

    history = said(OPENING)
    history.append(answer(history))
    history.append(
        {"role": "tool", "tool_call_id": history[-1].tool_calls[0].id, "content": RESULT}
    )
    history += [answer(history), *said("Thanks")]
    answer(history)
    answer(said(QUESTION))
    conversation()


@pytest.mark.parametrize("streamed", [False, True])
def test_responses(client, user, conversation, streamed):
    def answer(sent, **fields):
        tools = [{"type": "function", **LOOK_UP}]
        request = {"model": "default", "user": user, "input": sent, "tools": tools, **fields}
        if not streamed:
            return client.responses.create(**request)
        with client.responses.stream(**request) as stream:
            return stream.get_final_response()

    asked = answer(OPENING)
    result = {"type": "function_call_output", "call_id": asked.output[0].call_id, "output": RESULT}
    found = answer([result], previous_response_id=asked.id)
    assert found.output_text == "Found it."
    answer("Thanks", previous_response_id=found.id)
    answer(QUESTION)
    conversation()


@pytest.mark.parametrize("streamed", [False, True])
def test_the_agents_sdk(gateway, user, conversation, streamed):
    @agents.function_tool
    def look_up() -> str:
        """Looks up the code word."""
        return RESULT

    settings = agents.ModelSettings(extra_args={"user": user})
    agent = agents.Agent("helper", model="default", model_settings=settings, tools=[look_up])

    async def converse(client):
        provider = agents.OpenAIProvider(openai_client=client)
        # Traces would go to OpenAI.
        config = agents.RunConfig(model_provider=provider, tracing_disabled=True)

        async def run(sent):
            if not streamed:
                return await agents.Runner.run(agent, sent, run_config=config)
            result = agents.Runner.run_streamed(agent, sent, run_config=config)
            assert [event async for event in result.stream_events()]
            return result

        async with client:
            first = await run(OPENING)
            assert first.final_output == "Found it."
            await run([*first.to_input_list(), *said("Thanks")])
            await run(QUESTION)

    asyncio.run(converse(openai.AsyncOpenAI(base_url=f"{gateway.http_url}/v1", api_key="unused")))
    conversation()


@pytest.mark.long
@pytest.mark.parametrize("way", ["generateText", "streamText"])
def test_vercels_sdk(gateway, user, conversation, way):
    script = Path(__file__).parent / "vercel/converse.js"
    arguments = f"{gateway.http_url}/v1", user, way, OPENING, RESULT, QUESTION
    ended = subprocess.run([tool("node"), script, *arguments], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("Found it.\n", "")
    conversation()
