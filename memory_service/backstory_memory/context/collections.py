"""Recalls from the collections that a request names, beside the user's own memory."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from backstory.errors import NotFound, Unavailable
from backstory.v1.search_pb2 import Hit, RetrievalOptions
from backstory_memory.documents.passages import as_document_hit
from backstory_memory.documents.weights import WEIGHTS
from backstory_memory.recall.ranking.question import Question
from backstory_memory.recall.ranking.ranking import Ranking
from backstory_memory.recall.ranking.scope import Scope
from backstory_memory.recall.retriever import Retriever
from backstory_memory.storage.database import Database
from backstory_memory.storage.documents import CollectionState, read_collection
from backstory_memory.storage.owners import COLLECTION_PREFIX, collection_owner

_INDEXING = "a large document is still being indexed"
_UNREACHABLE = "postgres is late or down: no documents"


class DocumentPassage(NamedTuple):
    """A ranked passage. Most are never shown, so its hit is made only when asked for."""

    score: float
    collection: str
    ranking: Ranking
    # Among the ranking's candidates.
    place: int

    def hit(self, *, explain: bool) -> Hit:
        candidate = self.ranking.candidates[self.place]
        stored = self.ranking.sources[candidate.row].text
        hit = self.ranking.hit(candidate, stored, explain=explain)
        return as_document_hit(hit, self.collection, stored)


@dataclass(frozen=True, slots=True)
class DocumentRecall:
    # Best first.
    passages: list[DocumentPassage] = field(default_factory=list)
    degraded_reason: str = ""


def unknown_collection(name: str) -> NotFound:
    return NotFound(
        "COLLECTION_NOT_FOUND",
        f"there is no collection {name!r}; check the name, or put a document in it first",
        collection=name,
    )


@dataclass(frozen=True, slots=True)
class Collections:
    database: Database
    retriever: Retriever

    async def open(
        self, tenant: str, names: Sequence[str], options: RetrievalOptions
    ) -> list[CollectionState] | None:
        """The collections as they are now. None if Postgres is late or down."""
        try:
            return await self.retriever.read_in_time(self._read(tenant, names), options)
        except Unavailable:
            return None

    async def recall(
        self,
        opened: Sequence[CollectionState] | None,
        question: Question,
        options: RetrievalOptions,
        wanted: int,
    ) -> DocumentRecall:
        """`question` is the one that the user's own memory was ranked for."""
        if opened is None:
            return DocumentRecall(degraded_reason=_UNREACHABLE)
        if question.occasion.is_alone:  # "What did we do on Friday?"
            return DocumentRecall()
        recalls = [
            self.retriever.recall_collection(
                owner,
                state,
                question,
                options,
                # A document that is replaced during this read is seen as it was, and whole.
                Scope(through_seq=state.last_seq, hidden_threads=retired),
                WEIGHTS,
                wanted,
            )
            for owner, state, retired, _ in opened
        ]
        done = [await recalls[0]] if len(recalls) == 1 else await asyncio.gather(*recalls)
        passages, reason = [], ""
        for (owner, *_, is_indexing), recall in zip(opened, done, strict=True):
            name, ranking = owner.user_id.removeprefix(COLLECTION_PREFIX), recall.ranking
            passages += [
                DocumentPassage(candidate.score, name, ranking, place)
                for place, candidate in enumerate(ranking.candidates[:wanted])
            ]
            if cause := recall.degraded_reason or (_INDEXING if is_indexing else ""):
                reason = f"in the collection {name!r}, {cause}"
        return DocumentRecall(sorted(passages, key=lambda passage: -passage.score), reason)

    async def _read(self, tenant: str, names: Sequence[str]) -> list[CollectionState]:
        opened = []
        for name in dict.fromkeys(names):
            owner = collection_owner(tenant, name)
            if (found := await read_collection(self.database, owner)) is None:
                self.retriever.forget(owner)
                raise unknown_collection(name)
            opened.append(found)
        return opened
