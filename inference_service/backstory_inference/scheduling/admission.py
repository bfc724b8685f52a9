"""Bounds the requests in flight, so that overload is refused at once and not after a long wait."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from backstory.errors import ResourceExhausted

_SMOOTHING = 0.2


class Admission:
    """Background jobs may fill only half of the queue, which leaves the rest for chat."""

    def __init__(self, slots: int, queue_size: int) -> None:
        self._slots = slots
        self._queue_size = queue_size
        self._in_flight = 0
        self._typical_seconds = 1.0

    @contextmanager
    def place(self, background: bool) -> Iterator[None]:
        capacity = self._slots + (self._queue_size // 2 if background else self._queue_size)
        if self._in_flight >= capacity:
            # Long enough for one slot's worth of those in flight to finish (Little's law).
            seconds = math.ceil(self._typical_seconds * self._slots / self._in_flight)
            raise ResourceExhausted(
                "OVERLOADED",
                f"the model is serving {self._in_flight} requests already; retry in {seconds} s",
                retry_after=seconds,
            )
        self._in_flight += 1
        started = time.monotonic()
        try:
            yield
            elapsed = time.monotonic() - started
            self._typical_seconds += _SMOOTHING * (elapsed - self._typical_seconds)
        finally:
            self._in_flight -= 1
