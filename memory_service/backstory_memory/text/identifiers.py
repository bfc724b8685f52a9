"""Finds the words of a question that mean one thing only as they are typed."""

import re
from collections.abc import Iterator

from backstory_memory.text.folding import unaccent
from backstory_memory.text.terms import TOKEN, has_unspaced_script

_IDENTIFIER = re.compile(
    r"[A-Za-z][-.:/]?\d|\d[A-Za-z]+\d|\d[A-Fa-f]{4}|\d{4}|\d[-.]\d+[-.]\d"  # A-917, 3f21e, 5433
    r"|[^\W_]_+[^\W_]|[a-z]{2}[A-Z][a-z]|\w[@.][a-z]{2}|/.+/"  # max_size, getUser, pool.py, a/b/c
)
_TIME = re.compile(r"(?:19|20)\d\d(?:s|[-./]\d\d?[-./]\d.*)?|\d\d?[-./]\d\d?[-./]\d{4}")


def find_identifiers(text: str) -> Iterator[str]:
    """In lower case. A short number names something only with the word before it: "room 12"."""
    previous = ""
    for token in TOKEN.findall(unaccent(text)):
        # Such a script runs on into an identifier with no space.
        for word in re.findall(r"[!-~]+", token) if has_unspaced_script(token) else [token]:
            word = word.removesuffix("'s")
            if _IDENTIFIER.search(word) and not _TIME.fullmatch(word):
                yield word.casefold()
            elif word.isdigit() and previous.isalpha():
                yield f"{previous.casefold()} {word}"
            previous = word


def pattern_of(identifier: str) -> re.Pattern[str]:
    """Matches it in folded text, but not as part of a longer word or number."""
    written = r"[\W_]{1,4}".join(map(re.escape, identifier.split()))
    return re.compile(rf"(?<![a-z0-9])(?<!\d\.){written}(?![a-z0-9]|\.\d)")
