"""What ranking needs to know about a text: its passages, its terms, its dates and a few cues."""

from backstory_memory.text.folding import fold
from backstory_memory.text.language import Language
from backstory_memory.text.periods import Period

__all__ = ["Language", "Period", "fold"]
