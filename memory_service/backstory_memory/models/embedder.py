"""Runs a model in this process. It gives vectors: one for a text, and one for each word."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
from numpy.typing import NDArray

from backstory_memory.models import scale
from backstory_memory.models.base import NO_WORDS, AnyEmbedder, Embedding
from backstory_memory.models.readability import TEST_WORDS, Readability
from backstory_memory.models.scale import Prefixes, Scale
from backstory_memory.models.transformer import Transformer, pools_by_first_token

log = logging.getLogger(__name__)

QUESTION_TOKENS = 128
_PASSAGE_TOKENS = 256
_NO_PREFIXES = Prefixes()
_HEAD_START_SECONDS = 0.001
_WORD_MARKS = ("▁", "Ġ")
# Scripts from Thai onwards mostly have no spaces, so each token counts as a word.
_FIRST_UNSPACED = "\u0e00"


class Embedder(AnyEmbedder):
    """Questions have threads of their own, so that they never queue behind an import."""

    def __init__(self, name: str, threads: int = 1, prefixes: Prefixes = _NO_PREFIXES) -> None:
        super().__init__(threads)
        self._prefixes = prefixes
        self._model = Transformer(name)
        # Such a model's vectors for words were never trained to be compared, or added up.
        self._pools_first = name != scale.DEFAULT_MODEL and pools_by_first_token(name)
        self._pooled = slice(1 if self._pools_first else None)
        self.name = name + prefixes.tag + "+first" * self._pools_first
        self._for_questions = ThreadPoolExecutor(threads, "embed-question")
        self._last_question: asyncio.Future[Embedding | None] | None = None
        # The model's last outputs, by a hash of the text. A chat's question was just stored.
        self._recent: deque[tuple[int, tuple[list[int], NDArray[np.float32]]]] = deque(maxlen=32)
        self._marks_word_starts = self._model.tokenizer.tokenize("a a")[-2].startswith(_WORD_MARKS)
        self._prefix_tokens = {one: len(self._model.ids(one.rstrip())) - 2 for one in prefixes}
        self._scale: Scale | None = None
        self._gain = 1.0
        if name != scale.DEFAULT_MODEL:
            self._measure_scale()
        tests = scale.unit(self._model.means(TEST_WORDS, self._pooled))
        self._reads = Readability(tests)
        self.dimensions = tests.shape[1]

    def embed(self, text: str) -> Embedding:
        """Embed a passage on the calling thread."""
        return self._embed(text, _PASSAGE_TOKENS)

    def read_question(self, text: str, tokenised: Event | None = None) -> Embedding:
        """Embed a question on the calling thread."""
        made = self._embed(text, QUESTION_TOKENS, tokenised, is_question=True)
        vector = made.vector * np.float32(self._gain)
        # A crowded model's words are on a scale of their own, which isn't measured.
        has_words = not (self._scale or self._pools_first)
        words = (made.words, made.word_vectors) if has_words else ([], NO_WORDS)
        return Embedding(vector, *words, self._reads.of(text), self._reads)

    def readability(self, text: str) -> float:
        return self._reads.of(text)

    def try_to_embed(self, text: str) -> Embedding | None:
        return _or_none(lambda: self.embed(text))

    async def embed_texts(
        self, texts: Sequence[str], *, in_background: bool = False
    ) -> NDArray[np.float32]:
        vectors = await self.in_turns(
            lambda text: self.embed(text).vector, texts, threads=1 if in_background else 0
        )
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

    def close(self) -> None:
        self._for_questions.shutdown(cancel_futures=True)
        super().close()

    def _start_question(self, text: str) -> asyncio.Future[Embedding | None]:
        is_idle, tokenised = self._last_question is None or self._last_question.done(), Event()
        self._last_question = asyncio.get_running_loop().run_in_executor(
            self._for_questions, _or_none, lambda: self.read_question(text, tokenised)
        )
        if is_idle:
            # Lends the thread the GIL, or the model would start only once the caller is idle too.
            tokenised.wait(_HEAD_START_SECONDS)
        return self._last_question

    def _embed(
        self,
        text: str,
        max_tokens: int,
        tokenised: Event | None = None,
        *,
        is_question: bool = False,
    ) -> Embedding:
        prefix = self._prefixes.question if is_question else self._prefixes.passage
        key, recent = hash(prefix + text), list(self._recent) if is_question else ()
        ran = next((run for of, run in recent if of == key and len(run[0]) < max_tokens), None)
        ids, states = ran or self._model.run(
            prefix + text, max_tokens=max_tokens, tokenised=tokenised
        )
        if not is_question:
            self._recent.append((key, (ids, states)))
        if self._scale:
            states = states - self._scale.centre(is_question=is_question)
        total = states[self._pooled].sum(axis=0)
        first = 1 + self._prefix_tokens[prefix]
        words, starts = self._words(self._model.tokenizer.decode_tokens(ids[first:-1]))
        word_vectors = np.add.reduceat(states[first:-1], starts) if words else states[:0]
        return Embedding(total / np.linalg.norm(total), words, word_vectors)

    def _measure_scale(self) -> None:
        question, passage = self._prefixes
        outputs = (
            self._model.means([question + text for text in scale.QUESTIONS], self._pooled),
            self._model.means([passage + text for text in scale.ANSWERS], self._pooled),
        )
        measured = Scale.measure(*outputs)
        self._gain = measured.gain
        # Otherwise the vectors that are stored under the model's plain name stay good.
        if scale.is_crowded(*outputs):
            self._scale = measured
            self.name += "+centred"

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
