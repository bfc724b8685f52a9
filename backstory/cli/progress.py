"""How a long command shows that it is getting on."""

import sys
import time


class Progress:
    """One line that rewrites itself on a terminal, or a line now and then in a log."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._shown_at = time.monotonic()

    def show(self, line: str) -> None:
        if time.monotonic() - self._shown_at < (0.1 if self._terminal else 5):
            return
        self._shown_at = time.monotonic()
        self.clear()
        print(line, end="" if self._terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
