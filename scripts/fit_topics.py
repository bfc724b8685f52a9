"""Fits the labels of statements for the default embedder, so that no start has to.

Examples alone make a rare label far too ready on long, ordinary chat. So the sentences of real
conversations count as examples of what is no change, instruction, secret or word on safety.
"""

import asyncio
import random
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from backstory_memory.models.embedder import Embedder
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.statements.cues import cued_labels, names_health
from backstory_memory.statements.topics import BUILT_IN, LABELS, Topics, fit, read_examples
from backstory_memory.text.own_words import own_words, sentences
from benchmarks.datasets import read_set

_RARE = [LABELS.index(name) for name in ("change", "instruction", "safety", "secret")]
_OF_A_SET, _SHORTEST, _LONGEST = 3000, 12, 320


def ordinary_sentences(path: Path) -> list[str]:
    """A sample of the users' own, less those whose wording says that they have such a label."""
    said = (m for one in read_set(path) for m in one.messages if m.role == "user")
    texts = (own_words(message.content) for message in said)
    found = {text[a:b] for text in texts for a, b in sentences(text)}
    kept = [
        one
        for one in sorted(found)
        if _SHORTEST <= len(one) <= _LONGEST
        and not (names_health(one) or "change" in cued_labels(one))
    ]
    return random.Random(1).sample(kept, min(len(kept), _OF_A_SET))


async def main(paths: list[Path]) -> None:
    settings, (examples, wanted) = RetrievalSettings.load(), read_examples()
    ordinary = [one for path in paths for one in ordinary_sentences(path)]
    with closing(Embedder(settings.embedding_model, 2, settings.prefixes)) as embedder:
        vectors = await embedder.embed_texts(examples + ordinary)
        weights = fit(vectors[: len(examples)], wanted)
        weights[:, _RARE] = fit(vectors, np.pad(wanted[:, _RARE], ((0, len(ordinary)), (0, 0))))
        for old in BUILT_IN.glob("topics-*.npy"):
            old.unlink()
        np.save(BUILT_IN / Topics(embedder).file_name, weights)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("name sets of conversations in DATA; CONTRIBUTING.md says which")
    asyncio.run(main(list(map(Path, sys.argv[1:]))))
