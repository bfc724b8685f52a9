"""Reads a message by the rules. Letter case changes nothing.

A claim is a statement with a key: it gives a fact a value, or denies one. `rules.py`, `people.py`
and `instructions.py` find claims, and `framing.py` says which of them to believe.
"""

import re
from dataclasses import replace
from datetime import timedelta

from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.framing import meant_parts, weigh
from backstory_memory.statements.instructions import instructions_in
from backstory_memory.statements.people import people_asked_about, people_in
from backstory_memory.statements.rules import claims_in
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.text.common_words import COMMON_WORDS
from backstory_memory.text.english import ENGLISH
from backstory_memory.text.lexicon import Kind, caseless
from backstory_memory.text.own_words import MOST_CHARACTERS, own_words

# The rules know the values of these kinds by their capitals.
_NAMED = ("name", "home", "hometown", "employer", *words.PEOPLE)
_WORD = re.compile(r"(?<![\w'’])[^\W\d_]{3,}(?![\w'’])")
_INFLECTED = re.compile(r"\w{3}(?:ed|ing|ly)$")
# Here even a common word is a name: "my son kit is 5".
_BEFORE_A_NAME = re.compile(rf"\b(?:my|our) {words.RELATION}(?P<is> is called|'s name is)? $")
_AFTER_A_NAME = re.compile(r" (?:is|was|turns|turned) \d| (?:loves|hates|wants|says|who)\b|$|[,.]")
_GREETING = caseless(r"\W*(?:hi|hello|hey|hiya|howdy)\b")
_BESIDES = caseless(r"\b(?:I|I'?m|am|and) also\b|\b(?:too|as well)\W*$")
# A vague one, such as "a few", is taken at its middle.
_COUNTS = {
    word.replace("_", " "): round((least + most) / 2)
    for word, (kind, least, most) in ENGLISH.date_words.items()
    if kind is Kind.COUNT
}
_FOR_A_TIME = caseless(
    rf"\bfor (?:the next |the |next )?(?:(\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)?)? ?"
    r"(day|week|month)s?\b(?! now)"
)
_SO_FAR = caseless(r"\b(?:been|lived|worked|had|was)\b")
_DAYS = {"day": 1, "week": 7, "month": 31}


def read_claims(message: str) -> list[Statement]:
    message = message[:MOST_CHARACTERS]
    own = own_words(message)
    claims = _read(own) + weigh(own, list(instructions_in(message, own)))
    if (cased := _with_capitals(message)) != message:
        known = {(claim.key, claim.start) for claim in claims}
        named = (claim for claim in _read(own_words(cased)) if claim.kind in _NAMED)
        more = [claim for claim in named if (claim.key, claim.start) not in known]
        # "im knackered" looks like "im noor", which comes with a greeting or more about oneself.
        introduces = _GREETING.match(message) or any(c.kind != "name" for c in claims + more)
        claims += [c for c in more if introduces or not (c.kind == "name" and c.unsure)]
    kept: dict[tuple[str, int, bool], Statement] = {}
    for claim in claims:
        claim.words = message[claim.start : claim.finish]
        if claim.key in ("diet", "job", "employer") and _BESIDES.search(claim.words):
            claim.key += "" if claim.denies else f":{plain(claim.value)}"
        # A sentence gives a key one value: its last, unless that is a guess and another is not.
        place = claim.key, claim.start, claim.denies
        is_weaker = claim.unsure and not kept.get(place, claim).unsure
        if not (is_weaker or _is_a_stay(claim)):
            kept[place] = claim
    return list(kept.values())


def lasts_for(sentence: str) -> timedelta | None:
    """The time that it gives itself: "for the next ten days"."""
    if not (found := _FOR_A_TIME.search(sentence)) or _SO_FAR.search(sentence, 0, found.start()):
        return None
    number, unit = (found[1] or "").casefold(), found[2].casefold()
    return timedelta((int(number) if number.isdigit() else _COUNTS.get(number, 1)) * _DAYS[unit])


def _is_a_stay(claim: Statement) -> bool:
    after = claim.words.lower().partition(claim.bare_value.lower())[2].partition(",")[0]
    is_state = claim.key in ("home", "diet", "job", "employer") and not claim.denies
    return is_state and bool(lasts_for(after)) and bool(lasts_for(claim.words))


def _read(own: str) -> list[Statement]:
    claims = [
        replace(claim, start=start, finish=finish)
        for said, start, finish in meant_parts(own)
        for claim in (*claims_in(said), *people_in(said))
    ]
    return weigh(own, [*claims, *people_asked_about(own)])


def _with_capitals(message: str) -> str:
    """Gives the likely names their capitals, in a message that is typed without any or in all."""
    lowered = message.lower()
    has_capitals = re.search(r"[a-z,] [A-Z][a-z]", message)
    if has_capitals or len(lowered) != len(message):
        return message

    def cased(word: re.Match[str]) -> str:
        lead = _BEFORE_A_NAME.search(lowered, max(word.start() - 40, 0), word.start())
        is_named = lead and (lead["is"] or _AFTER_A_NAME.match(lowered, word.end()))
        is_rare = word[0] not in COMMON_WORDS and word[0].removesuffix("s") not in COMMON_WORDS
        is_name = is_rare or (is_named and not word[0].endswith("s"))
        titled = word[0].title()
        # Ranges must stay as they are, and a few letters grow with their capital.
        fits = len(titled) == len(word[0])
        return titled if is_name and fits and not _INFLECTED.search(titled) else word[0]

    return _WORD.sub(cased, lowered)
