"""Spans of days, and the calendar arithmetic on them."""

import calendar
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple


class Period(NamedTuple):
    """From `first` to `last`, both included."""

    first: date
    last: date


def days_from(start: date, nearest: int = 0, farthest: int | None = None) -> Period:
    low, high = sorted((nearest, nearest if farthest is None else farthest))
    return Period(start + timedelta(low), start + timedelta(high))


def months(year: int, month: int, count: int = 1) -> Period:
    """`count` whole months. A month outside 1 to 12 carries into another year."""
    first_year, first_month = divmod(year * 12 + month - 1, 12)
    last_year, last_month = divmod(year * 12 + month + count - 2, 12)
    last_day = calendar.monthrange(last_year, last_month + 1)[1]
    return Period(date(first_year, first_month + 1, 1), date(last_year, last_month + 1, last_day))


def week(day: date, shift: int = 0) -> Period:
    monday = 7 * shift - day.weekday()
    return days_from(day, monday, monday + 6)


def weekend(day: date, shift: int = 0) -> Period:
    return days_from(week(day, shift).last, -1, 0)


def third(period: Period, index: int) -> Period:
    length = (period.last - period.first).days
    return days_from(period.first, length * index // 3, length * (index + 1) // 3)


def occurrence(
    recurring: Callable[[int], Period], day: date, direction: int, *, strict: bool = False
) -> Period:
    """Of the periods `recurring(-1)`, `recurring(0)` and so on, the one that `day` means.

    It is the latest that has begun (direction -1), the first that isn't over (1), or the nearest
    (0). With `strict`, as in "last Friday", one that holds the day itself doesn't count.
    """
    candidates = []
    for shift in range(-2, 2):
        with suppress(ValueError, OverflowError):  # 29 February, or the calendar's end
            candidates.append(recurring(shift))
    if direction < 0:
        return max(p for p in candidates if (p.last < day if strict else p.first <= day))
    if direction > 0:
        return min(p for p in candidates if (p.first > day if strict else p.last >= day))
    return min(candidates, key=lambda p: max(p.first - day, day - p.last))
