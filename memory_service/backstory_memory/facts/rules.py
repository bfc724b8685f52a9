"""Reads plain English statements about oneself, with no model. When in doubt it reads nothing."""

import re
from collections.abc import Callable, Iterator

from backstory_memory.facts import vocabulary as words
from backstory_memory.facts.assertions import assertions
from backstory_memory.storage.statements import Claim, plain

_MOST_WORDS = 5
_LONGEST_VALUE_BYTES = 100


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


# A statement starts a clause. After the first, its "I" can be left out.
_CLAUSE = _pattern(
    r"^\W*|[,;:(—–]\s*| - |\b(?:and|but|so|because|since|as|though|although|also|now|btw|fyi"
    r"|honestly|actually|well|omg|oh|ugh|man|yeah|yes|hi|hey|hello|ok|okay|tbh|lol|please|just"
    r"|these days|nowadays|(?:remember|note|know|mind|forget)(?: that)?)\s+"
)
_ADVERBS = (
    r"(?:(?:really|absolutely|actually|also|just|still|currently|now|totally|truly|genuinely|do"
    r"|finally|recently|officially|always|kind of|kinda|quite|seriously|honestly|simply|very"
    r"|severely|mildly|highly|deathly|slightly|badly|extremely|strictly|fully|mostly|so) )*"
)
_I = rf"I {_ADVERBS}"
_AM = rf"(?:I'?m|I {_ADVERBS}am|I(?:'ve| have) {_ADVERBS}been) {_ADVERBS}"
_HAVE = rf"(?:I(?:'ve| have)?) {_ADVERBS}"
_NOT = rf"{_I}(?:don'?t|do not|no longer) {_ADVERBS}"
_AM_NOT = rf"{_AM}(?:not|no longer) {_ADVERBS}"
_END = _pattern(rf"[,;:()—–!?§]| - |\.(?!\w)(?<!St\.)|\s{words.BOUNDARY}\b|\s[^\w\s&]|$")
_NEXT_ITEM = _pattern(r"(?:,? (?:and|or|&) |, )(?=\w)")
_NO_ITEM = _pattern(
    rf"(?:{words.BOUNDARY}|{words.NOT_A_TASTE}|my|we|he|she|they|not|no|especially|can|could|do"
    r"|don't|is|am|have|would|will|hate|love|like|live|work|always|never|just|any|carry|get)\b"
    r"|.*\b(?:is|are|was|were|makes?|'s)\b"
)
_NAME = re.compile(r"(?:(?:Dr|Mr|Mrs|Ms|Prof)\.? )?[^\W\d][\w'-]*(?: (?!I\b)[A-ZÀ-Þ][\w'-]*){0,2}")
_JOB = _pattern(rf"(?!.*\b{words.NOT_A_JOB}\b)(?:[\w/-]+ ){{0,3}}(?:\w+-)?{words.OCCUPATION}$")

Values = Callable[[str], Iterator[str]]


def _phrase(rest: str) -> Iterator[str]:
    end = _END.search(rest)
    if end and 0 < len((value := rest[: end.start()].strip("\"' ")).split()) <= _MOST_WORDS:
        yield value


def _items(rest: str) -> Iterator[str]:
    """Each of "tea, jazz and long walks"."""
    rest = re.sub(r"^(?:both|all) (?!of)", "", rest)
    while (item := next(_phrase(rest), "")) and not _starts(words.NOT_A_TASTE, item):
        yield item.removeprefix("to ")
        joint = _NEXT_ITEM.match(rest, len(item))
        rest = rest[joint.end() :] if joint else ""
        is_aside = joint and joint[0] == ", " and not re.search(r"\b(?:and|or)\b", rest)
        if is_aside or _NO_ITEM.match(rest):
            return


def _place(rest: str) -> Iterator[str]:
    if named := re.match(r"an? [\w -]{0,30}? (?:in|near|outside(?: of)?|called) (?=[A-Z])", rest):
        rest = rest[named.end() :]
    for value in _phrase(rest):
        place = re.sub(r" (?:in|to) .*", "", value)
        if not _starts(words.NOT_A_PLACE, place) and not re.match(r"the [a-z]", place):
            yield place


def _proper_place(rest: str) -> Iterator[str]:
    yield from (place for place in _place(rest) if not place.islower())


def _name(rest: str) -> Iterator[str]:
    name = _NAME.match(rest.lstrip("\"'"))
    if name and not _starts(words.NOT_A_NAME, name[0]) and not name[0].endswith("'s"):
        yield name[0].rstrip("'")


def _bare_name(rest: str) -> Iterator[str]:
    """After "I'm", only a capital and a pause show that a word is a name."""
    for name in _name(rest):
        is_adjective = re.search(r"(?:ing|ed|ish|ese)$", name) and len(name) > 5
        if name.istitle() and name in _phrase(rest) and not is_adjective:
            yield name


def _role(rest: str) -> Iterator[str]:
    for value in _phrase(re.sub(r"^(?:an?|the) ", "", rest)):
        yield re.sub(r" (?:in|living|based|working|here)\b.*", "", value)


def _occupation(rest: str) -> Iterator[str]:
    yield from (role for role in _role(rest) if _JOB.match(role))


def _diet(rest: str) -> Iterator[str]:
    diet = re.match(rf"(?:an? )?(?:strict |lifelong )?({words.DIET})\b(?!-)", rest, re.IGNORECASE)
    if diet:
        yield diet[1]


def _proper_items(rest: str) -> Iterator[str]:
    yield from (item for item in _items(rest) if not item.islower())


def _starts(either: str, text: str) -> bool:
    return re.match(rf"{either}\b(?!-)", text, re.IGNORECASE) is not None


_LIKE = r"(?:like|love|enjoy|adore|prefer)"
_FAN = r"(?:(?:really |much of )?an? (?:\w+ )?fan of|into|fond of|keen on|crazy about)"
_LIVE = r"(?:live|reside) (?:in|near) "
_MOVED = r"(?:moved|relocated|emigrated)(?: back| here| over)?(?: from [\w -]{1,30}?)? to "
# The kind of fact, with "-" for its denial; the words that lead to its value; the value's reader.
_RULES: list[tuple[str, str, Values]] = [
    ("name", r"(?:my|the) (?:first |full )?name(?:'s| is) (?:actually )?", _name),
    ("name", r"(?:you can |you may |(?:my )?(?:friends|people|everyone) )?calls? me ", _name),
    ("name", rf"{_I}go by |{_AM}called |{_I}prefer to be called ", _name),
    ("name", r"I'?m |I am ", _bare_name),
    ("home", rf"{_I}{_LIVE}|we {_ADVERBS}{_LIVE}|{_HAVE}settled in ", _place),
    ("home", rf"{_AM}(?:living|based|located|settled) (?:in|out of|near) ", _place),
    ("home", r"I(?:'ve| have) lived in (?=[\w ]+ (?:for|since|all)\b)", _place),
    ("home", rf"{_HAVE}{_MOVED}|(?:my )?home is (?:now )?(?:in )?", _proper_place),
    ("home", rf"we(?:'ve| have)? {_ADVERBS}moved house to ", _proper_place),
    ("home", rf"{_AM}[\w ,-]{{1,40}}? (?:living|based) in ", _proper_place),
    ("-home", rf"{_NOT}{_LIVE}|{_HAVE}(?:left|moved (?:out of|away from)) ", _place),
    ("hometown", rf"{_AM}(?:originally )?from |{_I}(?:grew up|was born) in ", _proper_place),
    (
        "job",
        rf"(?:{_I}work|{_AM}(?:working|employed))(?: [\w -]{{1,30}}?)? as (?=an? |the )",
        _role,
    ),
    ("job", r"my (?:job title|profession|occupation) is ", _role),
    ("job", rf"{_HAVE}(?:got|started|took|landed) a (?:new )?(?:job|role) as ", _role),
    ("job", rf"{_AM}(?=an? [\w -]{{1,30}} by (?:trade|profession))", _role),
    ("job", rf"{_AM}(?:\w+, )?(?=an? |the )|my (?:day )?job (?:is|as) ", _occupation),
    ("job", r"(?:as|being) (?=an? [\w -]+,? I\b)", _occupation),
    ("-job", rf"{_AM_NOT}(?=an? )|{_NOT}work as |{_HAVE}quit my job as ", _occupation),
    ("employer", rf"(?:{_I}work|{_AM}working)(?: as [\w -]{{1,40}}?)? (?:at|for) ", _proper_place),
    ("likes", rf"{_I}{_LIKE} |{_AM}(?:{_FAN}|obsessed with|passionate about) ", _items),
    ("likes", r"I(?:'ve| have) always (?:loved|liked|enjoyed) |I can'?t get enough of ", _items),
    ("likes", r"my favou?rite [\w ]{1,20}? (?:is|are) ", _items),
    ("dislikes", rf"{_I}(?:hate|dislike|detest|despise|loathe) |{_AM_NOT}{_FAN} ", _items),
    ("dislikes", rf"{_I}(?:can'?t|cannot) (?:stand|bear) |I(?:'ve| have) always hated ", _items),
    ("dislikes", rf"{_I}(?:don'?t|do not) {_ADVERBS}(?:{_LIKE}|care for) (?!.* any ?more)", _items),
    ("-likes", rf"{_NOT}{_LIKE} ", _items),
    ("-dislikes", rf"{_NOT}(?:hate|dislike|mind) ", _items),
    (
        "allergy",
        rf"{_AM}allergic to |{_HAVE}(?:got )?(?:an? )?(?:\w+ )?allerg(?:y|ies) to ",
        _items,
    ),
    ("-allergy", rf"{_AM_NOT}allergic to ", _items),
    ("diet", rf"{_AM}(?:on )?|{_HAVE}(?:went|gone|become|became|follow|eat|keep|only eat) ", _diet),
    ("-diet", rf"{_AM_NOT}|{_HAVE}stopped being ", _diet),
    ("uses", rf"we {_ADVERBS}use |we(?:'re| are) {_ADVERBS}using ", _proper_items),
    ("-uses", r"we (?:no longer use|don'?t use|stopped using) ", _proper_items),
]
_COMPILED = [(kind, _pattern(lead), read) for kind, lead, read in _RULES]
_NAMED_ALLERGY = _pattern(
    rf"{_HAVE}(?:got )?an? (?:(?:severe|mild|serious|bad|nasty|slight) )?([\w -]{{2,25}}) allergy\b"
)
_FIGURATIVE_ALLERGY = _pattern(r"mondays?|mornings?|meetings?|work|drama|small talk|\w+ing\b")
_TYPES = {"likes": "preference", "dislikes": "preference", "diet": "preference", "uses": "project"}
# Several of these can hold at once, so the value is part of the key.
SEVERAL = ("likes", "dislikes", "allergy", "uses")
KINDS = frozenset(kind.lstrip("-") for kind, _, _ in _RULES)
_OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}


def read_claims(message: str) -> list[Claim]:
    claims: list[Claim] = []
    for text, start, finish in assertions(message):
        for kind, value in _statements(text):
            denies, kind = kind.startswith("-"), kind.lstrip("-")
            claims.append(claim_of(kind, value)._replace(denies=denies, start=start, finish=finish))
            if not denies and kind in _OPPOSITES:
                opposite = claim_of(_OPPOSITES[kind], value)
                claims.append(opposite._replace(denies=True, start=start, finish=finish))
    return list(dict.fromkeys(claims))


def claim_of(kind: str, value: str) -> Claim:
    key = f"{kind}:{plain(value)}" if kind in SEVERAL else kind
    return Claim(_TYPES.get(kind, "fact"), key, value)


def _statements(sentence: str) -> Iterator[tuple[str, str]]:
    is_about_self = False
    for start in dict.fromkeys([0, *(match.end() for match in _CLAUSE.finditer(sentence))]):
        clause = sentence[start:]
        has_subject = _starts("I", clause)
        for reading in [clause, f"I {clause}"] if is_about_self and not has_subject else [clause]:
            yield from _read_clause(reading)
        is_about_self = has_subject or (is_about_self and not _starts(words.OTHERS, clause))


def _read_clause(clause: str) -> Iterator[tuple[str, str]]:
    if named := _NAMED_ALLERGY.match(clause):
        yield from (("allergy", item) for item in _items(named[1]))
    for kind, lead, read in _COMPILED:
        if found := lead.match(clause):
            for value in read(clause[found.end() :]):
                is_figure = kind == "allergy" and _FIGURATIVE_ALLERGY.match(value)
                if not is_figure and len(value.encode()) <= _LONGEST_VALUE_BYTES:
                    yield kind, value
