"""The OpenAI Agents SDK with Backstory as its session. Needs backstory[openai-agents]."""

import asyncio
import os

from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, RunConfig, Runner
from openai import AsyncOpenAI

import backstory
from backstory.frameworks.openai_agents import MemorySession

user = os.environ.get("BACKSTORY_USER", "ada")
model = OpenAIChatCompletionsModel(os.environ["OPENAI_MODEL"], AsyncOpenAI())
agent = Agent(name="helper", model=model, model_settings=ModelSettings(max_tokens=40))
turns = [("monday", "My dog is called Biscuit."), ("friday", "What is my dog called?")]


async def main() -> None:
    async with backstory.AsyncClient() as client:
        for thread, text in turns:
            session = MemorySession(client, user, thread, token_budget=1024)
            # The SDK's own tracing would send the conversation to OpenAI.
            config = RunConfig(call_model_input_filter=session.recall, tracing_disabled=True)
            result = await Runner.run(agent, text, session=session, run_config=config)
            print(result.final_output)


asyncio.run(main())
