"""mem0 as a library, on pgvector with its keyword search and spaCy, storing without inference."""

import os

from common import DIMENSIONS, JOB, Item, embed, run

os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=JOB["folder"], OPENAI_API_KEY="unused")
from mem0 import Memory


class Embedder:
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return embed(text)

    def embed_batch(self, texts: list[str], memory_action: str = "add") -> list[list[float]]:
        return list(map(embed, texts))


# An exact scan, since HNSW drops a small user's rows before the filter sees them.
store = {
    "connection_string": JOB["database_url"],
    "embedding_model_dims": DIMENSIONS,
    "hnsw": False,
}
memory = Memory.from_config({"vector_store": {"provider": "pgvector", "config": store}})
memory.embedding_model = Embedder()


def add(user: str, items: list[Item]) -> None:
    for item in items:
        message = {"role": item["role"], "content": item["text"]}
        memory.add([message], user_id=user, infer=False, metadata={"number": item["number"]})


def find(user: str, step: Item) -> list[int]:
    found = memory.search(step["question"], filters={"user_id": user}, top_k=50, threshold=0)
    return [hit["metadata"]["number"] for hit in found["results"]]


run(add, find)
