"""A LangGraph agent with Backstory as middleware. Needs backstory[langgraph], langchain-openai."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import backstory
from backstory.frameworks.langgraph import MemoryMiddleware

user = os.environ.get("BACKSTORY_USER", "ada")
agent = create_agent(
    ChatOpenAI(model=os.environ["OPENAI_MODEL"], max_tokens=40),
    middleware=[MemoryMiddleware(backstory.Client(), token_budget=1024, tools=["add_note"])],
)

for thread, text in [("monday", "My dog is called Biscuit."), ("friday", "What is my dog called?")]:
    config = {"configurable": {"user_id": user, "thread_id": thread}}
    state = agent.invoke({"messages": [{"role": "user", "content": text}]}, config)
    print(state["messages"][-1].text)
