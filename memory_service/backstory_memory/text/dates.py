"""Finds the periods that a text names.

The grammar is a regular expression over the letters of `Kind`, shared by all languages. Every
repetition in it is bounded, so the time is linear.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date

from backstory_memory.text import periods
from backstory_memory.text.date_words import DateWords
from backstory_memory.text.lexicon import Kind, Meaning
from backstory_memory.text.periods import Period, days_from, occurrence

_TENSE_REACH = 12  # words
_FARTHEST_YEAR_AHEAD = 15  # beyond it, "in 2048" is more likely a quantity
_LONGEST_SPAN_DAYS = 150 * 365
_MONTH, _YEAR = 30, 365
# A range of the words of a reading.
Words = tuple[int, int]


class _Phrase:
    """The words that one rule matched."""

    def __init__(
        self, reading: DateWords, start: int, end: int, said_at: date, tense: int = 0
    ) -> None:
        self._reading, self._start, self._end, self._tense = reading, start, end, tense
        self.shape = reading.shape[start:end]
        self.said_at = said_at

    def all(self, kinds: str) -> list[Meaning]:
        return [m for m in self._reading.meanings[self._start : self._end] if m[0] in kinds]

    def value(self, kinds: str) -> int:
        return self.all(kinds)[0][1]

    def preceded_by(self, kinds: str) -> bool:
        return self._start > 0 and self._reading.shape[self._start - 1] in kinds

    def count(self) -> tuple[int, int]:
        """The least and the most that "twenty one", "a few" or "2-3" can mean."""
        numbers = self.all("ndN")
        if Kind.UNTIL in self.shape:
            return numbers[0][1], numbers[-1][2]
        return sum(number[1] for number in numbers), sum(number[2] for number in numbers)

    def tense(self) -> int:
        """-1 or 1 if a verb nearby in the sentence points to the past or the future."""
        meanings = self._reading.meanings
        before = reversed(meanings[max(0, self._start - _TENSE_REACH) : self._start])
        for side in (before, meanings[self._end : self._end + _TENSE_REACH]):
            for kind, direction, _ in side:
                if kind is Kind.TENSE:
                    return direction
                if kind is Kind.STOP:
                    break
        return self._tense

    def pick(self, recurring: Callable[[int], Period]) -> Period:
        """The occurrence meant: `recurring(0)` is that of the current week or year."""
        if Kind.YEAR in self.shape:
            return recurring(self.value("Y") - self.said_at.year)
        if Kind.SHIFT not in self.shape:
            return occurrence(recurring, self.said_at, self.tense())
        shift = self.value("L")
        if self.shape.endswith("LU"):  # "in May last year"
            return recurring(shift)
        return occurrence(recurring, self.said_at, shift or self.tense(), strict=shift != 0)


def _days_away(phrase: _Phrase) -> Iterator[Period]:
    _, nearest, farthest = phrase.all("D")[0]
    yield days_from(phrase.said_at, nearest, farthest)


def _numeric_date(phrase: _Phrase) -> Iterator[Period]:
    for number in dict.fromkeys(phrase.all("T")[0][1:]):
        with suppress(ValueError):
            if 1900 <= (year := number // 10_000) < 2200:
                yield days_from(date(year, number // 100 % 100, number % 100))


def _day_of_month(phrase: _Phrase) -> Iterator[Period]:
    if Kind.MONTH_OR_VERB in phrase.shape and not (
        set(phrase.shape) & {"O", "Y"} or phrase.preceded_by("o")
    ):
        return
    year, month = phrase.said_at.year, phrase.value("Mm")
    days = sorted(day for _, day, _ in phrase.all("dO"))
    yield phrase.pick(
        lambda n: Period(date(year + n, month, days[0]), date(year + n, month, days[-1]))
    )


def _day_alone(phrase: _Phrase) -> Iterator[Period]:
    """As in "on the 3rd", or "between the 3rd and the 9th"."""
    days, said_at = [day for _, day, _ in phrase.all("O")], phrase.said_at

    def in_month(shift: int) -> Period:
        # "From the 28th to the 2nd" ends in the next month.
        first = periods.months(said_at.year, said_at.month + shift).first
        last = periods.months(first.year, first.month + (days[-1] < days[0])).first
        return Period(first.replace(day=days[0]), last.replace(day=days[-1]))

    yield phrase.pick(in_month)


def _month(phrase: _Phrase) -> Iterator[Period]:
    if phrase.shape != "Lm" or phrase.value("L") != 0:  # "this may"
        yield phrase.pick(lambda n: periods.months(phrase.said_at.year + n, phrase.value("Mm")))


def _season(phrase: _Phrase) -> Iterator[Period]:
    yield phrase.pick(lambda n: periods.months(phrase.said_at.year + n, phrase.value("S"), 3))


def _holiday(phrase: _Phrase) -> Iterator[Period]:
    _, month, day = phrase.all("H")[0]
    yield phrase.pick(lambda n: days_from(date(phrase.said_at.year + n, month, day)))


def _year(phrase: _Phrase) -> Iterator[Period]:
    if (year := phrase.value("Y")) <= phrase.said_at.year + _FARTHEST_YEAR_AHEAD:
        yield periods.months(year, 1, 12)


def _weekday(phrase: _Phrase) -> Iterator[Period]:
    def in_week(shift: int) -> Period:
        return days_from(periods.week(phrase.said_at, shift).first, phrase.value("W"))

    yield phrase.pick(in_week)


def _weekend(phrase: _Phrase) -> Iterator[Period]:
    yield phrase.pick(lambda n: periods.weekend(phrase.said_at, n))


def _units_away(day: date, unit: Meaning, count: int) -> Period:
    kind, length, _ = unit
    if abs(count) * length > _LONGEST_SPAN_DAYS:
        raise OverflowError
    if kind is Kind.WEEKEND:
        return periods.weekend(day, count)
    if length == _YEAR:
        return periods.months(day.year + count, 1, 12)
    if length == _MONTH:
        return periods.months(day.year, day.month + count)
    slack = 3 if length > 1 else 0  # "two weeks ago" is not exact to the day
    return days_from(day, count * length - slack, count * length + slack)


def _span_away(phrase: _Phrase) -> Iterator[Period]:
    if Kind.IN in phrase.shape and (phrase.value("I") < 0 or phrase.tense() < 0):
        return  # "built it in three days" is a duration
    direction = 1 if Kind.IN in phrase.shape else -1
    ends = [_units_away(phrase.said_at, phrase.all("UK")[0], direction * n) for n in phrase.count()]
    yield Period(min(ends).first, max(ends).last)


def _adjoining_span(phrase: _Phrase) -> Iterator[Period]:
    days = (phrase.count()[1] or 1) * phrase.value("U")
    if days <= _LONGEST_SPAN_DAYS:
        yield days_from(phrase.said_at, 0, days if phrase.value("LP") > 0 else -days)


def _shifted_unit(phrase: _Phrase) -> Iterator[Period]:
    shift, length = phrase.value("L"), phrase.value("U")
    if length == 7:
        yield periods.week(phrase.said_at, shift)
    elif length > 7:  # "the next day" counts from the story's time, not the speaker's
        yield _units_away(phrase.said_at, phrase.all("U")[0], shift)


_WHICH_YEAR = "(?:[cf]?Y|f?LU)"
_BETWEEN = "(?:(?<=b)|(?<=bt))"
_COUNT = "(?:[nd]R[nd]|nn|nf|[ndN])"
_RULES: list[tuple[str, Callable[[_Phrase], Iterator[Period]]]] = [
    ("D", _days_away),
    ("(?:Wc?)?T", _numeric_date),
    (f"{_BETWEEN}(?:[dO]at?[dO]f?[Mm]|[Mm]t?[dO]at?[dO](?!f?[Mm])){_WHICH_YEAR}?", _day_of_month),
    (f"(?:Wc?t?)?[dO](?:Rt?[dO])?f?[Mm]{_WHICH_YEAR}?", _day_of_month),
    (f"(?:Wc?)?[Mm]t?[dO](?:Rt?[dO](?!f?[Mm]))?(?![UK]){_WHICH_YEAR}?", _day_of_month),
    (f"(?:{_BETWEEN}Oat?O|(?<=[oI]t)O(?:Rt?O)?|WtO)(?=[scZI]|$)", _day_alone),
    (
        f"[Mm]{_WHICH_YEAR}|L[Mm](?![dOY])|(?<=[IE])[Mm]|(?<=[EUK]f)M|(?<=b)M|M(?=R[Mm]|C)"
        "|(?<=M[Ra])M",
        _month,
    ),
    (f"S{_WHICH_YEAR}|LS(?!f?Y)|(?<=[IE])S|(?<=[Io]t)S", _season),
    (f"H{_WHICH_YEAR}|LH|(?<=[Io])H", _holiday),
    ("(?:(?<=[IEb])|(?<=Ef)|(?<=IU)|(?<=tU))Y(?![UK])", _year),
    (f"{_COUNT}[UK]A|V{_COUNT}[UK]|I{_COUNT}U", _span_away),
    (f"[LP]{_COUNT}U|PU|(?<=It)LU(?!f)|(?<=ot)LU(?!f)", _adjoining_span),
    ("LU(?![fI]t?[MmS]|f)", _shifted_unit),
    ("L?W(?![BV])", _weekday),
    ("LK(?![fI][Mm])|(?<=o)K|(?<=ot)K(?![fBV])", _weekend),
]
_GRAMMAR = re.compile("|".join(f"({pattern})" for pattern, _ in _RULES))
_NARROWING = re.compile(r"(?:Ef?|[OL][UK][fI]|[ndN]?[UKW][BV]t?)$")


def find_periods(reading: DateWords, said_at: date, tense: int = 0) -> list[tuple[Period, Words]]:
    """Each period, with the words that name it. `tense` holds where no verb gives one."""
    found: list[tuple[Period, Words]] = []
    previous: re.Match[str] | None = None
    for match in _GRAMMAR.finditer(reading.shape):
        # What names no real day, such as 31 February, is not a date.
        with suppress(ValueError, OverflowError):
            named = _resolve(reading, match, said_at, tense)
            if named and previous and _is_range(reading.shape, previous, match):
                # In "from 3 May to 2 June 2021", the year holds for both.
                if "Y" in match[0] and set(previous[0]) <= set("MmdOft"):
                    found[-1:] = _resolve(reading, previous, named[0][0].first, tense)
                (opening, (start, _)), (closing, (_, end)) = found[-1], named[0]
                if opening.first <= closing.last:
                    del found[-1]
                    named = [(Period(opening.first, closing.last), (start, end))]
            found += named
            previous = match if named else None
    return found


def _resolve(
    reading: DateWords, match: re.Match[str], said_at: date, tense: int
) -> list[tuple[Period, Words]]:
    _, rule = _RULES[(match.lastindex or 1) - 1]
    named = list(rule(_Phrase(reading, *match.span(), said_at, tense)))
    if prefix := _NARROWING.search(reading.shape, max(0, match.start() - 4), match.start()):
        named = [_narrow(_Phrase(reading, *prefix.span(), said_at), period) for period in named]
    return [(period, ((prefix or match).start(), match.end())) for period in named]


def _is_range(shape: str, first: re.Match[str], second: re.Match[str]) -> bool:
    link = shape[first.end() : second.start()].removesuffix("t")
    return link == "R" or (link == "a" and "b" in shape[max(0, first.start() - 2) : first.start()])


def _narrow(prefix: _Phrase, period: Period) -> Period:
    """Applies "late", "the first week of" or "the Friday before" to the period after it."""
    if Kind.PART in prefix.shape:
        return periods.third(period, prefix.value("E"))
    if prefix.shape[0] in "OL":
        if prefix.value("UK") != 7 or (period.last - period.first).days < 27:
            return period
        if prefix.shape[0] == Kind.SHIFT:
            return days_from(period.last, -6, 0)
        return days_from(period.first, 7 * prefix.value("O") - 7, 7 * prefix.value("O") - 1)
    direction = prefix.value("BV")
    edge = period.first if direction < 0 else period.last
    if Kind.WEEKDAY in prefix.shape:
        gap = direction * (prefix.value("W") - edge.weekday()) % 7 or 7
        return days_from(edge, direction * gap)
    length = prefix.value("UK")
    farthest = (prefix.count()[1] or 1) * length
    return days_from(edge, direction * (farthest - max(length - 1, 0)), direction * farthest)
