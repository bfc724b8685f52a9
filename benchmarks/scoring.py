"""How much of a question's evidence a ranking or a context holds."""

import functools
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from backstory_memory.fitting.labelled import Conversation, LabelledQuestion
from backstory_memory.index.arrays import Floats, Rows
from benchmarks.client import Json
from benchmarks.datasets import QuotedQuestion
from tests.harness import MODEL

# A message is in a context if all of it is, or a run of this many characters.
_RUN, _RUN_STEP = 300, 10
_OWN_SYSTEM_PROMPT = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


@functools.cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def encode(text: str) -> list[int]:
    return list(_tokenizer().encode(text).ids)


def count_tokens(text: str) -> int:
    return len(_tokenizer().encode(text).ids)


def count_prompt(messages: Sequence[Json]) -> int:
    """As the small model reads it: in ChatML, after a system message of its own if none is sent."""
    turns = [(message["role"], message["content"]) for message in messages]
    if turns[0][0] != "system":
        turns.insert(0, ("system", _OWN_SYSTEM_PROMPT))
    text = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    return count_tokens(f"{text}<|im_start|>assistant\n")


def recall_at_10(question: LabelledQuestion, ranked_ids: Sequence[str]) -> float:
    first = set(list(dict.fromkeys(ranked_ids))[:10])
    return 100 * fmean(not first.isdisjoint(piece) for piece in question.evidence)


def in_context(question: LabelledQuestion, conversation: Conversation, context: str) -> float:
    context = " ".join(context.split())
    if isinstance(question, QuotedQuestion) and question.quote and _shows(context, question.quote):
        return 100
    cited = {key for piece in question.evidence for key in piece}
    shown = {m.id for m in conversation.messages if m.id in cited and _shows(context, m.content)}
    return 100 * fmean(not shown.isdisjoint(piece) for piece in question.evidence)


def _shows(context: str, text: str) -> bool:
    text = " ".join(text.split())
    last = max(len(text) - _RUN, 0)
    return any(text[at : at + _RUN] in context for at in [last, *range(0, last, _RUN_STEP)])


def fuse_ranks(scores: Sequence[Floats]) -> Rows:
    """Best first, by reciprocal rank fusion with its usual constant (Cormack et al., 2009)."""
    fused = sum((one > 0) / (61 + (-one).argsort().argsort()) for one in scores)
    return np.argsort(-fused)
