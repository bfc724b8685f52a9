"""`/mcp`, with the official client. An example covers standard input and output."""

import re
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(stack, **names):
    headers = {f"x-backstory-{name}": value for name, value in names.items()}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(f"{stack.http_url}/mcp", http_client=http)) as client,
    ):
        yield client


async def use(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def test_an_agent_remembers_notes_searches_and_forgets(stack, user):
    async with connected(stack, user=user, agent="shop") as client:
        assert "call get_context" in client.instructions
        tools = (await client.list_tools()).tools
        assert len(tools) == 11 and not any(
            "user" in key for t in tools for key in t.input_schema["properties"]
        )

        await use(client, "remember", text="My locker code word is heron")
        await use(client, "add_note", text="Call her Captain")
        context = await use(client, "get_context", query="My locker word?", token_budget=300)
        assert "heron" in context and "Captain" in context

        found = re.search(r"id ([\w-]+)", await use(client, "search_memory", query="locker"))
        assert "heron" in await use(client, "fetch_reference", key=found[1])
        await use(client, "forget", id=found[1])
        assert await use(client, "search_memory", query="locker") == "Nothing found."
        assert "heron" in await use(client, "unforget")
    notes = stack.call("GetNotes", user_id=user, agent="shop")["notes"]
    assert notes["content"] == "Call her Captain"


async def test_an_agent_reads_and_corrects_the_profile(stack, user):
    async with connected(stack, user=user) as client:
        remembered = await use(client, "remember", text="I live in Leeds")
        line = await use(client, "get_profile")
        assert "home: Leeds" in line and re.search(r"id [\w-]+", remembered)[0] in line
        await use(client, "edit_profile", key="home", action="set", value="York")
        assert "home: York" in await use(client, "get_context", query="Hello")
        await use(client, "edit_profile", key="home", action="remove")
        assert await use(client, "get_profile") == "The profile is empty."


async def test_a_note_outlives_an_edit_of_the_section_before_it(stack, user):
    async with connected(stack, user=user) as client:
        await use(client, "edit_notes", section="Travel", text="Likes trains")
        for text in ("# of children: 2", "Call her Captain"):
            await use(client, "add_note", text=text)
        await use(client, "edit_notes", section="Travel", text="Likes boats")
        await use(client, "edit_notes", section="Travel", text="")
        assert await use(client, "read_notes") == "\\# of children: 2\n\nCall her Captain"


async def test_a_call_that_names_no_user_says_which_header_to_set(stack):
    async with connected(stack) as client:
        result = await client.call_tool("read_notes", {})
    assert result.is_error and "X-Backstory-User" in result.content[0].text


async def test_a_statement_is_forgotten_and_hits_are_dated_in_the_users_zone(stack, user):
    text, evening = "I have asthma. I like jazz.", "2024-05-04T01:30:00Z"
    message = {"role": "user", "content": text, "created_at": evening}
    stored = stack.call("AppendMessages", user_id=user, thread_id="t", messages=[message])
    async with connected(stack, user=user, **{"time-zone": "America/Denver"}) as client:
        assert "I have asthma." in await use(client, "forget", text="I have asthma")
        assert '2024-05-03] user: "I like jazz."' in await use(
            client, "search_memory", query="jazz"
        )
        assert "asthma" not in await use(client, "fetch_reference", key=stored["message_ids"][0])
