"""What a person does in the console, by keyboard alone, and what the server then holds."""

from urllib.parse import urlencode

import pytest
from playwright.async_api import Locator, Page, expect

CHAT = "**/backstory.v1.ChatService/Chat"
SECRET = "a secret of at least thirty-two characters"
ACME, ZENITH = "acme-0123456789abcdef", "zenith-0123456789abcdef"
READER = "reader-0123456789abcdef"

_MOST_TABS = 80
_KEY_TOWARDS = """node => {
    const from = document.activeElement;
    if (node === from) return "";
    const isEarlier = from.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_PRECEDING;
    return isEarlier ? "Shift+Tab" : "Tab";
}"""


async def tab_to(target: Locator) -> None:
    await expect(target).to_be_visible()
    for _ in range(_MOST_TABS):
        if not (key := await target.evaluate(_KEY_TOWARDS)):
            return
        await target.page.keyboard.press(key)
    pytest.fail(f"the keyboard never reached {target}")


async def press(target: Locator) -> None:
    await tab_to(target)
    await target.page.keyboard.press("Enter")


async def write(field: Locator, text: str) -> None:
    """Replaces what the field holds."""
    await tab_to(field)
    await field.page.keyboard.press("ControlOrMeta+a")
    await field.page.keyboard.insert_text(text)


async def enter(field: Locator, text: str) -> None:
    await write(field, text)
    await field.page.keyboard.press("Enter")


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


async def answer_dialog(page: Page, verb: str) -> None:
    await press(button(page.get_by_role("alertdialog"), verb))


async def sign_in(page: Page, token: str) -> None:
    async with page.expect_event("load"):
        await enter(page.get_by_label("API key or JWT"), token)


async def visit(page: Page, url: str, user: str, **place: str) -> None:
    await page.goto(f"{url}/#{urlencode({'user': user, 'thread': 'main', **place})}")
    await expect(page.locator("#user")).to_have_value(user)


async def open_view(page: Page, name: str) -> None:
    link = page.get_by_role("link", name=name, exact=True)
    await press(link)
    await expect(link).to_have_attribute("aria-current", "page")


async def list_threads(page: Page) -> Locator:
    """On a phone the list is folded away."""
    if await button(page, "Threads").is_visible():
        await press(button(page, "Threads"))
    return page.locator("#threads a")


async def send(page: Page, text: str) -> None:
    await enter(page.locator("#message"), text)


async def say(page: Page, text: str) -> None:
    """Sends a message, and waits for the end of its turn."""
    await send(page, text)
    await expect(page.locator(".message.user .text").last).to_have_text(text)
    await expect(button(page, "Send")).to_be_visible()


async def open_margin(page: Page) -> Locator:
    """The last turn's. On a phone it is folded away."""
    await expect(button(page.locator(".turn").last, "Delete message")).to_be_visible()
    margin = page.locator(".turn").last.locator(".margin")
    if await margin.locator("> details").get_attribute("open") is None:
        await press(margin.locator(".total"))
    return margin


async def held_in_browser(page: Page) -> str:
    return await page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def store(server, user: str, *texts: str, thread: str = "main", agent: str = "") -> None:
    messages = [{"role": "user", "content": text} for text in texts]
    server.call("AppendMessages", user_id=user, agent=agent, thread_id=thread, messages=messages)


def stored(server, user: str, role: str = "user", **request: str) -> list[str]:
    reply = server.call("ListMessages", user_id=user, thread_id="main", **request)
    return [message["content"] for message in reply["messages"] if message["role"] == role]
