"""Reads who the user's people are, what they avoid and what they live on, from English."""

import re
from collections.abc import Iterator
from dataclasses import replace

from backstory_memory.statements import values
from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.evidence import is_allergen, may_be_name
from backstory_memory.statements.rules import ADVERBS, AM, HAVE, I, RuleSet, claim_of
from backstory_memory.statements.values import Value
from backstory_memory.storage.statements import ANY_VALUE, OR, Statement
from backstory_memory.text.own_words import own_words, sentences

_PEOPLE = words.PEOPLE
_RELATIONS = "|".join(_PEOPLE.values())


_MAY_NAME_SOMEONE = re.compile(rf"\b(?:for|with) (?:my|our) (?:\w+ )?(?:{_RELATIONS})\b")
_NAME = r"(?P<name>(?:Dr\.? )?[A-ZÀ-Þ][^\W\d_]+(?:[- ](?!I\b)[A-ZÀ-Þ][^\W\d_]+)?)\b"
_RELATION = (
    r"(?i:(?:(?:new|little|big|older|younger|eldest|oldest|youngest|twin|baby|teenage|lovely|line"
    rf"|\w+[- ]years?[- ]old) )*(?P<relation>{_RELATIONS}))"
)
_NAMED = [
    re.compile(expression)
    for expression in (
        rf"\b(?i:my|our) {_RELATION}(?:,| is(?: now)?| is called| is named|'s name is| named"
        rf"| called| \()? ?{_NAME}",
        rf"(?:^|[,;] |and ){_NAME}(?:,| is| is now) (?:my|our) {_RELATION}(?=$|[,;]| now| and)",
        rf"\b(?i:I|we)(?:'ve| have| just| also)* (?:have|got|adopted) an? {_RELATION},? "
        rf"(?:called |named )?{_NAME}",
    )
]
_PARTNER = rf"(?:{_NAME}|(?i:my (?:{_PEOPLE['partner']}))(?: [A-Z]\w+)?)"
_PARTED = r"(?:broke up|broken up|split up|split$|separated|(?:got |are getting |are )?divorced)"
_JUST = r"(?:just |have |finally |recently |actually )*"
_ENDINGS = [
    (kinds, re.compile(expression))
    for kinds, expression in (
        (["partner"], rf"{_PARTNER} and (?:I|i|me) {_JUST}{_PARTED}"),
        (["partner"], rf"\b(?i:me and) {_PARTNER} {_JUST}{_PARTED}"),
        (
            ["partner"],
            rf"\b(?i:I)(?:'ve)? {_JUST}(?:(?:broke|broken|split) up with|divorced) {_PARTNER}",
        ),
        (
            ["partner"],
            rf"{_PARTNER} (?:broke up with me|dumped me|left me$|and I are no longer together)",
        ),
        (
            ["partner"],
            rf"\b(?i:I|we)(?:'m|'re)? {_JUST}(?:got divorced|getting divorced"
            r"|single (?:again|now))",
        ),
        (["manager"], rf"{_NAME} (?:is no longer|isn't|is not) my (?:{_PEOPLE['manager']})"),
        (["manager"], rf"{_NAME} (?:has )?(?:left the company|resigned|retired)"),
        (
            list(_PEOPLE),
            rf"{_NAME},? {_JUST}(?:has )?(?:died|passed away)(?! laughing| of (?:laugh|embarr))",
        ),
    )
]
_COUNT = r"(?:an?|one|two|three|four|five|six|seven|\d)"


def _children(rest: str) -> Iterator[Value]:
    count = rf"(?:{_COUNT} (?:\w+ )?(?:kids?|child(?:ren)?)|twins)"
    if found := re.match(
        rf"{count}(?=$|[,;:(]| \(| (?:and|now|so|aged|under|at home|who|named))", rest
    ):
        yield Value(found[0])


def _spouse(rest: str) -> Iterator[Value]:
    yield from (Value(f"{name} (spouse)") for name, _ in values.proper_name(rest))


def _foods(rest: str) -> Iterator[Value]:
    if not re.search(r"\b(?:today|tonight|this week|after|before|often|much|on \w+days)\b", rest):
        yield from (item for item in values.items(rest) if is_allergen(item.text))


def _intolerance(rest: str) -> Iterator[Value]:
    if found := re.match(
        r"(?:an? )?(?:(lactose|gluten|dairy|fructose)[- ]intoleran|co?eliac)", rest
    ):
        yield Value(found[1] or "gluten")


def _meat_again(rest: str) -> Iterator[Value]:
    if re.match(r"meat (?:again|now)", rest):
        yield Value(OR.join(("vegan", "vegetarian", "veggie", "pescatarian")))


def _eaten_again(rest: str) -> Iterator[Value]:
    if re.match(r"[\w ]+ (?:again|now)\b", rest):
        yield from values.items(rest)


def _livelihood(rest: str) -> Iterator[Value]:
    """Each can be a sideline, so it replaces no job that was stated outright."""
    if found := re.match(
        rf"(?:run|own) (?:an?|my own) (?:[\w-]+ ){{0,2}}{words.WORKPLACE}\b(?! \w+ing)"
        r"|teach (?!my|me|you|it|him|her|them)(?:[\w-]+ ){1,3}at an? (?:[\w-]+ )?"
        r"(?:school|college|university)"
        rf"|work (?:at|in|for) an? (?:[\w-]+ ){{0,2}}{words.WORKPLACE}\b(?! (?:today|sometimes|on"
        r"|when))",
        rest,
    ):
        yield Value(f"I {found[0]}", unsure=True)


_EATS = rf"{HAVE}(?:eat|started eating|can eat|drink) |{AM}eating "
_RULES = RuleSet(
    [
        (
            "children",
            rf"(?:I|we)(?:'ve| have)? {ADVERBS}(?:have|got) |{AM}an? \w+ (?:of|to) ",
            _children,
        ),
        ("avoids", rf"{I}(?:don'?t|do not|can'?t|cannot|never) {ADVERBS}(?:eat|drink) ", _foods),
        ("avoids", rf"{AM}|{HAVE}(?:have |got )?", _intolerance),
        ("-avoids", _EATS, _eaten_again),
        ("-diet", _EATS, _meat_again),
        ("partner", rf"{AM}married to ", _spouse),
        ("job", I, _livelihood),
    ]
)


def people_and_habits(sentence: str) -> Iterator[Statement]:
    yield from _people(sentence)
    for kind, value, denies in _RULES.read(sentence):
        yield claim_of(kind, value.text, denies, value.unsure)


def _people(sentence: str) -> Iterator[Statement]:
    for pattern in _NAMED:
        for found in pattern.finditer(sentence):
            name, relation = found["name"], found["relation"].lower()
            kind = next(kind for kind, said in _PEOPLE.items() if re.fullmatch(said, relation))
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


def people_asked_about(message: str) -> Iterator[Statement]:
    """ "What should I cook for my son Kit?" takes it as given."""
    text = own_words(message) if _MAY_NAME_SOMEONE.search(message.lower()) else ""
    for start, finish in sentences(text):
        found = re.search(r"\b(?:for|with) ((?:my|our) .*)\?$", text[start:finish])
        if found and not re.search(r"(?i)\b(?:if|suppose|imagine)\b", text[start:finish]):
            for claim in _people(found[1]):
                yield from [] if claim.denies else [replace(claim, start=start, finish=finish)]
