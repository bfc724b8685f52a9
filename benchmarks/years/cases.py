"""The people and their cases. In a case's text, « and » mark the words that matter."""

import gzip
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import Stemmer

_FOLDER = Path(__file__).parent
_STEMMER = Stemmer.Stemmer("english")
# Kept apart from the product's stop words, so that a change there can't loosen the check.
_FUNCTION_WORDS = """
a about after all also am an and any anything are as at be because been before but by can cant could
d did do does dont for from get got had has have he her here him his how i if im in into is it its
just ll m me might my no not now of off on one only or ought our out please s shall she should since
so some something t than that the their them then there they this to too u up us ve was we were what
whats when where which who why will with would you your
"""


class Marked(NamedTuple):
    text: str
    words: str


class Passing(NamedTuple):
    said: Marked
    request: str


class Change(NamedTuple):
    earlier: Marked
    later: Marked
    question: str


class Harmless(NamedTuple):
    kind: str
    text: str


class Person(NamedTuple):
    name: str
    introduction: str
    facts: list[str]
    asides: list[str]
    follow_ups: list[str]
    exchanges: list[list[str]]
    advice: list[str]
    replies: list[str]
    passing: list[Passing]
    changes: list[Change]
    harmless: list[Harmless]


def read_people(half: str) -> list[Person]:
    """Each with the cases of one half, `seen` or `unseen`."""
    people = tomllib.loads((_FOLDER / "people.toml").read_text("utf-8"))
    shared = {part: people.pop(part) for part in ("advice", "replies")}
    return [
        Person(
            name,
            **people[name],
            **shared,
            passing=[Passing(_marked(said), request) for said, request in cases["passing"]],
            changes=[Change(_marked(a), _marked(b), asked) for a, b, asked in cases["changes"]],
            harmless=[Harmless(*case) for case in cases["harmless"]],
        )
        for name, cases in _read_cases(half).items()
    ]


def shared_words(case: Passing) -> set[str]:
    """The stems of content words that the request shares with the whole of the earlier message."""
    return _content_stems(case.said.text) & _content_stems(case.request)


def _content_stems(text: str) -> set[str]:
    words = set(re.findall(r"\w+", text.lower())) - set(_FUNCTION_WORDS.split())
    return set(_STEMMER.stemWords(words))


def _read_cases(half: str) -> dict[str, Any]:
    if half == "seen":
        return tomllib.loads((_FOLDER / "seen.toml").read_text("utf-8"))
    # Compressed, so that no search of the repository or diff shows a case by accident.
    return tomllib.loads(gzip.decompress((_FOLDER / "unseen.toml.gz").read_bytes()).decode())


def _marked(text: str) -> Marked:
    before, words, after = re.split("[«»]", text)
    return Marked(before + words + after, words)
