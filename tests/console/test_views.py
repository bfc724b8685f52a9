"""Search, facts, notes, export and erase; signing in; keyboards, phones and hostile text."""

import time

import jwt
import pytest
from playwright.async_api import Page, expect

from tests.console.steps import open_view, say, store, stored, visit
from tests.harness import Service, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;"
VIEWS = ("Chat", "Search", "Facts", "Notes", "Documents", "Data")
SECRET = "a secret of at least thirty-two characters"


@pytest.fixture(scope="module")
def guarded(memory):
    tokens = {"jwt_secret": SECRET, "jwt_issuer": "tests", "jwt_audience": "backstory"}
    keys = "acme:acme-0123456789abcdef,zenith:zenith-0123456789abcdef"
    with Service("gateway", memory_address=memory.address, api_keys=keys, **tokens) as gateway:
        yield gateway


async def sign_in(page: Page, token: str) -> None:
    await page.get_by_label("API key or JWT").fill(token)
    async with page.expect_event("load"):
        await page.get_by_role("button", name="Continue").click()


async def save_notes(page: Page, text: str, version: int) -> None:
    await page.get_by_role("textbox", name="Notes").fill(text)
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#notes-status")).to_contain_text(f"Version {version}")


async def test_only_the_console_s_own_files_are_served(modelless):
    policy = modelless.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    for name in ("missing.js", "__init__.py", "..%2F__init__.py"):
        assert modelless.http.get(f"/console/{name}").status_code == 404


async def test_markup_stays_text_in_every_field(page, modelless, user):
    async def shows_as_text(selector: str) -> None:
        await expect(page.locator(selector).first).to_contain_text(MARKUP)
        await expect(page.locator("body script, img[onerror]")).to_have_count(0)

    user += MARKUP
    foreign = {"role": "assistant", "name": MARKUP, "content": f"A parrot said `{MARKUP}`"}
    modelless.call(
        "AppendMessages", user_id=user, agent=MARKUP, thread_id=MARKUP, messages=[foreign]
    )
    await visit(page, modelless.http_url, "someone")
    await page.get_by_label("User", exact=True).fill(user)
    await page.keyboard.press("Enter")
    await say(page, MARKUP)
    await shows_as_text("#threads .preview")
    await say(page, "What did the parrot say?")
    await shows_as_text(".margin blockquote")

    await open_view(page, "Search")
    await page.get_by_label("Query").fill(f"parrot said {MARKUP}")
    await page.keyboard.press("Enter")
    await shows_as_text("#hits blockquote")
    await page.locator("#hits a", has_text=MARKUP).click()
    for selector in (".target .speaker", ".target code", "#agent", "#hint"):
        await shows_as_text(selector)

    await open_view(page, "Facts")
    await page.get_by_label("Key", exact=True).fill(MARKUP)
    await page.get_by_label("Value").fill(MARKUP)
    await page.keyboard.press("Enter")
    await page.locator("#fact-list summary").click()
    await shows_as_text("#fact-list .key")
    await shows_as_text(".timeline .value")

    await open_view(page, "Notes")
    await save_notes(page, MARKUP, version=1)
    await shows_as_text("#versions pre")

    await open_view(page, "Data")
    await shows_as_text("#data-user")
    await page.fill("#erase-id", user)
    await page.keyboard.press("Enter")
    await expect(page.locator("#data-status")).to_contain_text("Erased 3 messages")


async def test_a_fact_shows_its_history_and_can_be_forgotten(page, modelless, user):
    messages = [
        {"role": "user", "content": "I live in Leeds.", "created_at": "2021-03-04T12:00:00Z"},
        {"role": "user", "content": "I moved to Porto.", "created_at": "2024-06-01T12:00:00Z"},
    ]
    modelless.call(
        "AppendMessages", user_id=user, thread_id="main", messages=messages, extract_facts=True
    )
    eventually(lambda: "Porto" in str(modelless.call("ListFacts", user_id=user)))
    await visit(page, modelless.http_url, user, view="facts")
    await page.locator("#fact-list summary").click()
    await expect(page.locator(".timeline .value")).to_have_text(["Porto", "Leeds"])
    await expect(page.locator(".past")).to_contain_text("4 Mar 2021 to 1 Jun 2024")
    await expect(page.locator(".past blockquote")).to_have_text("I live in Leeds.")

    await page.get_by_label("As of").fill("2022-01-01")
    await expect(page.locator("#fact-list summary .value")).to_have_text("Leeds")

    page.on("dialog", lambda dialog: dialog.accept())
    await page.locator("#fact-list summary").click()
    await page.get_by_role("button", name="Forget").click()
    await expect(page.locator("#fact-list .empty")).to_be_visible()
    assert modelless.call("ListFacts", user_id=user)["facts"] == []


async def test_notes_warn_of_another_s_edit_and_restore(page, modelless, user):
    await visit(page, modelless.http_url, user, view="notes")
    await save_notes(page, "Call them Captain.", version=1)
    modelless.call("EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content="Likes tea.")

    await page.fill("#notes-text", "Call them Admiral.")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    await expect(page.locator("#notes-text")).to_have_value("Call them Admiral.")
    assert "Likes tea." in modelless.call("GetNotes", user_id=user)["notes"]["content"]

    await save_notes(page, "Call them Admiral.", version=3)
    await expect(page.locator("#versions summary")).to_have_count(3)
    await page.locator("#versions summary").last.click()
    await page.get_by_role("button", name="Restore").click()
    await expect(page.locator("#notes-text")).to_have_value("Call them Captain.")


async def test_an_export_restores_what_erase_removed(page, modelless, user):
    await visit(page, modelless.http_url, user)
    await say(page, "Zoë's café serves 花生.")
    await say(page, "What does the café serve?")
    await open_view(page, "Data")
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Download export").click()
    export = await (await download.value).path()

    await page.fill("#erase-id", "someone else")
    await expect(page.get_by_role("button", name="Erase user")).to_be_disabled()
    await page.fill("#erase-id", user)
    await page.get_by_role("button", name="Erase user").click()
    await expect(page.locator("#data-status")).to_contain_text("Erased 2 messages in 1 thread")
    assert stored(modelless, user) == []
    assert await page.evaluate("sessionStorage.length") == 0

    modelless.call("ImportUser", [{"user_id": user, "lines": export.read_text().splitlines()}])
    assert stored(modelless, user) == ["Zoë's café serves 花生.", "What does the café serve?"]


async def test_search_needs_only_a_keyboard(page, modelless, user):
    async def tab_to(target, key: str) -> None:
        for _ in range(20):
            await page.keyboard.press(key)
            if await target.evaluate("node => node === document.activeElement"):
                return await page.keyboard.press("Enter")
        pytest.fail(f"the keyboard never reached {target}")

    store(modelless, user, "The spare key is under the blue pot.", thread="earlier")
    await visit(page, modelless.http_url, user)
    await tab_to(page.get_by_role("link", name="Search"), "Shift+Tab")
    await expect(page.get_by_label("Query")).to_be_visible()
    await page.keyboard.type("/spare key\n")
    await tab_to(page.locator("#hits a"), "Tab")
    await expect(page.locator(".target")).to_contain_text("blue pot")


async def test_every_view_fits_a_small_phone(page, modelless, user):
    unbroken = "antidisestablishmentarianism" * 5
    store(modelless, user, f"Spell {unbroken}", thread="earlier")
    modelless.call("PutFact", user_id=user, type="fact", key=unbroken, value=unbroken)
    modelless.call("EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content=unbroken)
    await page.set_viewport_size({"width": 320, "height": 568})
    await visit(page, modelless.http_url, user)
    await say(page, "How is that word spelt?")
    await expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    await page.get_by_role("button", name="Threads", exact=True).click()
    await page.get_by_role("link", name="Spell").click()
    await expect(page.locator("#threads")).to_be_hidden()

    content = (".message", "#query", "#fact-list .entry", "#versions .entry", "#files", "#erase")
    for view, selector in zip(VIEWS, content, strict=True):
        await open_view(page, view)
        await expect(page.locator(selector).first).to_be_visible()
        overflow = await page.locator("html, main, #scroller").evaluate_all(
            "nodes => nodes.map(node => node.scrollWidth - node.clientWidth)"
        )
        assert overflow == [0, 0, 0], view


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_text_has_the_contrast_that_wcag_asks(page, modelless, user, scheme):
    async def luminance(name: str) -> float:
        colour = await page.evaluate(
            "name => getComputedStyle(document.body).getPropertyValue(name)", f"--{name}"
        )
        channels = [byte / 255 for byte in bytes.fromhex(colour[1:])]
        r, g, b = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b

    await page.emulate_media(color_scheme=scheme)
    await visit(page, modelless.http_url, user)
    assert (await luminance("paper") > await luminance("ink")) == (scheme == "light")
    for text in ("ink", "faint", "accent"):
        for ground in ("paper", "shade", "card"):
            darker, lighter = sorted([await luminance(text), await luminance(ground)])
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (text, ground)


async def test_a_key_is_asked_for_and_tenants_share_nothing(page, guarded, user):
    address = f"{guarded.http_url}/#user={user}&thread=main"
    await page.goto(address)
    await sign_in(page, "<script>alert(1)</script>")
    await expect(page.get_by_role("dialog")).to_contain_text("not known")
    await sign_in(page, "acme-0123456789abcdef")
    await say(page, "For Acme.")
    await page.context.set_offline(True)
    await say(page, "Still waiting, for Acme.")
    await page.close()
    await page.context.set_offline(False)

    page = await page.context.new_page()
    await page.goto(address)
    await sign_in(page, "zenith-0123456789abcdef")
    await say(page, "For Zenith.")
    assert stored(guarded, user, api_key="zenith-0123456789abcdef") == ["For Zenith."]
    assert stored(guarded, user, api_key="acme-0123456789abcdef")[0] == "For Acme."

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("dialog")).to_be_visible()


async def test_a_jwt_fixes_the_user(page, guarded, user):
    user += "-zoë"
    claims = {"sub": user, "iss": "tests", "aud": "backstory", "exp": time.time() + 3600}
    token = jwt.encode(claims, SECRET)
    await page.goto(f"{guarded.http_url}/#user=another&thread=main")
    await sign_in(page, token)
    await expect(page.locator("#user")).to_have_value(user)
    await expect(page.locator("#user")).not_to_be_editable()
    await say(page, "Signed in.")
    assert stored(guarded, user, api_key=token) == ["Signed in."]
