"""Statements, and the history of values that follows from them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

TYPES = ("preference", "fact", "project", "context")
_TYPES_OF_ONE_AGENT = ("project", "context")
_ARTICLE = re.compile(r"\A(?:a|an|the) (?=\w{3})")

# The value of a denial that ends whichever value holds: "I quit my job".
ANY_VALUE = "*"

Origin = Literal["rule", "model", "api"]


class Slot(NamedTuple):
    """What has one current value."""

    type: str
    agent: str
    key: str

    @classmethod
    def of(cls, fact_type: str, agent: str, key: str) -> "Slot":
        return cls(fact_type, agent if fact_type in _TYPES_OF_ONE_AGENT else "", key)

    @property
    def digest(self) -> bytes:
        """What a deleted fact is known by, since a key can hold the value."""
        return hashlib.blake2b(json.dumps(self).encode(), digest_size=16).digest()


class Claim(NamedTuple):
    """What some characters of a text say."""

    type: str
    key: str
    value: str
    denies: bool = False
    start: int = 0
    finish: int = 0
    # It may be meant otherwise, so it fills a gap but never replaces a value.
    unsure: bool = False


@dataclass(frozen=True, slots=True)
class Statement:
    agent: str
    claim: Claim
    origin: Origin
    stated_at: datetime
    message_seq: int | None = None
    pinned: bool = False
    access_count: int = 0

    @property
    def slot(self) -> Slot:
        return Slot.of(self.claim.type, self.agent, self.claim.key)


class Said(NamedTuple):
    number: int
    value: str
    denies: bool
    stated_at: datetime
    unsure: bool


@dataclass(slots=True)
class Run:
    """Consecutive statements of one value."""

    value: str
    numbers: list[int]
    valid_until: datetime | None = None


def plain(value: str) -> str:
    """Values that differ only in case, spacing, an article or a full stop are the same."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return _ARTICLE.sub("", folded.rstrip(".!") or folded)


def runs(statements: Iterable[Said]) -> list[Run]:
    """The history of one slot, from its statements in the order of their dates."""
    history: list[Run] = []
    for said in statements:
        value = plain(said.value)
        current = history[-1] if history and history[-1].valid_until is None else None
        if said.denies:
            # "I quit Siemens" ends "Siemens Energy" too.
            if current and (value == ANY_VALUE or f"{current.value} ".startswith(f"{value} ")):
                current.valid_until = said.stated_at
        elif current and current.value == value:
            current.numbers.append(said.number)
        elif not (current and said.unsure):
            if current:
                current.valid_until = said.stated_at
            history.append(Run(value, [said.number]))
    return history
