"""How much of a question's evidence a ranking or a context holds."""

import functools
from collections.abc import Sequence

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from backstory_memory.fitting.labelled import Conversation, LabelledQuestion
from tests.harness import MODEL

# A message is in a context if all of it is, or a run of this many characters.
_RUN, _RUN_STEP = 300, 10


@functools.cache
def _tokenizer() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def encode(text: str) -> list[int]:
    return list(_tokenizer().encode(text).ids)


def count_tokens(text: str) -> int:
    return len(_tokenizer().encode(text).ids)


def recall_at_10(question: LabelledQuestion, ranked_ids: Sequence[str]) -> float:
    first = set(list(dict.fromkeys(ranked_ids))[:10])
    return 100 * len(first.intersection(question.evidence)) / len(question.evidence)


def in_context(question: LabelledQuestion, conversation: Conversation, context: str) -> float:
    context = " ".join(context.split())
    evidence = (m.content for m in conversation.messages if m.id in question.evidence)
    shown = sum(_shows(context, " ".join(text.split())) for text in evidence)
    return 100 * shown / len(question.evidence)


def _shows(context: str, text: str) -> bool:
    last = max(len(text) - _RUN, 0)
    return any(text[at : at + _RUN] in context for at in [last, *range(0, last, _RUN_STEP)])
