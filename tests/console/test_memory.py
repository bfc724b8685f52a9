"""The memory view: reading, correcting, pinning and forgetting the profile and facts."""

import pytest
from playwright.async_api import Page, expect

from tests.console.steps import (
    answer_dialog,
    button,
    enter,
    open_view,
    press,
    say,
    tab_to,
    visit,
    write,
)
from tests.harness import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


def facts_of(server, user: str) -> list[tuple]:
    facts = server.call("ListFacts", user_id=user)["facts"]
    return [(fact["type"], fact["key"], fact["value"], fact["pinned"]) for fact in facts]


async def edit(page: Page, label: str, value: str) -> None:
    await press(button(page, f"Edit {label}"))
    await enter(page.get_by_label(f"New {label}"), value)


async def add(page: Page, key: str, value: str) -> None:
    await write(page.get_by_label("Key", exact=True), key)
    await enter(page.get_by_label("Value", exact=True), value)
    await expect(page.locator(".current .value", has_text=value)).to_be_visible()


async def test_the_profile_comes_first_with_its_sources_and_its_past(page, modelless, user):
    said = {"2021-03-04": "I live in Leeds.", "2024-06-01": "Big news. I moved to Porto."}
    messages = [
        {"role": "user", "content": text, "created_at": f"{day}T12:00:00Z"}
        for day, text in said.items()
    ]
    modelless.call("PutFact", user_id=user, type="fact", key="bike", value="green")
    modelless.call(
        "AppendMessages", user_id=user, thread_id="main", messages=messages, extract_facts=True
    )
    eventually(lambda: "Porto" in str(facts_of(modelless, user)))
    await visit(page, modelless.http_url, user, view="facts")
    await expect(page.locator("#fact-list h2")).to_have_text(["Profile", "Other facts"])
    await expect(page.locator(".current")).to_have_text(["Porto was Leeds", "green"])
    await expect(page.locator(".fact .source").first).to_have_text(
        "I moved to Porto. said on 1 Jun 2024"
    )

    await press(page.get_by_text("History"))
    await expect(page.locator(".past")).to_contain_text("4 Mar 2021 to 1 Jun 2024")
    await expect(page.locator(".past q")).to_have_text("I live in Leeds.")

    await tab_to(page.get_by_label("As of"))
    await page.get_by_label("As of").fill("2022-01-01")
    await expect(page.locator(".current")).to_have_text(["Leeds"])


@pytest.mark.parametrize(
    "key",
    ["home", "dog:{}", "bike", "likes:{}"],
)
async def test_a_fact_is_edited_in_place(page, modelless, user, key):
    label = key.partition(":")[0]
    modelless.call("PutFact", user_id=user, type="fact", key=key.format("leeds"), value="Leeds")
    await visit(page, modelless.http_url, user, view="facts")
    await press(button(page, f"Pin {label}"))
    await expect(page.get_by_role("button", pressed=True)).to_be_focused()
    await edit(page, label, "Porto")
    await expect(page.locator(".was del")).to_have_text("Leeds")
    assert facts_of(modelless, user) == [("fact", key.format("porto"), "Porto", True)]


async def test_adding_a_known_key_again_changes_it(page, modelless, user):
    modelless.call(
        "PutFact", user_id=user, type="preference", key="Editor", value="vi", pinned=True
    )
    await visit(page, modelless.http_url, user, view="facts")
    await add(page, "EDITOR ", "emacs")
    assert facts_of(modelless, user) == [("preference", "Editor", "emacs", True)]

    await add(page, "Allergy", "sesame")
    await add(page, "allergy", "peanuts")
    await expect(page.locator(".current .value")).to_have_text(["sesame", "peanuts", "emacs"])


@pytest.mark.parametrize("forgets", [True, False], ids=["forgotten", "corrected"])
async def test_the_old_value_is_gone_and_the_rest_is_recalled(page, scripted, model, user, forgets):
    model.will(user, "Leeds is lovely! Enjoy the allotment.")
    await visit(page, scripted.http_url, user)
    await say(page, "I live in Leeds. The allotment gate sticks in the rain.")
    await open_view(page, "Memory")
    if forgets:
        await press(button(page, "Forget home"))
        await answer_dialog(page, "Forget")
        await expect(page.locator("#fact-list .empty")).to_be_visible()
    else:
        await edit(page, "home", "Porto")
        await expect(page.locator(".was del")).to_have_text("Leeds")

    await open_view(page, "Chat")
    await press(button(page, "New thread"))
    await say(page, "Where do I live, and what is wrong with the allotment gate?")
    prompt = str(model.prompt(user))
    assert "Leeds" not in prompt
    assert "sticks in the rain" in prompt
    assert ("Porto" in prompt) != forgets
