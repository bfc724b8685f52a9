"""A circuit breaker, so that reads don't each wait on a dependency that is down."""

import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import IntEnum

from backstory.errors import Unavailable
from backstory_memory.recall import metrics
from backstory_memory.storage.database import WorkerUnavailable

log = logging.getLogger(__name__)

FAILURES_TO_OPEN = 5
OPEN_SECONDS = 1


class State(IntEnum):
    CLOSED = 0
    PROBING = 1
    OPEN = 2


class Breaker:
    """Opens after several failures in a row. Then one call a second probes, until one succeeds."""

    def __init__(self, dependency: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.state = State.CLOSED
        self._dependency = dependency
        self._clock = clock
        self._failures = 0
        self._probe_at = 0.0
        self._gauge = metrics.BREAKER_STATE.labels(dependency)

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        """Only `Unavailable` is the dependency's failure. A caller who leaves proves nothing."""
        is_probe = self.state is not State.CLOSED
        if is_probe:
            if self.state is State.PROBING or self._clock() < self._probe_at:
                raise Unavailable(
                    f"{self._dependency.upper()}_UNAVAILABLE",
                    f"the {self._dependency} has been failing, and its breaker is open; retry",
                    retry_after=OPEN_SECONDS,
                )
            self._become(State.PROBING)
        try:
            yield
        except WorkerUnavailable:
            # The coordinator answered, and serves other workers' users.
            self._succeeded(is_probe)
            raise
        except Unavailable:
            self._failures += 1
            if is_probe or (self._failures >= FAILURES_TO_OPEN and self.state is State.CLOSED):
                self._probe_at = self._clock() + OPEN_SECONDS
                self._become(State.OPEN)
            raise
        except BaseException:
            if is_probe:
                self._become(State.OPEN)
            raise
        self._succeeded(is_probe)

    def _succeeded(self, is_probe: bool) -> None:
        self._failures = 0
        if is_probe:
            self._become(State.CLOSED)

    def _become(self, state: State) -> None:
        if State.CLOSED in (self.state, state):
            log.warning(f"breaker {state.name.lower()}", extra={"dependency": self._dependency})
        self.state = state
        self._gauge.set(state)
