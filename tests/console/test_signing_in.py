"""Credentials, and whose the text is that waits in the browser."""

import asyncio
import time
from contextlib import suppress

import jwt
import pytest
from playwright.async_api import Error, Page, expect

from tests.console.steps import (
    ACME,
    CHAT,
    SECRET,
    ZENITH,
    answer_dialog,
    button,
    held_in_browser,
    open_view,
    press,
    say,
    send,
    sign_in,
    stored,
    write,
)
from tests.harness import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")

_SEEN = "name + (document.body.hidden ? '' : document.body.innerText)"


def token_of(user: str, tenant: str) -> str:
    claims = {"sub": user, "org": tenant, "iss": "tests", "aud": "backstory"}
    return jwt.encode({**claims, "exp": time.time() + 3600}, SECRET)


async def sign_out(page: Page) -> None:
    async with page.expect_event("load"):
        await press(button(page, "Sign out"))


async def test_the_form_can_be_opened_again(page, guarded, user):
    await page.goto(f"{guarded.http_url}/#user={user}")
    await sign_in(page, "<script>alert(1)</script>")
    await expect(page.get_by_role("dialog")).to_contain_text("not known")
    await page.keyboard.press("Escape")
    await expect(button(page, "Sign in")).to_be_focused()
    await page.keyboard.press("Enter")
    await sign_in(page, ACME)
    await say(page, "Signed in.")


async def test_a_message_under_a_refused_key_waits_for_its_own_tenant(page, guarded, user):
    def is_accepted() -> bool:
        reply = guarded.http.get("/v1/models", headers={"Authorization": f"Bearer {user}"})
        return reply.is_success

    guarded.settings["api_keys_file"].write_text(f"acme:{user}")
    eventually(is_accepted)
    await page.goto(f"{guarded.http_url}/#user={user}&thread=main")
    await sign_in(page, user)
    await expect(page.locator("#welcome")).to_be_visible()
    guarded.settings["api_keys_file"].write_text("")
    eventually(lambda: not is_accepted())
    await send(page, "For Acme.")

    await sign_in(page, ZENITH)
    await say(page, "For Zenith.")
    await expect(page.locator(".message .text")).to_have_text(["For Zenith."])
    await sign_out(page)

    await sign_in(page, ACME)
    await expect(page.locator(".message .text")).to_have_text(["For Acme."])
    await asyncio.to_thread(eventually, lambda: stored(guarded, user, api_key=ACME))
    assert stored(guarded, user, api_key=ACME) == ["For Acme."]
    assert stored(guarded, user, api_key=ZENITH) == ["For Zenith."]


async def test_a_jwt_fixes_the_user_within_its_tenant(page, profile, guarded, user):
    user += "-zoë"
    address = f"{guarded.http_url}/#user=another&thread=main"
    await page.goto(address)
    await sign_in(page, token_of(user, "acme"))
    await expect(page.locator("#user")).to_have_value(user)
    await expect(page.locator("#user")).not_to_be_editable()
    await expect(page.locator("#welcome")).to_be_visible()
    await profile.set_offline(True)
    await say(page, "For Acme.")
    await page.close()
    await profile.set_offline(False)

    page = await profile.new_page()
    await page.goto(address)
    await sign_in(page, token_of(user, "zenith"))
    await say(page, "For Zenith.")
    assert stored(guarded, user, api_key=ZENITH) == ["For Zenith."]


async def test_signing_out_warns_and_clears_what_is_unsent(page, guarded, user):
    await page.goto(f"{guarded.http_url}/#user={user}&thread=main")
    await sign_in(page, ACME)
    await page.route(CHAT, lambda route: route.abort())
    await say(page, "Unsent message.")
    await write(page.locator("#message"), "Unsent draft.")
    await open_view(page, "Notes")
    await write(page.locator("#notes-text"), "Unsent notes.")

    await press(button(page, "Sign out"))
    await expect(page.get_by_role("alertdialog")).to_contain_text("2 drafts and 1 waiting message")
    await page.keyboard.press("Escape")
    held = await held_in_browser(page)
    assert all(f"Unsent {kind}." in held for kind in ("message", "draft", "notes"))

    await press(button(page, "Sign out"))
    await answer_dialog(page, "Sign out")
    await expect(page.get_by_label("API key or JWT")).to_be_visible()
    assert await held_in_browser(page) == "[{},{}]"
    assert stored(guarded, user, api_key=ACME) == []


async def test_back_after_signing_out_shows_the_form(profile, guarded, user):
    # Chromium doesn't always keep the page, and only one that it kept is a test of this.
    for attempt in range(5):
        if await sign_out_and_go_back(profile, guarded, f"{user}-{attempt}"):
            return
    pytest.fail("Back never brought the page out of the browser's cache")


async def sign_out_and_go_back(profile, guarded, user: str) -> bool:
    """Whether the page came out of the cache. Either way it must show only the form."""
    page = await profile.new_page()
    await page.goto(f"{guarded.http_url}/#user={user}&thread=main")
    await sign_in(page, ACME)
    await say(page, "For Acme's eyes.")
    await page.evaluate("addEventListener('pageshow', (e) => e.persisted && (name = 'revived'))")
    await page.goto(f"{guarded.http_url}/health")
    await page.goto(guarded.http_url)
    await expect(page.locator(".message .text")).to_have_text(["For Acme's eyes."])
    await sign_out(page)

    await page.go_back(wait_until="commit")
    # Playwright can't follow a page out of the cache, so the browser is asked directly.
    browser = await profile.new_cdp_session(page)
    await page.evaluate("history.back()")
    seen = ""
    async with asyncio.timeout(60):
        while "API key or JWT" not in seen:
            # A question that is asked while the page changes gets no answer.
            with suppress(Error):
                reply = await browser.send("Runtime.evaluate", {"expression": _SEEN})
                seen = reply["result"].get("value", "")
            assert "Acme's eyes" not in seen
    await page.close()
    return seen.startswith("revived")


async def test_signing_out_reaches_every_tab(page, profile, guarded, user):
    address = f"{guarded.http_url}/#user={user}&thread=main"
    open_tab, away = await profile.new_page(), await profile.new_page()
    for tab in (page, open_tab, away):
        await tab.goto(address)
        await sign_in(tab, ACME)
    await say(open_tab, "For Acme's eyes.")
    await away.goto(f"{guarded.http_url}/health")
    await sign_out(page)
    await expect(open_tab.get_by_label("API key or JWT")).to_be_visible()
    await expect(open_tab.locator(".message")).to_have_count(0)

    # Nor does the next person's sign-in wake the tab that missed it.
    await sign_in(page, ZENITH)
    await away.goto(address)
    await expect(away.get_by_label("API key or JWT")).to_be_visible()
    assert ACME not in await held_in_browser(away) + await held_in_browser(open_tab)


async def test_the_tenant_user_and_agent_can_be_read_at_any_width(page, guarded):
    await page.goto(f"{guarded.http_url}/#user=annabel.lee")
    await sign_in(page, ZENITH)
    await expect(page.locator("#tenant")).to_have_text("zenith")
    for width in (320, 375, 641, 768, 834, 900, 1024, 1217, 1280, 1441):
        await page.set_viewport_size({"width": width, "height": 700})
        for selector in ("#tenant", "#user", "#agent", "#sign-out", "#views"):
            await expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
        cut = await page.locator("#user, #account p, #views").evaluate_all(
            "nodes => nodes.map(node => node.scrollWidth - node.clientWidth)"
        )
        assert cut == [0, 0, 0], width
        assert (await page.locator("#agent").bounding_box())["width"] >= 90, width
