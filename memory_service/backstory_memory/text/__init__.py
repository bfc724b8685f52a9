"""Plain functions over text: its passages, terms and dates, who speaks, and what to redact."""

from backstory_memory.text.folding import fold
from backstory_memory.text.language import Language

__all__ = ["Language", "fold"]
