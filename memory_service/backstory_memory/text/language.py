import re
from dataclasses import replace
from datetime import date
from functools import cache

import Stemmer

from backstory_memory.text.date_words import DateWordReader
from backstory_memory.text.dates import find_periods
from backstory_memory.text.east_asian_dates import dates_in_english
from backstory_memory.text.english import ENGLISH
from backstory_memory.text.folding import fold, unaccent
from backstory_memory.text.german import GERMAN
from backstory_memory.text.lexicon import Lexicon
from backstory_memory.text.occasions import MOST_PERIODS, Occasion, read_occasion
from backstory_memory.text.periods import Period
from backstory_memory.text.terms import TOKEN, TermSplitter, bounded

_LEXICONS = {"english": ENGLISH, "german": GERMAN}
_WORD = re.compile(r"\w+")
_WORD_WITH_APOSTROPHE = re.compile(r"[\w']+")
_YEAR_OR_CLOCK = re.compile(r"\b(?:(?:19|20)\d\d|\d\d?:\d\d|\d\d? ?[ap]m)\b")
_QUESTION_MARK = re.compile(r"[?？؟](?![a-z0-9_]{1,40}=)")  # but not a URL's query
_IDENTIFIER = re.compile(r"[_/\\@#+]|\w\w\.\w|[a-z][-.]?\d|\d[a-z]{1,40}\d")
_CLAUSE = re.compile(r"[^.,:;!?\n]+\??")
_FOLLOW_UP_WORDS = 12
_ENGLISH_DATE_WORDS = DateWordReader(ENGLISH)


class Language:
    """One language's reading of text. Safe to share between threads."""

    def __init__(self, name: str) -> None:
        self.name = name.strip().lower()
        if self.name not in Stemmer.algorithms():
            valid = ", ".join(Stemmer.algorithms())
            raise ValueError(f"unknown language {name!r}; choose one of: {valid}")
        self._lexicon = lexicon = _LEXICONS.get(self.name, Lexicon())
        self._terms = TermSplitter(self.name, lexicon)
        self._date_words = DateWordReader(lexicon)
        self._not_names = lexicon.stop_words | lexicon.time_words

    def terms(self, text: str) -> list[str]:
        """The keyword terms, with repeats and in no particular order. None is over 64 bytes."""
        return self._terms.split(text)

    def periods(self, text: str, said_at: date) -> list[Period]:
        """The periods that the text names, with relative ones counted from `said_at`."""
        found = find_periods(self._date_words.read(text), said_at)
        return list(dict.fromkeys([*(p for p, _ in found), *_east_asian_periods(text, said_at)]))

    def occasion(self, question: str, today: date, earlier: str = "") -> Occasion:
        """The days or conversations that a question names. A follow-up comes with `earlier`."""
        reading, lexicon = self._date_words.read(question, dates_only=False), self._lexicon
        talk = not lexicon.talk_words.isdisjoint(_WORD.findall(fold(earlier))) if earlier else None
        found = read_occasion(reading, lexicon, today, follows_talk=talk)
        if not found.periods and (periods := _east_asian_periods(question, today, tense=-1)):
            return Occasion(periods[:MOST_PERIODS])
        # "When did we last talk about Oslo?" looks for that conversation, and doesn't name it.
        if found.places and not found.is_alone and self.asks_when(question):
            return replace(found, places=[], is_of_talk=bool(found.periods))
        return found

    def is_small_talk(self, text: str) -> bool:
        """Whether the text only greets, thanks or acknowledges."""
        words, lexicon = set(_WORD_WITH_APOSTROPHE.findall(fold(text))), self._lexicon
        rest = words - lexicon.small_talk
        return rest != words and rest <= lexicon.small_talk_padding

    def asks_when(self, text: str) -> bool:
        return self._lexicon.asks_when.search(fold(text)) is not None

    def asks_for_list(self, text: str) -> bool:
        return self._lexicon.asks_for_list.search(fold(text)) is not None

    def settles(self, text: str) -> bool:
        """Whether a clause says that a matter is solved or decided."""
        text, cue = fold(text), self._lexicon.settles
        clauses = _CLAUSE.findall(text) if cue.search(text) else ()
        return any(cue.search(c) and "?" not in c and not self.is_negated(c) for c in clauses)

    def picks(self, text: str) -> bool:
        """Whether the text only picks from a list, as "3" and "the second one" do."""
        return self._lexicon.picks.fullmatch(" ".join(_WORD.findall(fold(text[:60])))) is not None

    def asks_what_assistant_said(self, text: str) -> bool:
        return self._lexicon.asks_what_assistant_said.search(fold(text)) is not None

    def is_negation(self, word: str) -> bool:
        """Of one word, in lower case."""
        return word in self._lexicon.negations or word.endswith(("n't", "n’t"))

    def is_negated(self, text: str) -> bool:
        return any(map(self.is_negation, _WORD_WITH_APOSTROPHE.findall(fold(text))))

    def is_first_person(self, text: str) -> bool:
        return not self._lexicon.first_person.isdisjoint(_WORD.findall(fold(text)))

    def has_time_word(self, text: str) -> bool:
        folded = fold(text)
        if not self._lexicon.time_words.isdisjoint(_WORD.findall(folded)):
            return True
        return _YEAR_OR_CLOCK.search(folded) is not None

    def is_question(self, text: str) -> bool:
        """Whether the text asks something, with a question mark or without."""
        if _QUESTION_MARK.search(text):
            return True
        text = text.strip()
        if text.endswith((".", "!")):
            return False
        return self._lexicon.question_opening.match(fold(text[:40])) is not None

    def is_follow_up(self, text: str) -> bool:
        """Whether the text is short and means little without the turns before it."""
        if len(text) > 20 * _FOLLOW_UP_WORDS:
            return False
        words = _WORD.findall(fold(text))
        if not 0 < len(words) <= _FOLLOW_UP_WORDS:
            return False
        if self._lexicon.follow_up_opening.match(" ".join(words)):
            return True
        refers_back = not self._lexicon.back_references.isdisjoint(words)
        if refers_back and not self.entities(text):
            return len(self.terms(text)) <= 2
        return not self.terms(text)

    def entities(self, text: str) -> list[str]:
        """The names, word by word, and the identifiers: folded, each once, in order."""
        text = unaccent(text)
        lexicon, found, previous = self._lexicon, [], ""
        for token in TOKEN.findall(text):
            word = token.casefold()
            if not token.isalpha() and _IDENTIFIER.search(word):
                found.append(word)
            elif token != word and previous not in lexicon.articles and not word.endswith("n't"):
                name = word if word[1:2] == "'" and len(word) > 4 else word.partition("'")[0]
                if len(name) > 1 and name not in self._not_names and name not in lexicon.openers:
                    found.append(name.removesuffix("'s"))
            previous = word
        return [bounded(entity) for entity in dict.fromkeys(found)]


@cache
def language_named(name: str) -> Language:
    """For work that is sent to another process, which gets only the name."""
    return Language(name)


def _east_asian_periods(text: str, said_at: date, tense: int = 0) -> list[Period]:
    """Their scripts tell these dates from any others, so every language reads them."""
    if not (dates := dates_in_english(text)):
        return []
    found = find_periods(_ENGLISH_DATE_WORDS.read(dates), said_at, tense=tense)
    return list(dict.fromkeys(period for period, _ in found))
