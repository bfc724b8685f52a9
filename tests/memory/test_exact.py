"""Identifiers and rare words find their passages, and a hit brings how its exchange ended."""

import json
import random
import string

import pytest

from tests.memory.person import said, text_of
from tests.memory.test_recall import SMALL_TALK, apart

STATUSES = "paid", "shipped", "held"
LAYOUTS = {
    "json": lambda rows: json.dumps([{"id": key, "status": status} for key, status in rows]),
    "csv": lambda rows: "id,status,depot\n" + "\n".join(f"{k},{s},north" for k, s in rows),
    "log": lambda rows: "\n".join(f"09:15:00 INFO order {k} is {s}" for k, s in rows),
}
KINDS_OF_ID = (
    lambda pick: f"{pick.choice('AB')}-{pick.randrange(900, 1000)}",
    lambda pick: f"ord_{''.join(pick.choices(string.ascii_lowercase, k=5))}",
    lambda pick: f"7f{pick.getrandbits(24):06x}",
    lambda pick: str(pick.randrange(48_000, 48_200)),
)


@pytest.fixture(params=[True, False], ids=["fast", "slow"])
def shown(request, person):
    def context(question, **fields):
        person.warm()
        recall = {"retrieval": {"index_cache": request.param}}
        reply = person.context(question, token_budget=1024, recall=recall, **fields)
        return text_of(reply).removesuffix(question)

    return context


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_of_200_look_alikes_is_found_by_its_id(person, layout):
    pick, keys = random.Random(layout), {}
    while len(keys) < 200:
        keys[pick.choice(KINDS_OF_ID)(pick)] = pick.choice(STATUSES)
    apart(person, *SMALL_TALK)
    person.append("Export the orders.", LAYOUTS[layout](keys.items()), thread_id="export")
    person.await_jobs()
    person.warm()
    for number, key in enumerate(keys):
        question = pick.choice(["{}", "What is the status of order {}?", "did {} go out"])
        recall = {"retrieval": {"index_cache": number % 10 > 0}}
        context = person.context(question.format(key), token_budget=512, recall=recall)
        best = context["report"]["recalled"][0]
        assert key in best["text"] and best["score"] > 0.5, key


def test_records_in_messages_of_their_own_are_told_apart(person, shown):
    orders = [json.dumps({"id": f"A-{n}", "status": STATUSES[n % 3]}) for n in range(850, 1000)]
    person.append(*orders)
    assert orders[67] in shown("A-917")
    assert person.search("order A-917")[0] == orders[67]


def test_each_rare_word_finds_its_message(person):
    wanted = ["The poster had a narwhal on it.", "Kit drew a quokka at school."]
    apart(person, *wanted, *SMALL_TALK)
    hits = person.hits("narwhal quokka", min_score=0.2)
    assert sorted(hit["text"] for hit in hits) == sorted(wanted)
    assert person.hits("qwertyuiop", min_score=0.01) == []


def test_a_phrase_in_many_answers_finds_them(person):
    for number, text in enumerate(SMALL_TALK * 3):
        answer = f"Noted as item {number}. {text} Mind the gap between the sprints."
        person.append(text, answer, thread_id=f"t{number}")
    hits = person.hits("mind the gap", min_score=0.2)
    assert len(hits) == 10 and all("Mind the gap" in hit["text"] for hit in hits)


@pytest.mark.parametrize(
    ("told", "asked"),
    [
        ("The staging database runs on port 5433.", "The staging database runs on port 5434?"),
        ("The staging database runs on port 5433.", "The staging database runs on port 5433?"),
        ("Our release manager this year is Joanna.", "Our release manager this year is Joanne."),
    ],
)
def test_a_text_that_differs_in_a_telling_word_is_no_echo(person, shown, told, asked):
    apart(person, told, *SMALL_TALK)
    assert told in shown(asked)


def test_an_error_brings_its_fix(person, shown):
    error = "ImportError: libGL.so.1: cannot open shared object file"
    fix = "Swap the wheel for its headless build."
    person.append(
        *(error, "Try a fresh virtual environment.", "Same thing.", "Is it in a container?"),
        *("Yes, a slim one.", fix, "That did the trick, thanks.", "Glad to hear it."),
        *("What shall I cook on Sunday?", "A mushroom risotto."),
        thread_id="old",
    )
    apart(person, *SMALL_TALK)
    for again in (error, f"Getting this again: {error}"):
        assert fix in shown(again) and "risotto" not in shown(again)


def test_a_secret_does_not_come_along_as_an_ending(person, shown):
    asked, secret = "How do I descale the kettle?", "I owe 9,000 on my cards and nobody knows."
    person.tell(asked, said("Use citric acid.", role="assistant"), secret, thread_id="old")
    assert "citric" in shown(asked) and "9,000" not in shown(asked)


def test_a_question_brings_the_choice_that_was_made(person, shown):
    options = "1. Celery, the usual one\n2. RQ, the simplest\n3. Dramatiq, small and reliable"
    asked = "Which queue for background jobs? Options please"
    person.append(asked, options, "3", "Dramatiq is set up.", thread_id="old")
    apart(person, *SMALL_TALK)
    assert "Dramatiq is set up" in shown("Send the receipts in the background")


def test_the_reply_to_a_question_ranks_above_the_talk_that_followed(person):
    reply = "Stripe sends each one up to three times, so they are told apart by event id."
    person.append(
        *("Why does the webhook handler keep a table of its own?", reply),
        *("Add an index to it.", "Done.", "Rename the column too.", "Renamed."),
        *("And run the migration.", "It ran."),
        thread_id="old",
    )
    apart(person, *SMALL_TALK)
    context = person.context("Remind me why the webhook handler has that table")
    assert context["report"]["recalled"][1]["text"] == reply


def test_a_list_gets_each_of_its_things(person, shown):
    pick = random.Random(3)
    told = {
        "Lisbon": "Just back from a long weekend in Lisbon.",
        "Kyoto": "I spent ten days in Kyoto with my sister.",
        "Krakow": "Work sent me to Krakow for a conference.",
        "Nairobi": "We flew to Nairobi for the wedding.",
        "Montreal": "I loved my trip to Montreal.",
    }
    for month, text in enumerate(told.values(), 1):
        for day in range(10, 15):
            turn = f"{pick.choice(SMALL_TALK)} {text * (day == 12)} What is {day} times {month}?"
            answer = f"That makes {day * month}. I hope that the rest of the week goes well."
            person.append(said(turn, f"2024-0{month}-{day}"), answer, thread_id=f"{month}-{day}")
    for question in ("Which cities have I visited?", "How many trips did I take?"):
        context = shown(question)
        assert [city for city in told if city not in context] == []


def test_a_question_with_no_answer_gets_no_scraps(person, shown):
    scraps = ["Perfect.", "Thanks!", "Sounds good.", "Okay.", "Yes, do that.", "Great, thank you."]
    for number, text in enumerate(SMALL_TALK * 4):
        turns = f"{text} That was in week {number}.", "I see.", scraps[number // 4], "Any time."
        person.append(*turns, thread_id=f"t{number}")
    for question in ("What is my blood type?", "Which kayak did I end up buying?"):
        context = shown(question)
        assert len(context) < 300 and not any(scrap in context for scrap in scraps)


def test_a_recalled_message_says_that_it_had_a_picture(person, shown):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    apart(person, said("Why is this chart upside down?", parts=[picture]), *SMALL_TALK)
    assert "[picture]\n Why is this chart" in shown("What was wrong with my chart?")


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        ("What did we talk about on 2026-07-25/26?", {0, 1, 2}),
        ("What did we talk about on 7/25?", {0}),
        ("What did we talk about this morning?", {1}),
        ("Good morning! What did we talk about today?", {1, 2}),
        ("What did we talk about yesterday evening?", {0}),
        ("Recap yesterday's conversation", {0}),
    ],
)
def test_a_recap_gets_the_conversations_of_its_time(person, question, wanted):
    times = ["07-25T10", "07-26T08", "07-26T15", "03-02T09"]
    for text, time in zip(SMALL_TALK, times, strict=False):
        person.append(said(text, created_at=f"2026-{time}:00:00Z"), thread_id=time)
    report = person.context(said(question, created_at="2026-07-26T20:00:00Z"))["report"]
    assert {SMALL_TALK.index(hit["text"]) for hit in report["recalled"]} == wanted
    assert report["statements"] == []
