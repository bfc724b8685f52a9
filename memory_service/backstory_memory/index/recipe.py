"""What passages are made with. Those made with anything else are stale."""

from typing import NamedTuple

from backstory_memory.index import vectors


class Recipe(NamedTuple):
    # Names the version of the analysis, and the language. Alone, it marks an unembedded passage.
    analysis: str
    model: str
    dimensions: int

    @property
    def name(self) -> str:
        return f"{self.analysis}:{self.model}"

    @property
    def word_bytes(self) -> int:
        return vectors.word_bytes(self.dimensions)
