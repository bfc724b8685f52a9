from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory_memory.text import Language

english, german = Language("english"), Language("german")


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Zoë’s café", "zoe cafe"),
        ("We went running with the children", "go run child"),
        ("我对花生过敏", "花生"),
        ("我有一只猫", "猫"),
        ("私はピーナッツアレルギーです", "ピーナッツ"),
        ("ฉันแพ้ถั่วลิสง", "ถั่วลิสง"),
        ("저는 땅콩에 알레르기가 있어요", "땅콩"),
        ("我用Postgres数据库", "postgres"),
        ("मुझे मूंगफली से एलर्जी है", "मूंगफली"),
        ("ＡＢＣ１２３", "abc123"),
        ("see src/db/pool.py.", "pool.py"),
        ("it raised ERR_CONN_4471", "4471"),
        ("call getUserName()", "user name"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(text, query):
    assert english.terms(query)
    assert set(english.terms(query)) <= set(english.terms(text))


@pytest.mark.parametrize("identifier", ["ERR_CONN_4471", "v2.10.3", "src/db/pool.py", "C++"])
def test_identifiers_stay_whole(identifier):
    assert identifier.lower() in english.terms(f"It was ({identifier}), I think.")


def test_stop_words_and_contractions_are_dropped():
    assert english.terms("I don't think it's the heron") == ["think", "heron"]


def test_german_is_stemmed_as_german():
    assert german.terms("Ich war bei den Zahnärzten") == german.terms("Zahnarzt")
    assert english.terms("Zahnärzten") != english.terms("Zahnarzt")


def test_a_language_without_word_lists_is_still_stemmed():
    russian = Language("Russian")
    assert russian.terms("красный автобус") == russian.terms("красного автобуса")


def test_an_unknown_language_lists_the_valid_ones():
    with pytest.raises(ValueError, match=r"klingon.*english.*german"):
        Language("klingon")


def test_long_terms_are_bounded_and_stay_distinct():
    (first,), (second,) = english.terms("я" * 3000 + "1"), english.terms("я" * 3000 + "2")
    assert first != second
    assert len(first.encode()) <= 64


def test_threads_share_a_language():
    texts = [f"running{'s' * (n % 3)} organisations {n} generously " * 50 for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(english.terms, texts)) == [english.terms(text) for text in texts]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text())
def test_terms_fit_an_index(text):
    for term in english.terms(text) + german.entities(text):
        assert 0 < len(term.encode()) <= 64
        assert "\0" not in term


@pytest.mark.parametrize("unit", ["a", "a.", "1", "1-", "aB", "a'", "May 1 to ", "? ", "花"])
def test_long_repetitions_are_read(unit):
    """A quadratic pattern would run into the suite's timeout."""
    text = unit * (200_000 // len(unit))
    assert english.terms(text) or not english.entities(text)
    assert len(english.periods(text, date(2021, 3, 4))) <= 1
    assert not english.asks_when(text)


@pytest.mark.parametrize(
    ("cue", "yes", "no"),
    [
        (english.asks_when, "When did I move?", "When I moved, it rained."),
        (english.asks_when, "In which year was that?", "Where did I move?"),
        (english.asks_what_assistant_said, "What did you recommend?", "Can you recommend one?"),
        (german.asks_what_assistant_said, "Was hast du mir empfohlen?", "Hast du eine Idee?"),
        (english.is_negation, "don’t", "note"),
        (german.is_negation, "keinen", "einen"),
        (english.is_first_person, "Well, I'm home", "Is it raining?"),
        (english.has_time_word, "two weeks ago", "two cats"),
        (english.is_question, "where is my key", "What a day!"),
        (english.is_question, "它在哪里？", "see example.com/?q=1"),
        (english.is_follow_up, "and the second one?", "Where does my sister live?"),
        (english.is_follow_up, "How much was it?", "What did Mara say about her trip?"),
        (german.asks_when, "Wann war ich dort?", "Wo war ich?"),
        (german.is_follow_up, "Und das zweite?", "Wo wohnt meine Schwester?"),
    ],
)
def test_cues(cue, yes, no):
    assert cue(yes)
    assert not cue(no)


def test_entities_are_names_and_identifiers():
    text = "Thanks! On Monday Zoë's team and O'Brien saw ERR_CONN_4471 in v2.10.3. I'm glad, Zoë."
    assert english.entities(text) == ["zoe", "o'brien", "err_conn_4471", "v2.10.3"]
    assert german.entities("Ich war mit Jörg beim Zahnarzt") == ["jorg"]
