"""The admin view, and what a key that may only read can do."""

import pytest
from playwright.async_api import expect

from tests.console.steps import ACME, READER, ZENITH, button, enter, open_view, press, send, sign_in

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_an_admin_sees_usage_and_the_audit_log(page, guarded, user):
    message = {"role": "user", "content": "Hello."}
    thread = {"user_id": user, "thread_id": "main"}
    guarded.call("AppendMessages", api_key=ACME, **thread, messages=[message])
    guarded.call("EraseUser", api_key=ZENITH, user_id=user)
    for n in range(51):
        guarded.call("DeleteThread", api_key=ACME, user_id=user, thread_id=f"<b>{n}")
    await page.goto(f"{guarded.http_url}/#user={user}&view=admin")
    await sign_in(page, ACME)
    usage = guarded.call("GetUsage", api_key=ACME)
    assert int(usage["messages"]) > 0
    await expect(page.locator("#usage dd").nth(1)).to_have_text(str(usage["messages"]))

    await enter(page.get_by_label("Only events about this user"), user)
    await expect(page.locator(".event").first).to_contain_text(f"user “{user}” · thread id “<b>50”")
    await press(button(page, "Older events"))
    await expect(page.locator(".event .value")).to_have_text(["Delete thread"] * 51)
    await expect(page.locator(".event").last).to_be_focused()


async def test_a_key_that_only_reads_can_look_at_every_page(page, guarded, user):
    message = {"role": "user", "content": "I live in Leeds."}
    guarded.call("AppendMessages", api_key=ACME, user_id=user, thread_id="main", messages=[message])
    guarded.call("EditNotes", api_key=ACME, user_id=user, edit="NOTES_EDIT_APPEND", content="Tea.")
    guarded.call("PutDocument", api_key=ACME, collection=user, name="a.md", content="One.")
    await page.goto(f"{guarded.http_url}/#user={user}&thread=main")
    await sign_in(page, READER)
    pages = {
        "Chat": (".turn:has(.margin)", "Leeds"),
        "Memory": ("#fact-list", "Leeds"),
        "Notes": ("#versions", "Tea."),
        "Documents": ("#collections", user),
        "Admin": ("#audit-log", "Only an admin's key"),
    }
    for view, (selector, text) in pages.items():
        await open_view(page, view)
        await expect(page.locator(selector)).to_contain_text(text)
        await expect(page.locator("#notice")).to_be_hidden()

    await open_view(page, "Memory")
    await press(button(page, "Forget home"))
    await expect(page.get_by_role("alert")).to_contain_text("This key isn't allowed to do that")

    await open_view(page, "Chat")
    await send(page, "May I write?")
    await expect(page.get_by_role("alert")).to_contain_text("This key isn't allowed to do that")
    await expect(page.locator("#message")).to_have_value("May I write?")
