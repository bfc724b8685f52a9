"""Tells generated strings and passwords from names, and from what stands in for a secret."""

import re
import string
from itertools import pairwise

# Each letter, then those that often follow it. These are 94% of the pairs in English words and the
# names in code, and 40% of all pairs.
_FOLLOWERS = """abcdgiklmnprstuvwxy baceijlorsuy cacehiklmorstu dadeilorsu eabcdefgilmnopqrstvwxy
    faefilorstu gaehilnorsu haeiort iabcdefglmnoprstvxz keis ladeilopstuy mabdeimopsu
    nacdefgiklnopstuv oabcdfgiklmnoprstuvw paeiloprstuy qu racdefgiklmnoprstuy sacehiklmopstuy
    tacdefhilmnoprstuy uabcefgilmnprst vaei waeinors xceipt ynpst ze"""
_USUAL_PAIRS = {
    form(row[0] + follower)
    for row in _FOLLOWERS.split()
    for follower in row[1:]
    for form in (str.lower, str.upper, str.capitalize)
}
_PIECE = re.compile(r"[A-Za-z0-9]+")
# Enough of these make a name in camel case, however it is abbreviated.
_WORD = re.compile(r"[A-Z][a-z]{2,}")
_GROUPED = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w{4,6}(?:-\w{4,6}){3,}", re.I)
_STAND_IN = re.compile(
    r"""x{5}|\*{3}|\.{3}|…|•{3}|example|placeholder|redacted|change[_-]?(?:me|it|this)
    |(?<![a-z])(?:your|dummy|fake|replace|insert)(?![a-z0-9])|[_-]here\Z
    |\A(?:<.*>|\{.*\}|\[.*\]|%\w+%)\Z|\A(?:\$[{(]|\{\{|%\(|%s|\#\{|<[a-z]+\Z)|\{\w*\}
    |\A\$(?-i:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_.:]*)\Z""",
    re.IGNORECASE | re.VERBOSE,
)


def is_stand_in(value: str) -> bool:
    """Such as `your-key-here`, `sk-xxxxx`, `<password>` or `${TOKEN}`."""
    return _STAND_IN.search(value) is not None


def looks_random(value: str) -> bool:
    """Fewer than half of its neighbouring characters could be neighbours in a word."""
    pieces = _PIECE.findall(value)
    if len(set(value)) < 7 or is_stand_in(value) or not any(map(str.isalpha, value)):
        return False
    # Such as `X25519PrivateKey`, and the alphabet.
    if value.endswith("Key") or string.ascii_lowercase in value.lower():
        return False
    # Short pieces make a name, such as `AES_256_GCM_SHA384`.
    if max(map(len, pieces), default=0) < min(len(value), 9) and not _GROUPED.fullmatch(value):
        return False
    if len(value) >= 16 and len("".join(_WORD.findall(value))) > 0.75 * len(value):
        return False
    pairs = [first + second for piece in pieces for first, second in pairwise(piece)]
    return sum(pair in _USUAL_PAIRS for pair in pairs) < len(pairs) / 2
