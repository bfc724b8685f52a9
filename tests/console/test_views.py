"""Search, notes, export and erase; phones, double clicks and hostile text."""

import json

import pytest
from playwright.async_api import Page, expect

from tests.console.steps import (
    answer_dialog,
    button,
    enter,
    held_in_browser,
    list_threads,
    open_view,
    press,
    say,
    send,
    store,
    stored,
    visit,
    write,
)
from tests.harness.scripted_model import Stall

pytestmark = pytest.mark.asyncio(loop_scope="session")

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>\"'&amp;"
VIEWS = ("Chat", "Search", "Memory", "Notes", "Documents", "Data", "Admin")


async def save_notes(page: Page, text: str, version: int) -> None:
    await write(page.get_by_role("textbox", name="Notes"), text)
    await press(button(page, "Save"))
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
    await enter(page.get_by_label("User", exact=True), user)
    await say(page, MARKUP)
    await shows_as_text("#threads .preview")
    await say(page, "What did the parrot say?")
    await shows_as_text(".margin blockquote")

    await open_view(page, "Search")
    await enter(page.get_by_label("Query"), f"parrot said {MARKUP}")
    await shows_as_text("#hits blockquote")
    await press(page.locator("#hits a", has_text=MARKUP))
    for selector in (".target .speaker", ".target code", "#agent", "#hint"):
        await shows_as_text(selector)

    await open_view(page, "Memory")
    await write(page.get_by_label("Key", exact=True), MARKUP)
    await enter(page.get_by_label("Value"), MARKUP)
    await shows_as_text("#fact-list .key")
    await press(page.get_by_role("button", name="Forget"))
    await shows_as_text("#confirm-title")
    await shows_as_text("#confirm-details")
    await answer_dialog(page, "Cancel")
    await press(page.get_by_role("button", name="Edit"))
    await enter(page.locator(".editor textarea"), "plain")
    await shows_as_text(".was del")
    await shows_as_text("#done-text")
    await enter(page.get_by_label("Something to forget"), MARKUP)
    await shows_as_text("#candidates q")
    await press(button(page, "Forget what is ticked"))
    await answer_dialog(page, "Forget")
    await shows_as_text("#forgotten q")

    await open_view(page, "Notes")
    await save_notes(page, MARKUP, version=1)
    await shows_as_text("#versions pre")

    await open_view(page, "Data")
    await shows_as_text("#data-user")
    await enter(page.locator("#erase-id"), user)
    await expect(page.locator("#data-status")).to_contain_text("Erased 3 messages")


async def test_notes_warn_of_another_s_edit_and_restore(page, modelless, user):
    await visit(page, modelless.http_url, user, view="notes")
    await save_notes(page, "Call them Captain.", version=1)
    modelless.call("EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content="Likes tea.")

    await write(page.locator("#notes-text"), "Call them Admiral.")
    await press(button(page, "Save"))
    await expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    await expect(page.locator("#notes-text")).to_have_value("Call them Admiral.")
    assert "Likes tea." in modelless.call("GetNotes", user_id=user)["notes"]["content"]

    await save_notes(page, "Call them Admiral.", version=3)
    await expect(page.locator("#versions summary")).to_have_count(3)
    await press(page.locator("#versions summary").last)
    await press(button(page, "Restore"))
    await expect(page.locator("#notes-text")).to_have_value("Call them Captain.")


async def test_an_export_restores_what_erase_removed(page, modelless, user):
    await visit(page, modelless.http_url, user)
    await say(page, "Zoë's café serves 花生.")
    await say(page, "What does the café serve?")
    await open_view(page, "Data")
    async with page.expect_download() as download:
        await press(button(page, "Download export"))
    export = await (await download.value).path()

    await write(page.locator("#erase-id"), "someone else")
    await expect(page.get_by_role("button", name="Erase user")).to_be_disabled()
    await write(page.locator("#erase-id"), user)
    await press(button(page, "Erase user"))
    await expect(page.locator("#data-status")).to_contain_text("Erased 2 messages in 1 thread")
    assert stored(modelless, user) == []
    assert "café" not in await held_in_browser(page)

    modelless.call("ImportUser", [{"user_id": user, "lines": export.read_text().splitlines()}])
    assert stored(modelless, user) == ["Zoë's café serves 花生.", "What does the café serve?"]


async def test_every_view_fits_a_small_phone(page, modelless, user):
    unbroken = "antidisestablishmentarianism" * 5
    store(modelless, user, f"Spell {unbroken}", thread="earlier")
    modelless.call("PutFact", user_id=user, type="fact", key=unbroken, value=unbroken)
    modelless.call("EditNotes", user_id=user, edit="NOTES_EDIT_APPEND", content=unbroken)
    await page.set_viewport_size({"width": 320, "height": 568})
    await visit(page, modelless.http_url, user)
    await say(page, "How is that word spelt?")
    await expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    await press(button(page, "Threads"))
    await press(page.get_by_role("link", name="Spell"))
    await expect(page.locator("#threads")).to_be_hidden()

    content = (".message", "#query", ".fact", "#versions .entry", "#files", "#erase", "#usage dd")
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


async def test_unsaved_notes_wait_for_their_user(page, modelless, user):
    sheet = page.locator("#notes-text")
    await visit(page, modelless.http_url, user, view="notes")
    await save_notes(page, "Saved.", version=1)
    await write(sheet, "Half a thou")
    await open_view(page, "Search")
    await open_view(page, "Notes")
    await expect(sheet).to_have_value("Half a thou")

    await enter(page.locator("#user"), f"{user}-2")
    await expect(sheet).to_have_value("")
    await enter(page.locator("#user"), user)
    await page.reload()
    await expect(sheet).to_have_value("Half a thou")

    await press(button(page, "Discard"))
    await answer_dialog(page, "Discard")
    await expect(sheet).to_have_value("Saved.")


async def test_every_version_of_the_notes_can_be_reached(page, modelless, user):
    for n in range(1, 31):
        modelless.call("EditNotes", user_id=user, edit="NOTES_EDIT_OVERWRITE", content=f"Take {n}")
    await visit(page, modelless.http_url, user, view="notes")
    await expect(page.locator("#versions summary")).to_have_count(30)
    await press(page.locator("#versions summary").last)
    await press(button(page, "Restore"))
    await expect(page.locator("#notes-text")).to_have_value("Take 1")


async def test_a_double_click_or_a_repeated_key_acts_once(page, scripted, model, user):
    calls = []
    page.on("request", lambda request: calls.append(request.url.rpartition("/")[2]))
    model.will(user, stall := Stall(), "Hello.")
    await visit(page, scripted.http_url, user)
    await write(page.locator("#message"), "Hi.")
    # The second click falls on Stop.
    await button(page, "Send").dblclick(delay=50)
    stall.set()
    await expect(page.locator(".message .text")).to_have_text(["Hi.", "Hello."])

    await open_view(page, "Notes")
    await write(page.locator("#notes-text"), "Clicked.")
    await button(page, "Save").dblclick()
    await expect(page.locator("#notes-status")).to_contain_text("Version 1")
    await write(page.locator("#notes-text"), "Pressed.")
    await press(button(page, "Save"))
    await page.keyboard.press("Enter")
    await expect(page.locator("#notes-status")).to_contain_text("Version 2")

    await open_view(page, "Data")
    await enter(page.locator("#erase-id"), user)
    await page.keyboard.press("Enter")
    await expect(page.locator("#data-status")).to_contain_text("Erased 2 messages")
    assert [calls.count(method) for method in ("Chat", "EditNotes", "EraseUser")] == [1, 2, 1]


def long_text(shape: str) -> str:
    places = [f"shelf {n} 📦" for n in range(300)]
    places[170] = "narwhal crate"
    return {
        "prose": "\n\n".join(f"The **clerk** counted `all` that is on {p}." for p in places),
        "table": "| Bay | Place |\n|---|---|\n" + "\n".join(f"| A | {p} |" for p in places),
        "csv": "bay,place,state\n" + "\n".join(f"A,{p},full" for p in places),
        "json": json.dumps({"bays": [{"place": p} for p in places]}, indent=2),
        "code": "```python\n" + "\n".join(f"count({p!r})" for p in places) + "\n```",
    }[shape]


async def test_a_hit_inside_a_long_message_opens_at_its_passage(page, modelless, user):
    await visit(page, modelless.http_url, user, view="search")
    roles = {"prose": "assistant", "table": "user", "csv": "user", "json": "user"}
    for shape, role in (roles | {"code": "assistant"}).items():
        messages = [{"role": role, "content": long_text(shape)}]
        modelless.call("AppendMessages", user_id=user, thread_id=shape, messages=messages)
        await open_view(page, "Search")
        await enter(page.get_by_label("Query"), "narwhal crate")
        await press(page.locator(f"#hits li:has-text('narwhal') a[href*='thread={shape}']"))
        await expect(page.locator(".target mark", has_text="narwhal")).to_be_in_viewport()
    await page.reload()
    await expect(page.locator(".target mark", has_text="narwhal")).to_be_in_viewport()
    assert "narwhal" not in page.url


async def test_a_search_goes_on_past_its_first_page(page, modelless, user):
    things = [f"The {a} {b}" for a in ["red", "blue", "green", "old", "new"] for b in "ABCDE"]
    store(modelless, user, *(f"{thing} kayak is moored at the jetty." for thing in things))
    await visit(page, modelless.http_url, user, view="search")
    await enter(page.get_by_label("Query"), "Where is the kayak moored?")
    await expect(page.locator("#hits blockquote")).to_have_count(20)
    await press(button(page, "More hits"))
    await expect(page.locator("#hits blockquote")).to_have_count(25)
    await expect(page.locator("#hits a").nth(20)).to_be_focused()
    await expect(button(page, "More hits")).to_be_hidden()


async def test_search_shows_a_correction_in_place_and_no_hit_that_scores_nothing(
    page, modelless, user
):
    texts = "We use Prisma.", "Explain tides.", "Draft a memo.", "We ripped out Prisma for Drizzle."
    for thread, text in enumerate(texts):
        store(modelless, user, text, thread=str(thread))
    query = "Do we use Prisma?"
    assert modelless.call("Search", user_id=user, query=query)["hits"][-1]["score"] < 0.005
    await visit(page, modelless.http_url, user, view="search")
    await enter(page.get_by_label("Query"), query)
    await expect(page.locator("#hits > li").first.locator("blockquote")).to_have_text(
        [texts[0], texts[-1]]
    )
    assert min(map(float, await page.locator("#hits .why b").all_inner_texts())) >= 0.01


async def test_a_card_number_is_said_to_be_stored_redacted(page, modelless, user):
    text = "Visa 4111 1111 1111 1111."
    note = "Stored redacted: this server doesn't keep card numbers."
    await visit(page, modelless.http_url, user)
    await send(page, text)
    await expect(page.locator(".message .tag")).to_have_text("stored redacted")
    await expect(page.locator(".message .text")).to_have_text("Visa [REDACTED_CARD].")

    await open_view(page, "Notes")
    await save_notes(page, text, version=1)
    await expect(page.get_by_role("alert")).to_have_text(note)

    await open_view(page, "Memory")
    await write(page.get_by_label("Key", exact=True), "card")
    await enter(page.get_by_label("Value"), text)
    await expect(page.get_by_role("alert")).to_have_text(note)


async def test_a_space_around_a_user_s_name_is_pointed_out(page, modelless, user):
    store(modelless, user, "Mine.")
    await visit(page, modelless.http_url, "someone")
    await enter(page.locator("#user"), f"{user} ")
    await expect(page.get_by_text("begins or ends with a space")).to_be_visible()
    await press(button(page, f"Use “{user}”"))
    await expect(page.locator("#stray-space")).to_be_hidden()
    await expect(await list_threads(page)).to_contain_text(["Mine."])


async def test_saving_notes_keeps_another_tab_s_draft(page, profile, modelless, user):
    other = await profile.new_page()
    for tab in (page, other):
        await visit(tab, modelless.http_url, user, view="notes")
    await write(other.locator("#notes-text"), "The other's draft.")
    await save_notes(page, "Saved.", version=1)
    await other.close()

    other = await profile.new_page()
    await visit(other, modelless.http_url, user, view="notes")
    await expect(other.locator("#notes-text")).to_have_value("The other's draft.")

    # A tab that took the draft up and wrote over it doesn't take it from its author either.
    await write(other.locator("#notes-text"), "Still mine.")
    await page.reload()
    await write(page.locator("#notes-text"), "Written over.")
    await other.reload()
    await expect(other.locator("#notes-text")).to_have_value("Still mine.")


async def test_an_empty_or_unfinished_export_is_an_error(page, modelless, user):
    async def drop_the_end(route):
        lines = (await (await route.fetch()).text()).splitlines()
        records = [record for line in lines for record in json.loads(line)["lines"]]
        await route.fulfill(body=json.dumps({"lines": records[:-1]}) + "\n")

    downloads = []
    page.on("download", lambda download: downloads.append(download))
    await visit(page, modelless.http_url, user, view="data")
    await press(button(page, "Download export"))
    await expect(page.get_by_role("alert")).to_contain_text(f"Nothing is kept on “{user}”")

    store(modelless, user, "One.", "Two.")
    await page.route("**/ExportUser", drop_the_end)
    await press(button(page, "Download export"))
    await expect(page.get_by_role("alert")).to_contain_text("ended early")
    await expect(page.locator("#data-status")).to_be_empty()
    assert downloads == []


async def test_a_deletion_that_fails_destroys_nothing(page, profile, modelless, user):
    store(modelless, user, "Stored.")
    await visit(page, modelless.http_url, user)
    await expect(button(page, "Delete thread")).to_be_visible()
    await profile.set_offline(True)
    await say(page, "Waiting.")
    await write(page.locator("#message"), "A draft.")
    await press(button(page, "Delete thread"))
    await answer_dialog(page, "Delete")
    await open_view(page, "Data")
    await enter(page.locator("#erase-id"), user)
    await expect(page.get_by_role("alert")).to_contain_text("can't be reached")

    await profile.set_offline(False)
    await open_view(page, "Chat")
    await expect(page.locator(".message[data-id] .text")).to_have_text(["Stored.", "Waiting."])
    await expect(page.locator("#message")).to_have_value("A draft.")


async def test_a_search_outlasts_a_reload_and_stays_out_of_the_address(page, modelless, user):
    store(modelless, user, "The spare key is under the blue pot.")
    await visit(page, modelless.http_url, user, view="search")
    await enter(page.get_by_label("Query"), "spare key")
    await page.reload()
    await expect(page.get_by_label("Query")).to_have_value("spare key")
    await expect(page.locator("#hits blockquote")).to_contain_text("blue pot")
    assert "spare" not in page.url
