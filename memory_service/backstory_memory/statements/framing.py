"""Which words of a message its writer means, and how far the claims in them can be trusted.

No list of cues catches every way to quote someone. So the burden is the other way round: a claim
replaces what is known only if it says that something has changed, or if nothing could frame it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backstory_memory.statements import vocabulary as words
from backstory_memory.statements.rules import WHO_THE_USER_IS
from backstory_memory.storage.statements import Statement
from backstory_memory.text.lexicon import caseless
from backstory_memory.text.own_words import TEXTS, sentences
from backstory_memory.text.telling import JEST

_LONGEST_HEADING = 5
# What runs on for longer is no prose, and each of its clauses would be read to its end.
_LONGEST_SENTENCE = 1200
# All that follows one of these in a sentence is supposed, wished for, or someone else's words.
_FRAME = caseless(
    r"\b(?:if|unless|whether|suppose|supposing|imagine|pretend\w*|assum\w+|hypothetically|wish"
    r"|maybe|perhaps|someday|one day|dream\w*|let's say|role-?play\w*|act as|character|story"
    r"|novel|game|lyrics?|translat\w+|rewrite|write|example|sentence|as though|not that"
    r"|as if|like I|in (?:another|a past|a parallel) \w+|song|poem|quote|phrase|slogan|motto|means?"
    r"|persona|npc|campaign|fiction\w*|lied?|lying|joke\w*|placeholder|e\.g|such as|mentally"
    r"|spiritually|on paper|in my (?:head|mind|heart)|in (?:minecraft|skyrim|the sims|d&d)|not true"
    r"|(?<!\bI )(?:says?|said|saying|thinks?|thought|tells?|told|claims?|claimed|wrote|asked"
    r"|insists?|believes?))\b"
)
# One of these takes back the whole message.
_TAKES_BACK = caseless(
    rf"{JEST.pattern}|\b(?:kidding|joking|yeah,? right|in my dreams)\b|🙄"
    r"|\.\.\. ?not\b|^(?:pretend|imagine|suppose|let's (?:pretend|role-?play|say))\b"
)
# A question can end in its reason: "Which dessert, given that I can't eat eggs?"
_ASIDE = re.compile(r"\b(?:since|given that|considering(?: that)?|seeing as) ((?:I|my)\b[^?]*)")
_LAST_CLAUSE = re.compile(r"(?:[,;:—–]| - | so )(?!.*(?:[,;:—–]| - | so ))")
_OPENER = (
    r"(?:hi|hello|hey|hiya|yo|sup|there|good (?:morning|afternoon|evening|news)|thanks|thank you|ok"
    r"|okay|oh|so|well|also|btw|by the way|fyi|no|sorry|actually|please|you can|just|now|since|as"
    r"|because|remember|note|that|update|correction|heads up|for the record|for context|context"
    r"|turns out|these days|from now on|everyone|anyway|big news|guess what)"
)
_ONLY_OPENERS = caseless(rf"\W*(?:{_OPENER}\b\W*){{0,6}}")
_SUBJECT = caseless(
    r"\b(?:I|im|my|we|calls? me|address me|name's|moved|relocated|quit|started|as(?= an? ))\b"
)
_REQUEST = caseless(
    r"(?:what|which|where|when|how|any|can|could|should|recommend|suggest|find|plan|give|tell"
    r"|help|write|make|check|list)\b"
)
_CHANGE = caseless(
    rf"\b(?:{words.LIFE_EVENT}|now|nowadays|these days|new job|new employer|went|gone|became"
    r"|become|actually|correction|instead|going forward"
    r"|any ?more|no longer|changed|switched|promoted)\b|, not \w|^(?:please )?call me [\w. ]+\W*$"
)
# Someone else may be about to speak.
_OTHER_VOICE = caseless(
    r"(?<!\bI )\b(?:(?:shout|yell|scream|whisper|announc|confess|insist|claim|declar|chant|brag)"
    r"(?:e|es|s|ed|ing)?|says|said|saying|sings|sang|singing|wrote|writes|typed|typing|texted"
    r"|posted"
    r"|replied|asks|speaking|goes|was (?:like|all)|is like)(?:\W{0,3}$|,? (?:I|my)\b)"
    r"|\b(?:asking for (?:a|my) \w+|voice of|\w+'s (?:son|daughter|husband|wife|mum|mom|dad)"
    r"(?: here)?\W{0,3}$)"
    r"|\b(?:on behalf of|wants? (?:a turn|to (?:ask|say|talk|type|try))"
    r"|(?:stole|took|has|borrow\w+|using)"
    r" (?:my|his|her|\w+'s) (?:phone|account|laptop|keyboard)|hand(?:ing)? (?:you|it|the \w+) "
    r"(?:over|to)"
    r"|this is (?:his|her|\w+'s) \w+|(?:his|her|their) (?:own )?words)\b"
    r"|\b(?:mock|fake|pretend\w*|made[- ]up|make-believe|imaginary|fiction\w*|hypothetical\w*"
    r"|dummy|riddle"
    r"|word problem|puzzle|test (?:strings?|cases?|data|inputs?|users?|phrases?)|fixtures?|lorem"
    r"|d&d|dnd"
    r"|rpg|larp|cosplay|improv|role[- ]?play\w*|audition|two truths|who am i|dream(?:t|ed)"
    r"|in (?:my|the) dream"
    r"|(?:I'll|I will|let me) (?:play|be) (?:the|an?))\b"
)
# The message is about some text, which may be the one that follows.
_ABOUT_TEXT = caseless(
    rf"\b(?:{TEXTS}|novel\w*|book|film|movie|episode|show|song|play|game|interview|lesson|class"
    r"|quiz"
    r"|grammar|grammatical\w*|correct|spelling|tense|translat\w+|pronounc\w+|means?|profile|form"
    r"|card"
    r"|diary|journal|tests?|say|wording|phrasing|sign|slogan|joke|spam|scam\w*|strings?"
    r"|practi[sc]\w+ "
    r"(?:saying|introduc\w+))\b"
    r"|\b(?:in|into) (?-i:[A-Z]\w+(?:ish|ch|ese|an|ic|ri|di))\W*$"
)
_POINTS = caseless(r"\b(?:this|these|following|below|here)\b(?! (?:week|year|month|morning|days))")
_THANKS = caseless(r"\b(?:thanks|thank you|great|helps|helpful|perfect|works|worked)\b")
_ABOUT_ONESELF = caseless(
    r"\b(?:about (?:me|myself)|introduce myself|context|background|remember)\b"
)
_OF_SELF = caseless(r"\b(?:I|my|me|we)\b")
_IN_OWN_VOICE_AGAIN = caseless(
    r"\b(?:by the way|btw|fyi|for context|for the record|remember|anyway)\b"
)


def meant_parts(text: str) -> Iterator[tuple[str, int, int]]:
    """Each sentence of `own_words` less its suppositions and its question, and its range."""
    if _TAKES_BACK.search(text):
        return
    for start, finish in sentences(text):
        said = text[start:finish]
        if len(said) > _LONGEST_SENTENCE:
            continue
        if frame := _FRAME.search(said):
            said = _before_last_clause(said[: frame.start()]) if _governs(frame) else said
        elif "?" in said:
            aside = _ASIDE.search(said)
            said = _before_last_clause(said)
            said = f"{said}, {aside[1]}".lstrip(", ") if aside and aside[1] not in said else said
        if said := said.rstrip(".!? "):
            yield said, start, finish


def weigh(text: str, claims: Sequence[Statement]) -> list[Statement]:
    """Drops the claims that are likely someone else's, and marks those that may be as unsure."""
    if not claims:
        return []
    kinds = {claim.key for claim in claims if not claim.denies} & WHO_THE_USER_IS
    # People seldom introduce themselves twice, and pasted strangers do it all the time.
    introduces = "name" in kinds or len(kinds) > 1
    around = _surroundings(text, {claim.start for claim in claims})
    weighed = []
    for claim in claims:
        sentence = text[claim.start : claim.finish]
        own = [] if _IN_OWN_VOICE_AGAIN.search(sentence) else around
        before = [said for start, said in own if start <= claim.start]
        after = [said for start, said in own if start > claim.start]
        framing = [said for said in before if not _ABOUT_ONESELF.search(said)]
        texts = [said for said in framing if _ABOUT_TEXT.search(said)]
        points = any(_POINTS.search(said) and not _THANKS.search(said) for said in framing)
        # "Write an email to my landlord" is followed by one's own news; "From my novel" is not.
        has_text = not all(map(_REQUEST.match, texts)) or bool(texts and points)
        is_set_apart = "\n" in text[: claim.start].lstrip()
        lead = sentence[: max(sentence.find(claim.value), 0)]
        if any(map(_OTHER_VOICE.search, [*framing[-3:], lead])) or (
            (texts and introduces)
            or (has_text and kinds)
            or (is_set_apart and (texts or _has_heading(text, framing)))
        ):
            continue
        is_doubted = has_text or points or any(map(_looks_back, after))
        # "I stay at Acme or I go to Bolt" offers a choice, and states neither.
        is_doubted = is_doubted or " or i " in sentence.lower()
        if claim.denies:
            weighed += [] if is_doubted else [claim]
        elif claim.key not in WHO_THE_USER_IS:
            weighed.append(claim)
        else:
            is_plain = not (texts or (introduces and before))
            is_plain = is_plain and all(map(_REQUEST.match, before))
            is_sure = not is_doubted and (is_plain or _CHANGE.search(sentence))
            weighed.append(claim if is_sure else replace(claim, unsure=True))
    return weighed


def _governs(frame: re.Match[str]) -> bool:
    """`game` frames "in the game I live in Rome", and is a plain word in "I love that game"."""
    rest = frame.string[frame.end() :]
    return (
        frame[0].lower() in ("if", "unless", "whether", "maybe", "perhaps", "someday", "one day")
        or "?" in rest
        or _OF_SELF.search(rest) is not None
    )


def _before_last_clause(text: str) -> str:
    last = _LAST_CLAUSE.search(text)
    return text[: last.start()] if last else ""


def _surroundings(text: str, claiming: set[int]) -> list[tuple[int, str]]:
    """The sentences that claim nothing, and what leads up to the subject of those that do."""
    found = []
    for start, finish in sentences(text):
        said = text[start:finish]
        if start in claiming and (subject := _SUBJECT.search(said)):
            said = said[: subject.start()]
        if not _ONLY_OPENERS.fullmatch(said):
            found.append((start, said))
    return found


def _has_heading(text: str, framing: Sequence[str]) -> bool:
    """A first line such as "Patient notes", which is neither a sentence nor a request."""
    line = text.lstrip().partition("\n")[0].strip()
    is_label = line in framing and line[-1].isalnum() and len(line.split()) <= _LONGEST_HEADING
    return is_label and not _REQUEST.match(line) and not _OF_SELF.search(line)


def _looks_back(sentence: str) -> bool:
    """As in "Is that correct?" and "…, he said."."""
    refers = re.search(r"(?i)\b(?:that|this|those|these|above)\b", sentence)
    return bool(_OTHER_VOICE.search(sentence) or (refers and _ABOUT_TEXT.search(sentence)))
