"""Reads plain English statements about oneself, with no model. When in doubt it reads nothing."""

from collections.abc import Iterator

from backstory_memory.statements import values
from backstory_memory.statements import vocabulary as words
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.text.lexicon import caseless

_LONGEST_VALUE_BYTES = 100


# A statement starts a clause. After the first, its "I" can be left out.
_CLAUSE = caseless(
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
_WE = rf"(?:I|we)(?:'ve| have)? {_ADVERBS}"
_LIKE = r"(?:like|love|enjoy|adore|prefer)"
_FAN = r"(?:(?:really |much of )?an? (?:\w+ )?fan of|into|fond of|keen on|crazy about)"
_MOVED = r"(?:moved|relocated|emigrated)(?: back| here| over| house)?"
_LEFT = (
    r"(?:quit|left|resigned from|retired from|stopped working (?:at|for)"
    r"|(?:got|was|been) (?:laid off|fired|let go|sacked|made redundant) (?:from|by|at))"
)
_LOST_JOB = (
    rf"{_HAVE}(?:(?:quit|left|lost|resigned from) my (?:\w+ )?job"
    r"|(?:got|was|been) (?:laid off|made redundant))"
)
_RETIRED = rf"(?:{_HAVE}|{_AM})retired(?= *(?:$|[,;]|now|last|this|in |and))"
_EATS = rf"{_HAVE}(?:eat|started eating|can eat|drink) |{_AM}eating "
# The kind of fact, with "-" for its denial; the words that lead to its value; the value's reader.
_RULES: list[tuple[str, str, values.Reader]] = [
    ("name", r"(?:my (?:first |full )?name(?:'s| is)|(?:the )?name's) (?:actually )?", values.name),
    ("name", r"(?:you can|you may|just) call me ", values.name),
    (
        "name",
        r"(?:(?:my )?(?:friends|people|everyone) )?calls? me |address me as ",
        values.proper_name,
    ),
    ("name", rf"{_I}go by |{_AM}called |{_I}prefer to be called ", values.proper_name),
    ("name", r"I'?m |I am ", values.bare_name),
    ("home", rf"(?:I|we) {_ADVERBS}(?:live|reside) in ", values.home),
    ("home", rf"(?:{_AM}|we(?:'re| are) {_ADVERBS})(?:living|based) (?:in|out of) ", values.home),
    ("home", rf"(?:I|we) {_ADVERBS}live (?:near|(?:just )?outside(?: of)?) ", values.place),
    ("home", rf"{_HAVE}settled in |{_AM}(?:located|settled) in ", values.place),
    ("home", r"I(?:'ve| have) lived in (?=[\w ]+ (?:for|since|all|my whole)\b)", values.place),
    ("home", rf"{_WE}{_MOVED} (?=to |from )", values.destination),
    ("home", r"(?:my )?home is (?:now )?(?:in )?", values.place),
    ("home", rf"{_AM}[\w ,-]{{1,40}}? (?:living|based) in ", values.place),
    ("-home", rf"{_NOT}live (?:in|near) |{_WE}moved (?:out of|away from) ", values.phrase),
    ("-home", rf"{_WE}left (?=[\w ]+ for good)", values.phrase),
    ("hometown", rf"{_AM}(?:originally )?from |{_I}(?:grew up|was born) in ", values.place),
    (
        "job",
        rf"(?:{_I}work|{_AM}(?:working|employed))(?: [\w -]{{1,30}}?)? as (?=an? |the )",
        values.work,
    ),
    ("job", r"my (?:job title|profession|occupation) is ", values.role),
    ("job", rf"{_HAVE}(?:got|started|took|landed) a (?:new )?(?:job|role) as ", values.role),
    ("job", rf"{_AM}(?=an? [\w -]{{1,30}} by (?:trade|profession))", values.role),
    (
        "job",
        rf"{_AM}(?:\w+, )?(?=an? |the [\w ]+ at )|my (?:day )?job (?:is|as) ",
        values.occupation,
    ),
    ("job", r"(?:as|being) (?=an? [\w -]+, I\b(?!'d| would))", values.occupation),
    ("-job", rf"{_AM_NOT}(?=an? )|{_NOT}work as |{_HAVE}quit my job as ", values.occupation),
    ("-job", _RETIRED, values.whichever),
    (
        "employer",
        rf"(?:{_I}work|{_AM}working)(?: as [\w -]{{1,40}}?)? (?:at|for) ",
        values.employer,
    ),
    ("employer", rf"{_AM}(?:\w+, )?an? (?:[\w-]+ ){{0,3}}{words.OCCUPATION} at ", values.employer),
    (
        "employer",
        rf"{_HAVE}(?:started|got|took|landed) (?:work(?:ing)?|a (?:new )?job) (?:at|for|with) ",
        values.employer,
    ),
    (
        "employer",
        rf"my (?:new )?employer is |{_HAVE}joined (?=[\w &]+ as an? [\w ]*{words.OCCUPATION})",
        values.employer,
    ),
    (
        "-employer",
        rf"{_HAVE}{_LEFT} (?:my job at )?|{_NOT}work (?:at|for) |{_AM_NOT}(?:working )?"
        r"(?:at|with) (?=.* any ?more)",
        values.left,
    ),
    (
        "-employer",
        rf"{_I}used to work (?:at|for) |{_AM}no longer (?:working )?(?:at|with|for) ",
        values.left,
    ),
    (
        "-employer",
        rf"{_LOST_JOB}(?= *(?:$|[,;]|today|yesterday|last|this|on |and|to |because|in |so ))"
        rf"|{_RETIRED}",
        values.whichever,
    ),
    ("likes", rf"{_I}{_LIKE} |{_AM}(?:{_FAN}|obsessed with|passionate about) ", values.items),
    (
        "likes",
        r"I(?:'ve| have) always (?:loved|liked|enjoyed) |I can'?t get enough of ",
        values.items,
    ),
    ("likes", r"my favou?rite [\w ]{1,20}? (?:is|are) ", values.items),
    ("dislikes", rf"{_I}(?:hate|dislike|detest|despise|loathe) |{_AM_NOT}{_FAN} ", values.items),
    (
        "dislikes",
        rf"{_I}(?:can'?t|cannot) (?:stand|bear) |I(?:'ve| have) always hated ",
        values.items,
    ),
    (
        "dislikes",
        rf"{_I}(?:don'?t|do not) {_ADVERBS}(?:{_LIKE}|care for) (?!.* any ?more)",
        values.items,
    ),
    ("-likes", rf"{_NOT}{_LIKE} ", values.items),
    ("-dislikes", rf"{_NOT}(?:hate|dislike|mind) ", values.items),
    (
        "allergy",
        rf"{_AM}(?:(?!not |no )(?:[a-z-]+ ){{1,3}}?and (?:also )?)?allergic to "
        rf"|{_HAVE}(?:got )?(?:an? )?(?:\w+ )?allerg(?:y|ies) to ",
        values.allergens,
    ),
    (
        "allergy",
        rf"{_HAVE}(?:got )?an? (?:(?:severe|mild|serious|bad|nasty"
        r"|slight) )?(?=[\w -]{2,25} allergy\b)",
        values.allergens,
    ),
    ("-allergy", rf"{_AM_NOT}allergic to ", values.items),
    (
        "diet",
        rf"{_AM}(?:on )?|{_HAVE}(?:went|gone|become|became|follow|eat|keep|only eat) ",
        values.diet,
    ),
    ("-diet", rf"{_AM_NOT}|{_HAVE}(?:stopped|gave up|quit) being ", values.diet),
    ("-diet", _EATS, values.meatless_diets),
    (
        "avoids",
        rf"{_I}(?:don'?t|do not|can'?t|cannot|never) {_ADVERBS}(?:eat|drink) ",
        values.foods,
    ),
    ("avoids", rf"{_AM}|{_HAVE}(?:have |got )?", values.intolerance),
    ("-avoids", _EATS, values.eaten_again),
    ("children", rf"{_WE}(?:have|got) |{_AM}an? \w+ (?:of|to) ", values.children),
    ("partner", rf"{_AM}married to ", values.spouse),
    ("uses", rf"we {_ADVERBS}use |we(?:'re| are) {_ADVERBS}using ", values.proper_items),
    (
        "-uses",
        r"we (?:no longer use|don'?t use|stopped using|dropped|ditched|ripped out) ",
        values.proper_items,
    ),
]
_COMPILED = [(kind, caseless(lead), read) for kind, lead, read in _RULES]
# Said of who someone is, these make it a passing state or a manner of speaking.
_FOR_A_WHILE = caseless(
    r"[^,;]{0,40}?\b(?:today|tonight|tomorrow|this (?:morning|afternoon|evening|week|weekend)"
    r"|for (?:the|a|one|two|a few) (?:day|night|week|weekend|evening|hour)s?\b(?! now)"
    r"|for the next|temporarily"
    r"|until|in theory|for (?:exactly|about|all of) (?:an?|one)|at heart|in spirit"
    r"|in my (?:head|mind|heart|dreams)|on paper|when it comes|vicariously"
    r"|in (?:the|this|our|my) (?:game|play|story|campaign|book|novel|house|family|relationship)"
    r"|in (?:minecraft|skyrim|the sims|d&d)|all day|apparently|according to)\b"
)
# What an "I" can be left out after. Anywhere else than after "and", "like" only compares.
_AND = caseless(rf"\b(?:and|but) {_ADVERBS}$")
_JOINT = caseless(rf"(?:[,;:(—–]| -|\b(?:and|but|so|though))\s*{_ADVERBS}$")
_DROPS_I = caseless(r"(?:just|finally|recently) (?:moved|relocated|quit|started)\b")
_EVENT = caseless(rf"\b{words.LIFE_EVENT}\b")
WHO_THE_USER_IS = {"name", "home", "hometown", "job", "employer", "diet"}
_TYPES = dict.fromkeys(("likes", "dislikes", "diet", "avoids", "instruction"), "preference")
_TYPES["uses"] = "project"
# Several of these can hold at once, so the value is part of the key.
SEVERAL = ("likes", "dislikes", "allergy", "uses", "avoids", *list(words.PEOPLE)[2:])
# The kinds that are listed as facts, once somebody asks for a message's facts.
FACT_KINDS = WHO_THE_USER_IS | {"likes", "dislikes", "allergy", "uses"}
_OPPOSITES = {"likes": "dislikes", "dislikes": "likes"}


def claims_in(sentence: str) -> Iterator[Statement]:
    is_about_self = False
    for start in dict.fromkeys([0, *(match.end() for match in _CLAUSE.finditer(sentence))]):
        clause = sentence[start:]
        has_subject = values.starts("I", clause)
        yield from _read_clause(clause)
        joint = _AND if values.starts(f"{_ADVERBS}like", clause) else _JOINT
        carries_on = is_about_self and joint.search(sentence, max(start - 40, 0), start)
        if not has_subject and (carries_on or (not start and _DROPS_I.match(clause))):
            yield from _read_clause(f"I {clause}")
        is_about_self = has_subject or (is_about_self and not values.starts(words.OTHERS, clause))


def claim_of(kind: str, value: str, denies: bool = False, unsure: bool = False) -> Statement:
    key = f"{kind}:{plain(value)}" if kind in SEVERAL else kind
    return Statement(_TYPES.get(kind, "fact"), key, value, denies, unsure=unsure)


def _read_clause(clause: str) -> Iterator[Statement]:
    for marked, lead, read in _COMPILED:
        if not (found := lead.match(clause)):
            continue
        kind, denies, rest = marked.lstrip("-"), marked[0] == "-", clause[found.end() :]
        if kind in WHO_THE_USER_IS and _FOR_A_WHILE.match(rest) and not _is_event(marked, found[0]):
            continue
        for value, unsure in read(rest):
            if len(value.encode()) <= _LONGEST_VALUE_BYTES:
                yield claim_of(kind, value, denies, unsure)
                if kind in _OPPOSITES and not denies:
                    yield claim_of(_OPPOSITES[kind], value, denies=True)


def _is_event(kind: str, lead: str) -> bool:
    """What happened today lasts, where what is so today does not."""
    return (kind == "-employer" and "work" not in lead) or _EVENT.search(lead) is not None
