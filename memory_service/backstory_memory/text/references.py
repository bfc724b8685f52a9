"""A large message stands in a window as `[MemoryRef: key - summary]`, and is expanded on demand."""

import math
import re
from collections import Counter
from collections.abc import Callable

from backstory_memory.text.structure.split import split_by_structure

_KEY = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_REFERENCE = re.compile(r"\[MemoryRef: [^\]]{0,400}\]")
_OPENING_CHARACTERS = 120
MAX_EXPANSION_TOKENS = 1024
_MAX_EXPANDED, _LONGEST_REQUEST = 3, 300
_MAX_PASSAGES_TRIED = 200


def opening(text: str, length: int = _OPENING_CHARACTERS) -> str:
    """The start of a text, on one line."""
    start = " ".join(text.lstrip()[: length * 8].split())
    return start if len(start) <= length else start[:length].rstrip() + "…"


def summarise(text: str) -> str:
    """Needs no model: the size and the opening say what kind of thing it is."""
    start = opening(text).replace("[", "(").replace("]", ")")
    return f"{len(text):,} characters: {start}"


def summarised_length(summary: str) -> int:
    """In characters."""
    return int(summary.partition(" ")[0].replace(",", ""))


def reference(key: str, summary: str) -> str:
    return f"[MemoryRef: {key} - {summary}]"


def named_keys(text: str) -> list[str]:
    return list(dict.fromkeys(_KEY.findall(text)))[:_MAX_EXPANDED]


def without_references(text: str) -> str:
    """What a turn asks, apart from the keys and summaries that it quotes."""
    return _KEY.sub("", _REFERENCE.sub("", text))


def expand(
    key: str,
    content: str,
    question: str,
    terms: Callable[[str], list[str]],
    count: Callable[[str], int],
    max_tokens: int,
    is_turn: bool,
) -> str:
    """The passages that best match the question, in their own order; the first, if none does."""
    pasted, _, request = content.rstrip().rpartition("\n\n")
    if is_turn and pasted and len(request) < _LONGEST_REQUEST:
        content, question = pasted, f"{opening(pasted).partition('. ')[0]} {request}"
    else:
        request = ""
    passages = [piece.written(content) for piece in split_by_structure(content, is_output=True)]
    passages += [request] * bool(request)
    asked = set(terms(question))
    matches = [asked.intersection(terms(passage)) if asked else set() for passage in passages]
    frequency = Counter(term for match in matches for term in match)
    scores = [sum(math.log1p(len(passages) / frequency[t]) for t in match) for match in matches]
    if is_turn and scores:
        # The request that came with pasted material is usually at its end.
        scores[-1] = math.inf
    heading = f"From MemoryRef {key}:"
    room, quotes = max_tokens - count(heading), {}
    for index in sorted(range(len(passages)), key=lambda i: -scores[i])[:_MAX_PASSAGES_TRIED]:
        # Every line is quoted, so that the content can't pose as the user's own words.
        quote = "".join(f"\n> {line}" for line in passages[index].splitlines())
        if (tokens := count(quote)) <= room:
            quotes[index], room = quote, room - tokens
    return heading + "".join(quotes[index] for index in sorted(quotes)) if quotes else ""
