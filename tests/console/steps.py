"""What a person does in the console, and what the server then holds."""

from urllib.parse import urlencode

from playwright.async_api import Page, expect

CHAT = "**/backstory.v1.ChatService/Chat"


async def visit(page: Page, url: str, user: str, **place: str) -> None:
    await page.goto(f"{url}/#{urlencode({'user': user, 'thread': 'main', **place})}")
    await expect(page.locator("#user")).to_have_value(user)


async def open_view(page: Page, name: str) -> None:
    link = page.get_by_role("link", name=name, exact=True)
    await link.click()
    await expect(link).to_have_attribute("aria-current", "page")


async def send(page: Page, text: str) -> None:
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


async def say(page: Page, text: str) -> None:
    """Sends a message, and waits for the end of its turn."""
    await send(page, text)
    await expect(page.locator(".message.user .text").last).to_have_text(text)
    await expect(page.get_by_role("button", name="Send")).to_be_visible()


def store(server, user: str, *texts: str, thread: str = "main", agent: str = "") -> None:
    messages = [{"role": "user", "content": text} for text in texts]
    server.call("AppendMessages", user_id=user, agent=agent, thread_id=thread, messages=messages)


def stored(server, user: str, role: str = "user", **request: str) -> list[str]:
    reply = server.call("ListMessages", user_id=user, thread_id="main", **request)
    return [message["content"] for message in reply["messages"] if message["role"] == role]
