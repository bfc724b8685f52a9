"""Chatting in the console, and archiving a message once when the tab or the network goes."""

import asyncio
import json
import re

import pytest
from playwright.async_api import Page, expect

from tests.console.steps import (
    CHAT,
    button,
    enter,
    open_margin,
    open_view,
    press,
    say,
    send,
    store,
    stored,
    visit,
    write,
)
from tests.harness import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")

WAITING = "waiting to be archived"


async def test_an_answer_is_explained_and_resumes_after_a_reload(page, stack, user):
    store(stack, user, "The capital of France is where my aunt keeps bees.", thread="earlier")
    await visit(page, stack.http_url, user)
    await say(page, "What's the capital of France? Answer in one word.")

    [answer] = stored(stack, user, "assistant")
    shown = await page.locator(".assistant .text").inner_text()
    assert re.findall(r"\w+", shown) == re.findall(r"\w+", answer) != []
    await open_margin(page)
    sections = [int(n) for n in await page.locator(".legend b").all_inner_texts()]
    await expect(page.locator(".total b")).to_have_text(str(sum(sections)))
    await expect(page.locator(".bar i")).to_have_count(len(sections))
    await expect(page.locator(".margin blockquote")).to_contain_text("my aunt keeps bees")
    await press(page.locator(".why summary"))
    await expect(page.locator(".why dd").first).to_have_text(re.compile(r"\+\d"))

    await page.reload()
    await expect(page.locator(".assistant .text")).to_have_text(shown)
    await open_margin(page)
    await expect(page.locator(".margin blockquote")).to_contain_text("my aunt keeps bees")

    await press(page.locator(".margin .source a"))
    await expect(page.locator(".target")).to_contain_text("my aunt keeps bees")


async def test_a_refused_message_returns_to_the_box(page, stack, user):
    refused = "Postgres holds no \0"
    await visit(page, stack.http_url, user)
    await send(page, refused)
    await expect(page.get_by_role("alert")).to_contain_text("U+0000")
    await expect(page.locator("#message")).to_have_value(refused)
    await expect(page.locator(".turn")).to_have_count(0)
    assert stored(stack, user) == []


async def test_without_a_model_it_stores_and_shows_the_context(page, modelless, user):
    await visit(page, modelless.http_url, user)
    await say(page, "My locker code word is heron.")
    await press(button(page, "New thread"))
    await say(page, "Which word opens the locker?")
    await expect(page.locator(".margin blockquote")).to_have_text("My locker code word is heron.")
    await expect(page.locator("#threads a")).to_have_count(2)
    assert stored(modelless, user) == ["My locker code word is heron."]


async def test_a_bare_address_resumes_the_thread_and_the_draft(page, profile, modelless, user):
    await visit(page, modelless.http_url, user)
    await say(page, "Sent.")
    await write(page.locator("#message"), "Half a thou")
    await page.close()

    page = await profile.new_page()
    await page.goto(modelless.http_url)
    await expect(page.locator(".message .text")).to_have_text(["Sent."])
    await expect(page.locator("#message")).to_have_value("Half a thou")
    assert stored(modelless, user) == ["Sent."]


async def test_a_long_thread_opens_at_its_end(page, modelless, user):
    store(modelless, user, *(f"Line {n}" for n in range(120)))
    await visit(page, modelless.http_url, user)
    await expect(page.locator(".transcript").get_by_text("Line 119")).to_be_in_viewport()
    await expect(page.locator(".turn")).to_have_count(100)
    await button(page, "Show earlier messages").press("Enter")
    await expect(page.locator(".message .text")).to_have_text([f"Line {n}" for n in range(120)])


async def test_messages_typed_offline_are_archived_in_order(page, profile, stack, user):
    await visit(page, stack.http_url, user)
    await expect(page.locator("#welcome")).to_be_visible()
    await profile.set_offline(True)
    for text in ("First.", "ok", "ok"):
        await say(page, text)
    await expect(page.get_by_text(WAITING)).to_have_count(3)

    await profile.set_offline(False)
    await expect(page.get_by_text(WAITING)).to_have_count(0)
    await expect(page.locator(".message .text")).to_have_text(["First.", "ok", "ok"])
    assert stored(stack, user) == ["First.", "ok", "ok"]


async def test_a_chat_whose_reply_was_lost_is_not_archived_twice(page, stack, user):
    async def lose_the_reply(route):
        await route.fetch(timeout=0)
        await route.abort()

    await visit(page, stack.http_url, user)
    await page.route(CHAT, lose_the_reply, times=1)
    async with page.expect_response(CHAT) as retry:
        await send(page, "Say hi.")
    assert (await retry.value).request.post_data_json["archive_only"]

    await expect(page.locator(".assistant .text")).to_have_text(re.compile(r"\w"))
    await expect(page.get_by_text(WAITING)).to_have_count(0)
    assert stored(stack, user) == ["Say hi."]


async def stall_next_chat(page: Page) -> asyncio.Future:
    """The next chat call hangs in the page. The future gives its request."""
    request = asyncio.get_running_loop().create_future()
    await page.expose_function("stalled", lambda body: request.set_result(json.loads(body)))
    await page.evaluate("""() => {
        const original = fetch;
        window.fetch = (url, options) => {
            if (!url.endsWith("/Chat")) return original(url, options);
            window.fetch = original;
            stalled(options.body);
            return new Promise(() => {});
        };
    }""")
    return request


async def test_leaving_the_page_archives_the_message_once(page, stack, user):
    await visit(page, stack.http_url, user)
    stalled = await stall_next_chat(page)
    await send(page, "Say bye.")
    late_request = await stalled
    await page.goto(f"{stack.http_url}/health")
    await asyncio.to_thread(eventually, lambda: stored(stack, user))

    # Neither the original call, arriving late, nor the next visit adds a copy.
    stack.call("Chat", **late_request)
    await visit(page, stack.http_url, user)
    await expect(page.locator(".message.user .text")).to_have_text(["Say bye."])
    await expect(page.get_by_text(WAITING)).to_have_count(0)
    assert stored(stack, user) == ["Say bye."]


async def test_a_tab_closed_offline_is_archived_by_the_next_ones(page, profile, modelless, user):
    text = "The form wants 219-09-9999."
    await visit(page, modelless.http_url, user, agent="clerk")
    await expect(page.locator("#welcome")).to_be_visible()
    await profile.set_offline(True)
    await say(page, text)
    await page.close()
    await profile.set_offline(False)

    tabs = [await profile.new_page() for _ in range(2)]
    await asyncio.gather(*(visit(tab, modelless.http_url, user, agent="clerk") for tab in tabs))
    for tab in tabs:
        await expect(tab.locator(".message .text")).to_have_text([text])
        await expect(tab.get_by_text(WAITING)).to_have_count(0)
    # Unredacted, as this preset asks: its policy holds for a late message too.
    assert stored(modelless, user, agent="clerk") == [text]


async def test_erasing_a_user_drops_their_waiting_message(page, modelless, user):
    await visit(page, modelless.http_url, user)
    await page.route(CHAT, lambda route: route.abort())
    await say(page, "Never mind.")
    await open_view(page, "Data")
    await enter(page.locator("#erase-id"), user)
    await expect(page.locator("#data-status")).to_contain_text("Erased")

    await page.unroute(CHAT)
    await open_view(page, "Chat")
    await say(page, "A fresh start.")
    assert stored(modelless, user) == ["A fresh start."]


async def test_without_a_model_the_margin_is_what_that_agent_is_given(page, modelless, user):
    refunds = "Refunds take 14 days."
    modelless.call("PutDocument", collection="desk-help", name="refunds.md", content=refunds)
    await visit(page, modelless.http_url, user, agent="desk")
    await say(page, "How long do refunds take?")
    margin = await open_margin(page)
    await expect(margin.locator("blockquote")).to_have_text(refunds)
    assert int(await margin.locator(".legend .system b").inner_text()) >= 80
    assert stored(modelless, user, agent="desk") == ["How long do refunds take?"]


@pytest.mark.parametrize("gateway", ["modelless", "scripted"])
async def test_an_agent_whose_collection_is_missing_stores_nothing(page, request, gateway, user):
    server = request.getfixturevalue(gateway)
    await visit(page, server.http_url, user, agent="lost")
    await send(page, "Hello?")
    await expect(page.get_by_role("alert")).to_contain_text("no collection 'never-made'")
    await expect(page.locator("#message")).to_have_value("Hello?")
    await expect(page.locator(".turn")).to_have_count(0)
    assert server.call("ListThreads", user_id=user)["threads"] == []
