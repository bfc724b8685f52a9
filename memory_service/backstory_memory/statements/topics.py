"""Labels a sentence by its vector: what it is about, and whether it lasts, changes or is a secret.

Each label is a logistic regression, fitted on examples.txt for the embedder in use. A label only
chooses what is shown. It never sets or ends a value.
"""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from backstory.paths import cache_dir
from backstory_memory.index.arrays import Floats
from backstory_memory.models.base import AnyEmbedder

TOPICS = ("home", "work", "diet", "partner", "family", "pets")
LABELS = (
    *("lasting", "change", "passing", "safety", "secret", "instruction", "task"),
    *(*TOPICS, "project", "open"),
)
# With the one that only wording gives.
KNOWN_LABELS = (*LABELS, "taste")
# The kinds of fact that the profile shows, in its order, with their topics.
_OF_KINDS = {
    "identity": "name hometown",
    "safety": "allergy",
    "instruction": "instruction",
    "home": "home",
    "work": "job employer manager",
    "diet": "diet avoids",
    "partner": "partner",
    "family": "children son daughter mother father sister brother best_friend",
    "pets": "dog cat",
}
_TOPIC_OF_KIND = {kind: topic for topic, kinds in _OF_KINDS.items() for kind in kinds.split()}
KINDS = tuple(_TOPIC_OF_KIND)
_EXAMPLES = Path(__file__).with_name("examples.txt")
# The default embedder's fit comes with the package; `make topics` renews it.
BUILT_IN = Path(__file__).parent
_RIDGE, _STEPS = 0.4, 12
_LEAST_KEPT = 0.1


class Topics:
    def __init__(self, embedder: AnyEmbedder) -> None:
        self._embedder = embedder
        recipe = f"{embedder.name}:{_RIDGE}:{LABELS}".encode() + _EXAMPLES.read_bytes()
        self.file_name = f"topics-{hashlib.sha256(recipe).hexdigest()[:12]}.npy"
        self._fitting = asyncio.Lock()
        files = (folder / self.file_name for folder in (BUILT_IN, cache_dir()))
        self.weights: Floats | None = next((np.load(f) for f in files if f.exists()), None)

    def label(self, vector: Floats) -> dict[str, float]:
        if self.weights is None:
            return {}
        chances = _chances(vector @ self.weights[:-1] + self.weights[-1]).tolist()
        return {k: round(p, 2) for k, p in zip(LABELS, chances, strict=True) if p >= _LEAST_KEPT}

    async def prepare(self) -> None:
        """Fits the labels for an embedder that is new here, which takes a few minutes."""
        async with self._fitting:
            if self.weights is not None:
                return
            sentences, wanted = read_examples()
            vectors = await self._embedder.embed_texts(sentences, in_background=True)
            self.weights = await asyncio.to_thread(fit, vectors, wanted)
            # Where the cache can't be written, each start fits them again.
            with suppress(OSError):
                draft = cache_dir() / f"{os.getpid()}-{self.file_name}"
                draft.parent.mkdir(parents=True, exist_ok=True)
                np.save(draft, self.weights)
                draft.replace(cache_dir() / self.file_name)


def topic_of_kind(kind: str) -> str:
    return _TOPIC_OF_KIND.get(kind, "")


def read_examples() -> tuple[list[str], Floats]:
    """A line that begins with `#` gives the labels of the sentences that follow it."""
    sentences, wanted, labels = [], [], list[str]()
    for line in filter(None, _EXAMPLES.read_text("utf-8").splitlines()):
        if line.startswith("#"):
            labels = line[1:].split()
        else:
            sentences.append(line)
            wanted.append([name in labels for name in LABELS])
    return sentences, np.array(wanted, np.float32)


def fit(vectors: Floats, wanted: Floats) -> Floats:
    """Newton's method. A rare label's examples weigh more, since a miss misleads the model."""
    inputs, columns = _with_bias(vectors), []
    for target in wanted.T:
        weight = np.where(target, np.sqrt((1 - target.mean()) / target.mean()), np.float32(1))
        column = np.zeros(inputs.shape[1], np.float32)
        for _ in range(_STEPS):
            chance = _chances(inputs @ column)
            slope = inputs.T @ (weight * (chance - target)) + _RIDGE * column
            curve = (inputs.T * (weight * chance * (1 - chance))) @ inputs
            column -= np.linalg.solve(curve + _RIDGE * np.eye(len(column), dtype=np.float32), slope)
        columns.append(column)
    return np.array(columns, np.float32).T


def _with_bias(vectors: Floats) -> Floats:
    return np.pad(vectors.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)


def _chances(log_odds: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-np.clip(log_odds, -30, 30)))
    return chances
