"""A token count for when no tokenizer can be had. It errs high, most of all outside English.

It cuts text where byte-level tokenizers do, and prices each piece by its kind. A word that
is not a common one is taken to be in no vocabulary.
"""

import re

from backstory_memory.text.common_words import COMMON_WORDS

# A piece takes its leading space with it, as in the vocabularies of real tokenizers. The first
# group is a word of running text, and the second a name, a key or a part of an identifier.
_WORD = re.compile(r" ([a-z]+|I\b)| ?([A-Z]?[a-z]+|[A-Z]{1,3}(?![a-z]))")
# What else such vocabularies hold as one token: indentation, and the usual runs of punctuation.
# Any other byte is counted as a token.
_ONE_TOKEN = re.compile(
    r"""
    [ ]{2,24}(?=[ ][^ ])
    | [ ]?(?: "{3} | (?:\(\)|["')\]}]{1,2})[,:;.]"? | \(\) | \[\] | \{\}
            | [(\[{]{1,2}["']? | ["')\]}]{2} | :?\*\*:? | \#{2,4} | -{2,8} | ={2,8} | `{3} | \.{3}
            | // | /\*+ | \*/ | :: | __ | && | \|\| | \+\+ | << | [-=]> | [!<>+]=
            | [!-/:-@\[-`{-~’“”–—] )
    """,
    re.VERBOSE,
)
_ENDING = re.compile(r"(?:s|es|d|ed|ing|ly|er)$")


def estimate_tokens(text: str) -> int:
    pieces = _WORD.split(text)
    running, names = (filter(None, pieces[group::3]) for group in (1, 2))
    # Each word is left as one letter, which counts as its first token.
    tokens = len(_ONE_TOKEN.sub("x", "w".join(pieces[::3])).encode())
    # One more, since in a short text nothing else makes up for a rare word.
    return (
        tokens + bool(text) + sum(map(_further_tokens, running)) + sum(map(_further_of_name, names))
    )


def _further_tokens(word: str) -> int:
    """The tokens that a word takes after its first one."""
    if word in COMMON_WORDS:
        return 0
    return min((len(word) - 1) // 2, 1 if _ENDING.sub("", word) in COMMON_WORDS else len(word))


def _further_of_name(word: str) -> int:
    """With a capital, or without a space before it, even a common word may be cut."""
    return max(_further_tokens(word.lower()), len(word) // 7 * word[0].isupper())
