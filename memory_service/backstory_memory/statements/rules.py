"""Reads plain English statements about oneself, with no model. When in doubt it reads nothing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from backstory_memory.statements import values
from backstory_memory.statements import vocabulary as words
from backstory_memory.storage.statements import Statement, plain

_LONGEST_VALUE_BYTES = 100


def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


# A statement starts a clause. After the first, its "I" can be left out.
_CLAUSE = _pattern(
    r"^\W*|[,;:(—–]\s*| - |\b(?:and|but|so|because|since|as|though|although|also|now|btw|fyi"
    r"|honestly|actually|well|omg|oh|ugh|man|yeah|yes|hi|hey|hello|ok|okay|tbh|lol|please|just"
    r"|these days|nowadays|(?:remember|note|know|mind|forget)(?: that)?)\s+"
)
ADVERBS = (
    r"(?:(?:really|absolutely|actually|also|just|still|currently|now|totally|truly|genuinely|do"
    r"|finally|recently|officially|always|kind of|kinda|quite|seriously|honestly|simply|very"
    r"|severely|mildly|highly|deathly|slightly|badly|extremely|strictly|fully|mostly|so) )*"
)
I = rf"I {ADVERBS}"  # noqa: E741
AM = rf"(?:I'?m|I {ADVERBS}am|I(?:'ve| have) {ADVERBS}been) {ADVERBS}"
HAVE = rf"(?:I(?:'ve| have)?) {ADVERBS}"
_NOT = rf"{I}(?:don'?t|do not|no longer) {ADVERBS}"
_AM_NOT = rf"{AM}(?:not|no longer) {ADVERBS}"
_WE = rf"(?:I|we)(?:'ve| have)? {ADVERBS}"
_LIKE = r"(?:like|love|enjoy|adore|prefer)"
_FAN = r"(?:(?:really |much of )?an? (?:\w+ )?fan of|into|fond of|keen on|crazy about)"
_MOVED = r"(?:moved|relocated|emigrated)(?: back| here| over| house)?"
_LEFT = (
    r"(?:quit|left|resigned from|retired from|stopped working (?:at|for)"
    r"|(?:got|was|been) (?:laid off|fired|let go|sacked|made redundant) (?:from|by|at))"
)
_LOST_JOB = (
    rf"{HAVE}(?:(?:quit|left|lost|resigned from) my (?:\w+ )?job"
    r"|(?:got|was|been) (?:laid off|made redundant))"
)
_RETIRED = rf"(?:{HAVE}|{AM})retired(?= *(?:$|[,;]|now|last|this|in |and))"
# The kind of fact, with "-" for its denial; the words that lead to its value; the value's reader.
Rule = tuple[str, str, values.Reader]
_RULES: list[Rule] = [
    ("name", r"(?:my (?:first |full )?name(?:'s| is)|(?:the )?name's) (?:actually )?", values.name),
    ("name", r"(?:you can|you may|just) call me ", values.name),
    (
        "name",
        r"(?:(?:my )?(?:friends|people|everyone) )?calls? me |address me as ",
        values.proper_name,
    ),
    ("name", rf"{I}go by |{AM}called |{I}prefer to be called ", values.proper_name),
    ("name", r"I'?m |I am ", values.bare_name),
    ("home", rf"(?:I|we) {ADVERBS}(?:live|reside) in ", values.home),
    ("home", rf"(?:{AM}|we(?:'re| are) {ADVERBS})(?:living|based) (?:in|out of) ", values.home),
    ("home", rf"(?:I|we) {ADVERBS}live (?:near|(?:just )?outside(?: of)?) ", values.place),
    ("home", rf"{HAVE}settled in |{AM}(?:located|settled) in ", values.place),
    ("home", r"I(?:'ve| have) lived in (?=[\w ]+ (?:for|since|all|my whole)\b)", values.place),
    ("home", rf"{_WE}{_MOVED} (?=to |from )", values.destination),
    ("home", r"(?:my )?home is (?:now )?(?:in )?", values.place),
    ("home", rf"{AM}[\w ,-]{{1,40}}? (?:living|based) in ", values.place),
    ("-home", rf"{_NOT}live (?:in|near) |{_WE}moved (?:out of|away from) ", values.phrase),
    ("-home", rf"{_WE}left (?=[\w ]+ for good)", values.phrase),
    ("hometown", rf"{AM}(?:originally )?from |{I}(?:grew up|was born) in ", values.place),
    (
        "job",
        rf"(?:{I}work|{AM}(?:working|employed))(?: [\w -]{{1,30}}?)? as (?=an? |the )",
        values.work,
    ),
    ("job", r"my (?:job title|profession|occupation) is ", values.role),
    ("job", rf"{HAVE}(?:got|started|took|landed) a (?:new )?(?:job|role) as ", values.role),
    ("job", rf"{AM}(?=an? [\w -]{{1,30}} by (?:trade|profession))", values.role),
    (
        "job",
        rf"{AM}(?:\w+, )?(?=an? |the [\w ]+ at )|my (?:day )?job (?:is|as) ",
        values.occupation,
    ),
    ("job", r"(?:as|being) (?=an? [\w -]+, I\b(?!'d| would))", values.occupation),
    ("-job", rf"{_AM_NOT}(?=an? )|{_NOT}work as |{HAVE}quit my job as ", values.occupation),
    ("-job", _RETIRED, values.whichever),
    ("employer", rf"(?:{I}work|{AM}working)(?: as [\w -]{{1,40}}?)? (?:at|for) ", values.employer),
    ("employer", rf"{AM}(?:\w+, )?an? (?:[\w-]+ ){{0,3}}{words.OCCUPATION} at ", values.employer),
    (
        "employer",
        rf"{HAVE}(?:started|got|took|landed) (?:work(?:ing)?|a (?:new )?job) (?:at|for|with) ",
        values.employer,
    ),
    (
        "employer",
        rf"my (?:new )?employer is |{HAVE}joined (?=[\w &]+ as an? [\w ]*{words.OCCUPATION})",
        values.employer,
    ),
    (
        "-employer",
        rf"{HAVE}{_LEFT} (?:my job at )?|{_NOT}work (?:at|for) |{_AM_NOT}(?:working )?"
        r"(?:at|with) (?=.* any ?more)",
        values.left,
    ),
    (
        "-employer",
        rf"{I}used to work (?:at|for) |{AM}no longer (?:working )?(?:at|with|for) ",
        values.left,
    ),
    (
        "-employer",
        rf"{_LOST_JOB}(?= *(?:$|[,;]|today|yesterday|last|this|on |and|to |because|in |so ))"
        rf"|{_RETIRED}",
        values.whichever,
    ),
    ("likes", rf"{I}{_LIKE} |{AM}(?:{_FAN}|obsessed with|passionate about) ", values.items),
    (
        "likes",
        r"I(?:'ve| have) always (?:loved|liked|enjoyed) |I can'?t get enough of ",
        values.items,
    ),
    ("likes", r"my favou?rite [\w ]{1,20}? (?:is|are) ", values.items),
    ("dislikes", rf"{I}(?:hate|dislike|detest|despise|loathe) |{_AM_NOT}{_FAN} ", values.items),
    (
        "dislikes",
        rf"{I}(?:can'?t|cannot) (?:stand|bear) |I(?:'ve| have) always hated ",
        values.items,
    ),
    (
        "dislikes",
        rf"{I}(?:don'?t|do not) {ADVERBS}(?:{_LIKE}|care for) (?!.* any ?more)",
        values.items,
    ),
    ("-likes", rf"{_NOT}{_LIKE} ", values.items),
    ("-dislikes", rf"{_NOT}(?:hate|dislike|mind) ", values.items),
    (
        "allergy",
        rf"{AM}(?:(?!not |no )(?:[a-z-]+ ){{1,3}}?and (?:also )?)?allergic to "
        rf"|{HAVE}(?:got )?(?:an? )?(?:\w+ )?allerg(?:y|ies) to ",
        values.allergens,
    ),
    (
        "allergy",
        rf"{HAVE}(?:got )?an? (?:(?:severe|mild|serious|bad|nasty"
        r"|slight) )?(?=[\w -]{2,25} allergy\b)",
        values.allergens,
    ),
    ("-allergy", rf"{_AM_NOT}allergic to ", values.items),
    (
        "diet",
        rf"{AM}(?:on )?|{HAVE}(?:went|gone|become|became|follow|eat|keep|only eat) ",
        values.diet,
    ),
    ("-diet", rf"{_AM_NOT}|{HAVE}(?:stopped|gave up|quit) being ", values.diet),
    ("uses", rf"we {ADVERBS}use |we(?:'re| are) {ADVERBS}using ", values.proper_items),
    (
        "-uses",
        r"we (?:no longer use|don'?t use|stopped using|dropped|ditched|ripped out) ",
        values.proper_items,
    ),
]
# Said of who someone is, these make it a passing state or a manner of speaking.
_FOR_A_WHILE = _pattern(
    r"[^,;]{0,40}?\b(?:today|tonight|tomorrow|this (?:morning|afternoon|evening|week|weekend)"
    r"|for (?:the|a|one|two|a few) (?:day|night|week|weekend|evening|hour)s?\b(?! now)"
    r"|for the next|temporarily"
    r"|until|in theory|for (?:exactly|about|all of) (?:an?|one)|at heart|in spirit"
    r"|in my (?:head|mind|heart|dreams)|on paper|when it comes|vicariously"
    r"|in (?:the|this|our|my) (?:game|play|story|campaign|book|novel|house|family|relationship)"
    r"|in (?:minecraft|skyrim|the sims|d&d)|all day|apparently|according to)\b"
)
_DROPS_I = _pattern(r"(?:just|finally|recently) (?:moved|relocated|quit|started)\b")
_CHANGES = _pattern(r"\b(?:moved|relocated|emigrated|started|got|took|landed|joined)\b")
_IDENTITY = ("name", "home", "job", "employer", "diet")
_TYPES = dict.fromkeys(("likes", "dislikes", "diet", "avoids", "instruction"), "preference")
_TYPES["uses"] = "project"
# Several of these can hold at once, so the value is part of the key.
SEVERAL = ("likes", "dislikes", "allergy", "uses", "avoids", *list(words.PEOPLE)[2:])
# The kinds that are listed as facts, once somebody asks for a message's facts.
FACT_KINDS = frozenset(kind.lstrip("-") for kind, _, _ in _RULES)
_OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}


class Reading(NamedTuple):
    kind: str
    value: values.Value
    denies: bool


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = [(kind, _pattern(lead), read) for kind, lead, read in rules]

    def read(self, sentence: str) -> Iterator[Reading]:
        is_about_self = False
        for start in dict.fromkeys([0, *(match.end() for match in _CLAUSE.finditer(sentence))]):
            clause = sentence[start:]
            has_subject = values.starts("I", clause)
            yield from self._read_clause(clause)
            if not has_subject and (is_about_self or (not start and _DROPS_I.match(clause))):
                yield from self._read_clause(f"I {clause}")
            is_about_self = has_subject or (
                is_about_self and not values.starts(words.OTHERS, clause)
            )

    def _read_clause(self, clause: str) -> Iterator[Reading]:
        for marked, lead, read in self._rules:
            if not (found := lead.match(clause)):
                continue
            kind, rest = marked.lstrip("-"), clause[found.end() :]
            if kind in _IDENTITY and _FOR_A_WHILE.match(rest) and not _is_event(marked, found[0]):
                continue
            for value in read(rest):
                if len(value.text.encode()) <= _LONGEST_VALUE_BYTES:
                    yield Reading(kind, value, marked != kind)


_FACT_RULES = RuleSet(_RULES)


def claims_in(sentence: str) -> Iterator[Statement]:
    for kind, value, denies in _FACT_RULES.read(sentence):
        yield claim_of(kind, value.text, denies, value.unsure)
        if not denies and kind in _OPPOSITES:
            yield claim_of(_OPPOSITES[kind], value.text, denies=True)


def claim_of(kind: str, value: str, denies: bool = False, unsure: bool = False) -> Statement:
    key = f"{kind}:{plain(value)}" if kind in SEVERAL else kind
    return Statement(_TYPES.get(kind, "fact"), key, value, denies, unsure=unsure)


def _is_event(kind: str, lead: str) -> bool:
    """What happened today lasts, where what is so today does not."""
    return (kind == "-employer" and "work" not in lead) or _CHANGES.search(lead) is not None
