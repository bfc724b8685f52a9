"""Reads who the user's people and pets are, from English."""

import re
from collections.abc import Iterator
from dataclasses import replace

from backstory_memory.statements.evidence import may_be_name
from backstory_memory.statements.rules import claim_of
from backstory_memory.statements.vocabulary import PEOPLE, RELATION
from backstory_memory.storage.statements import ANY_VALUE, Statement
from backstory_memory.text.own_words import sentences

_FOR_SOMEONE = re.compile(rf"\b(?:for|with) (?:my|our) (?:\w+ )?{RELATION}\b")
_NAME = r"(?P<name>(?:Dr\.? )?[A-ZÀ-Þ][^\W\d_]+(?:[- ](?!I\b)[A-ZÀ-Þ][^\W\d_]+)?)\b"
_DESCRIBED = (
    r"(?i:(?:(?:new|little|big|older|younger|eldest|oldest|youngest|twin|baby|teenage|lovely|line"
    rf"|\w+[- ]years?[- ]old) )*(?P<relation>{RELATION}))"
)
_NAMED = [
    re.compile(expression)
    for expression in (
        rf"\b(?i:my|our) {_DESCRIBED}(?:,| is(?: now)?| is called| is named|'s name is| named"
        rf"| called| \()? ?{_NAME}",
        rf"(?:^|[,;] |and ){_NAME}(?:,| is| is now) (?:my|our) {_DESCRIBED}(?=$|[,;]| now| and)",
        rf"\b(?i:I|we)(?:'ve| have| just| also)* (?:have|got|adopted) an? {_DESCRIBED},? "
        rf"(?:called |named )?{_NAME}",
    )
]
_PARTNER = rf"(?:{_NAME}|(?i:my (?:{PEOPLE['partner']}))(?: [A-Z]\w+)?)"
_PARTED = r"(?:broke up|broken up|split up|split$|separated|(?:got |are getting |are )?divorced)"
_JUST = r"(?:just |have |finally |recently |actually )*"
_SEPARATIONS = (
    rf"{_PARTNER} and (?:I|i|me) {_JUST}{_PARTED}",
    rf"\b(?i:me and) {_PARTNER} {_JUST}{_PARTED}",
    rf"\b(?i:I)(?:'ve)? {_JUST}(?:(?:broke|broken|split) up with|divorced) {_PARTNER}",
    rf"{_PARTNER} (?:broke up with me|dumped me|left me$|and I are no longer together)",
    rf"\b(?i:I|we)(?:'m|'re)? {_JUST}(?:got divorced|getting divorced|single (?:again|now))",
)
_DEPARTURES = (
    rf"{_NAME} (?:is no longer|isn't|is not) my (?:{PEOPLE['manager']})",
    rf"{_NAME} (?:has )?(?:left the company|resigned|retired)",
)
_DEATH = rf"{_NAME},? {_JUST}(?:has )?(?:died|passed away)(?! laughing| of (?:laugh|embarr))"
# Each pattern, after the kinds of fact that it ends.
_ENDINGS = [
    *((["partner"], re.compile(expression)) for expression in _SEPARATIONS),
    *((["manager"], re.compile(expression)) for expression in _DEPARTURES),
    (list(PEOPLE), re.compile(_DEATH)),
]


def people_in(sentence: str) -> Iterator[Statement]:
    for pattern in _NAMED:
        for found in pattern.finditer(sentence):
            name, relation = found["name"], found["relation"].lower()
            kind = next(kind for kind, said in PEOPLE.items() if re.fullmatch(said, relation))
            # "My son is Kit's friend", and "my dad called Vodafone".
            is_other = re.search(
                rf"\b(?:is {name}'s|(?:my|our) \w+ called {name}\b)", sentence, re.IGNORECASE
            )
            if may_be_name(name) and not name.isupper() and not is_other:
                is_labelled = kind == "partner" and relation != kind
                yield claim_of(kind, f"{name} ({relation})" if is_labelled else name)
    for kinds, pattern in _ENDINGS:
        if ending := pattern.search(sentence):
            name = ending.groupdict().get("name") or ANY_VALUE
            if may_be_name(name):
                yield from (claim_of(kind, name, denies=True) for kind in kinds)


def people_asked_about(text: str) -> Iterator[Statement]:
    """A question such as "What should I cook for my son Kit?" takes them as given."""
    if not _FOR_SOMEONE.search(text.lower()):
        return
    for start, finish in sentences(text):
        found = re.search(r"\b(?:for|with) ((?:my|our) .*)\?$", text[start:finish])
        if found and not re.search(r"(?i)\b(?:if|suppose|imagine)\b", text[start:finish]):
            named = (claim for claim in people_in(found[1]) if not claim.denies)
            yield from (replace(claim, start=start, finish=finish) for claim in named)
