"""Hindsight's engine as a library, with no language model, no graph and no cross-encoder."""

import asyncio
import os
from collections.abc import Coroutine
from datetime import datetime
from threading import Thread
from typing import Any

from common import DIMENSIONS, JOB, Item, embed, run

_SETTINGS = {
    "DATABASE_URL": JOB["database_url"],
    "LLM_PROVIDER": "none",
    "RERANKER_PROVIDER": "rrf",
    "ENABLE_GRAPH_RETRIEVAL": "false",
    "LOG_LEVEL": "error",
}
os.environ.update({f"HINDSIGHT_API_{name}": value for name, value in _SETTINGS.items()})
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
from hindsight_api import MemoryEngine, RequestContext  # noqa: E402
from hindsight_api.engine.embeddings import Embeddings  # noqa: E402


class Embedder(Embeddings):
    provider_name = "onnx"
    dimension = DIMENSIONS

    async def initialize(self) -> None:
        pass

    async def encode(self, texts: list[str]) -> list[list[float]]:
        return list(map(embed, texts))


loop = asyncio.new_event_loop()
Thread(target=loop.run_forever, daemon=True).start()


def wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(work, loop).result()


engine = MemoryEngine(embeddings=Embedder())
wait_for(engine.initialize())


def retain(user: str, items: list[Item]) -> None:
    contents = [
        {
            "content": item["text"],
            "event_date": datetime.fromisoformat(item["created_at"]),
            "document_id": str(item["number"]),
        }
        for item in items
    ]
    for start in range(0, len(contents), 100):
        batch = contents[start : start + 100]
        wait_for(engine.retain_batch_async(user, batch, request_context=RequestContext()))


def recall(user: str, step: Item) -> list[int]:
    now = datetime.fromisoformat(step["asked_at"]) if step["asked_at"] else None
    asking = engine.recall_async(
        user, step["question"], max_tokens=2048, question_date=now, request_context=RequestContext()
    )
    return [int(fact.document_id) for fact in wait_for(asking).results]


run(retain, recall)
wait_for(engine.close())
