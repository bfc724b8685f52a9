"""The word lists that make up a language."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

_NEVER = re.compile(r"\A(?!)")


class Kind(StrEnum):
    """A word's part in a date. Each is one letter, so that the grammar is a regular expression."""

    DAYS_AWAY = "D"  # "yesterday"; the nearest and farthest offset in days
    WEEKDAY = "W"  # 0 is Monday
    MONTH = "M"
    MONTH_OR_VERB = "m"  # "may", "march"
    SEASON = "S"  # its first month
    HOLIDAY = "H"  # its month and day
    UNIT = "U"  # its length in days; 0 for hours and minutes
    WEEKEND = "K"
    COUNT = "n"  # "three", "few"; the least and the most that it can mean
    SHIFT = "L"  # "last" is -1, "this" 0 and "next" 1
    PAST = "P"  # "the past week"
    PART = "E"  # "early" is 0, "mid" 1 and "late" 2
    AGO = "A"  # follows the span
    AGO_BEFORE = "V"  # precedes the span, as "vor" does
    BESIDE = "B"  # "before" is -1 and "after" 1
    IN = "I"
    ON = "o"
    OF = "f"
    THE = "t"
    BETWEEN = "b"
    AND = "a"
    UNTIL = "R"
    TENSE = "Z"  # -1 for the past, 1 for the future
    ORDINAL = "O"
    SMALL_NUMBER = "d"  # could be a day of the month
    YEAR = "Y"
    NUMBER = "N"
    NUMERIC_DATE = "T"
    CONVERSATION = "C"  # "session", "chat"
    TIMES = "G"  # "last time", "two times ago"
    COMMA = "c"
    STOP = "s"
    OTHER = "x"


Meaning = tuple[Kind, int, int]
# The value of `Kind.IN` for "since". Like any below 0, it points to the past.
SINCE = -2


def meaning(kind: Kind, words: str, value: int = 0, most: int | None = None) -> dict[str, Meaning]:
    """Gives each of the words the same meaning. `_` joins the words of a phrase."""
    return dict.fromkeys(words.split(), (kind, value, value if most is None else most))


def numbered(kind: Kind, words: str, start: int = 1) -> dict[str, Meaning]:
    """Numbers the words in order. `/` separates the spellings of one."""
    return {
        spelling: (kind, number, number)
        for number, spellings in enumerate(words.split(), start)
        for spelling in spellings.split("/")
    }


def caseless(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


def whole_words(expression: str) -> re.Pattern[str]:
    """For text in lower case, which is searched several times faster."""
    return re.compile(rf"\b(?:{expression})\b")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def base_forms(families: str) -> dict[str, str]:
    """Maps each later word of `go/went/gone` to the first."""
    split = (family.split("/") for family in families.split())
    return {form: base for base, *forms in split for form in forms}


@dataclass(frozen=True)
class Lexicon:
    """Words are written without accents. A language that has no lists takes the defaults."""

    stop_words: frozenset[str] = frozenset()
    # Forms that a stemmer can't bring together.
    irregular: Mapping[str, str] = field(default_factory=dict)
    # Words that often open a sentence, where their capital doesn't make them names.
    openers: frozenset[str] = frozenset()
    # Where every noun has a capital, the words that show the next to be a common one.
    articles: frozenset[str] = frozenset()
    first_person: frozenset[str] = frozenset()
    time_words: frozenset[str] = frozenset()
    negations: frozenset[str] = frozenset()
    asks_what_assistant_said: re.Pattern[str] = _NEVER
    # A sentence that says that a matter is solved or decided, and a reply that picks from a list.
    settles: re.Pattern[str] = _NEVER
    picks: re.Pattern[str] = re.compile(r"\d\d?")
    asks_for_list: re.Pattern[str] = _NEVER
    asks_when: re.Pattern[str] = _NEVER
    question_opening: re.Pattern[str] = _NEVER
    follow_up_opening: re.Pattern[str] = _NEVER
    # Words that stand for something said earlier.
    back_references: frozenset[str] = frozenset()
    # Words for talking, which show that a question asks what was said.
    talk_words: frozenset[str] = frozenset()
    # Other words that ask about an occasion and name no subject.
    recap_words: frozenset[str] = frozenset()
    # Beside "last session", the words that make it one of this user's with us, or another.
    ours: frozenset[str] = frozenset()
    not_ours: frozenset[str] = frozenset()
    # A turn of small talk has one of these words, and otherwise only those that pad it.
    small_talk: frozenset[str] = frozenset()
    small_talk_padding: frozenset[str] = frozenset()
    date_words: Mapping[str, Meaning] = field(default_factory=dict)
    # The hours that each part of a day may mean. A night runs on past 24.
    day_parts: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    past_tense: re.Pattern[str] = _NEVER
    # Whether `3/4/2021` can be 4 March.
    month_may_lead: bool = False
    # Whether `4.` is "fourth".
    dotted_ordinals: bool = False
