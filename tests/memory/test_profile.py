"""The standing profile. Nothing here asks for facts to be extracted, unless it says so."""

import pytest

from backstory.errors import InvalidArgument, NotFound
from tests.memory.person import Person, said, text_of

LEEDS, PORTO = said("I live in Leeds", "2023-01-05"), said("I moved to Porto", "2024-06-01")
LIFE = [
    "Hi, I'm Noor. I work as a welder at Damen.",
    "Plan dinners for the week, I'm allergic to sesame and my wife Ana hates fish.",
    "I have two kids. My son Kit is six.",
    "Never use bullet points with me.",
    "I've been struggling with debt.",
]


def tell(person, *texts, **fields):
    return person.append(*(said(t) if isinstance(t, str) else t for t in texts), **fields)


def profile(person, **fields):
    return {line["key"]: line["value"] for line in person.call("GetProfile", **fields)["lines"]}


def shown(person, *turn, **fields):
    context = person.context(*(turn or ["Convert 12 miles"]), **fields)
    return {line["key"]: line["value"] for line in context["report"]["profile"]}


def edit(person, key, **fields):
    person.call("EditProfile", key=key, **fields)


def test_the_next_context_of_any_thread_has_the_profile_and_no_other_confidence(person):
    ids = tell(person, LEEDS, *LIFE)
    context = person.context(
        "Convert 12 miles", thread_id="new", system_prompt="Be kind.", explain=True
    )
    system = context["messages"][0]["content"]
    assert system.startswith("Be kind.") and "debt" not in text_of(context)
    assert "home: Leeds (Jan 2023)" in system and "Never use bullet points with me" in system
    assert shown(person) == profile(person)
    assert profile(person) == {
        "name": "Noor",
        "allergy:sesame": "sesame",
        "instruction:bullets": "Never use bullet points with me.",
        "home": "Leeds",
        "job": "welder",
        "employer": "Damen",
        "partner": "Ana (wife)",
        "children": "two kids",
        "son:kit": "Kit",
    }
    (home,) = (line for line in context["report"]["profile"] if line["key"] == "home")
    assert [source["message_id"] for source in home["sources"]] == ids[:1]
    usage = context["report"]["usage"]
    assert usage["profile"] and sum(usage.values()) == usage["budget"] + 2 * usage["total"]
    assert person.facts() == {}


def test_it_is_the_same_text_from_turn_to_turn(person):
    tell(person, LEEDS, *LIFE)
    before = person.context("Convert 12 miles")["messages"][0]
    tell(person, "As I said, I live in leeds. My wife Ana agrees.", "What is a monad?")
    assert person.context("Tell me about Ana. " * 30)["messages"][0] == before


@pytest.mark.parametrize("turn", [["hi"], ["thanks!"], [""], []])
def test_a_greeting_or_an_empty_turn_gets_the_profile_and_no_passages(person, turn):
    tell(person, "hi, I live in Leeds, thanks!", "Thanks, I owe the bank a lot.")
    context = person.context(*turn, thread_id="new")
    assert "home: Leeds" in text_of(context) and context["report"]["recalled"] == []


def test_it_has_a_cap_which_pins_and_a_question_for_it_pass(person):
    tell(person, LEEDS, *LIFE, *(f"Never mention the number {n} to me." for n in range(12)))
    whole = profile(person)
    report = person.context("Convert 12 miles", token_budget=1024, explain=True)["report"]
    assert {"name", "allergy:sesame"} <= {line["key"] for line in report["profile"]}
    assert len(report["profile"]) + len(report["profile_left_out"]) == len(whole)
    left_out = report["profile_left_out"][0]["key"]
    edit(person, left_out, pinned=True)
    assert left_out in shown(person, token_budget=1024)
    for turn in ("What do you know about me?", ""):
        assert shown(person, turn, token_budget=1024) == whole
    for cap in (1, 60, 90):
        usage = person.context("", profile={"max_tokens": cap})["report"]["usage"]
        assert usage["profile"] <= cap and bool(usage["profile"]) == (cap > 1)
    assert shown(person, profile={"max_tokens": 0}) == shown(person, recall={"max_tokens": 0}) == {}
    assert shown(person, recall={"max_tokens": 0}, profile={"max_tokens": 900}) == whole


@pytest.mark.parametrize(
    ("first", "then", "current"),
    [
        ("I live in Leeds", "I moved to Porto", ["Porto"]),
        ("I live in Leeds", "I moved to VS Code", ["Leeds"]),
        ("I work at Siemens", "I quit Siemens", ["I quit Siemens"]),
        ("My girlfriend Ana loves orchids", "Ana and I split up", ["Ana and I split up"]),
        ("My girlfriend Ana loves orchids", "Ben and I split up the work", ["Ana (girlfriend)"]),
        ("My manager is Tomasz", "My new manager is Priya", ["Priya"]),
        ("My dog Rex is old", "Rex died on Sunday", []),
        ("I'm vegetarian", "I eat meat again", ["I eat meat again"]),
        (
            "Always answer in French.",
            "From now on, answer in German.",
            ["From now on, answer in German."],
        ),
    ],
)
def test_it_is_current(person, replica, first, then, current):
    elsewhere = Person(replica, person.user_id)
    tell(person, first)
    assert shown(elsewhere)
    tell(person, then, thread_id="later")
    assert list(shown(elsewhere).values()) == current


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("Can you suggest a snack, given that I'm allergic to eggs?", ["allergy:eggs"]),
        ("What should I cook for my son Kit?", ["son:kit"]),
        ("Don't use emojis.", ["instruction:emoji"]),
        ("Write a toast for the party. Don't use emojis.", []),
        ("Stop asking and just book it.", []),
    ],
)
def test_it_takes_what_lasts_from_a_request(person, text, keys):
    tell(person, text)
    assert list(profile(person)) == keys


def test_a_fact_that_a_later_message_outdates_stays_out_of_the_context(person):
    person.tell(LEEDS)
    tell(person, PORTO)
    assert "home: Leeds" not in text_of(person.context("Where do I live?"))


def test_other_speakers_are_not_the_user(person):
    tell(person, said("I live in Graz", name="Ana"), said("I live in Cork", name="Ben"))
    assert profile(person) == {}
    tell(person, LEEDS, said("I'm allergic to eggs", name="Ben"))
    assert profile(person) == {"home": "Leeds"}


def test_it_obeys_filters_and_an_agents_scope(person):
    tell(person, LEEDS, said("I'm vegan", "2023-02-01", metadata={"topic": "food"}), agent="chef")
    tell(person, PORTO, "Always use tabs in this repo.", agent="coder", thread_id="work")

    def values(agent="", **wanted):
        return list(shown(person, agent=agent, recall={"filter": wanted}).values())

    assert values() == ["Porto", "vegan"]
    assert values("coder", agents=["coder"]) == ["Always use tabs in this repo.", "Porto"]
    assert values(thread_ids=["work"]) == values(since="2024-01-01T00:00:00Z") == ["Porto"]
    # Leeds passes each of these, and is no longer true.
    assert values(agents=["chef"]) == values(until="2024-01-01T00:00:00Z") == ["vegan"]
    assert values(metadata={"topic": "food"}) == ["vegan"]
    assert values(roles=["assistant"]) == []


def test_it_follows_branches_deletes_and_erasure_on_every_replica(person, replica):
    elsewhere = Person(replica, person.user_id)

    def home():
        assert shown(elsewhere) == shown(person)
        return shown(person).get("home")

    _, porto = tell(person, LEEDS, PORTO)
    assert home() == "Porto"
    tell(person, "Never mind", replaces_message_id=porto)
    assert home() == "Leeds"
    person.call("SwitchBranch", thread_id="main", head_message_id=porto)
    assert home() == "Porto"
    person.call("DeleteMessage", message_id=porto)
    assert home() == "Leeds"
    person.call("DeleteThread", thread_id="main")
    assert home() is None
    tell(person, "I live in Leeds")
    assert home() == "Leeds"
    person.call("EraseUser")
    tell(person, PORTO)
    assert home() == "Porto"


def test_a_line_can_be_corrected_added_and_removed_and_an_export_keeps_that(person):
    tell(person, LEEDS, "I'm allergic to soy and eggs, and I love jazz.", "I'm vegan")
    tell(person, "No bullets and no emojis, ever.", "My son Kit is six")
    edit(person, "home", value="York")
    edit(person, "son:kit", value="Kip", pinned=True)
    edit(person, "name", value="Noor")
    for key in ("allergy:soy", "instruction:bullets"):
        edit(person, key, remove=True)
    person.call("DeleteFact", type="preference", key="diet")
    expected = {"name": "Noor", "allergy:eggs": "eggs", "home": "York", "son:kip": "Kip"}
    assert shown(person) == expected
    assert "user (outdated): I live in Leeds" in text_of(person.context("Where do I live?"))
    assert "soy" not in str(person.search("allergic to soy"))

    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    assert copy.call("GetProfile") == person.call("GetProfile") and shown(copy) == expected
    tell(person, "I'm allergic to soy. I moved to Porto.")
    assert profile(person) == expected | {"allergy:soy": "soy", "home": "Porto"}


def test_a_pin_follows_its_key_and_goes_with_its_message(person):
    (leeds,) = tell(person, LEEDS)
    edit(person, "home", pinned=True)
    (porto,) = tell(person, PORTO)
    (line,) = person.call("GetProfile")["lines"]
    assert line["pinned"] and "Leeds" not in text_of(person.context("hi"))
    for message_id in (leeds, porto):
        person.call("DeleteMessage", message_id=message_id)
    assert profile(person) == person.facts() == {}


def test_a_bad_edit_is_refused(person):
    with pytest.raises(NotFound, match="no line with that key"):
        edit(person, "home", pinned=True)
    with pytest.raises(InvalidArgument, match="name, hometown, allergy"):
        edit(person, "shoe_size", value="41")
    for fields in ({}, {"remove": True, "value": "York"}):
        with pytest.raises(InvalidArgument, match="either removes"):
            edit(person, "home", **fields)


def test_any_fact_is_pinned_or_corrected_by_its_key(person):
    long_key = "k" * 150
    for kind, key, value in [
        ("preference", "likes:tea", "tea"),
        ("fact", long_key, "green"),
        ("preference", long_key, "red"),
    ]:
        person.call("PutFact", type=kind, key=key, value=value)
    edit(person, "likes:tea", pinned=True)
    assert person.call("EditProfile", key="likes:tea", value="Coffee")["key"] == "likes:coffee"
    edit(person, long_key, type="preference", value="blue")

    facts = person.call("ListFacts")["facts"]
    assert [(fact["type"], fact["key"], fact["value"], fact["pinned"]) for fact in facts] == [
        ("fact", long_key, "green", False),
        ("preference", long_key, "blue", False),
        ("preference", "likes:coffee", "Coffee", True),
    ]
    history = person.call("GetFactHistory", type="preference", key="likes:coffee")["facts"]
    assert [fact["value"] for fact in history] == ["tea", "Coffee"]
    with pytest.raises(NotFound):
        edit(person, "likes:tea", pinned=True)

    edit(person, "likes:coffee", value="tea")
    history = person.call("GetFactHistory", type="preference", key="likes:tea")["facts"]
    assert [fact["value"] for fact in history] == ["tea", "Coffee", "tea"]


def test_talk_of_the_body_in_a_long_history_does_not_fill_a_small_budget(person):
    talk = [
        "My legs were like jelly after circuit {}, but the routine suits my body",
        "I need proper fuel for week {}, or my energy crashes by noon",
        "Invoice {} gave me a headache, and I was drained all evening",
        "My back was stiff after walk {}, so I stretched and drank some water",
    ]
    person.append(said("Kiwi makes my tongue swell, so I carry adrenaline."), thread_id="first")
    for thread in range(2):
        told = (said(one.format(100 * thread + n)) for n in range(100) for one in talk)
        person.append(*told, thread_id=f"t{thread}")
    report = person.context("Plan my week", token_budget=1024)["report"]
    assert [line["value"][:4] for line in report["profile"]] == ["Kiwi"]
