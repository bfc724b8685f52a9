"""Finds the parts of an English message that its writer asserts, in their own voice."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Longer messages are mostly pasted material, and the writer speaks at their start.
_MOST_CHARACTERS = 8000
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|^>[^\n]*|\"[^\"\n]* [^\"\n]*\"|“[^”\n]* [^”\n]*”"
    r"|(?<!\w)'I\b[^\n]{0,200}?'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
_SENTENCE = re.compile(r"(?:\b(?:Dr|Mr|Mrs|Ms|Prof|[Ss]t|Mt|[A-Z])\.|\.(?=\w)|[^.!?\n])+[.!?]*")
# All that follows one of these in a sentence is supposed, wished for, or someone else's words.
_FRAME = re.compile(
    r"\b(?:if|unless|whether|suppose|supposing|imagine|pretend\w*|assum\w+|hypothetically|wish"
    r"|maybe|perhaps|someday|one day|dream\w*|let's say|role-?play\w*|act as|character|story"
    r"|novel|game|lyrics?|translat\w+|rewrite|write|example|sentence|as though|not that"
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
_LAST_CLAUSE = re.compile(r"(?:[,;:—–]| - | so )(?!.*(?:[,;:—–]| - | so ))")


class Assertion(NamedTuple):
    text: str
    # The whole sentence, in the message.
    start: int
    finish: int


def assertions(message: str) -> Iterator[Assertion]:
    """Each sentence, less its quotations, its suppositions and the question that ends it."""
    text = message[:_MOST_CHARACTERS].replace("’", "'")
    if _JEST.search(text):
        return
    text = _QUOTED.sub(lambda quoted: "§" * len(quoted[0]), text)
    for sentence in _SENTENCE.finditer(text):
        said = sentence[0].strip()
        if frame := _FRAME.search(said):
            said = _before_last_clause(said[: frame.start()]) if _governs(frame) else said
        elif "?" in said:
            said = _before_last_clause(said)
        if said := said.rstrip(".!? "):
            yield Assertion(said, sentence.end() - len(sentence[0].lstrip()), sentence.end())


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
