"""A token count for when no tokenizer can be had. It errs high, most of all outside English."""

import re

# A word takes its leading space with it, as in the vocabularies of real tokenizers.
_WORD = re.compile(r" ?([A-Z]?[a-z]{2,}|[aI]\b)")
_COMMON_WORDS = """
the and of to that it you for with have this are but not they from what my your we be about would
can how been were there their which at I
"""
_ENGLISH = frozenset(_COMMON_WORDS.split())
_ENGLISH_SHARE = 0.15
_LONGEST_PLAIN_WORD = 12


def estimate_tokens(text: str) -> int:
    pieces = _WORD.split(text)
    words = pieces[1::2]
    # No byte-level tokenizer makes more tokens than bytes, whatever the script.
    others = len("".join(pieces[::2]).encode())
    is_english = sum(word in _ENGLISH for word in words) > _ENGLISH_SHARE * len(words)
    return others + sum(
        1 + len(word) // 6
        if is_english and len(word) <= _LONGEST_PLAIN_WORD
        else 1 + len(word) * 3 // 5
        for word in words
    )
