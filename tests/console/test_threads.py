"""Stopping, editing, regenerating and deleting in a thread, and the margins of its answers."""

import asyncio
import base64

import pytest
from playwright.async_api import expect

from backstory.errors import Unavailable
from backstory.v1.inference_pb2 import GenerateResponse
from tests.console.steps import (
    CHAT,
    answer_dialog,
    button,
    enter,
    held_in_browser,
    list_threads,
    open_margin,
    open_view,
    press,
    say,
    send,
    store,
    stored,
    tab_to,
    visit,
    write,
)
from tests.harness import eventually
from tests.harness.scripted_model import Stall

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_stopped_answer_stays_marked(page, scripted, model, user):
    model.will(user, "**<script>once()</script>** up", Stall())
    model.will(user, silent := Stall())
    model.will(user, "On and on", GenerateResponse(finish={"reason": "length"}))
    await visit(page, scripted.http_url, user)
    await send(page, "Tell me a story.")
    await expect(page.locator(".assistant strong")).to_have_text("<script>once()</script>")
    await press(button(page, "Stop"))
    await expect(button(page, "Regenerate answer")).to_be_visible()
    await send(page, "Another.")
    assert await asyncio.to_thread(silent.reached.wait, 60)
    await page.keyboard.press("Escape")
    await expect(button(page, "Send")).to_be_visible()
    await say(page, "A long one.")

    marks = ["cut short", "cut short at the length limit"]
    await expect(page.locator(".message > .tag")).to_have_text(marks)
    await page.reload()
    await expect(page.locator(".message > .tag")).to_have_text(marks)
    await expect(page.locator("#notice")).to_be_hidden()


async def test_a_streaming_answer_stays_in_view_on_a_phone(page, scripted, model, user):
    store(
        scripted, user, *(f"My bees made honey in week {n}. " * 8 for n in range(4)), thread="old"
    )
    stalls = [Stall() for _ in range(3)]
    lines = "A line.\n" * 40
    model.will(
        user, "**one**", stalls[0], f"{lines}**two**", stalls[1], f"{lines}**three**", stalls[2]
    )
    await visit(page, scripted.http_url, user)
    await send(page, "When did my bees make honey?")
    await expect(page.locator(".assistant strong", has_text="one")).to_be_in_viewport(ratio=0.99)
    stalls[0].set()
    await expect(page.locator(".assistant strong", has_text="two")).to_be_in_viewport(ratio=0.99)

    # A reader who has scrolled back is left there.
    await tab_to(page.locator(".total"))
    await page.keyboard.press("Home")
    await page.wait_for_function("() => document.getElementById('scroller').scrollTop === 0")
    stalls[1].set()
    await expect(page.locator(".assistant strong")).to_have_count(3)
    await expect(page.locator(".message.user")).to_be_in_viewport()


async def test_editing_and_regenerating_make_branches(page, scripted, model, user):
    texts = page.locator(".message .text")
    for answer in ("Apples.", "Fine.", "Pears.", "Leeks."):
        model.will(user, answer)
    await visit(page, scripted.http_url, user)
    await say(page, "Name a fruit.")
    await say(page, "Thanks.")
    await press(button(page, "Regenerate answer").first)
    await expect(page.locator("#branch")).to_have_text("Branch 2 of 2")
    await expect(texts).to_have_text(["Name a fruit.", "Pears."])

    await press(button(page, "Edit message"))
    await write(page.get_by_label("New message"), "Name a veg")
    await page.reload()
    await expect(page.get_by_label("New message")).to_have_value("Name a veg")
    await enter(page.get_by_label("New message"), "Name a vegetable.")
    await expect(page.locator("#branch")).to_have_text("Branch 3 of 3")
    await expect(texts).to_have_text(["Name a vegetable.", "Leeks."])

    await press(button(page, "Next branch"))
    await expect(texts).to_have_text(["Name a fruit.", "Apples.", "Thanks.", "Fine."])
    assert stored(scripted, user, "assistant") == ["Apples.", "Fine."]

    await say(page, "Go on.")
    await expect(button(page, "Delete answer")).to_have_count(3)
    await expect(page.locator("#branch")).to_have_text("Branch 1 of 3")


async def test_a_message_and_a_thread_are_deleted_once_confirmed(page, modelless, user):
    store(modelless, user, "Keep this.", "Drop this.")
    await visit(page, modelless.http_url, user)
    await press(button(page, "Delete message").first)
    await expect(page.get_by_role("alertdialog")).to_contain_text("Keep this.")
    await answer_dialog(page, "Cancel")
    await press(button(page, "Delete message").last)
    await answer_dialog(page, "Delete")
    await expect(page.locator(".message .text")).to_have_text(["Keep this."])
    assert stored(modelless, user) == ["Keep this."]

    await press(button(page, "Delete thread"))
    await answer_dialog(page, "Delete")
    await expect(page.locator("#welcome")).to_be_visible()
    await expect(page.locator("#threads a")).to_have_count(0)
    assert modelless.call("ListThreads", user_id=user)["threads"] == []


async def test_what_is_forgotten_or_deleted_leaves_a_past_margin(page, scripted, user):
    store(scripted, user, "I live in Leeds.", "The hives stand behind the shed.", thread="earlier")
    await visit(page, scripted.http_url, user)
    await say(page, "Where do I live, and where do the hives stand?")
    margin = await open_margin(page)
    await expect(margin).to_contain_text("Leeds")

    await open_view(page, "Memory")
    await press(button(page, "Forget home"))
    await answer_dialog(page, "Forget")
    await expect(page.locator("#done")).to_contain_text("Forgotten")
    await open_view(page, "Chat")
    await open_margin(page)
    await expect(margin).to_contain_text("behind the shed")
    await expect(margin).not_to_contain_text("Leeds")

    await press(margin.get_by_role("link"))
    await press(button(page.locator(".target"), "Delete message"))
    await answer_dialog(page, "Delete")
    await expect(page.locator(".turn")).to_have_count(1)
    await page.go_back()
    await expect(margin).to_contain_text("since deleted or forgotten")
    await expect(margin).not_to_contain_text("shed")
    assert "shed" not in await held_in_browser(page)


async def test_a_past_margin_shows_a_correction_under_what_it_corrects(page, scripted, user):
    texts = ["We use Prisma.", "We ripped out Prisma for Drizzle."]
    for thread, text in enumerate(texts):
        store(scripted, user, text, thread=str(thread))
    scripted.call("Chat", user_id=user, thread_id="main", text="Do we use Prisma?", explain=True)
    await visit(page, scripted.http_url, user)
    margin = await open_margin(page)
    await expect(margin.locator(".passage:has(.corrections) blockquote")).to_have_text(texts)


async def test_a_turn_gives_the_time_zone_and_moves_its_thread_to_the_top(page, modelless, user):
    store(modelless, user, "Older.")
    store(modelless, user, "Newer.", thread="other")
    await visit(page, modelless.http_url, user)
    await say(page, "Back again.")
    await expect(await list_threads(page)).to_contain_text(["Older.", "Newer."])
    assert modelless.call("Search", user_id=user, query="today")["time_zone"] == "Europe/Lisbon"


async def test_the_answer_to_a_deleted_question_stands_alone(page, modelless, user):
    roles = {"Q": "user", "A": "assistant"}
    messages = [{"role": roles[t[0]], "content": t} for t in ("Q1", "A1", "Q2", "A2", "Q3", "A3")]
    modelless.call("AppendMessages", user_id=user, thread_id="main", messages=messages)
    await visit(page, modelless.http_url, user)
    await press(button(page, "Delete message").nth(1))
    await answer_dialog(page, "Delete")
    await expect(page.locator(".message")).to_have_count(5)
    turns = [await t.locator(".text").all_inner_texts() for t in await page.locator(".turn").all()]
    assert turns == [["Q1", "A1"], ["A2"], ["Q3", "A3"]]


async def test_a_reload_during_an_answer_shows_it_cut(page, scripted, model, user):
    model.will(user, "Once upon", Stall())
    await visit(page, scripted.http_url, user)
    await send(page, "Tell me a story.")
    await expect(page.locator(".assistant .text")).to_have_text("Once upon")
    await page.reload()
    await expect(page.locator(".assistant .text")).to_have_text("Once upon")
    await expect(page.locator(".assistant > .tag")).to_have_text("cut short")
    await expect(page.locator(".user > .tag")).to_have_count(0)


async def test_an_answer_that_is_stored_after_the_page_loads_appears(page, scripted, model, user):
    model.will(user, stall := Stall(), "Late.")
    chat = asyncio.to_thread(scripted.call, "Chat", user_id=user, thread_id="main", text="Hi.")
    turn = asyncio.ensure_future(chat)
    assert await asyncio.to_thread(stall.reached.wait, 60)
    await visit(page, scripted.http_url, user)
    await expect(page.locator(".message .text")).to_have_text(["Hi."])
    stall.set()
    await turn
    await expect(page.locator(".message .text")).to_have_text(["Hi.", "Late."])


async def test_a_model_s_error_is_plain_and_clears(page, scripted, model, user):
    remedy = "retry, or raise BACKSTORY_UPSTREAM_TIMEOUT_SECONDS"
    model.will(user, Unavailable("UPSTREAM_SILENT", f"the model fell silent; {remedy}"))
    await visit(page, scripted.http_url, user)
    await send(page, "Hello?")
    await expect(page.get_by_role("alert")).to_have_text("the model fell silent; retry")
    await expect(button(page, "Answer message")).to_be_visible()
    await expect(page.locator(".message > .tag")).to_have_count(0)

    await press(button(page, "Answer message"))
    await expect(page.locator(".message .text")).to_have_text(["Hello?", "Noted."])
    await expect(page.locator("#notice")).to_be_hidden()


async def test_a_message_sent_while_another_tab_streams_is_answered(
    page, profile, scripted, model, user
):
    model.will(user, "First", stall := Stall(), " answer.")
    model.will(user, "Second answer.")
    other = await profile.new_page()
    for tab in (page, other):
        await visit(tab, scripted.http_url, user)
    await send(page, "One.")
    await expect(page.locator(".assistant .text")).to_have_text("First")
    async with other.expect_request(CHAT):
        await send(other, "Two.")
    # This has the first tab retry whatever waits, as it does every few seconds.
    await page.evaluate("dispatchEvent(new Event('online'))")
    stall.set()
    await expect(other.locator(".message .text")).to_have_text(
        ["One.", "First answer.", "Two.", "Second answer."]
    )
    await expect(other.locator("#notice")).to_be_hidden()


async def test_older_threads_stay_listed(page, modelless, user):
    for n in range(51):
        store(modelless, user, f"Topic {n}.", thread=str(n))
    await visit(page, modelless.http_url, user)
    threads = await list_threads(page)
    await press(button(page, "Older threads"))
    await expect(threads.last).to_contain_text("Topic 0.")
    await expect(threads.last).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.locator("#threads a[aria-current]")).to_contain_text("Topic 0.")
    await expect(threads).to_have_count(51)


async def test_screenshots_are_shown_and_no_address_is_fetched(page, modelless, user):
    corner = {"x": 0, "y": 0, "width": 9, "height": 9}
    data = base64.b64encode(await page.screenshot(clip=corner)).decode()
    block = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    parts = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        block,
        {"type": "image_url", "image_url": {"url": f"{modelless.http_url}/console/icon.svg"}},
    ]
    message = {"role": "user", "content": "Look.", "parts": parts}
    modelless.call("AppendMessages", user_id=user, thread_id="main", messages=[message])
    await visit(page, modelless.http_url, user)
    await expect(page.locator(".message img")).to_have_count(2)
    for picture in await page.locator(".message img").all():
        await expect(picture).to_have_js_property("naturalWidth", 9)
    await expect(page.locator(".message > .tag")).to_have_text("image_url")


async def test_an_old_margin_says_what_is_on_another_branch(page, scripted, user):
    scripted.call("Chat", user_id=user, thread_id="earlier", text="I love rhubarb.")
    eventually(lambda: scripted.call("ListFacts", user_id=user)["facts"])
    scripted.call("Chat", user_id=user, thread_id="main", text="Do I like rhubarb?")
    earlier = {"user_id": user, "thread_id": "earlier"}
    said = scripted.call("ListMessages", **earlier)["messages"][0]
    scripted.call("Chat", **earlier, text="Hello.", replaces_message_id=said["id"])
    await visit(page, scripted.http_url, user)
    margin = await open_margin(page)
    await expect(margin).to_contain_text("Now on another branch")
    await expect(margin.locator(".known")).to_contain_text("likes rhubarb")
    await expect(margin).not_to_contain_text("deleted or forgotten")
