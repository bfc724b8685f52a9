"""The user's days, "now", and questions by time or by conversation, on both paths."""

from datetime import date, timedelta

import pytest

from backstory.errors import InvalidArgument
from tests.memory.person import Person, said, text_of

DENVER = "America/Denver"
# 19:30 on 3 May in Denver.
EVENING = said("I repotted the fig tree.", created_at="2024-05-04T01:30:00Z")
THURSDAY = "2024-05-16"
SUBJECTS = {
    "2024-05-02": "sourdough",
    "2024-05-07": "kayak",
    "2024-05-13": "mortgage",
    "2024-05-14": "violin",
    "2024-05-15": "beehive",
}


@pytest.fixture(params=["fast", "slow"])
def ask(request, person):
    def context(question, day=THURSDAY, **fields):
        if request.param == "fast":
            person.warm()
        recall = {"retrieval": {"index_cache": request.param == "fast"}} | fields.pop("recall", {})
        reply = person.context(said(question, day), recall=recall, **fields)
        assert reply["path"] == f"PATH_{request.param.upper()}"
        return reply

    return context


def converse(person, thread_of=str):
    for day, subject in SUBJECTS.items():
        answer = said(f"Start with the basics of a {subject}.", day, role="assistant")
        question = said(f"I need advice on my {subject}, and on what it costs.", day)
        person.append(question, answer, thread_id=thread_of(day))


def subjects(context):
    recalled = " ".join(hit["text"] for hit in context["report"]["recalled"])
    return [subject for subject in SUBJECTS.values() if subject in recalled]


def test_an_evening_belongs_to_the_users_day(person, ask):
    person.append(EVENING)
    shown = text_of(ask("What did we talk about yesterday?", "2024-05-04", time_zone=DENVER))
    assert "Today is Saturday 4 May 2024." in shown
    assert "3 May 2024 (Friday)\nuser: I repotted" in shown
    assert "fig" not in text_of(ask("What did we talk about yesterday?", "2024-05-04"))
    assert "4 May 2024\nuser: I repotted" in text_of(ask("How is the fig tree?"))


def test_the_last_zone_that_a_write_gave_holds_and_is_exported(person):
    def zone(someone=person, **fields):
        return someone.call("Search", query="fig", **fields)["time_zone"]

    person.append(EVENING)
    assert zone() == "UTC"
    person.append("One", time_zone="Asia/Tokyo")
    person.finish(person.begin("Two", context={"time_zone": DENVER}), "Three")
    person.append("Four")
    person.begin("Five", context={"time_zone": "Europe/Oslo"}, read_only=True)
    assert (zone(time_zone="Europe/Oslo"), zone()) == ("Europe/Oslo", DENVER)
    assert "3 May 2024\nuser: I repotted" in text_of(person.context("How is the fig tree?"))
    copy = Person(person.server, f"{person.user_id}-copy")
    copy.restore(person.export())
    assert zone(copy) == DENVER


def test_a_messages_tomorrow_counts_from_the_users_day(person, ask):
    person.append(EVENING | {"content": "The plumber comes tomorrow."}, time_zone=DENVER)
    person.append(said("The roofer comes tomorrow.", "2024-05-04"), thread_id="other")
    shown = text_of(ask("What happened on 5 May?"))
    assert "roofer" in shown
    assert "plumber" not in shown


@pytest.mark.parametrize("name", ["Mars/Olympus", "../../etc/passwd", "America", "localtime"])
def test_an_unknown_zone_is_refused_by_name(person, name):
    for call in (
        lambda: person.append("Hello", time_zone=name),
        lambda: person.context("Hello", time_zone=name),
        lambda: person.search("Hello", time_zone=name),
        lambda: person.begin("Hello", context={"time_zone": name}),
    ):
        with pytest.raises(InvalidArgument, match=name) as refusal:
            call()
        assert refusal.value.reason == "UNKNOWN_TIME_ZONE"
    assert not person.call("ListThreads")["threads"]


@pytest.mark.parametrize("thread_of", [str, lambda _: "one"], ids=["threads", "one thread"])
def test_questions_by_time_or_by_conversation_get_those_conversations(person, ask, thread_of):
    converse(person, thread_of)
    for question, expected in {
        "What did we talk about last time?": ["beehive"],
        "What did we talk about on Tuesday?": ["violin"],
        "Recap this week": ["mortgage", "violin", "beehive"],
        "What did we discuss three sessions ago?": ["mortgage"],
        "What came up in our second session?": ["kayak"],
        "What did we discuss between the 3rd and the 13th?": ["kayak", "mortgage"],
        "What did we discuss on Sunday?": [],
        "What did we discuss ninety sessions ago?": [],
    }.items():
        assert subjects(ask(question)) == expected, question
    assert subjects(ask("What did we talk about last time?", "2024-05-10")) == ["kayak"]


def test_last_time_is_not_this_conversation_nor_one_that_a_filter_hides(person, ask):
    converse(person)
    person.append(said("Good morning", THURSDAY), thread_id="now")
    assert subjects(ask("What did we discuss last time?", thread_id="now")) == ["beehive"]
    only = {"filter": {"thread_ids": ["2024-05-02", "2024-05-07"]}}
    assert subjects(ask("What did we discuss last time?", recall=only)) == ["kayak"]


def test_a_long_conversation_does_not_crowd_out_the_others(person, ask):
    converse(person)
    chatter = [
        said(f"Step {n} of the tax return needs form {n}.", "2024-05-15") for n in range(200)
    ]
    person.append(*chatter, thread_id="taxes")
    context = ask("Recap this month", token_budget=400)
    assert subjects(context) == list(SUBJECTS.values())
    assert "tax return" in text_of(context)
    assert context["token_count"] <= 400
    hits = person.hits("Recap this month", now=f"{THURSDAY}T12:00:00Z", limit=6)
    assert len({hit["thread_id"] for hit in hits}) == 6


def test_more_conversations_than_fit_are_spread_over_the_whole_time(person, ask):
    days = [date(2023, 1, 1) + timedelta(3 * n) for n in range(120)]
    person.append(*(said(f"I ran {n} laps of the park.", day) for n, day in enumerate(days)))
    recalled = ask("Recap last year", token_budget=400)["report"]["recalled"]
    assert {(int(hit["created_at"][5:7]) - 1) // 3 for hit in recalled} == {0, 1, 2, 3}


def test_a_subject_is_looked_for_in_the_time_that_is_named(person, ask):
    converse(person)
    for day in SUBJECTS:
        person.append(said("The boiler is leaking again.", day), thread_id=day)
    for question in (
        "What did I say about the boiler on Monday?",
        "What did I say about the boiler in our third conversation?",
    ):
        best = ask(question)["report"]["recalled"][0]
        assert (best["text"], best["thread_id"]) == ("The boiler is leaking again.", "2024-05-13")


def test_recency_counts_from_now(person):
    person.append(said("The gate code is 1234.", "2024-01-10"), thread_id="a")
    person.append(said("The gate code is 5678.", "2024-06-10"), thread_id="b")

    def most_recent(day):
        hits = person.hits("gate code", now=f"{day}T12:00:00Z", explain=True)
        return max(hits, key=lambda hit: hit["score_terms"]["recency"])["thread_id"]

    assert [most_recent(day) for day in ("2024-01-20", "2024-06-20", "2030-01-01")] == list("abb")


def test_todays_date_leaves_the_prompts_prefix_alone(person):
    converse(person)
    one, other = (
        person.context(said("My violin?", day), system_prompt="Be kind.", thread_id="2024-05-02")
        for day in (THURSDAY, "2024-05-17")
    )
    assert one["messages"][:-1] == other["messages"][:-1]
    assert other["messages"][-1]["content"].startswith("Today is Friday 17 May 2024.")


def test_small_talk_recalls_nothing(person, ask):
    person.append("hi there", "Hi! How can I help?", "thanks a lot!", "Thanks to you!")
    for turn in ("hi", "thanks!"):
        assert text_of(ask(turn)) == turn
    assert person.search("thanks")
