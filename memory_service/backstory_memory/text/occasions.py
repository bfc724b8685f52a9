"""Reads which days or which conversations a question is about, and whether that is all it asks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from backstory_memory.text.date_words import DateWords
from backstory_memory.text.dates import Words, find_periods
from backstory_memory.text.lexicon import SINCE, Kind, Lexicon
from backstory_memory.text.periods import Period

MOST_PERIODS = 8
WHOLE_DAY = 0, 24
# Punctuation, and the kinds of words that lead to a date.
_LINKS = "csEbIoR"
_COUNT = "(?:nn|nf|[ndN])"
# Over the letters of `Kind`, like the grammar of dates.
_CONVERSATIONS = re.compile(
    rf"(?P<nth_last>OR?L[CG])|(?P<before_last>[CG]BL)|(?P<some_last>[LP]{_COUNT}[CG])"
    rf"|(?P<last>L[CG])|(?P<ago>{_COUNT}[CG]A|V{_COUNT}C)|(?P<some_first>O{_COUNT}[CG])"
    r"|(?P<nth>O(?:C?[acR]{1,2}t?O){0,8}[CG]|C[dN](?:[acR]{1,2}[dN]){0,8}(?![UKMmT]))"
)


class Places(NamedTuple):
    """A run of conversations. 1 is the first that there was, and -1 the one before this."""

    first: int
    last: int


@dataclass(frozen=True, slots=True)
class Occasion:
    periods: list[Period] = field(default_factory=list)
    places: list[Places] = field(default_factory=list)
    # It asks what was said then, and not what happened then.
    is_of_talk: bool = False
    # It names no subject, so it asks for those conversations as such.
    is_alone: bool = False
    # The words that name the occasion or frame the question, and so say nothing of a subject.
    frame: str = ""
    # The part of the day that it names, if any.
    hours: tuple[int, int] = WHOLE_DAY


def read_occasion(
    reading: DateWords, lexicon: Lexicon, today: date, *, follows_talk: bool | None
) -> Occasion:
    """For a follow-up, `follows_talk` tells whether the turns before it asked what was said."""
    words, shape = reading.words, reading.shape
    has_cue = bool(follows_talk) or not lexicon.talk_words.isdisjoint(words)
    dates = find_periods(reading, today, tense=-1 if has_cue else 0)
    named = [m for m in _CONVERSATIONS.finditer(shape) if not _is_anothers(reading, lexicon, m)]
    if not dates and not named:
        return Occasion()
    spans = [*(span for _, span in dates), *(match.span() for match in named)]
    naming = {at for span in spans for at in range(*span)}
    framing = lexicon.talk_words | lexicon.recap_words | lexicon.small_talk | lexicon.stop_words
    framing = framing.union(lexicon.small_talk_padding, lexicon.day_parts)
    rest = {at for at in range(len(words)) if at not in naming and shape[at] not in _LINKS}
    subject = {at for at in rest if words[at].partition("'")[0] not in framing}

    # "The second session" may be a course's, and "last time" a trip.
    is_ours = any(match.start() and words[match.start() - 1] in lexicon.ours for match in named)
    places = []
    if not subject or has_cue or is_ours:
        places = [place for match in named for place in _places(reading, match)]
    periods = [_asked(reading, period, span[0], today) for period, span in dates]
    periods = list(dict.fromkeys(periods))[:MOST_PERIODS]
    if not periods and not places:
        return Occasion()
    # A meeting that is "mentioned for next week" wasn't mentioned next week.
    is_of_talk = bool(places) or (has_cue and any(period.first <= today for period in periods))
    looks_back = (Kind.TENSE, -1, -1) in reading.meanings or all(shape[at] != "x" for at in rest)
    return Occasion(
        periods,
        places,
        is_of_talk,
        is_alone=not subject
        and (has_cue if follows_talk is not None else is_of_talk or looks_back),
        frame=" ".join(word for at, word in enumerate(words) if at not in subject),
        hours=_hours(reading, lexicon, *dates[0]) if len(dates) == 1 else WHOLE_DAY,
    )


def _hours(reading: DateWords, lexicon: Lexicon, period: Period, span: Words) -> tuple[int, int]:
    """As in "this morning", "Monday evening", "3 May in the afternoon" and "the night of 3 May"."""
    start, end = span
    start -= 2 * (start > 1 and reading.shape[start - 1] == Kind.OF)
    end += 3 if reading.shape.startswith("It", end) else 1
    near = " ".join(reading.words[start:end]) if period.first == period.last else ""
    return next((hours for part, hours in lexicon.day_parts.items() if part in near), WHOLE_DAY)


def _is_anothers(reading: DateWords, lexicon: Lexicon, match: re.Match[str]) -> bool:
    """As in "my last session" and "the last time I flew"."""
    start, end = match.span()
    if start and reading.words[start - 1] in lexicon.not_ours:
        return True
    following = "".join(reading.words[end : end + 1])
    return match[0].endswith(Kind.TIMES) and following in lexicon.not_ours


def _asked(reading: DateWords, period: Period, start: int, today: date) -> Period:
    """In a question, "since Monday" takes in every day up to today."""
    if (Kind.IN, SINCE, SINCE) in reading.meanings[max(start - 2, 0) : start]:
        return Period(period.first, max(period.last, today))
    return period


def _places(reading: DateWords, match: re.Match[str]) -> Iterator[Places]:
    meanings = reading.meanings[slice(*match.span())]
    counts = [(least, most) for kind, least, most in meanings if kind in "ndN"]
    least, most = sum(count[0] for count in counts), sum(count[1] for count in counts)
    first = meanings[0][1]
    match match.lastgroup:
        case "nth_last" if first:
            yield Places(-first, -first)
        case "before_last":
            yield Places(-2, -2)
        case "last" if first < 0:
            yield Places(first, first)
        case "some_last" if first < 0 < most:
            yield Places(-most, -1)
        case "ago" if 0 < least <= most:
            yield Places(-most, -least)
        case "some_first" if most:
            yield Places(1, most)
        case "nth":
            numbers = [number for kind, number, _ in meanings if kind in "OdN" and number]
            is_run = Kind.UNTIL in match[0] or Kind.BETWEEN in reading.shape[: match.start()][-2:]
            if numbers and is_run:
                yield Places(min(numbers), max(numbers))
            else:
                yield from (Places(number, number) for number in numbers)
