"""Reads a fact's value from the words that follow a rule's lead, if they are evidence of one."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.evidence import is_allergen, is_place, is_product, may_be_name
from backstory_memory.storage.statements import ANY_VALUE, OR
from backstory_memory.text.lexicon import caseless

_MOST_WORDS = 5


class Value(NamedTuple):
    text: str
    unsure: bool = False


Reader = Callable[[str], Iterator[Value]]


_END = caseless(rf"[,;:()—–!?§]| - |\.(?!\w)(?<!St\.)|\s{words.BOUNDARY}\b|\s[^\w\s&]|$")
_NEXT_ITEM = caseless(r"(?:,? (?:and|or|&) |, )(?=\w)")
_NO_ITEM = caseless(
    rf"(?:{words.BOUNDARY}|{words.NOT_A_TASTE}|my|we|he|she|they|not|no|especially|can|could|do"
    r"|don't|is|am|have|would|will|hate|love|like|live|work|always|never|just|any|carry|get)\b"
    r"|.*\b(?:is|are|was|were|makes?|'s)\b"
)
_NAME = r"(?:(?:Dr|Mr|Mrs|Ms|Mx|Prof)\.? )?[^\W\d][\w'-]*(?: (?!I\b|AND\b)[A-ZÀ-Þ][\w'-]*){0,2}"
# A name ends its clause. "Call me Monday at nine" and "call me crazy, but" go on otherwise.
_AFTER_NAME = caseless(
    r"[\"']?(?:$|[;:(—–!]|,(?! but\b)| - | [^\w\s]| (?:and|from now|please|instead|for short|now"
    r"|these days|btw|by the way|lol|though|not|going forward|in future|thanks)\b)"
)
_JOB = caseless(rf"(?!.*\b{words.NOT_A_JOB}\b)(?:[\w/-]+ ){{0,3}}(?:\w+-)?{words.OCCUPATION}$")
_DWELLING = caseless(
    r"\b(?:house|flat|apartment|village|town|suburb|neighbou?rhood|rent|landlord|boxes|unpack\w*"
    r"|with my (?:wife|husband|partner|family|kids|parents|girlfriend|boyfriend))\b"
)
_COMPUTING = caseless(
    r"\b(?:regions?|servers?|clusters?|data ?cent(?:er|re)s?|frameworks?|databases?|vpn|latency"
    r"|time ?zone|fonts?|themes?|backend|hosting|versions?|macos|aws|azure|deploy\w*|board game"
    r"|monopoly)\b"
)
_LONG_AGO = caseless(
    r"\b(?:when I was|as a (?:kid|child|teen\w*|student)|in (?:19\d\d|20[01]\d)|years ago|back then"
    r"|for (?:a (?:year|while|semester|summer)|uni\w*|college)|(?:and|but) (?:then|later))\b"
)
_CHILDREN = re.compile(
    r"(?:(?:an?|one|two|three|four|five|six|seven|\d) (?:\w+ )?(?:kids?|child(?:ren)?)|twins)"
    r"(?=$|[,;:(]| \(| (?:and|now|so|aged|under|at home|who|named))"
)
_INTOLERANCE = re.compile(r"(?:an? )?(?:(lactose|gluten|dairy|fructose)[- ]intoleran|co?eliac)")
_CLINICAL = caseless(r"\b(?:epi-?pen|anaphyla\w+|antihistamines?|diagnosed|allergist|swells?)\b")


def starts(either: str, text: str) -> bool:
    return re.match(rf"{either}\b(?!-)", text, re.IGNORECASE) is not None


def whichever(_rest: str) -> Iterator[Value]:
    yield Value(ANY_VALUE)


def phrase(rest: str) -> Iterator[Value]:
    if text := _phrase(rest):
        yield Value(text)


def items(rest: str) -> Iterator[Value]:
    """Each of "tea, jazz and long walks"."""
    rest = re.sub(r"^(?:both|all) (?!of)", "", rest)
    while (item := _phrase(rest)) and not starts(words.NOT_A_TASTE, item):
        yield Value(item.removeprefix("to "))
        joint = _NEXT_ITEM.match(rest, len(item))
        rest = rest[joint.end() :] if joint else ""
        is_aside = joint and joint[0] == ", " and not re.search(r"\b(?:and|or)\b", rest)
        if is_aside or _NO_ITEM.match(rest):
            return


def proper_items(rest: str) -> Iterator[Value]:
    return (item for item in items(rest) if not item.text.islower())


def allergens(rest: str) -> Iterator[Value]:
    """People are "allergic" to meetings too. One real allergen vouches for the rest of its list."""
    found = list(items(re.sub(r" allergy\b.*", "", rest)))
    if _CLINICAL.search(rest) or (found and is_allergen(found[0].text)):
        yield from found[:1]
        yield from (item for item in found[1:] if is_allergen(item.text) or " " not in item.text)
    else:
        yield from (item for item in found if is_allergen(item.text))


def place(rest: str) -> Iterator[Value]:
    text, is_called_one = _place(rest)
    if text and (is_called_one or is_place(text)):
        yield Value(text)


def home(rest: str) -> Iterator[Value]:
    """After "I live in", a name that the gazetteer lacks may be a village, or an app."""
    text, _ = _place(rest)
    if known := list(place(rest)):
        yield from known
    elif _is_proper(text) and not starts(words.NOT_A_PLACE, text):
        yield Value(text, unsure=not (_DWELLING.search(rest) or _is_news(rest, text)))


def destination(rest: str) -> Iterator[Value]:
    """Of "from Leeds to Porto". People move to editors, banks and clouds too."""
    move = re.match(r"(?:from ([\w .-]{1,30}?) )?to (.*)", rest, re.IGNORECASE)
    if not move:
        return
    source = re.search(r"\bfrom ([\w.-]+)", rest)
    if _COMPUTING.search(rest) or (source and is_product(source[1])):
        return
    text, is_called_one = _place(move[2])
    is_dwelling = _DWELLING.search(rest) or (source and is_place(source[1]))
    if text and (is_called_one or is_place(text) or (is_dwelling and _is_proper(text))):
        yield Value(text, unsure=_LONG_AGO.search(rest) is not None)


def name(rest: str) -> Iterator[Value]:
    rest = rest.lstrip("\"'")
    found = re.match(_NAME, rest)
    if found and may_be_name(found[0]) and _AFTER_NAME.match(rest, found.end()):
        text = found[0].rstrip("'")
        is_adjective = text.islower() and re.search(r"\w{3}(?:ing|ed|ish|ic|ous|ful|al)$", text)
        if not (is_adjective or text.endswith("'s")):
            # "Call me Grandpa, I went to bed at nine" explains a joke.
            goes_on = re.match(
                r", (?!please|not|thanks|and|I'?m|I live|I work|I am)", rest[found.end() :]
            )
            yield Value(text, unsure=text.islower() or bool(goes_on))


def proper_name(rest: str) -> Iterator[Value]:
    return (found for found in name(rest) if not found.unsure and not is_product(found.text))


def bare_name(rest: str) -> Iterator[Value]:
    """After "I'm", only a capital and a pause suggest that a word is a name."""
    for text, _ in name(rest):
        is_adjective = re.search(r"\w{3}(?:ing|ed|ish|ese)$", text)
        if text.istitle() and not is_adjective:
            yield Value(text, unsure=True)


def role(rest: str) -> Iterator[Value]:
    if text := _phrase(re.sub(r"^(?:an?|the) ", "", rest)):
        yield Value(re.sub(r" (?:in|living|based|working|here)\b.*", "", text))


def work(rest: str) -> Iterator[Value]:
    """After "I work as": an occupation that is not on the list may be "a team", or "a buffer"."""
    for text, _ in role(rest):
        if not re.search(r"\b(?:team|pair|unit|group|buffer|bridge|rule|way|result|break)\b", text):
            yield Value(text, unsure=not _JOB.match(text))


def occupation(rest: str) -> Iterator[Value]:
    for text, _ in role(rest):
        if _JOB.match(text) and not re.search(rf"{re.escape(text)} in (?:training|disguise)", rest):
            is_pastime = re.search(rf"\b{words.PASTIME}$", text) and " at " not in _clause(rest)
            # "A surgeon with a spreadsheet", or a user story's "as a doctor, I want".
            is_figure = re.search(
                rf"{re.escape(text)}(?: with (?![\w ]*(?:years?|experience))| after |, I want)",
                rest,
            )
            yield Value(text, unsure=bool(is_pastime or is_figure) and not _is_news(rest, text))


def employer(rest: str) -> Iterator[Value]:
    text = re.sub(r" (?:in|to) .*", "", _phrase(rest))
    is_proper = text.removeprefix("the ")[:1].isupper() and not starts(words.CALENDAR, text)
    if is_proper and not re.search(
        r"\b(?:speed|pace|o'clock|hours|time|table|wi-?fi)\b", _clause(rest)
    ):
        yield Value(text)


def left(rest: str) -> Iterator[Value]:
    """An employer that was left for good, and not for the evening."""
    if not re.search(
        r"\b(?:(?:at|around|by|before) \d|early|late|on (?:\w+days|weekends))", _clause(rest)
    ):
        text = re.sub(r" in .*", "", _phrase(rest))
        if text.removeprefix("the ")[:1].isupper() or re.fullmatch(r"\w{3,}(?<!ing)", text):
            yield Value(text)


def diet(rest: str) -> Iterator[Value]:
    found = re.match(rf"(?:an? )?(?:strict |lifelong )?({words.DIET})\b(?!-)", rest, re.IGNORECASE)
    # "A vegan baker" and "vegan curious" are something else.
    if found and re.match(
        rf"$|\W\W| diet| \w+ly\b|,| {words.BOUNDARY}\b| in\b", rest[found.end() :]
    ):
        yield Value(found[1])


def foods(rest: str) -> Iterator[Value]:
    if not re.search(r"\b(?:today|tonight|this week|after|before|often|much|on \w+days)\b", rest):
        yield from (item for item in items(rest) if is_allergen(item.text))


def intolerance(rest: str) -> Iterator[Value]:
    if found := _INTOLERANCE.match(rest):
        yield Value(found[1] or "gluten")


def eaten_again(rest: str) -> Iterator[Value]:
    if re.match(r"[\w ]+ (?:again|now)\b", rest):
        yield from items(rest)


def meatless_diets(rest: str) -> Iterator[Value]:
    if re.match(r"meat (?:again|now)", rest):
        yield Value(OR.join(("vegan", "vegetarian", "veggie", "pescatarian")))


def children(rest: str) -> Iterator[Value]:
    if found := _CHILDREN.match(rest):
        yield Value(found[0])


def spouse(rest: str) -> Iterator[Value]:
    return (Value(f"{found.text} (spouse)") for found in proper_name(rest))


def _phrase(rest: str) -> str:
    end = _END.search(rest)
    text = rest[: end.start()].strip("\"' ") if end else ""
    return text if len(text.split()) <= _MOST_WORDS else ""


def _is_news(rest: str, value: str) -> bool:
    return re.search(rf"{re.escape(value)} now\b", rest) is not None


def _clause(rest: str) -> str:
    return re.split(r"[,;]| (?:and|but|so|for (?:a|my|work)) ", rest, maxsplit=1)[0]


def _place(rest: str) -> tuple[str, bool]:
    """The name, and whether the sentence itself calls it a place: "a village called Eyam"."""
    named = re.match(r"an? [\w -]{0,30}? (?:in|near|outside(?: of)?|called) (?=[A-Z])", rest)
    text = re.sub(r" (?:in|to) .*", "", _phrase(rest[named.end() :] if named else rest))
    after = re.match(rf"{re.escape(text)}, ([A-Z][\w ]*?)(?:$|,| [a-z])", rest)
    is_called_one = (named and _DWELLING.search(named[0])) or (after and is_place(after[1]))
    return text, bool(is_called_one) and _is_proper(text)


def _is_proper(text: str) -> bool:
    """Each word has a capital, as a place's name would, and it is no product or date."""
    has_capitals = all(word[0].isupper() for word in text.split() if len(word) > 3)
    is_other = is_product(text) or starts(words.CALENDAR, text) or text.isupper()
    return text[:1].isupper() and has_capitals and not is_other
