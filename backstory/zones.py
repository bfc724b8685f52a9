"""Time zones, by their IANA names."""

from datetime import UTC, date, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from google.protobuf.timestamp_pb2 import Timestamp

from backstory.errors import InvalidArgument

_LONGEST_NAME = 64


@cache
def _names() -> frozenset[str]:
    # Some systems list their own zone as `localtime`, which means another one on each machine.
    return frozenset(available_timezones() - {"localtime"})


def check_zone(name: str) -> str:
    """Refuses a name that is neither empty nor a zone's."""
    if name and name not in _names():
        name = name[:_LONGEST_NAME]
        example = (*get_close_matches(name, _names(), n=1), "Europe/Paris")[0]
        raise InvalidArgument(
            "UNKNOWN_TIME_ZONE",
            f"time_zone {name!r} is unknown; give an IANA name, such as {example}",
            param="time_zone",
        )
    return name


def zone_named(name: str) -> tzinfo:
    """UTC for no name, and for one that only another machine's zone database knows."""
    return ZoneInfo(name) if name and name in _names() else UTC


def day_in(zone: str, time: Timestamp) -> date:
    return time.ToDatetime(zone_named(zone)).date()
