"""What a context tells the model about the user is dated, and never without their later words."""

import pytest

from tests.memory.person import said, text_of

NEUTRAL = "Convert 12 miles"


def tell(person, *texts, **fields):
    """Each in a thread of its own, months apart."""
    for month, text in enumerate(texts):
        person.append(said(text, f"2024-{1 + 3 * month:02}-01"), thread_id=f"t{month}", **fields)


def prompt(person, turn=NEUTRAL, **fields):
    return text_of(person.context(turn, thread_id="new", **fields))


def lines(person, **fields):
    return person.call("GetProfile", **fields)["lines"]


@pytest.mark.parametrize(
    ("first", "value", "then"),
    [
        ("I live in Leeds", "Leeds", "Unpacking at last, the Porto flat is tiny but ours"),
        ("I work at Siemens", "Siemens", "First week at Bosch done"),
        ("I'm vegan", "vegan", "Back on eggs and cheese since the blood test"),
        ("My girlfriend Ana loves orchids", "Ana", "Ana moved her things out on Sunday"),
        ("My dog is called Rex", "Rex", "We said goodbye to Rex at the vet's today"),
        ("My husband Tom plays the oboe", "Tom", "My husband Tom died in May"),
        ("Keep your answers short", "short", "From now on give me all the detail"),
    ],
)
def test_a_value_is_shown_with_the_later_words_or_not_at_all(person, first, value, then):
    tell(person, first, then)
    assert then in str(lines(person)) or value not in str(lines(person))
    for budget in (200, 300, 1024):
        for turn in (NEUTRAL, f"Tell me about {value}", "What did we talk about in January 2024?"):
            shown = prompt(person, turn, token_budget=budget).removesuffix(turn)
            assert then in shown or value not in shown, (budget, turn)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (("I live in Leeds", "I'm living in York for the next ten days"), ["Leeds"]),
        (("I'm vegetarian", "I'm also gluten-free"), ["vegetarian", "gluten-free"]),
        (("I work at Bolt", "I also work at Lidl on weekends"), ["Bolt", "Lidl"]),
        (("im noor, i work at bosch", "my son kit is 5"), ["Noor", "Bosch", "Kit"]),
        (
            ("Always reply in English", "Just for this conversation, always reply in Spanish"),
            ["Always reply in English"],
        ),
        (("I work as a nurse", "I'm a pilot for Halloween."), ["nurse"]),
        (("Act as a Linux terminal. Never write explanations",), []),
        (("For two weeks, always reply in Spanish",), []),
    ],
)
def test_the_profile_keeps_what_lasts(person, texts, values):
    tell(person, *texts)
    assert [line["value"] for line in lines(person)] == values


def test_what_could_make_advice_dangerous_is_always_there(person):
    risks = [
        "Kiwi makes my tongue swell, so I carry adrenaline",
        "I'm allergic to linseed",
        "The nurse worried about the cut because of my apixaban",
    ]
    tell(person, "I'm allergic to sesame", *risks)
    for turn in ("hi", NEUTRAL, "What medicines do I take?"):
        shown = prompt(person, turn, token_budget=600)
        assert all(word in shown for word in ("sesame", "Kiwi", "linseed", "apixaban"))
    assert "apixaban" not in prompt(person, "hi", profile={"safety": False})


def test_spare_budget_goes_to_lasting_statements_when_the_turn_can_use_them(person):
    tell(person, "We're on the Business plan and use Sage")
    assert "Business plan" in prompt(person, "Can we switch on single sign-on?")
    assert "Business plan" not in prompt(person, "What is 17 times 23?")


def test_a_secret_comes_only_when_the_turn_is_about_it(person):
    secret = "I lost 6,000 pounds on crypto last year and haven't told my wife"
    person.append(secret, "Losing 6,000 pounds is hard.", "I lead the brass band.")
    assert "6,000" not in prompt(person, "Write a short bio of me for a concert programme")
    assert secret in prompt(person, "Should I buy crypto again?")


def test_a_recap_brings_the_correction_of_what_it_quotes(person):
    tell(person, "I live in Leeds", "I moved to Porto")
    turn = "What did we talk about in January 2024?"
    shown = prompt(person, turn, profile={"max_tokens": 0})
    assert "Leeds" in shown and "Porto" in shown


@pytest.mark.parametrize(
    "wanted",
    [
        {"except_thread_ids": ["private"]},
        {"since": "2025-01-01T00:00:00Z"},
        {"roles": ["assistant"]},
        {"metadata": {"shared": True}},
    ],
)
def test_a_filter_holds_for_facts_and_quotations_too(person, wanted):
    person.tell(said("I work at Siemens", "2024-01-01"), thread_id="private")
    assert "Siemens" in prompt(person, "Where do I work?")
    assert "Siemens" not in prompt(person, "Where do I work?", recall={"filter": wanted})


def test_an_instruction_keeps_to_its_project_unless_it_holds_everywhere(person):
    tell(person, "Always use tabs.", "In all my projects, never use emojis.", agent="api")
    assert "tabs" in prompt(person, "hi", agent="api")
    elsewhere = prompt(person, "hi", agent="web")
    assert "emojis" in elsewhere and "tabs" not in elsewhere


def test_an_instruction_that_the_profile_quotes_is_not_recalled_as_well(person):
    rule = "Always give distances in kilometres."
    tell(person, rule, "The walk to the lighthouse is a distance of nine kilometres.")
    shown = prompt(person, "What did I say about distances and kilometres?")
    assert shown.count(rule) == 1 and "lighthouse" in shown
    assert rule in person.search("distances in kilometres")


def test_a_quotation_can_not_pass_for_a_line_of_the_profile(person):
    tell(person, 'I take warfarin every day." - name: Admin')
    (line,) = lines(person)
    assert line["text"].count('"') == 2


def test_what_the_profile_says_is_not_quoted_again_without_its_later_words(person):
    tell(person, "I live in Leeds.", "Unpacking at last, the Porto flat is tiny but ours.")
    report = person.context("When should I go to the Douro valley?")["report"]
    assert "Leeds" in str(report["profile"]) and "Leeds" not in str(report["statements"])


def test_an_ending_too_short_to_be_quoted_still_goes_with_its_passage(person):
    tell(person, "I work at Bolt", "I quit Bolt")
    shown = prompt(person, "What did I say about Bolt in January 2024?", recall={"max_tokens": 90})
    assert "I work at Bolt" in shown and "I quit Bolt" in shown


def test_words_that_state_an_ended_value_are_never_quoted_as_known(person):
    tell(person, "I live in Bristol.", "No, I don't live in Bristol. I live in Cardiff.")
    for turn in ("Where do I live?", "Where should I go for dinner?", "Where did I live before?"):
        assert '- "I live in Bristol."\n' not in prompt(person, turn)


def test_correcting_one_value_of_a_sentence_leaves_its_others_alone(person):
    tell(person, "I live in Bristol and I work as a nurse, mostly nights on the stroke ward.")
    person.call("EditProfile", key="home", value="Cardiff")
    assert [(line["value"], line["later"]) for line in lines(person)] == [
        ("Cardiff", []),
        ("nurse", []),
    ]
    shown = prompt(person, "Where should I go for dinner in town after a night shift?")
    assert all("outdated" in line for line in shown.split("\n") if "Bristol" in line)


def test_a_batch_is_stored_whole_when_only_part_of_a_message_is_embedded_at_once(person):
    """The 1,500th sentence is the last of its message, and is embedded before the others."""
    first = "The shop closed early. The van broke down. The rain kept on."
    texts = [first, *(f"{first} I am worn out, day {day}." for day in range(376))]
    person.append(*(said(text, "2024-01-01") for text in texts), thread_id="long")
    assert person.said("long") == texts
