"""Turns text into vectors: one for the whole of it, and one for each word."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from backstory_memory.encoders.readability import TEST_WORDS, Readability
from backstory_memory.encoders.transformer import Transformer

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

QUESTION_TOKENS = 128
_PASSAGE_TOKENS = 256
# Callers take turns at the threads, this many texts at a time.
_TURN = 4
# Beside a question, a call with this many texts rests for this many times as long as it works.
_BULK, _REST = 32, 4
_HEAD_START_SECONDS = 0.001
_WORD_MARKS = ("▁", "Ġ")
# Scripts from Thai onwards mostly have no spaces, so each token counts as a word.
_FIRST_UNSPACED = "\u0e00"


@dataclass(frozen=True, slots=True)
class Embedding:
    vector: NDArray[np.float32]
    words: list[str]
    word_vectors: NDArray[np.float32]
    # For a question: how much of it the model can read, from 0 to 1, and of any other text.
    readability: float = 1
    reads: Readability | None = None


class Embedder:
    """Questions have threads of their own, so that they never queue behind an import."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.name = name
        self._model = Transformer(name)
        self._threads = threads
        self._for_questions = ThreadPoolExecutor(threads, "embed-question")
        self._last_question: asyncio.Future[Embedding | None] | None = None
        self._for_messages = ThreadPoolExecutor(threads, "embed-message")
        self._asking: set[asyncio.Task[Any]] = set()
        self._nobody_asks = Event()
        self._nobody_asks.set()
        self._marks_word_starts = self._model.tokenizer.tokenize("a a")[-2].startswith(_WORD_MARKS)
        tests = np.array([self.embed(word, QUESTION_TOKENS).vector for word in TEST_WORDS])
        self._reads = Readability(tests)
        self.dimensions: int = tests.shape[1]

    def embed(
        self, text: str, max_tokens: int = _PASSAGE_TOKENS, tokenised: Event | None = None
    ) -> Embedding:
        """Embed on the calling thread."""
        ids, states = self._model.run(text, max_tokens=max_tokens, tokenised=tokenised)
        total = states.sum(axis=0)
        words, starts = self._words(self._model.tokenizer.decode_tokens(ids[1:-1]))
        word_vectors = np.add.reduceat(states[1:-1], starts) if words else states[:0]
        return Embedding(total / np.linalg.norm(total), words, word_vectors)

    def read_question(self, text: str, tokenised: Event | None = None) -> Embedding:
        """Embed on the calling thread."""
        embedding = self.embed(text, QUESTION_TOKENS, tokenised)
        return replace(embedding, readability=self._reads.of(text), reads=self._reads)

    def readability(self, text: str) -> float:
        return self._reads.of(text)

    def try_to_embed(self, text: str) -> Embedding | None:
        return _or_none(lambda: self.embed(text))

    def embed_question(self, text: str) -> asyncio.Future[Embedding | None]:
        """Start embedding at once. Bulk work gives way until the calling request has ended."""
        if request := asyncio.current_task():
            self._asking.add(request)
            self._nobody_asks.clear()
            request.add_done_callback(self._answered)
        is_idle, tokenised = self._last_question is None or self._last_question.done(), Event()
        self._last_question = asyncio.get_running_loop().run_in_executor(
            self._for_questions, _or_none, lambda: self.read_question(text, tokenised)
        )
        if is_idle:
            # Lends the thread the GIL, or the model would start only once the caller is idle too.
            tokenised.wait(_HEAD_START_SECONDS)
        return self._last_question

    async def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for each text."""
        vectors = await self.in_turns(lambda text: self.embed(text).vector, texts)
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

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
        self._for_questions.shutdown(cancel_futures=True)
        self._for_messages.shutdown(cancel_futures=True)

    def _answered(self, request: asyncio.Task[Any]) -> None:
        self._asking.discard(request)
        if not self._asking:
            self._nobody_asks.set()

    def _words(self, tokens: list[str]) -> tuple[list[str], list[int]]:
        """Join sub-word tokens; return the words and the position of each one's first token."""
        words: list[str] = []
        starts: list[int] = []
        for position, token in enumerate(tokens):
            piece = token.removeprefix("##").lstrip("".join(_WORD_MARKS))
            if self._marks_word_starts:
                continues = piece == token and piece.isalnum() and piece < _FIRST_UNSPACED
            else:
                continues = piece != token
            if continues and words:
                words[-1] += piece
            else:
                words.append(piece)
                starts.append(position)
        return words, starts


def _or_none(embed: Callable[[], Embedding]) -> Embedding | None:
    """A failure is logged, and the caller goes on with keywords."""
    try:
        return embed()
    except Exception:
        log.warning("embedding failed", exc_info=True)
        return None
