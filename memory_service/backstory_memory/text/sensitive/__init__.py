"""Finds secrets, and card, social security and phone numbers, in text.

Redaction can't be undone, so something is taken only when its shape, its check digit or the words
beside it say what it is. Each repetition in a pattern is bounded, or can start only once in a run
of its characters, so the time is linear. No group is possessive: before 3.11.5, Python mismatches
those.
"""

from collections.abc import Collection
from typing import NamedTuple

from backstory_memory.text.sensitive import numbers, secrets
from backstory_memory.text.sensitive.searching import Decoded

# By the field names of `Redaction`.
_FINDERS = {
    "secrets": secrets.find_secrets,
    "card_numbers": numbers.find_cards,
    "ssns": numbers.find_ssns,
    "phone_numbers": numbers.find_phones,
}


class Finding(NamedTuple):
    start: int
    end: int
    kind: str


def find(text: str, kinds: Collection[str]) -> list[Finding]:
    """In order. Findings that overlap become one, of the first one's kind."""
    decoded = Decoded(text)
    has_number = numbers.has_long_number(decoded.text)
    found = [
        Finding(decoded.offset(start), decoded.offset(end, is_end=True), kind)
        for kind, finder in _FINDERS.items()
        if kind in kinds and (has_number or kind == "secrets")
        for start, end in finder(decoded.text)
    ]
    merged: list[Finding] = []
    for finding in sorted(found, key=lambda finding: (finding.start, -finding.end)):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(finding.end, merged[-1].end))
        else:
            merged.append(finding)
    return merged
