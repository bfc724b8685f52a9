"""Reads a text as the sequence of parts that its words could play in a date."""

import re
from dataclasses import dataclass
from functools import lru_cache

from backstory_memory.text.folding import unaccent
from backstory_memory.text.lexicon import Kind, Lexicon, Meaning

# A number takes all that is glued to it, so that no date is found inside `v2.10.3` or an address.
_WORD = r"[^\W\d_]+(?:'[^\W\d_]+)?(?![\w])|\w+(?:[-./:]\d\w*|,\d{3}\b)*"
_ORDINAL = re.compile(r"([0-9]{1,2})(?:st|nd|rd|th|\.)")
_NUMERIC_DATE = re.compile(
    r"(?P<year>[0-9]{4})([-/.])(?P<month>[0-9]{1,2})\2(?P<day>[0-9]{1,2})(?:T.*)?"
    r"|(?P<a>[0-9]{1,2})([-/.])(?P<b>[0-9]{1,2})\6(?P<last>[0-9]{4})"
)
_DAY_RANGE = re.compile(r"[0-9]{1,2}-[0-9]{1,2}")
# "2021-03-04/05", "3/4/21", and "3/4" or "3/4-5".
_TWO_DAYS = re.compile(r"([0-9]{4}-[0-9]{2}-)([0-9]{2})/([0-9]{2})")
_SHORT_YEAR = re.compile(r"([0-9]{1,2}/[0-9]{1,2}/)([0-9]{2})")
_NO_YEAR = re.compile(r"([0-9]{1,2})/([0-9]{1,2})(?:-([0-9]{1,2}))?")
_BEFORE_A_DATE = {Kind.ON, Kind.IN, Kind.OF, Kind.BETWEEN, Kind.AND, Kind.UNTIL, Kind.WEEKDAY}
_UNTIL: Meaning = (Kind.UNTIL, 0, 0)
_OTHER: Meaning = (Kind.OTHER, 0, 0)
_PUNCTUATION: dict[str, Meaning] = {
    ",": (Kind.COMMA, 0, 0),
    **dict.fromkeys(".!?;\n", (Kind.STOP, 0, 0)),
}
# Every date has a digit or a word of these kinds.
_ANCHORS = {
    *(Kind.DAYS_AWAY, Kind.WEEKDAY, Kind.MONTH, Kind.MONTH_OR_VERB, Kind.SEASON),
    *(Kind.HOLIDAY, Kind.UNIT, Kind.WEEKEND),
}
_LONGEST_PHRASE = 3
_DIGIT = re.compile(r"[0-9]")
_LETTERS = re.compile(r"[a-z]+")


@dataclass(frozen=True, slots=True)
class DateWords:
    """`shape` has one letter of `Kind` for each meaning."""

    shape: str
    meanings: list[Meaning]
    # What each meaning was read from, in lower case.
    words: list[str]


class DateWordReader:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._meanings = {**lexicon.date_words, **_PUNCTUATION}
        self._word = lru_cache(maxsize=20_000)(self._read_word)
        self._phrase_openers = {word.split("_")[0] for word in self._meanings if "_" in word}
        self._anchors = {
            _LETTERS.findall(word.lower())[-1]
            for word, (kind, _, _) in lexicon.date_words.items()
            if kind in _ANCHORS
        }
        self._question_anchors = self._anchors | {
            word
            for word, (kind, _, _) in lexicon.date_words.items()
            if kind in (Kind.CONVERSATION, Kind.TIMES, Kind.ORDINAL)
        }
        dotted = r"[0-9]{1,2}\.(?![0-9])|" if lexicon.dotted_ordinals else ""
        # The full stop of "Jan. 5" ends no sentence.
        self._token = re.compile(rf"{dotted}{_WORD}|[,!?;\n]|\.(?! ?[0-9])")

    def read(self, text: str, *, dates_only: bool = True) -> DateWords:
        """Empty for a text that can name no date, nor (unless `dates_only`) a conversation."""
        text = unaccent(text)
        anchors = self._anchors if dates_only else self._question_anchors
        if not _DIGIT.search(text) and anchors.isdisjoint(_LETTERS.findall(text.lower())):
            return DateWords("", [], [])
        tokens = self._token.findall(text)
        lowered, phrase_end = list(map(str.lower, tokens)), 0
        meanings: list[Meaning] = []
        words: list[str] = []
        for at, word in enumerate(lowered):
            if at < phrase_end:
                continue
            if word in self._phrase_openers and (phrase := self._phrase(lowered, at)):
                meanings.append(self._meanings["_".join(phrase).removesuffix("'s")])
                phrase_end, word = at + len(phrase), " ".join(phrase)
            elif not word[0].isdigit():
                meanings.append(self._word(tokens[at]))
            else:
                before = meanings[-1][0] if meanings else Kind.OTHER
                short = [] if dates_only else self._short_date(word, before)
                meanings += short or self._number(tokens[at])
                words += [word] * (len(meanings) - len(words) - 1)
            words.append(word)
        return DateWords("".join([kind for kind, _, _ in meanings]), meanings, words)

    def _read_word(self, token: str) -> Meaning:
        bare = token.removesuffix("'s")
        if found := self._meanings.get(bare) or self._meanings.get(bare.lower()):
            return found
        is_past = self._lexicon.past_tense.fullmatch(token.lower())
        return (Kind.TENSE, -1, -1) if is_past else _OTHER

    def _phrase(self, words: list[str], at: int) -> list[str] | None:
        for length in range(_LONGEST_PHRASE, 1, -1):
            if "_".join(phrase := words[at : at + length]).removesuffix("'s") in self._meanings:
                return phrase
        return None

    def _number(self, token: str) -> list[Meaning]:
        if len(token) <= 4 and token.isascii() and token.isdigit():
            value = int(token)
            if 1 <= value <= 31:
                return [(Kind.SMALL_NUMBER, value, value)]
            return [(Kind.YEAR if 1900 <= value < 2100 else Kind.NUMBER, value, value)]
        if ordinal := _ORDINAL.fullmatch(token):
            return [(Kind.ORDINAL, int(ordinal[1]), int(ordinal[1]))]
        if _DAY_RANGE.fullmatch(token):
            first, last = token.split("-")
            return [*self._number(first), _UNTIL, *self._number(last)]
        if days := _TWO_DAYS.fullmatch(token):
            return [*self._number(days[1] + days[2]), _UNTIL, *self._number(days[1] + days[3])]
        if match := _NUMERIC_DATE.fullmatch(token):
            return [self._numeric_date(match)]
        return [_OTHER]

    def _short_date(self, token: str, before: Kind) -> list[Meaning]:
        """Each way to read "3/4" as a date. Outside a question it is more often a fraction."""
        if short := _SHORT_YEAR.fullmatch(token):
            return self._number(f"{short[1]}20{short[2]}")
        if not (match := _NO_YEAR.fullmatch(token)):
            return []
        if before is Kind.MONTH:
            return self._number(f"{match[1]}-{match[2]}")
        readings = {(match[2], match[1]): None}
        if self._lexicon.month_may_lead:
            readings[match[1], match[2]] = None
        meanings: list[Meaning] = []
        for month, day in readings if before in _BEFORE_A_DATE else ():
            if 1 <= int(month) <= 12:
                days = self._number(f"{day}-{match[3]}" if match[3] else day)
                meanings += [_PUNCTUATION[","], (Kind.MONTH, int(month), int(month)), *days]
        return meanings[1:]

    def _numeric_date(self, match: re.Match[str]) -> Meaning:
        """Both ways to read the date, each as the number YYYYMMDD."""
        if match["year"]:
            only = int(match["year"]) * 10_000 + int(match["month"]) * 100 + int(match["day"])
            return (Kind.NUMERIC_DATE, only, only)
        year, a, b = int(match["last"]) * 10_000, int(match["a"]), int(match["b"])
        day_first = year + b * 100 + a
        either = self._lexicon.month_may_lead and "." not in match[0]
        return (Kind.NUMERIC_DATE, day_first, year + a * 100 + b if either else day_first)
