"""Notices that a database was put back to an earlier state, so that no cache outlives that.

A restored database repeats its counters. So each write also leaves a random stamp on its owner's
row, and a replica looks for the last stamp that it saw. If that is gone, the owner gets a new epoch
on this replica, and every cache drops what it has.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from uuid import UUID, uuid4

STAMP_BYTES, STAMPS_KEPT = 8, 64


@dataclass(slots=True)
class _Seen:
    stored_epoch: UUID | None = None
    stamp: bytes = b""
    epoch: UUID = field(default_factory=uuid4)


@lru_cache(100_000)
def _seen(owner: tuple[str, str]) -> _Seen:
    return _Seen()


class Lineage:
    """Make it before the owner's row is read, since only a stamp seen by then must be in it."""

    def __init__(self, owner: tuple[str, str]) -> None:
        self._seen = _seen(owner)
        self._stamp = self._seen.stamp

    def epoch(self, stored_epoch: UUID, stamps: bytes) -> UUID:
        """The epoch that caches are kept under, given the row's committed epoch and stamps."""
        seen = self._seen
        is_newest = seen.stamp in stamps
        if stored_epoch != seen.stored_epoch or not (is_newest or self._stamp in stamps):
            seen.stored_epoch, seen.epoch, is_newest = stored_epoch, uuid4(), True
        if is_newest:
            seen.stamp = stamps[:STAMP_BYTES]
        return seen.epoch
