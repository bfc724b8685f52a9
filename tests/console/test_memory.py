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
    store,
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


def profile_of(server, user: str) -> dict[str, str]:
    lines = server.call("GetProfile", user_id=user)["lines"]
    return {line["key"]: line["value"] for line in lines}


def forgettings(server, user: str) -> list[list[str]]:
    listed = server.call("ListForgettings", user_id=user)["forgettings"]
    return [[hidden["text"] for hidden in one["forgotten"]["hidden"]] for one in listed]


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
    await expect(page.locator("#fact-list h3")).to_have_text(["Home", "Facts"])
    await expect(page.locator(".current")).to_have_text(["Porto was Leeds", "green"])
    await expect(page.locator(".fact .source").first).to_have_text(
        "I moved to Porto.1 Jun 2024 · read by the rules"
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
    for old, new in [("Leeds", "York"), ("York", "Porto")]:
        await edit(page, label, new)
        await expect(page.locator(".current").first).to_have_text(f"{new} was {old}")
    assert facts_of(modelless, user) == [("fact", key.format("porto"), "Porto", True)]
    await press(page.get_by_text("History").first)
    await expect(page.locator(".timeline .value")).to_have_text(["Porto", "York", "Leeds"])

    await press(button(page, "Undo"))
    await expect(page.locator(".current").first).to_have_text("York was Porto")
    assert facts_of(modelless, user) == [("fact", key.format("york"), "York", True)]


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

    await press(button(page, "Edit allergy").first)
    await enter(page.get_by_label("New allergy"), "Peanuts")
    await expect(page.get_by_role("alert")).to_contain_text("is known already")
    assert list(profile_of(modelless, user).values()) == ["sesame", "peanuts"]


@pytest.mark.parametrize("forgets", [True, False], ids=["forgotten", "corrected"])
async def test_the_old_value_is_gone_and_the_rest_is_recalled(page, scripted, model, user, forgets):
    model.will(user, "Leeds is lovely! Enjoy the allotment.")
    await visit(page, scripted.http_url, user)
    await say(page, "I live in Leeds. The allotment gate sticks in the rain.")
    await open_view(page, "Memory")
    if forgets:
        await press(button(page, "Forget home"))
        await answer_dialog(page, "Forget")
        await expect(page.locator("#forgotten .value")).to_have_text("home: Leeds")
    else:
        await edit(page, "home", "Porto")
        await answer_dialog(page, "Change")
        await expect(page.locator(".was del")).to_have_text("Leeds")

    await open_view(page, "Chat")
    await press(button(page, "New thread"))
    await say(page, "Where do I live, and what is wrong with the allotment gate?")
    prompt = str(model.prompt(user))
    assert "live in Leeds" not in prompt
    # A correction hides the user's own words, and forgetting their echoes too.
    assert not (forgets and "Leeds" in prompt)
    assert "sticks in the rain" in prompt
    assert ("Porto" in prompt) != forgets


async def test_a_line_has_its_later_words_and_links_to_them(page, modelless, user):
    news = "Unpacking at last, the Porto flat is tiny but ours."
    risk = "Kiwi makes my tongue swell, so I carry adrenaline."
    store(modelless, user, "I live in Leeds.", risk)
    store(modelless, user, news, thread="later")
    await visit(page, modelless.http_url, user, view="facts")
    home = page.get_by_role("list", name="Home")
    await expect(home.locator(".current")).to_have_text("Leeds")
    await expect(home.locator(".later q")).to_have_text(news)

    safety = page.get_by_role("list", name="For safe advice")
    await expect(safety.get_by_role("button")).to_have_text(["Pin", "Forget"])
    await press(button(safety, f"Forget “{risk}”"))
    await answer_dialog(page, "Forget")
    await expect(safety).to_be_hidden()

    await press(home.locator(".later a"))
    await expect(page.locator(".target .text")).to_have_text(news)
    await expect(page.locator("#done")).to_be_hidden()


async def test_a_project_s_page_has_its_brief(page, modelless, user):
    rule, left = "We use pnpm here, never npm.", "We left off halfway through the refunds."
    store(modelless, user, rule, left, agent="shop")
    await visit(page, modelless.http_url, user, view="facts")
    await expect(page.locator("#fact-list .empty")).to_be_visible()
    await expect(page.locator("#agent option").last).to_have_text("shop")
    await tab_to(page.locator("#agent"))
    await page.keyboard.type("sh")
    await expect(page.locator("#fact-list h2").first).to_have_text("The brief of “shop”")
    await expect(page.get_by_role("list", name="Left open")).to_contain_text(left)
    await expect(page.get_by_role("list", name="Conventions")).to_contain_text(rule)


async def test_a_fact_that_ended_keeps_its_trace(page, modelless, user):
    messages = [{"role": "user", "content": t} for t in ("I work at Siemens.", "I quit Siemens.")]
    modelless.call(
        "AppendMessages", user_id=user, thread_id="main", messages=messages, extract_facts=True
    )
    eventually(lambda: modelless.call("ListFacts", user_id=user, include_ended=True)["facts"])
    await visit(page, modelless.http_url, user, view="facts")
    ended = page.get_by_role("list", name="No longer true")
    await expect(ended.locator(".current")).to_have_text("Siemens")
    await expect(ended).to_contain_text("ended on")
    await expect(ended.get_by_role("button")).to_have_text(["Forget"])


async def test_an_edit_says_what_it_will_hide_and_is_undone(page, modelless, user):
    store(modelless, user, "I live in Porto.", "My dentist in Porto is Dr Silva.")
    await visit(page, modelless.http_url, user, view="facts")
    dialog = page.get_by_role("alertdialog")
    await edit(page, "home", "Faro")
    await expect(dialog.locator("q")).to_have_text(["I live in Porto."])
    await answer_dialog(page, "Cancel")
    assert profile_of(modelless, user)["home"] == "Porto"

    await enter(page.get_by_label("New home"), "Faro")
    await answer_dialog(page, "Change")
    await expect(page.locator("#forgotten summary")).to_contain_text("I live in Porto.")
    assert profile_of(modelless, user)["home"] == "Faro"
    await press(button(page, "Undo"))
    await expect(page.locator("#forgotten .empty")).to_be_visible()
    assert profile_of(modelless, user)["home"] == "Porto"

    await expect(page.locator(".current .value").first).to_have_text("Porto")
    await edit(page, "home", "Braga")
    await tab_to(dialog.get_by_label("Hide them from the model"))
    await page.keyboard.press("Space")
    await answer_dialog(page, "Change")
    await expect(page.locator(".current .value").first).to_have_text("Braga")
    assert forgettings(modelless, user) == []


async def test_forgetting_a_line_lists_what_goes_and_is_undone(page, modelless, user):
    texts = {"user": "I live in Leeds.", "assistant": "Leeds is lovely! What next?"}
    messages = [{"role": role, "content": text} for role, text in texts.items()]
    modelless.call("AppendMessages", user_id=user, thread_id="main", messages=messages)
    await visit(page, modelless.http_url, user, view="facts")
    await press(button(page, "Forget home"))
    going = ["I live in Leeds.", "Leeds is lovely!"]
    await expect(page.get_by_role("alertdialog").locator("q")).to_have_text(going)
    assert forgettings(modelless, user) == []
    await answer_dialog(page, "Forget")
    await expect(page.locator("#fact-list .empty")).to_be_visible()
    assert forgettings(modelless, user) == [going]

    await press(button(page, "Undo"))
    await expect(page.locator(".current")).to_have_text("Leeds")
    await expect(page.locator("#fact-list")).to_be_focused()


async def test_a_description_offers_candidates_and_the_list_undoes_them(page, modelless, user):
    debt, other = "i owe 12k on the car loan", "My sister has a loan of my bicycle."
    store(modelless, user, debt, other, "I live in Leeds.")
    await visit(page, modelless.http_url, user, view="facts")
    await page.keyboard.type("/my debts and loans\n")
    candidates = page.get_by_role("list", name="Candidates")
    await expect(candidates.get_by_label(other)).not_to_be_checked()
    await press(button(page, "Forget what is ticked"))
    await expect(page.locator("#forget-status")).to_have_text("Nothing is ticked yet.")
    await tab_to(candidates.get_by_label(debt))
    await page.keyboard.press("Space")
    await press(button(page, "Forget what is ticked"))
    await answer_dialog(page, "Forget")
    await expect(candidates).to_be_hidden()
    await expect(page.get_by_label("Something to forget")).to_be_focused()

    await enter(page.get_by_label("Something to forget"), "I live in Leeds")
    await expect(candidates.get_by_role("checkbox").first).to_be_checked()
    assert forgettings(modelless, user) == [[debt]]
    await press(button(page, "Forget what is ticked"))
    await answer_dialog(page, "Forget")
    await expect(page.locator("#forgotten .value")).to_have_text(["home: Leeds", debt])

    await page.reload()
    await press(page.locator("#forgotten summary", has_text=debt))
    await press(button(page.locator("#forgotten [open]"), "Remember again"))
    await expect(page.locator("#forgotten .value")).to_have_text(["home: Leeds"])
    assert forgettings(modelless, user) == [["I live in Leeds."]]


async def test_a_stale_page_writes_no_old_value_back(page, modelless, user):
    def put(key: str, value: str) -> None:
        modelless.call("PutFact", user_id=user, type="fact", key=key, value=value)

    put("bike", "green")
    put("likes:tea", "tea")
    await visit(page, modelless.http_url, user, view="facts")
    await expect(page.locator(".current .value")).to_have_text(["green", "tea"])
    put("bike", "red")
    await press(button(page, "Pin bike"))
    await expect(page.locator(".current .value")).to_have_text(["red", "tea"])

    put("bike", "blue")
    await edit(page, "bike", "pink")
    await expect(page.locator(".current .value")).to_have_text(["pink", "tea"])
    await press(button(page, "Undo"))
    await expect(page.locator(".current .value")).to_have_text(["blue", "tea"])

    modelless.call("DeleteFact", user_id=user, type="fact", key="likes:tea")
    await press(button(page, "Pin likes"))
    await expect(page.get_by_role("alert")).to_contain_text("has changed meanwhile")
    assert facts_of(modelless, user) == [("fact", "bike", "blue", False)]


async def test_an_edit_whose_network_is_cut_changes_all_or_nothing(page, modelless, user):
    async def cut_at_the_write(route):
        if route.request.post_data_json.get("dry_run"):
            await route.continue_()
        else:
            await route.fetch()
            await page.context.set_offline(True)
            await route.abort()

    modelless.call("PutFact", user_id=user, type="preference", key="likes:tea", value="tea")
    await visit(page, modelless.http_url, user, view="facts")
    for method in ("PutFact", "EditProfile", "DeleteFact"):
        await page.route(f"**/{method}", cut_at_the_write)
    await edit(page, "likes", "coffee")
    await expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    await expect(page.get_by_label("New likes")).to_have_value("coffee")
    assert facts_of(modelless, user) == [("preference", "likes:coffee", "coffee", False)]
