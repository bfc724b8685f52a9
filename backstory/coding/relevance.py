"""Chooses the passages that are worth an agent's attention. Most prompts have none."""

import re

from backstory.coding.transcripts import Json
from backstory.projects import project_label

# A score is the chance that a passage answers the prompt. Another project's must be surer.
_LIKELY = 0.25
_LIKELY_ELSEWHERE = 0.4
# An order is no question, so what bears on it scores less. That counts if it has the order's words.
_POSSIBLE = 0.1
# The best passage's neighbours often hold the rest of the answer, and score far less.
_SHARE_OF_BEST = 0.05
_MOST_PASSAGES = 8
_FUNCTION_WORDS = (
    "about after again also been before could does from have here into just like make more only "
    "please should some than that them then there these they this what when where which will with "
    "would your"
)


def likely_to_help(hits: list[Json], prompt: str, project: str) -> list[Json]:
    """`hits` come best first."""
    asked = _words(prompt)

    def is_own(hit: Json) -> bool:
        return not project_label(hit["agent"], project)

    def is_likely(hit: Json) -> bool:
        least = _LIKELY if is_own(hit) else _LIKELY_ELSEWHERE
        if is_own(hit) and hit["role"] != "tool" and asked & _words(hit["text"]):
            least = _POSSIBLE
        return bool(hit.get("score", 0) >= least)

    best = next(filter(is_likely, hits), None)
    if not best:
        return []
    least = best["score"] * _SHARE_OF_BEST
    helpful = [hit for hit in hits if hit.get("score", 0) >= (least if is_own(hit) else _LIKELY)]
    return helpful[:_MOST_PASSAGES]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower())).difference(_FUNCTION_WORDS.split())
