"""The facts that the rules read in a message. Letter case changes nothing."""

import re
from dataclasses import replace
from datetime import timedelta

from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.assertions import assertions
from backstory_memory.statements.framing import weigh
from backstory_memory.statements.instructions import instructions_in
from backstory_memory.statements.people import people_and_habits, people_asked_about
from backstory_memory.statements.rules import claims_in
from backstory_memory.storage.statements import Statement, plain
from backstory_memory.text.common_words import COMMON_WORDS
from backstory_memory.text.statements import MOST_CHARACTERS

# The rules know the values of these kinds by their capitals.
_NAMED = ("name", "home", "hometown", "employer", *words.PEOPLE)
_WORD = re.compile(r"(?<![\w'’])[^\W\d_]{3,}(?![\w'’])")
_INFLECTED = re.compile(r"\w{3}(?:ed|ing|ly)$")
# Here even a common word is a name: "my son kit is 5".
_BEFORE_A_NAME = re.compile(
    rf"\b(?:my|our) (?:{'|'.join(words.PEOPLE.values())})(?P<is> is called|'s name is)? $"
)
_AFTER_A_NAME = re.compile(r" (?:is|was|turns|turned) \d| (?:loves|hates|wants|says|who)\b|$|[,.]")
_GREETING = re.compile(r"\W*(?:hi|hello|hey|hiya|howdy)\b", re.IGNORECASE)
_BESIDES = re.compile(r"\b(?:I|I'?m|am|and) also\b|\b(?:too|as well)\W*$", re.IGNORECASE)
_FOR_A_TIME = re.compile(
    r"\bfor (?:the next |the |next )?(\d{1,3}|an?|one|two|three|four|five|six|ten|a few"
    r"|a couple of)? ?(day|week|month)s?\b(?! now)",
    re.IGNORECASE,
)
_SO_FAR = re.compile(r"\b(?:been|lived|worked|had|was)\b", re.IGNORECASE)
_NUMBERS = {"two": 2, "a couple of": 2, "three": 3, "a few": 4, "four": 4, "five": 5, "six": 6}
_NUMBERS["ten"] = 10
_DAYS = {"day": 1, "week": 7, "month": 31}


def read_claims(message: str) -> list[Statement]:
    message = message[:MOST_CHARACTERS]
    claims = _read(message) + weigh(message, list(instructions_in(message)))
    if (cased := _with_capitals(message)) != message:
        known = {(claim.key, claim.start) for claim in claims}
        more = [c for c in _read(cased) if c.kind in _NAMED and (c.key, c.start) not in known]
        # "im knackered" looks like "im noor", which comes with a greeting or more about oneself.
        introduces = _GREETING.match(message) or any(c.kind != "name" for c in claims + more)
        claims += [c for c in more if introduces or not (c.kind == "name" and c.unsure)]
    for claim in claims:
        claim.words = message[claim.start : claim.finish]
        if claim.key in ("diet", "job", "employer") and _BESIDES.search(claim.words):
            claim.key += "" if claim.denies else f":{plain(claim.value)}"
    lasting = (c for c in claims if not _is_a_stay(c))
    return list({(c.key, c.start, c.denies): c for c in lasting}.values())


def lasts_for(sentence: str) -> timedelta | None:
    """The time that it gives itself: "for the next ten days"."""
    if not (found := _FOR_A_TIME.search(sentence)) or _SO_FAR.search(sentence, 0, found.start()):
        return None
    count = (found[1] or "").lower()
    return timedelta(
        (int(count) if count.isdigit() else _NUMBERS.get(count, 1)) * _DAYS[found[2].lower()]
    )


def _is_a_stay(claim: Statement) -> bool:
    after = claim.words.lower().partition(claim.bare_value.lower())[2].partition(",")[0]
    is_state = claim.key in ("home", "diet", "job", "employer") and not claim.denies
    return is_state and bool(lasts_for(after)) and bool(lasts_for(claim.words))


def _read(message: str) -> list[Statement]:
    claims = [
        replace(claim, start=said.start, finish=said.finish)
        for said in assertions(message)
        for claim in (*claims_in(said.text), *people_and_habits(said.text))
    ]
    return weigh(message, [*claims, *people_asked_about(message)])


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
        is_name = (is_named and not re.search("s$", word[0])) or is_rare
        titled = word[0].title()
        return (
            titled
            if is_name and not _INFLECTED.search(titled) and len(titled) == len(word[0])
            else word[0]
        )

    return _WORD.sub(cased, lowered)
