"""The baseline for recall's speed: the embedder with nothing around it."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from backstory_memory.models.embedder import QUESTION_TOKENS
from backstory_memory.models.transformer import Transformer
from backstory_memory.recall.settings import RetrievalSettings

THREADS = 2


class Floor:
    def __init__(self) -> None:
        self._model = Transformer(RetrievalSettings.load().embedding_model)

    def seconds(self, text: str) -> float:
        """The time to embed one text on one thread."""
        started = time.perf_counter()
        self._model.run(text, max_tokens=QUESTION_TOKENS)
        return time.perf_counter() - started

    def rate(self, texts: Sequence[str]) -> float:
        """The texts that `THREADS` threads embed in a second."""

        def embed_share(offset: int) -> None:
            for text in texts[offset::THREADS]:
                self.seconds(text)

        started = time.perf_counter()
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(embed_share, range(THREADS)))
        return len(texts) / (time.perf_counter() - started)
