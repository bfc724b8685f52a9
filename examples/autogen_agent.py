"""An AutoGen agent whose context is Backstory. Needs backstory[autogen], autogen-agentchat and
autogen-ext[openai]."""

import asyncio
import os

from autogen_agentchat.agents import AssistantAgent
from autogen_core import CancellationToken
from autogen_ext.models.openai import OpenAIChatCompletionClient

import backstory
from backstory.frameworks.autogen import MemoryContext

model = OpenAIChatCompletionClient(
    model=os.environ["OPENAI_MODEL"],
    max_tokens=40,
    model_info={
        "family": "unknown",
        "vision": False,
        "function_calling": True,
        "json_output": False,
        "structured_output": False,
    },
)


async def main() -> None:
    async with backstory.AsyncClient() as memory:
        context = MemoryContext(memory, os.environ.get("BACKSTORY_USER", "ada"), token_budget=1024)
        agent = AssistantAgent("assistant", model, model_context=context, system_message=None)

        await agent.run(task="My dog is called Biscuit.")
        await agent.on_reset(CancellationToken())  # a new thread
        result = await agent.run(task="What is my dog called?")
        print(result.messages[-1].to_text())


asyncio.run(main())
