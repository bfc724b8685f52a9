"""A token count for when no tokenizer can be had. It errs high, most of all outside English.

It cuts text where byte-level tokenizers do, and prices each piece by its kind and length.
"""

import re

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
# In data this is mostly a person or a place, which few vocabularies hold whole.
_QUOTED_NAME = re.compile(r'"[A-Z][a-z]{2}')
# Words that are rare in other languages: English's most common, then those of code and schemas.
_COMMON_WORDS = """
the and of to that it you for with have this are but not they from what my your we be about would
can how been were there their which at I or if
type name id string return self def const int true false null else import class function value
"""
_ENGLISH = frozenset(_COMMON_WORDS.split())
_ENGLISH_SHARE, _CODE_SHARE = 0.12, 0.03
_LONGEST_PLAIN_WORD = 14


def estimate_tokens(text: str) -> int:
    pieces = _WORD.split(text)
    running, names = ([word for word in pieces[group::3] if word] for group in (1, 2))
    # Each word is left as one letter, which counts as its first token.
    tokens = len(_ONE_TOKEN.sub("x", "w".join(pieces[::3])).encode())
    # One more, since in a short text nothing else makes up for a rare word.
    tokens += len(_QUOTED_NAME.findall(text)) + bool(text)
    is_english = _common_share(running) > _ENGLISH_SHARE
    # Code has more names than running text, unless it has many comments.
    has_many_names = len(names) > len(running) * (0.5 if is_english else 1)
    if has_many_names and _common_share(names) > _CODE_SHARE:
        return tokens + _further_tokens(names + running, 9)
    if is_english:
        return tokens + _further_tokens(running, 9) + _further_tokens(names, 6)
    return tokens + _further_tokens(names + running, None)


def _common_share(words: list[str]) -> float:
    return sum(map(_ENGLISH.__contains__, words)) / max(len(words), 1)


def _further_tokens(words: list[str], letters_a_token: int | None) -> int:
    """Those after each word's first. With None, the words are taken to be in no vocabulary."""
    return sum(
        length // letters_a_token
        if letters_a_token and length <= _LONGEST_PLAIN_WORD
        else length * 3 // 5
        for length in map(len, words)
    )
