"""A user's "now", and the days that moments fall on in their time zone."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

# Moments are microseconds since 1970, and days are ordinals.
HOUR = 3600 * 10**6
_DAY, _FIRST_DAY = 24 * HOUR, date(1970, 1, 1).toordinal()
# A zone's offsets are looked up for this long a stretch at a time.
_STRETCH = 128 * _DAY
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


@dataclass(frozen=True, slots=True)
class Clock:
    now: datetime
    zone: tzinfo = UTC

    @property
    def today(self) -> date:
        return self.now.astimezone(self.zone).date()

    @property
    def moment(self) -> int:
        return round(self.now.timestamp() * 10**6)

    def end_of(self, day: int) -> int:
        """The first moment after a day."""
        midnight = datetime.combine(date.fromordinal(min(day + 1, date.max.toordinal())), time())
        return round(midnight.replace(tzinfo=self.zone).timestamp()) * 10**6

    def start_of(self, day: int) -> int:
        return self.end_of(day - 1)

    def days(self, moments: NDArray[np.int64]) -> NDArray[np.int64]:
        if self.zone is not UTC and len(moments):
            stretches = np.unique(moments // _STRETCH).tolist()
            starts, offsets = np.hstack([_offsets(self.zone, stretch) for stretch in stretches])
            moments = moments + offsets[starts.searchsorted(moments, side="right") - 1]
        return moments // _DAY + _FIRST_DAY


@lru_cache(maxsize=2**15)
def _offsets(zone: tzinfo, stretch: int) -> NDArray[np.int64]:
    """Two lines: the moments from which each of the stretch's offsets holds, and those offsets.

    `zoneinfo` doesn't list its changes, so they are found by bisection.
    """

    def offset(second: int) -> int:
        ahead = datetime.fromtimestamp(second, zone).utcoffset()
        return round(ahead.total_seconds()) if ahead else 0

    first, length = stretch * _STRETCH // 10**6, _STRETCH // 10**6
    changes, step = [(first, offset(first))], length // 32
    for low in range(first, first + length, step):
        if offset(high := low + step) != changes[-1][1]:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if offset(middle) == changes[-1][1] else (low, middle)
            changes.append((high, offset(high)))
    return np.array(changes, np.int64).T * 10**6


def written_day(day: date) -> str:
    """`strftime` would name the month in the server's locale."""
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"
