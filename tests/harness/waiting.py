"""Waiting for a state, in place of sleeping for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

from backstory.errors import BackstoryError

T = TypeVar("T")


def eventually(check: Callable[[], T], timeout: float = 90, interval: float = 0.05) -> T:
    """Calls `check` until it returns something true, and returns that.

    A failed assertion, a Backstory error or a refused connection counts as "not yet".
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            failure: Exception = AssertionError(f"it last returned {result!r}")
        except (AssertionError, BackstoryError, ConnectionError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still not true after {timeout} s: {failure}") from failure
        time.sleep(interval)
