"""Which days or conversations a question names, and the days of a time zone."""

import random
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from backstory_memory.text import Language
from backstory_memory.text.clock import Clock

ENGLISH, GERMAN = Language("english"), Language("german")
THURSDAY = date(2024, 5, 16)


def read(question, language=ENGLISH, earlier=""):
    occasion = language.occasion(question, THURSDAY, earlier)
    days = [f"{first:%m-%d} {last:%m-%d}" for first, last in occasion.periods]
    return [*days, *map(tuple, occasion.places)], occasion.is_alone


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("What did we talk about last time?", [(-1, -1)]),
        ("Where did we leave off last time?", [(-1, -1)]),
        ("When did we last talk?", [(-1, -1)]),
        ("What did we discuss three sessions ago?", [(-3, -3)]),
        ("Remind me of the conversation before last", [(-2, -2)]),
        ("Summarise our second to last chat", [(-2, -2)]),
        ("Recap our last three conversations", [(-3, -1)]),
        ("What came up in our second session?", [(2, 2)]),
        ("What did we cover in our thirty-second chat?", [(32, 32)]),
        ("Recap sessions 2 to 4", [(2, 4)]),
        ("What did we discuss in our 1st and 3rd sessions?", [(1, 1), (3, 3)]),
        ("What did we say the first time we spoke?", [(1, 1)]),
        ("What did we talk about on Tuesday?", ["05-14 05-14"]),
        ("Recap Saturday", ["05-11 05-11"]),
        ("Recap this week", ["05-13 05-19"]),
        ("What did I do yesterday?", ["05-15 05-15"]),
        ("What have we discussed since Monday?", ["05-13 05-16"]),
        ("What did we discuss on the 20th?", ["04-20 04-20"]),
        ("What did we discuss between the 3rd and the 9th?", ["05-03 05-09"]),
        ("What did we discuss between the 3rd and the 9th of April?", ["04-03 04-09"]),
        ("What did we discuss between April 3rd and 9th?", ["04-03 04-09"]),
        ("What did we discuss from the 28th to the 2nd?", ["04-28 05-02"]),
        ("Recap last week's chats", ["05-06 05-12"]),
        ("Summarise Tuesday's discussion", ["05-14 05-14"]),
        ("Give me a recap of last night's talk", ["05-15 05-15"]),
        ("Recap April's conversations", ["04-01 04-30"]),
        ("What did we discuss on 2024-05-03/04?", ["05-03 05-04"]),
        ("What did we discuss on May 3/4?", ["05-03 05-04"]),
        ("What did we discuss on 4/25-26?", ["04-25 04-26"]),
        ("What did we discuss on 25/4/24?", ["04-25 04-25"]),
        ("What did we discuss on 3/4?", ["04-03 04-03", "03-04 03-04"]),
        ("What did we chat about on March twenty-third?", ["03-23 03-23"]),
    ],
)
def test_a_question_by_occasion_alone(question, named):
    assert read(question) == (named, True)


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("What did I say about the boiler on Tuesday?", ["05-14 05-14"]),
        ("Which book did you mention in our first chat?", [(1, 1)]),
        ("What should I do today?", ["05-16 05-16"]),
        ("What did my therapist say in my last session?", []),
        ("What did I say the last time I flew?", []),
        ("When did we last talk about Oslo?", []),
        ("What did I order last time?", []),
        ("The second session of the course was dull", []),
        ("Is 3/4 cup enough?", []),
        ("My office is on the 3rd floor", []),
    ],
)
def test_a_question_with_a_subject(question, named):
    assert read(question) == (named, False)


def test_a_follow_up_asks_as_the_turn_before_it_did():
    assert read("And on Monday?", earlier="What did we discuss on Tuesday?")[1]
    assert not read("And on Monday?", earlier="When is the gym open on Tuesday?")[1]


def test_a_part_of_a_day_counts_only_beside_its_day():
    def hours(question):
        return ENGLISH.occasion(question, THURSDAY).hours

    assert hours("Recap Monday afternoon") == hours("Recap the afternoon of 3 May") == (12, 18)
    assert hours("What did we discuss on Monday in the morning?") == (0, 12)
    assert hours("Good morning, what did we discuss on Monday?") == (0, 24)


def test_german():
    assert read("Worüber haben wir letztes Mal gesprochen?", GERMAN) == ([(-1, -1)], True)
    assert read("Worum ging es in unserem zweiten Gespräch?", GERMAN) == ([(2, 2)], True)
    assert read("Was haben wir am Dienstag besprochen?", GERMAN) == (["05-14 05-14"], True)
    assert GERMAN.is_small_talk("Vielen Dank!")


def test_small_talk_is_nothing_but_that():
    assert all(map(ENGLISH.is_small_talk, ["hi", "thanks!", "Good morning, how are you?", "ok"]))
    assert not any(map(ENGLISH.is_small_talk, ["hi, where is Kit?", "yes", "how much?", "你好吗"]))


@pytest.mark.parametrize(
    "name", ["America/Denver", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Havana"]
)
def test_days_agree_with_the_zone_database(name):
    clock, pick = Clock(datetime.now(UTC), ZoneInfo(name)), random.Random(name)
    seconds = [pick.randrange(-(10**9), 3 * 10**9) for _ in range(200)]
    seconds += range(1_704_067_200, 1_735_689_600, 1800)
    days = [datetime.fromtimestamp(second, clock.zone).toordinal() for second in seconds]
    assert clock.days(np.array(seconds) * 10**6).tolist() == days
    for second, day in zip(seconds, days, strict=True):
        assert clock.start_of(day) <= second * 10**6 < clock.end_of(day)


def test_any_jumble_of_these_words_names_real_days_and_places():
    words = (
        "last next first 0 2 31st 9999 few session times ago before to and between the on our of"
    )
    vocabulary, pick = (
        f"{words} , May week year Friday since talk 3-1 2024".split(),
        random.Random(7),
    )
    for _ in range(5000):
        question = " ".join(pick.choices(vocabulary, k=pick.randint(1, 7)))
        occasion = ENGLISH.occasion(question, THURSDAY)
        assert all(first <= last for first, last in occasion.periods), question
        assert all(first <= last and first * last > 0 for first, last in occasion.places), question
