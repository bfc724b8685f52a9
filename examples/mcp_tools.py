"""The official MCP client, calling the memory tools through `backstory mcp`."""

import asyncio
import os

from mcp import Client, StdioServerParameters

url = os.environ.get("BACKSTORY_URL", "http://127.0.0.1:8080")
user = os.environ.get("BACKSTORY_USER", "ada")
server = StdioServerParameters(
    command="backstory",
    args=["mcp", "--user", user, "--url", url],
    env={"BACKSTORY_API_KEY": os.environ.get("BACKSTORY_API_KEY", "")},
)


async def main() -> None:
    async with Client(server) as memory:
        await memory.call_tool("remember", {"text": "My dog is called Biscuit."})
        context = await memory.call_tool("get_context", {"query": "What is my dog called?"})
        print(context.content[0].text)


asyncio.run(main())
