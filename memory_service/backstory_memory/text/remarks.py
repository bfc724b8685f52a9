"""Finds where a message tells something, and what a turn is after. The cues are English."""

import re
from enum import IntEnum
from typing import NamedTuple

from backstory_memory.text.common_words import COMMON_WORDS
from backstory_memory.text.language import Language
from backstory_memory.text.own_words import MASK, MOST_CHARACTERS, own_words, sentences
from backstory_memory.text.telling import only_tells, speaks_of_self


class Purpose(IntEnum):
    """What a turn is after."""

    # A sum, a translation or general knowledge, whose answer is the same for anyone.
    IMPERSONAL = 0
    # What happened, or was said, at some time.
    PAST = 1
    # How things stand: "Which ORM do we use?"
    PRESENT = 2
    OTHER = 3
    # Advice or a plan, which should suit the user.
    ADVICE = 4


class Remark(NamedTuple):
    # The whole sentences that it lies in.
    start: int
    finish: int
    # The part of them that states something.
    stated: tuple[int, int]


def _words(expression: str) -> re.Pattern[str]:
    """For text in lower case, which is searched several times faster."""
    return re.compile(rf"\b(?:{expression})\b")


_REVERSAL = _words(
    r"no longer|anymore|any more(?! \w)|from (?:now|here) on|correction|scratch that"
    r"|never ?mind|nvm"
    r"|switched|swapped|changed|moved|migrated|replaced|renamed|rescheduled|postponed|quit|ditched"
    r"|stopped(?! (?:by|at|to|in|for|off)\b)|cancell?ed|dropped(?! (?:by|off|in)\b)|scrapped|sold"
    r"|retired|resigned|(?:got|was|been) fired(?! up)|laid off|died|passed away|divorced|separated"
    r"|(?:has|have|'ve) left|got rid|(?:ripped|tore|threw)(?: \w+){0,2} out|(?:gave|given) up \w+"
    r"|(?:broke|broken|split) up|called(?: \w+){0,2} off|(?:went|gone) (?:up|down) (?:to|by)"
    r"|(?:is|are|am|'m|i|we) now|(?:is|are|costs?|lives?|works?|uses?)(?: [^ ,;]+){1,4}"
    r"(?<! right)(?<! for) now(?=\W*$)"
)
_TASTE = _words(
    r"prefer\w*|rather|favou?rites?|avoid\w*|refuse\w*|hates?|dislikes?|detest|loathe|aversion"
)
_REASON = _words(r"because|since|bc|cuz|cos|due to|given|(?:as|so) (?:i|we|my|our)|, (?:so|as)")
_LASTING = _words(
    rf"{_TASTE.pattern}|(?:i|we)(?: \w+ly)? (?:love|like|enjoy|adore)"
    r"|not (?:a (?:\w+ )?fan|keen|into|interested)"
    r"|can'?t|cannot|unable|won'?t|(?:don'?t|do not|doesn'?t) (?:\w+ly )?(?:like|eat|drink|drive"
    r"|have|own|use|want|enjoy|do|care)|(?:have|has|got|with) no|without|never|always|usually"
    r"|typically|generally|tend|strict\w*|only|every|most|any(?:thing|where)|nothing|too|must"
    r"|banned|not allowed|stay away|steer clear|allerg\w+|intoleran\w+|vegan|vegetarian|halal"
    r"|kosher|afraid|scared|terrified|phobia|\w+sick|\w*blind|deaf|\w+-handed"
    r"|(?:gives?|makes?|brings?|leaves?|puts?|keeps?) me"
)
_HEALTH = _words(
    r"pregnan\w+|sober|diagnos\w+|disorder|disease|syndrome|chronic|cancer|surgery|medication|pills?"
    r"|tablets|diabet\w+|asthma\w*|arthrit\w+|seizures?|allerg\w+|intoleran\w+|blood|heart|ambulance"
)
_TASTE_CUES = (_TASTE, 0.625), (_LASTING, 0.25), (_REASON, 0.125)
_OF_LISTENER = _words(r"you|your|thanks?|please|sounds|that's|that is")
_IS_COMMENT = re.compile(
    r"\W*(?:(?:yes|yeah|yep|oh|wow|ah|well|exactly|definitely|absolutely|true|right|and|but)\W+)*"
    r"(?:(?:it|that|this|they|those|these)(?:'s|'re| is| was| are| were| \w+ly)? (?:so|such|really"
    r"|very|pretty|quite|just|amazing|great|all|makes|helps|seems)|what an?|so|glad|great|good)\b"
)
# Any verb can open a request, but few sentences that tell something have these as a second word.
_IS_ORDER = re.compile(r"\W*(?!\w+(?:ed|ing|ly)\b)[a-z]{3,} (?:me|this|these|an?)\b")
_ADVICE = _words(
    r"recommend\w+|suggestions?|advise|idea|tip|plan|draw up|pick|choose|good"
    r"|nice|(?:should|shall|could|can|would|might|how do|do) (?:i|we)"
    r"|help me|for (?:me|us)|(?:give|find|get) me|looking for|need|what to|or"
)
_ASKS_ADVICE = _words(
    r"recommend|suggest|should|advice|ideas|best|options|tips|what are some|(?:i|we) need|worth"
    r"|(?:good|better|safe|right|suitable) for|would (?:an?|the|it|i|we|my|be)"
)
_PAST = _words(
    r"did|was|were|remember|recall|so far|total|summar\w+|ago|(?:have|has|had) \w+ (?:\w+ed|been"
    r"|spent|taken|done|made|seen|read)"
)
_PRESENT = re.compile(
    r"^\W*(?:(?:who|when|where)(?:'?s| is| are| will)|wh(?:at|ich)(?:'?s| is| are) (?:my|our|the)"
    r"|(?:what|who|when|where|which|how (?:m\w+|long|often))(?: [\w-]+){0,4}"
    r" (?:do|does|am|are|is|has|have)|(?:do|am|are|is) (?:i|we|my|our))\b|\b(?:still|currently)\b"
)
_IMPERSONAL = re.compile(
    r"^\W*(?:(?:please|can you|could you) )*(?:convert|translate|calculate|compute|solve|prove"
    r"|spell|define|explain|what(?:'?s| is)|who (?:wrote|won|invented)"
    r"|how (?:many|much|far|does))\b"
)
_OF_SELF = _words(r"i|im|me|my|we|us|our")
_LONGEST_NEWS, _LONGEST_SENTENCE, _FEWEST_WORDS = 240, 300, 4


def find_remarks(message: str, language: Language) -> list[Remark]:
    """Finds the sentences of a user's message that tell something, in order."""
    text = own_words(message[:MOST_CHARACTERS])
    stated, said = speaks_of_self(text, language), list(sentences(text))
    is_news = (
        len(text) <= _LONGEST_NEWS
        and MASK not in text
        and "?" not in text
        and all(only_tells(text[a:b]) and not _IS_ORDER.match(text[a:b].lower()) for a, b in said)
    )
    remarks = []
    for begin, end in stated:
        start = max((a for a, _ in said if a <= begin), default=begin)
        finish = min((b for _, b in said if b >= end), default=end)
        whole = (start, finish) if finish - start <= _LONGEST_SENTENCE else (begin, end)
        remarks.append(Remark(*whole, (begin, end)))
    for start, end in said:
        if not any(begin < end and start < finish for begin, finish in stated):
            sentence = text[start:end].lower()
            if _may_tell(sentence, language) and (is_news or only_tells(sentence)):
                remarks.append(Remark(start, end, (start, end)))
    return sorted(remarks)


def purpose_of(turn: str) -> Purpose:
    turn = turn.lower().replace("’", "'")
    if _ASKS_ADVICE.search(turn):
        return Purpose.ADVICE
    if _PAST.search(turn):
        return Purpose.PAST
    if _PRESENT.search(turn):
        return Purpose.PRESENT
    if _IMPERSONAL.match(turn) and not _OF_SELF.search(turn):
        return Purpose.IMPERSONAL
    return Purpose.ADVICE if _ADVICE.search(turn) else Purpose.OTHER


def _may_tell(sentence: str, language: Language) -> bool:
    return (
        language.name == "english"
        and len(sentence.split()) >= _FEWEST_WORDS
        and len(sentence) <= _LONGEST_SENTENCE
        and MASK not in sentence
        and not _OF_LISTENER.search(sentence)
        and not _IS_COMMENT.match(sentence)
        and not _IS_ORDER.match(sentence)
    )


def cued_labels(sentence: str) -> dict[str, float]:
    """The least chance of each label that its words spell out. A `taste` may be a limit too."""
    text = sentence.lower()
    labels = {"change": 0.8} if _REVERSAL.search(text) else {}
    if taste := sum(weight for cue, weight in _TASTE_CUES if cue.search(text)):
        labels["taste"] = taste
    return labels


def may_name_a_risk(sentence: str) -> bool:
    """A drug, an allergen or a condition is mostly a rare word."""
    words = re.findall(r"[^\W\d_]{4,}", text := sentence.lower())
    is_rare = (COMMON_WORDS.isdisjoint((word, word.removesuffix("s"))) for word in words)
    return any(is_rare) or bool(_HEALTH.search(text))


def is_comment(sentence: str) -> bool:
    """It only speaks of the talk: "That's really helpful"."""
    return bool(_IS_COMMENT.match(text := sentence.lower())) and not _REVERSAL.search(text)
