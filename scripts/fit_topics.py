"""Fits the labels of statements for the default embedder, so that no start has to."""

import asyncio
from contextlib import closing

import numpy as np

from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.statements.topics import BUILT_IN, Topics, fit, read_examples


async def main() -> None:
    settings, (sentences, wanted) = RetrievalSettings.load(), read_examples()
    with closing(Embedder(settings.embedding_model, 1, settings.prefixes)) as embedder:
        weights = fit(await embedder.embed_texts(sentences), wanted)
        for old in BUILT_IN.glob("topics-*.npy"):
            old.unlink()
        np.save(BUILT_IN / Topics(embedder).file_name, weights)


if __name__ == "__main__":
    asyncio.run(main())
