"""Reads a date however it is spelled, and refuses to guess where it can be read two ways."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from dateutil import parser

from backstory.errors import InvalidArgument

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_TWO_NUMBERS_FIRST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]")
# dateutil follows POSIX and reads GMT+2 as two hours behind; people and JavaScript mean ahead.
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)", re.IGNORECASE)
_ZONE_COMMENT = re.compile(r"(?<=\d)( ?\(.*\)|\[.*\])$")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In seconds, 1973 to 5138; a larger number is in milli-, micro- or nanoseconds.
_EPOCH_SECONDS = (1e8, 1e11)
_LONGEST = 100


@dataclass(frozen=True)
class DateReader:
    order: Literal["dmy", "mdy"] | None = None
    zone: tzinfo | None = None
    """For dates that name no zone; UTC if unset."""

    def read(self, value: object) -> datetime | None:
        """Raises `ValueError` for what is no date, and `InvalidArgument` for an ambiguous one."""
        text = "" if value is None else str(value).strip()
        if text.lower() in ("", "0", "0.0", "null", "none", "nan", "n/a"):
            return None
        try:
            if isinstance(value, str | int | float) and len(text) <= _LONGEST:
                moment = self._parse(text)
                if moment.tzinfo is None:
                    moment = moment.replace(tzinfo=self.zone or UTC)
                return moment.astimezone(UTC)
        except (ValueError, ArithmeticError):
            pass
        raise ValueError(f"{text[:_LONGEST]!r} is not a date; write it as 2024-03-15T09:30:00Z")

    def _parse(self, text: str) -> datetime:
        if _NUMBER.fullmatch(text) and not _COMPACT.fullmatch(text):
            return _from_epoch(float(text))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if _YEAR_FIRST.match(text):
            return self._spelled(text, day_first=False)
        if self.order:
            return self._in_given_order(text)
        moment = self._spelled(text, day_first=True)
        if moment != self._spelled(text, day_first=False):
            raise InvalidArgument(
                "AMBIGUOUS_DATE",
                f"the date {text!r} is ambiguous: it may be day first or month first; "
                "pass --date-order dmy or --date-order mdy",
            )
        return moment

    def _in_given_order(self, text: str) -> datetime:
        moment = self._spelled(text, day_first=self.order == "dmy")
        # dateutil quietly turns round a date that fits only the other order. The file's other
        # dates are then likely to have been misread.
        numbers = _TWO_NUMBERS_FIRST.match(text)
        if numbers and int(numbers[2 if self.order == "dmy" else 1]) != moment.month:
            raise InvalidArgument(
                "AMBIGUOUS_DATE",
                f"the date {text!r} is not in the order {self.order}; mend it, or pass "
                f"--date-order {'mdy' if self.order == 'dmy' else 'dmy'}",
            )
        return moment

    def _spelled(self, text: str, *, day_first: bool) -> datetime:
        def zone(name: str | None, offset: int | None) -> int | tzinfo | None:
            if offset is None and name and not self.zone:
                raise InvalidArgument(
                    "AMBIGUOUS_DATE",
                    f"the zone {name} in {text!r} is ambiguous; "
                    "say where it is, as in --time-zone America/New_York",
                )
            return self.zone if offset is None else offset

        plain = _ZONE_COMMENT.sub("", _ZONE_BEFORE_OFFSET.sub("", text))
        # dateutil fills in what is missing from a default, so two defaults expose a partial date.
        one, other = (
            parser.parse(plain, default=default, dayfirst=day_first, tzinfos=zone)
            for default in map(datetime.fromisoformat, ("2000-01-01", "2004-03-03"))
        )
        if one != other:
            raise ValueError("the year, month or day is missing")
        return one


def _from_epoch(number: float) -> datetime:
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= abs(number) / per_second < _EPOCH_SECONDS[1]:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError("not an epoch time")
