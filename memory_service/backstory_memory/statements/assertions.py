"""Finds the parts of an English message that its writer asserts, in their own voice."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from backstory_memory.text.own_words import own_words, sentences
from backstory_memory.text.statements import MOST_CHARACTERS

# What runs on for longer is no prose, and each of its clauses would be read to its end.
_LONGEST_SENTENCE = 1200
# All that follows one of these in a sentence is supposed, wished for, or someone else's words.
_FRAME = re.compile(
    r"\b(?:if|unless|whether|suppose|supposing|imagine|pretend\w*|assum\w+|hypothetically|wish"
    r"|maybe|perhaps|someday|one day|dream\w*|let's say|role-?play\w*|act as|character|story"
    r"|novel|game|lyrics?|translat\w+|rewrite|write|example|sentence|as though|not that"
    r"|as if|like I|in (?:another|a past|a parallel) \w+|song|poem|quote|phrase|slogan|motto|means?"
    r"|persona|npc|campaign|fiction\w*|lied?|lying|joke\w*|placeholder|e\.g|such as|mentally"
    r"|spiritually|on paper|in my (?:head|mind|heart)|in (?:minecraft|skyrim|the sims|d&d)|not true"
    r"|(?<!\bI )(?:says?|said|saying|thinks?|thought|tells?|told|claims?|claimed|wrote|asked"
    r"|insists?|believes?))\b",
    re.IGNORECASE,
)
# One of these takes back the whole message.
_JEST = re.compile(
    r"\b(?:just kidding|jk|kidding|joking|yeah,? right|said no ?one|in my dreams)\b|/s\b|🙄"
    r"|\.\.\. ?not\b|^(?:pretend|imagine|suppose|let's (?:pretend|role-?play|say))\b",
    re.IGNORECASE,
)
# A question can end in its reason: "Which dessert, given that I can't eat eggs?"
_ASIDE = re.compile(r"\b(?:since|given that|considering(?: that)?|seeing as) ((?:I|my)\b[^?]*)")
_LAST_CLAUSE = re.compile(r"(?:[,;:—–]| - | so )(?!.*(?:[,;:—–]| - | so ))")


class Assertion(NamedTuple):
    text: str
    # The whole sentence, in the message.
    start: int
    finish: int


def assertions(message: str) -> Iterator[Assertion]:
    """Each sentence, less its quotations, its suppositions and the question that ends it."""
    text = own_words(message[:MOST_CHARACTERS])
    if _JEST.search(text):
        return
    for start, finish in sentences(text):
        said = text[start:finish]
        if len(said) > _LONGEST_SENTENCE:
            continue
        if frame := _FRAME.search(said):
            said = _before_last_clause(said[: frame.start()]) if _governs(frame) else said
        elif "?" in said:
            aside = _ASIDE.search(said)
            said = _before_last_clause(said)
            said = f"{said}, {aside[1]}".lstrip(", ") if aside and aside[1] not in said else said
        if said := said.rstrip(".!? "):
            yield Assertion(said, start, finish)


def _governs(frame: re.Match[str]) -> bool:
    """`game` frames "in the game I live in Rome", and is a plain word in "I love that game"."""
    rest = frame.string[frame.end() :]
    return (
        frame[0].lower() in ("if", "unless", "whether", "maybe", "perhaps", "someday", "one day")
        or "?" in rest
        or re.search(r"\b(?:I|my|me|we)\b", rest, re.IGNORECASE) is not None
    )


def _before_last_clause(text: str) -> str:
    last = _LAST_CLAUSE.search(text)
    return text[: last.start()] if last else ""
