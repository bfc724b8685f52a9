"""The real frameworks. Their models are scripted, since the small one picks no tool on cue."""

from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import CreateResult, RequestUsage, UserMessage
from autogen_ext.models.replay import ReplayChatCompletionClient
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from backstory import AsyncClient
from backstory.frameworks.autogen import MemoryContext
from backstory.frameworks.langgraph import MemoryMiddleware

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
