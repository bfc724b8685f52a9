"""The real frameworks. Their models are scripted, since the small one picks no tool on cue."""

from datetime import UTC, datetime

import pytest
from agents import Agent, RunConfig, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage, UserMessage
from autogen_ext.models.replay import ReplayChatCompletionClient
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from backstory import AsyncClient
from backstory.errors import Unavailable
from backstory.frameworks.autogen import MemoryContext
from backstory.frameworks.langgraph import MemoryMiddleware
from backstory.frameworks.openai_agents import MemorySession

LOG = "The build went well. " * 300 + "The linker failed on frobnicate. " + "All is well. " * 400


def read_log() -> str:
    """Reads the build log."""
    return LOG


async def test_autogen_replaces_a_large_output_and_expands_it_on_demand(stack, user):
    call = CreateResult(
        content=[FunctionCall("c1", "{}", "read_log")],
        finish_reason="function_calls",
        usage=RequestUsage(1, 1),
        cached=False,
    )
    model = ReplayChatCompletionClient([call, "I have read it.", "It was frobnicate."])
    model.model_info["function_calling"] = True
    async with AsyncClient(stack.address) as client:
        context = MemoryContext(client, user, token_budget=600)
        agent = AssistantAgent(
            "helper", model, tools=[read_log], model_context=context, reflect_on_tool_use=True
        )
        await agent.run(task="Read the log.")
        await agent.run(task="What did the linker fail on?")

        prompt = model.create_calls[-1]["messages"]
        (result,) = prompt[3].content
        assert result.content.startswith("[MemoryRef: ") and "frobnicate" in prompt[-1].content
        assert await context.retrieve(result.content) == LOG


async def test_autogen_state_users_and_stored_texts(stack, user):
    async with AsyncClient(stack.address) as client:
        first, second = MemoryContext(client, user), MemoryContext(client, "someone else")
        await first.add_message(UserMessage(content="My word is heron", source="user"))
        await second.load_state(await first.save_state())
        assert [message.content for message in await second.get_messages()] == ["My word is heron"]

        reference = await second.store("The report on kestrels")
        assert await second.retrieve(reference) == (await second.search("kestrel"))[0].text

        second.update_user_id(f"{user}-other")
        assert await second.get_messages() == [] and await second.search("heron") == []


class Scripted(GenericFakeChatModel):
    prompts: list

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.prompts.append(messages)
        return super()._generate(messages, *arguments, **options)


def test_langgraph_takes_a_note_and_a_new_thread_sees_it(client, user):
    note = {"id": "c1", "name": "add_note", "args": {"text": "Call them Captain"}}
    answers = iter([AIMessage("", tool_calls=[note]), "Aye.", "Captain."])
    model = Scripted(messages=answers, prompts=[])
    agent = create_agent(model, system_prompt="Be brief.", middleware=[MemoryMiddleware(client)])
    for thread, text in (("a", "Call me Captain."), ("b", "What should you call me?")):
        config = {"configurable": {"user_id": user, "thread_id": thread}}
        state = agent.invoke({"messages": [{"role": "user", "content": text}]}, config)

    system, question = model.prompts[-1]
    assert system.text.startswith("Be brief.") and "Call them Captain" in system.text
    assert "user: Call me Captain." in question.text
    assert state["messages"][0].text == "What should you call me?"
    roles = [message.role for message in client.messages(user, "a")]
    assert roles == ["user", "assistant", "tool", "assistant"]


def test_langgraph_stores_the_answer_of_a_failed_run_with_the_next(client, user, monkeypatch):
    def away(*_, **__):
        raise Unavailable("UNREACHABLE", "it is down")

    def answers():
        monkeypatch.setattr(client, "call", away)
        monkeypatch.setattr(client, "append", away)
        yield from ("One.", "Two.")

    def ask(text):
        config = {"configurable": {"user_id": user, "thread_id": "a"}}
        return agent.invoke({"messages": [{"role": "user", "content": text}]}, config)

    model = Scripted(messages=answers(), prompts=[])
    agent = create_agent(model, middleware=[MemoryMiddleware(client)], checkpointer=InMemorySaver())
    for text in ("First", "Second"):
        with pytest.raises(Unavailable):
            ask(text)
    monkeypatch.undo()
    back = datetime.now(UTC)
    assert ask("Third").keys() == {"messages"}
    stored = list(client.messages(user, "a"))
    assert [one.content for one in stored] == ["First", "One.", "Second", "Third", "Two."]
    assert stored[1].created_at.ToDatetime(UTC) < back


async def run_agent(agent, given, session, streamed=False):
    config = RunConfig(call_model_input_filter=session.recall, tracing_disabled=True)
    if not streamed:
        return await Runner.run(agent, given, session=session, run_config=config)
    result = Runner.run_streamed(agent, given, session=session, run_config=config)
    async for _ in result.stream_events():
        pass
    return result


@pytest.mark.parametrize("streamed", [False, True])
async def test_an_openai_agent_keeps_to_its_budget_and_recalls_elsewhere(stack, user, streamed):
    calls = [function_call("read_log", {}, call_id=call_id) for call_id in ("c1", "c2")]
    answers = [[assistant_message(text)] for text in ("Read.", "Biscuit.", "Yes.")]
    model = ScriptedModel([calls, *answers])
    agent = Agent("helper", instructions="Be brief.", model=model, tools=[function_tool(read_log)])
    first, question = "My dog Biscuit ate the build. Ring 415-555-0134.", "What is my dog called?"
    async with AsyncClient(stack.address) as client:
        monday, friday = (MemorySession(client, user, day, token_budget=900) for day in "ab")
        await run_agent(agent, first, monday, streamed)
        asked, *steps = model.last_call.input
        assert asked["content"].endswith(first)
        assert [step["call_id"] for step in steps] == ["c1", "c2", "c1", "c2"]
        assert steps[-1]["output"].startswith("[MemoryRef: ")

        await run_agent(agent, question, friday, streamed)
        (asked,) = model.last_call.input
        assert "Biscuit" in asked["content"] and asked["content"].endswith(question)
        assert model.last_call.system_instructions.startswith("Be brief.")

        await run_agent(agent, question, friday, streamed)
        assert [item["role"] for item in model.last_call.input] == ["user", "assistant", "user"]
        stored = [item["content"] for item in await friday.get_items()]
        assert stored == [question, "Biscuit.", question, "Yes."]
        assert (await monday.get_items(2))[0]["output"] == LOG


async def test_an_openai_agent_goes_on_after_an_approval_with_a_new_session(stack, user):
    model = ScriptedModel(
        [[function_call("read_log", {}, call_id="c1")], [assistant_message("Ok")]]
    )
    agent = Agent("helper", model=model, tools=[function_tool(read_log, needs_approval=True)])
    async with AsyncClient(stack.address) as client:
        paused = await run_agent(agent, "Read the log.", MemorySession(client, user, "a"))
        state, session = paused.to_state(), MemorySession(client, user, "a")
        state.approve(paused.interruptions[0])
        await run_agent(agent, state, session)
        kinds = ["user", "function_call", "function_call_output"]
        assert [item.get("role") or item["type"] for item in model.last_call.input] == kinds
        assert len(await session.get_items()) == 4


async def test_an_openai_session_gives_back_pops_and_clears_its_items(stack, user):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "low"}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Look"}, image]},
        {"type": "function_call", "call_id": "c1", "name": "zoom", "arguments": "{}"},
        {"type": "function_call", "call_id": "c2", "name": "crop", "arguments": "{}"},
    ]
    async with AsyncClient(stack.address) as client:
        session = MemorySession(client, user, "a")
        await session.add_items([*items, {"type": "reasoning", "id": "r1", "summary": []}])
        assert await session.get_items() == items and await session.get_items(0) == []
        assert await session.pop_item() == items[2]
        assert await session.get_items() == items[:2]
        await session.clear_session()
        assert await session.get_items() == [] and await session.pop_item() is None
