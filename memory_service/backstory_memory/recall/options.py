"""The switches of one read: the server's, unless the request overrides them."""

from dataclasses import dataclass

from backstory.errors import FailedPrecondition
from backstory.v1.search_pb2 import RetrievalOptions
from backstory_memory.recall.deadlines import Deadline
from backstory_memory.recall.settings import RetrievalSettings


@dataclass(frozen=True, slots=True)
class Options:
    hybrid: bool
    slow_path: bool
    index_cache: bool
    rerank: bool
    fast: Deadline
    slow: Deadline

    @classmethod
    def of(cls, asked: RetrievalOptions, server: RetrievalSettings) -> "Options":
        given = {field.name: value for field, value in asked.ListFields()}
        if asked.rerank and not server.reranker_model:
            raise FailedPrecondition(
                "NO_RERANKER",
                "this server has no reranker; set BACKSTORY_RERANKER_MODEL, or leave `rerank` out",
            )

        def deadline(name: str, usual: int) -> Deadline:
            return Deadline(given.get(name, usual) / 1000, stretches=name not in given)

        return cls(
            hybrid=given.get("hybrid", server.hybrid_retrieval),
            slow_path=given.get("slow_path", server.slow_path),
            index_cache=given.get("index_cache", True) and server.index_cache_mb > 0,
            rerank=given.get("rerank", bool(server.reranker_model)),
            fast=deadline("fast_deadline_ms", server.fast_deadline_ms),
            slow=deadline("slow_deadline_ms", server.slow_deadline_ms),
        )
