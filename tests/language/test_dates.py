from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory_memory.text import Language
from backstory_memory.text.english import ENGLISH
from backstory_memory.text.german import GERMAN

THURSDAY = date(2021, 3, 4)
LANGUAGES = {name: Language(name) for name in ("english", "german", "french")}


def found(text, language="english"):
    return " ".join(
        str(first) if first == last else f"{first}..{last}"
        for first, last in LANGUAGES[language].periods(text, THURSDAY)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I saw the dentist yesterday", "2021-03-03"),
        ("the day before yesterday", "2021-03-02"),
        ("Last night was loud, and tomorrow I sleep", "2021-03-03 2021-03-05"),
        ("three days ago", "2021-03-01"),
        ("twenty-one days ago", "2021-02-11"),
        ("a couple of days ago", "2021-03-01..2021-03-02"),
        ("2-3 days ago", "2021-03-01..2021-03-02"),
        ("two weeks ago", "2021-02-15..2021-02-21"),
        ("two weekends ago", "2021-02-20..2021-02-21"),
        ("4 months back", "2020-11-01..2020-11-30"),
        ("a year ago", "2020-01-01..2020-12-31"),
        ("I leave in 3 days", "2021-03-07"),
        ("last week", "2021-02-22..2021-02-28"),
        ("next month", "2021-04-01..2021-04-30"),
        ("over the past two weeks", "2021-02-18..2021-03-04"),
        ("in the last month", "2021-02-02..2021-03-04"),
        ("last weekend", "2021-02-27..2021-02-28"),
        ("I painted over the weekend", "2021-02-27..2021-02-28"),
        ("last Thursday", "2021-02-25"),
        ("next Friday", "2021-03-05"),
        ("I met her on Friday", "2021-02-26"),
        ("I'll meet her on Tuesday", "2021-03-09"),
        ("last summer", "2020-06-01..2020-08-31"),
        ("the summer of 2018", "2018-06-01..2018-08-31"),
        ("last Christmas", "2020-12-25"),
        ("What did I do in May?", "2020-05-01..2020-05-31"),
        ("We will marry in October", "2021-10-01..2021-10-31"),
        ("in June last year", "2020-06-01..2020-06-30"),
        ("in 2019", "2019-01-01..2019-12-31"),
        ("February 2020", "2020-02-01..2020-02-29"),
        ("late June 2019", "2019-06-20..2019-06-30"),
        ("the first week of August 2019", "2019-08-01..2019-08-07"),
        ("the last week of August 2019", "2019-08-25..2019-08-31"),
        ("on 7 May, 2019", "2019-05-07"),
        ("Tuesday, May 7th, 2019", "2019-05-07"),
        ("the 7th of may 2019", "2019-05-07"),
        ("Jan. 5", "2021-01-05"),
        ("the Friday before 15 July 2019", "2019-07-12"),
        ("the week before 15 July 2019", "2019-07-08..2019-07-14"),
        ("May 3-5, 2019", "2019-05-03..2019-05-05"),
        ("between August 11 and September 2, 2017", "2017-08-11..2017-09-02"),
        ("from May to July 2018", "2018-05-01..2018-07-31"),
        ("2020-11-05", "2020-11-05"),
        ("2020-11-05T10:00:00Z", "2020-11-05"),
        ("12/25/2020", "2020-12-25"),
        ("3/4/2020", "2020-04-03 2020-03-04"),
    ],
)
def test_english_dates(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ich war gestern beim Zahnarzt", "2021-03-03"),
        ("Guten Morgen! Übermorgen fahre ich", "2021-03-06"),
        ("heute Morgen", "2021-03-04"),
        ("Morgen regnet es", "2021-03-05"),
        ("vor drei Tagen", "2021-03-01"),
        ("vor einem Jahr", "2020-01-01..2020-12-31"),
        ("letzte Woche", "2021-02-22..2021-02-28"),
        ("vorletzten Monat", "2021-01-01..2021-01-31"),
        ("in den letzten 10 Tagen", "2021-02-22..2021-03-04"),
        ("Am Freitag war ich krank", "2021-02-26"),
        ("am 3. März 2019", "2019-03-03"),
        ("vom 3. bis 5. Mai 2019", "2019-05-03..2019-05-05"),
        ("Ende Juni 2019", "2019-06-20..2019-06-30"),
        ("im Jahr 2015", "2015-01-01..2015-12-31"),
        ("am 3.4.2020", "2020-04-03"),
    ],
)
def test_german_dates(text, expected):
    assert found(text, "german") == expected


def test_a_language_without_word_lists_reads_numeric_dates():
    assert found("le 2020-11-05, pas hier", "french") == "2020-11-05"


@pytest.mark.parametrize(
    "text",
    [
        "the server on port 2019",
        "order 1987",
        "May I ask",
        "march on",
        "this may help",
        "5 may be enough",
        "99999999 days ago",
        "9999 years ago",
        "31 February",
        "February 30, 2020",
        "2020-13-45",
        "v2.10.3 on 192.168.1.20",
        "it fits in 2048 tokens",
        "I built it in three days",
        "April said so",
        "the next day we left",
        "1,000,000 days ago",
    ],
)
def test_what_only_looks_like_a_date(text):
    assert found(text) == ""


DATE_WORDS = sorted(word.replace("_", " ") for word in {**ENGLISH.date_words, **GERMAN.date_words})
GLUE = ["of", "to", "before", "last", "in", "ago", "May", "week", "between", "and", ",", ".", "-"]
NUMBERS = [
    "0",
    "1",
    "29",
    "31",
    "3rd",
    "99th",
    "4.",
    "2020",
    "9999",
    "5-3",
    "2020-02-30",
    "1/2/2020",
]
PIECE = st.sampled_from(DATE_WORDS) | st.sampled_from(GLUE) | st.sampled_from(NUMBERS)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.lists(PIECE | st.text(max_size=4), max_size=12),
    st.dates() | st.sampled_from([date.min, date.max]),
    st.sampled_from(sorted(LANGUAGES)),
)
def test_any_text_on_any_day_gives_ordered_periods(pieces, said_at, language):
    periods = LANGUAGES[language].periods(" ".join(pieces), said_at)
    assert all(first <= last for first, last in periods)
