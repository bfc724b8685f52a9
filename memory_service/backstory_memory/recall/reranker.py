"""A cross-encoder that reads the question with each of the best passages, and reorders them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from backstory.errors import FailedPrecondition, Unavailable
from backstory_memory.models.transformer import Transformer
from backstory_memory.recall.breaker import Breaker
from backstory_memory.recall.ranking.ranking import Ranking

_RERANKED = 16
_QUESTION_CHARACTERS = 300
_PAIR_TOKENS = 256
_WEIGHT = 0.4


class Reranker:
    def __init__(self, model: str, deadline_seconds: float) -> None:
        self._model = Transformer(model)
        self._deadline = deadline_seconds
        self._breaker = Breaker("reranker")
        self._thread = ThreadPoolExecutor(1, "rerank")
        if self._model.run("ready", "ready", max_tokens=_PAIR_TOKENS)[1].size != 1:
            raise FailedPrecondition(
                "MODEL_UNSUPPORTED",
                f"{model} doesn't give one score for a pair of texts; name a cross-encoder",
            )

    async def rerank(self, question: str, ranking: Ranking) -> None:
        """Raises `Unavailable`, and leaves the order as it was, if the model is late or fails."""
        best = ranking.candidates[:_RERANKED]
        asked, loop = question[:_QUESTION_CHARACTERS], asyncio.get_running_loop()
        async with self._breaker.guard():
            try:
                async with asyncio.timeout(self._deadline):
                    # One pair at a time, so that little work outlives the deadline.
                    scores = [
                        await loop.run_in_executor(self._thread, self.score, asked, text)
                        for text in (ranking.text(candidate.row) for candidate in best)
                    ]
            except Exception as failure:
                raise Unavailable(
                    "RERANKER_UNAVAILABLE", f"the reranker gave no order ({failure!r})"
                ) from failure
        # No term is negative, so that those it has read stay above those it hasn't.
        terms = (_WEIGHT * (score - min(scores)) for score in scores)
        ranking.add_term("reranker", dict(zip(best, terms, strict=True)))

    def score(self, question: str, passage: str) -> float:
        return float(self._model.run(question, passage, max_tokens=_PAIR_TOKENS)[1].item())

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
