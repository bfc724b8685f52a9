"""Reads a message for the standing profile: who the user is, their people, their instructions."""

import re
from collections.abc import Iterator

from backstory_memory.statements import values
from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.assertions import assertions
from backstory_memory.statements.evidence import is_allergen, may_be_name
from backstory_memory.statements.framing import weigh
from backstory_memory.statements.rules import ADVERBS, AM, HAVE, I, RuleSet, claims_in
from backstory_memory.statements.values import Value
from backstory_memory.storage.statements import ANY_VALUE, Claim, plain
from backstory_memory.text.own_words import MASK, own_words, sentences
from backstory_memory.text.statements import MOST_CHARACTERS, instruction_start

# The words for each kind of person who is close. A user has one of each of the first two.
_PEOPLE = {
    "partner": "wife|husband|partner|spouse|girlfriend|boyfriend|fianc[eé]e?",
    "manager": "manager|boss|supervisor",
    "son": "son",
    "daughter": "daughter",
    "mother": "mother|mum|mom",
    "father": "father|dad",
    "sister": "sister",
    "brother": "brother",
    "best_friend": "best friend",
    "dog": "dog|puppy",
    "cat": "cat|kitten",
}
_RELATIONS = "|".join(_PEOPLE.values())
# In the order of a profile.
KINDS = (
    *("name", "allergy", "instruction", "diet", "avoids", "home", "job", "employer"),
    *("partner", "children", *list(_PEOPLE)[2:], "manager", "hometown"),
)
# Several of these can hold at once, so the value is part of the key.
SEVERAL = ("allergy", "avoids", *list(_PEOPLE)[2:])
_LONGEST_INSTRUCTION = 240


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


# Most messages have none of these, and are read no further.
_MAY_CLAIM = re.compile(
    r"\b(?:name|call|go by|i'?m\b|i am\b|i've been|i have been|live|resid|based|settled|moved"
    r"|relocat|emigrat|home is|grew up|born|work|job|profession|occupation|employer|joined|as an? "
    r"|being an? |quit|left|resign|retire|laid|fired|sacked|redundant|let go|allerg|eat|drink|keep"
    r"|veg|pesc|keto|paleo|halal|kosher|gluten|dairy|low|plant|carniv|flexi|co?eliac|intoleran"
    r"|i (?:run|own|teach)|kids?\b|child|twins|broke up|split|divorc|separat|died|passed"
    rf"|{_RELATIONS})"
)
_MAY_NAME_SOMEONE = re.compile(rf"\b(?:for|with) (?:my|our) (?:\w+ )?(?:{_RELATIONS})\b")
_MAY_INSTRUCT = re.compile(
    r"\b(?:always|never|ever|from (?:now|here)|forward|future|henceforth|default|rule|all times"
    r"|every|stop|quit|do not|don't|no |keep|when|answer|repl|respon|explanation|bullet|emoji|units"
    r"|markdown|jargon|again|fine|conversation|chat)"
)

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
        yield from map(Value, ("vegan", "vegetarian", "veggie", "pescatarian"))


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

# A later instruction on one of these replaces the earlier. Any other stands beside the rest.
_TOPICS = {
    topic: _pattern(expression)
    for topic, expression in {
        "bullets": r"\bbullet",
        "emoji": r"\bemoji",
        "length": r"\b(?:short|shorter|brief|concise|terse|long|longer|detailed)\b",
        "units": r"\b(?:metric|imperial)\b",
        "temperature": r"\b(?:celsius|fahrenheit)\b",
        "spelling": r"\b(?:british|american|uk|us) (?:english|spelling)",
        "language": r"\b(?:answer|reply|respond|speak|talk|write)(?: to)?(?: me| only)? in "
        r"(?:english|french|german|spanish|italian|portuguese|dutch|polish|japanese|chinese)",
    }.items()
}
_ALLOWS_AGAIN = _pattern(
    r"\byou (?:can|may) (?:use|go back to) [\w ]{1,30} (?:again|now)\b"
    r"|\b(?:bullets?(?: points)?|emojis?) (?:are|is) (?:fine|ok|okay) (?:now|again|after all)"
)
_ON_STYLE = _pattern(
    r"(?P<lasts>remember\W+)?(?:please )?(?:no|(?:don't|do not) use|avoid) (?:any )?"
    r"(?:bullets?(?: points?)?|emojis?|markdown|jargon|em[- ]dashes)"
    r"(?P<always> in your (?:answers|replies|responses))?(?:,? please)?\W{0,3}$"
)
_IN_SOME_CASES = _pattern(r"\b(?:when|whenever|if|unless|for (?!me\b)|in (?:my|emails?|code))")
_OF_THIS_PROJECT = _pattern(r"\b(?:this|our|the) (?:project|repo|repository|codebase|app)\b")


def read_profile_claims(message: str) -> list[Claim]:
    """They include the rules' facts of other kinds, such as likes, which no profile shows."""
    lowered = message[:MOST_CHARACTERS].lower().replace("’", "'")
    claims: list[Claim] = []
    for said in assertions(message) if _MAY_CLAIM.search(lowered) else ():
        if not _MAY_CLAIM.search(said.text.lower()):
            continue
        found = [*claims_in(said), *_people(said.text)]
        for kind, value, denies in _RULES.read(said.text):
            found.append(claim_of(kind, value.text)._replace(denies=denies, unsure=value.unsure))
        claims += [claim._replace(start=said.start, finish=said.finish) for claim in found]
    if "?" in lowered and _MAY_NAME_SOMEONE.search(lowered):
        claims += _people_asked_about(message[:MOST_CHARACTERS])
    if _MAY_INSTRUCT.search(lowered):
        claims += _instructions(message[:MOST_CHARACTERS])
    return weigh(message, list(dict.fromkeys(claims)))


def claim_of(kind: str, value: str) -> Claim:
    key = f"{kind}:{plain(value)}" if kind in SEVERAL else kind
    return Claim("preference" if kind in ("diet", "avoids", "instruction") else "fact", key, value)


def _people(sentence: str) -> Iterator[Claim]:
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
                yield from (claim_of(kind, name)._replace(denies=True) for kind in kinds)


def _people_asked_about(message: str) -> Iterator[Claim]:
    """ "What should I cook for my son Kit?" takes it as given."""
    text = own_words(message)
    for start, finish in sentences(text):
        found = re.search(r"\b(?:for|with) ((?:my|our) .*)\?$", text[start:finish])
        if found and not re.search(r"(?i)\b(?:if|suppose|imagine)\b", text[start:finish]):
            for claim in _people(found[1]):
                yield from [] if claim.denies else [claim._replace(start=start, finish=finish)]


def _instructions(message: str) -> Iterator[Claim]:
    text = own_words(message)
    for start, finish in sentences(text):
        sentence = text[start:finish]
        if len(sentence) > 2 * _LONGEST_INSTRUCTION or not _MAY_INSTRUCT.search(sentence.lower()):
            continue
        allows = _ALLOWS_AGAIN.search(sentence)
        begins = allows.start() if allows else instruction_start(sentence)
        # Beside a task, "No emojis" is about that task.
        if begins is None and (style := _ON_STYLE.match(sentence)):
            begins = 0 if style["lasts"] or style["always"] or sentence == text.strip() else None
        if begins is None or sentence[begins:].startswith(MASK):
            continue
        # The instruction's own quotations are part of it: never say "as an AI".
        said = " ".join(message[start + begins : finish].split())
        said = re.sub(r"(?i)^(?:(?:and|but|also|oh|ok|okay|so|btw|by the way)\W+)+", "", said)
        topics = [topic for topic, pattern in _TOPICS.items() if pattern.search(said)]
        if len(said) > _LONGEST_INSTRUCTION or (allows and not topics) or _is_a_name(said):
            continue
        if not topics or _IN_SOME_CASES.search(said):
            topics = [
                "_".join(re.findall(r"\w+", said.casefold())).encode()[:80].decode(errors="ignore")
            ]
        fact_type = "project" if _OF_THIS_PROJECT.search(sentence) else "preference"
        for topic in topics:
            yield Claim(fact_type, f"instruction:{topic}", said, False, start, finish)


def _is_a_name(instruction: str) -> bool:
    """It would go on saying so after the name has changed."""
    return (
        re.fullmatch(r"(?i)(?:[\w,]+ ){0,4}(?<!not )(?<!never )call me [\w. ]+\W*", instruction)
        is not None
    )
