"""English words so common that each is one token in the vocabularies of GPT-2, SmolLM2, Llama 3,
Qwen 2 and Gemma alike, when it is in lower case and follows a space."""

from pathlib import Path

COMMON_WORDS = frozenset(Path(__file__).with_suffix(".txt").read_text("ascii").split())
