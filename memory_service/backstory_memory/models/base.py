"""What the service asks of an embedder, whether the model runs here or on a server."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from backstory_memory.models.readability import Readability

Item = TypeVar("Item")
Result = TypeVar("Result")

NO_WORDS = np.empty((0, 0), np.float32)
# Callers take turns at the threads, this many texts at a time.
_TURN = 4
# Beside a question, a call with this many texts rests for this many times as long as it works.
_BULK, _REST = 32, 4


@dataclass(frozen=True, slots=True)
class Embedding:
    # Of length 1, but for a question's: see scale.py.
    vector: NDArray[np.float32]
    # A server gives none.
    words: list[str]
    word_vectors: NDArray[np.float32]
    # For a question: how much of it the model can read, from 0 to 1, and of any other text.
    readability: float = 1
    reads: Readability | None = None


class AnyEmbedder(ABC):
    """An embedder, local or remote. Its threads also run the work that goes with embedding."""

    # Vectors can be compared if they were made under the same name.
    name: str
    dimensions: int

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._for_messages = ThreadPoolExecutor(threads, "embed-message")
        self._asking: set[asyncio.Task[Any]] = set()
        self._nobody_asks = Event()
        self._nobody_asks.set()

    def embed_question(self, text: str) -> asyncio.Future[Embedding | None]:
        """Start embedding at once. Bulk work gives way until the calling request has ended."""
        if request := asyncio.current_task():
            self._asking.add(request)
            self._nobody_asks.clear()
            request.add_done_callback(self._answered)
        return self._start_question(text)

    @abstractmethod
    def readability(self, text: str) -> float:
        """The share of the text that the model can read. Call it after a first embedding."""

    @abstractmethod
    async def embed_texts(
        self, texts: Sequence[str], *, in_background: bool = False
    ) -> NDArray[np.float32]:
        """Return a unit vector for each text. Work `in_background` can take its time."""

    async def in_turns(
        self, work: Callable[[Item], Result], items: Sequence[Item], threads: int = 0
    ) -> list[Result]:
        """Map `work` over the items on the message threads, or on fewer.

        A call queues only one turn for each thread, so a short append overtakes a long import.
        """
        loop = asyncio.get_running_loop()
        turns = iter(range(0, len(items), _TURN))
        done: dict[int, list[Result]] = {}

        def work_and_rest(item: Item) -> Result:
            started = time.thread_time()
            result = work(item)
            if len(items) > _BULK:
                self._nobody_asks.wait(_REST * (time.thread_time() - started))
            return result

        def take_turn(start: int) -> None:
            done[start] = [work_and_rest(item) for item in items[start : start + _TURN]]

        async def take_turns() -> None:
            for start in turns:
                await loop.run_in_executor(self._for_messages, take_turn, start)

        await asyncio.gather(*(take_turns() for _ in range(threads or self._threads)))
        return [result for start in sorted(done) for result in done[start]]

    def close(self) -> None:
        self._for_messages.shutdown(cancel_futures=True)

    @abstractmethod
    def _start_question(self, text: str) -> asyncio.Future[Embedding | None]:
        """A failure gives None, and the caller goes on with keywords."""

    def _answered(self, request: asyncio.Task[Any]) -> None:
        self._asking.discard(request)
        if not self._asking:
            self._nobody_asks.set()
