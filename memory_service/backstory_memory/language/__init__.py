"""What ranking needs to know about a text: its passages, its terms, its dates and a few cues."""

from backstory_memory.language.folding import fold
from backstory_memory.language.language import Language
from backstory_memory.language.periods import Period

__all__ = ["Language", "Period", "fold"]
