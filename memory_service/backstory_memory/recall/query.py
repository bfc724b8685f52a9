"""A question while it is being embedded. Work that needs only its words doesn't wait for that."""

import asyncio
from dataclasses import dataclass

from backstory_memory.index.analysis import Analyser
from backstory_memory.models.base import Embedding
from backstory_memory.recall.options import Options
from backstory_memory.recall.ranking.question import Question


@dataclass(frozen=True, slots=True)
class Query:
    """What is known before Postgres is read."""

    text: str
    options: Options
    # None without hybrid retrieval, and for a follow-up. It gives None if the embedder fails.
    embedding: asyncio.Future[Embedding | None] | None


@dataclass(slots=True)
class PendingQuestion:
    """A query whose words have been read. Its dates had to wait for the user's time zone."""

    so_far: Question
    analyser: Analyser
    # None if there is nothing to wait for.
    embedding: asyncio.Future[Embedding | None] | None = None

    async def embedded(self) -> Question:
        """Waits for the embedder. If that fails, the question has only its words."""
        if self.embedding and (embedding := await self.embedding):
            self.so_far, self.embedding = self.so_far.with_meaning(self.analyser, embedding), None
        return self.so_far
